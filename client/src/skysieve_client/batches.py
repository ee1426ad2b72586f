"""Finding the files of an upload, and making multipart bodies of them."""

import os
import re
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from skysieve_client.connection import SkySieveError
from skysieve_client.report import Rejection

_BATCH_BYTES = 64 << 20
_PIECE_BYTES = 1 << 20
# Names that differ only in their letters, as ZTF's for objects do, must still come in requests of some limit.
_LARGEST_FAMILY = 3000
_FOLDERS_TOLD = 100
_TABLES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson")
_FITS, _NUMBER = re.compile(r"\.(fits?|fts)(\.fz|\.gz)?$", re.IGNORECASE), re.compile(r"\d+")


class Part(NamedTuple):
    field: str
    # Its path in the dataset.
    name: str
    source: str
    size: int
    changed_ns: int


def part_for(field: str, name: str, source: str) -> Part:
    with open(source, "rb", buffering=0) as file:
        status = os.fstat(file.fileno())
    return Part(field, name, source, status.st_size, status.st_mtime_ns)


def find_parts(paths: Sequence[Path], labels: Path | None) -> tuple[list[Part], list[Rejection]]:
    """The files, with tables of labels after the images that they are about, and what cannot be read."""
    parts, unreadable = [], []
    table = os.path.realpath(labels) if labels else None
    for path in paths:
        # A lone folder's own name is not part of its files' paths.
        name = path.name if not path.is_dir() else path.resolve().name if len(paths) > 1 else ""
        for found in _walk(str(path.resolve()), name, ()):
            if isinstance(found, Rejection):
                unreadable.append(found)
            elif found.source != table:
                parts.append(found)
    parts.sort(key=lambda part: part.name.lower().endswith(_TABLES))
    return parts + ([part_for("labels", labels.name, str(labels))] if labels else []), unreadable


def _walk(source: str, name: str, above: tuple[str, ...]) -> Iterator[Part | Rejection]:
    try:
        name.encode()
        if os.path.isfile(source):
            yield part_for("files", name, source)
        elif (real := os.path.realpath(source)) not in above:  # or a link leads back to a folder above
            for child in sorted(os.listdir(source)):
                if not child.startswith("."):
                    yield from _walk(
                        os.path.join(source, child), f"{name}/{child}".lstrip("/"), (*above, real)
                    )
    except UnicodeError:
        yield Rejection(ascii(name), "its name is not UTF-8 text")
    except OSError as error:
        yield Rejection(name or source, f"cannot be read: {error.strerror}")


def folders_of(parts: Sequence[Part]) -> list[str]:
    """Enough for the server to tell a set of class folders from a batch that holds only one of them."""
    return [*dict.fromkeys(part.name.rpartition("/")[0] for part in parts)][:_FOLDERS_TOLD]


def in_batches(parts: Sequence[Part], most_files: int) -> Iterator[list[Part]]:
    places: list[int] = []
    size = 0
    for family in _families(parts):
        its_size = sum(parts[place].size for place in family)
        if places and (len(places) + len(family) > most_files or size + its_size > _BATCH_BYTES):
            yield [parts[place] for place in sorted(places)]
            places, size = [], 0
        places += family
        size += its_size
    yield [parts[place] for place in sorted(places)]


def _families(parts: Sequence[Part]) -> Iterator[list[int]]:
    """The places of files that must share a request, since one may be another's mask or part of its triplet.

    The server tells those by a word, so they are among the FITS files whose names have the same numbers.
    """
    families: dict[object, list[int]] = {}
    for place, part in enumerate(parts):
        folder, _, name = part.name.rpartition("/")
        key = (folder, *_NUMBER.findall(name)) if _FITS.search(name) else place
        families.setdefault(key, []).append(place)
    for family in families.values():
        yield from (
            family[start : start + _LARGEST_FAMILY] for start in range(0, len(family), _LARGEST_FAMILY)
        )


class Body:
    """A multipart body that can be sent again. One of a batch's size is read now; a larger one as it goes."""

    def __init__(self, fields: Mapping[str, str], parts: Sequence[Part]) -> None:
        # Hears how many bytes of the files are on their way.
        self.on_sent: Callable[[int], None] = lambda _sent: None
        self.file_bytes = sum(part.size for part in parts)
        boundary = uuid.uuid4().hex
        start = f"\r\n--{boundary}\r\nContent-Disposition: form-data; name="
        self.content_type = f"multipart/form-data; boundary={boundary}"
        self._fields = "".join(f'{start}"{name}"\r\n\r\n{value}' for name, value in fields.items()).encode()
        self._parts = [(f'{start}"{part.field}"; {_filename(part)}\r\n\r\n'.encode(), part) for part in parts]
        self._end = f"\r\n--{boundary}--\r\n".encode()
        self._loaded = list(self._read()) if self.file_bytes <= _BATCH_BYTES else None

    def __len__(self) -> int:
        return (
            len(self._fields) + sum(len(head) for head, _ in self._parts) + self.file_bytes + len(self._end)
        )

    def __iter__(self) -> Iterator[bytes]:
        for piece, sent in self._loaded or self._read():
            self.on_sent(sent)
            yield piece

    def _read(self) -> Iterator[tuple[bytes, int]]:
        waiting, sent, flushed = [self._fields], 0, 0
        for head, part in self._parts:
            waiting.append(head)
            for piece in _pieces(part):
                waiting.append(piece)
                sent += len(piece)
                if sent - flushed >= _PIECE_BYTES:
                    yield b"".join(waiting), sent
                    waiting, flushed = [], sent
        yield b"".join([*waiting, self._end]), sent


def _filename(part: Part) -> str:
    """The plain form is quicker for the server to read, but cannot spell every name."""
    quoted = quote(part.name)
    return f'filename="{quoted}"' if quoted == part.name else f"filename*=UTF-8''{quote(part.name, safe='')}"


def _pieces(part: Part) -> Iterator[bytes]:
    """It raises no OSError, which `requests` would take for a failure of the network."""
    left = part.size
    try:
        with open(part.source, "rb", buffering=0) as file:
            while (piece := file.read(min(left + 1, _PIECE_BYTES))) and (left := left - len(piece)) >= 0:
                yield piece
    except OSError as error:
        raise SkySieveError(f"{part.source} can no longer be read: {error.strerror}.") from error
    if left:
        raise SkySieveError(f"{part.source} changed during the upload.")
