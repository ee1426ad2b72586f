"""A zip file as a stream."""

import io
import time
import zipfile
from collections.abc import Iterable, Iterator
from typing import Any

# A path, and its content whole or in pieces.
Member = tuple[str, bytes | Iterable[bytes]]

_PIECE_BYTES = 1 << 20


class _Outlet(io.RawIOBase):
    """It cannot seek, which tells ZipFile never to go back."""

    def __init__(self) -> None:
        self.waiting = bytearray()

    def write(self, data: Any) -> int:
        self.waiting += data
        return len(data)

    def drain(self) -> bytes:
        piece = bytes(self.waiting)
        self.waiting.clear()
        return piece


def zip_stream(members: Iterable[Member]) -> Iterator[bytes]:
    """Nothing is compressed, because images already are."""
    outlet, made = _Outlet(), time.localtime()[:6]
    with zipfile.ZipFile(outlet, "w") as archive:
        for path, content in members:
            member = zipfile.ZipInfo(path, made)
            member.external_attr = 0o644 << 16
            with archive.open(member, "w") as file:
                for piece in [content] if isinstance(content, bytes) else content:
                    file.write(piece)
                    if len(outlet.waiting) >= _PIECE_BYTES:
                        yield outlet.drain()
    yield outlet.drain()


def one_part(name: str) -> str:
    """A user's text as one part of a path, which cannot lead out of the folder that it is unpacked in."""
    name = name.replace("/", "_").replace("\\", "_")
    return name if name.strip(". ") else name.replace(".", "_")
