"""A catalogue in any of the formats, told apart by content rather than by name."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from typing import IO, Any

from skysieve.core.errors import Refused
from skysieve.orbits.reading.columns import Block, assemble
from skysieve.orbits.reading.fixed import find_layout, read_fixed
from skysieve.orbits.reading.tables import read_delimited, read_json

MAX_UNPACKED_BYTES = 2 << 30
_HEAD_BYTES = 1 << 16


class _Limited(io.RawIOBase):
    """A stream with its head put back, which stops at the limit."""

    def __init__(self, head: bytes, rest: IO[bytes] | gzip.GzipFile) -> None:
        self._head, self._rest, self._left = io.BytesIO(head), rest, MAX_UNPACKED_BYTES

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        piece = self._head.read(len(buffer)) or self._rest.read(len(buffer))
        self._left -= len(piece)
        if self._left < 0:
            raise Refused(
                f"The catalogue is larger than the limit of {MAX_UNPACKED_BYTES >> 30} GiB, unpacked."
            )
        buffer[: len(piece)] = piece
        return len(piece)


def read_catalogue(file: IO[bytes]) -> Iterator[Block]:
    """Read a seekable file, plain or gzipped. A fault of the whole file is a refusal, perhaps part-way."""
    zipped = file.read(2) == b"\x1f\x8b"
    file.seek(0)
    source = gzip.GzipFile(fileobj=file) if zipped else file
    try:
        head = source.read(_HEAD_BYTES).removeprefix(codecs.BOM_UTF8)
        stream = io.BufferedReader(_Limited(head, source), 1 << 20)
        if head.lstrip()[:1] in (b"[", b"{"):
            blocks = read_json(stream)
        elif layout := find_layout(head):
            blocks = read_fixed(stream, head, layout)
        else:
            blocks = read_delimited(stream)
        block = None
        for block in map(assemble, blocks):
            yield block
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise Refused(f"The gzip file is damaged or cut short: {error}.") from None
    if not block:
        raise Refused("The catalogue has no rows.")
