"""The files of a home, in a folder or on S3: packs of item contents, and ensembles. Both are written once.

Whatever is read is checked: a content against the checksum in its row, and an ensemble against the one in its
name.
"""

import errno
import shutil
import tarfile
import tempfile
import uuid
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from skysieve.core.errors import Damaged
from skysieve.core.files import Files, sync

# Contents smaller than this share a tar member, which would otherwise take 1 kB each.
SMALL_BYTES = tarfile.BLOCKSIZE
# Reading this much that nobody wants is cheaper than asking the store twice.
_GAP_BYTES = 1 << 17
# What is raised by a file that is gone, by a bad sector, and by S3 for a range that starts past the end.
_LOSSES = (errno.ENOENT, errno.EIO, errno.EINVAL)
# A header with no name. Its checksum field is the sum of its bytes, from which those of its size are taken.
_BLANK = tarfile.TarInfo().tobuf(tarfile.USTAR_FORMAT)
_BLANK_SUM = int(_BLANK[148:154], 8) - sum(_BLANK[124:135])


class Location(NamedTuple):
    pack: str
    offset: int
    size: int
    checksum: int  # CRC-32 of the content

    @property
    def end(self) -> int:
        return self.offset + self.size

    def cut_from(self, block: bytes, start: int = 0) -> bytes | None:
        """The content, out of the pack's bytes from `start` on, or None if it is damaged."""
        content = block[self.offset - start : self.end - start]
        return content if len(content) == self.size and zlib.crc32(content) == self.checksum else None


def pack_path(pack: str) -> str:
    # A year is some 300,000 packs, too many for one folder.
    return f"packs/{pack[:2]}/{pack}"


def ensemble_path(name: str) -> str:
    return f"ensembles/{name}"


def has_checksum(ensemble: str) -> bool:
    """The names of the ensembles that version 0.1.0 stored have none."""
    return "-" in ensemble


def ensemble_is_whole(name: str, files: Iterable[tuple[str, bytes]]) -> bool:
    """Whether these files, given in order of name, are the ones that were stored under this name."""
    return not has_checksum(name) or name.endswith(f"-{_checksum(files)}")


class Storage(Files):
    def __init__(self, url: str, cache: Path, known_as: str = "") -> None:
        super().__init__(url, known_as)
        self._cache = cache
        # The hexadecimal digits that end the name of each new pack, and say which database wrote it.
        self.signature = ""
        # For each ensemble that was found whole, the listing of its files at the time.
        self._checked: dict[str, Mapping[str, object]] = {}
        self._fetched: Storage | None = None

    def write_pack(self, contents: Sequence[bytes], checksums: Sequence[int] = ()) -> list[Location]:
        """Store the contents durably in one plain tar file, before any row points at them."""
        name, locations = f"{uuid.uuid4().hex[len(self.signature) :]}{self.signature}.tar", []
        members = [contents] if max(map(len, contents)) < SMALL_BYTES else [[each] for each in contents]
        crcs, pieces, offset = iter(checksums or map(zlib.crc32, contents)), [], 0
        for number, parts in enumerate(members):
            size = sum(map(len, parts))
            pieces += [_tar_header(number, size), *parts, bytes(-size % tarfile.BLOCKSIZE)]
            offset += tarfile.BLOCKSIZE
            for part in parts:
                locations.append(Location(name, offset, len(part), next(crcs)))
                offset += len(part)
            offset += len(pieces[-1])
        with self.create(pack_path(name)) as file:
            file.writelines([*pieces, bytes(2 * tarfile.BLOCKSIZE)])
        return locations

    def read(self, location: Location) -> bytes:
        (content,) = self.read_many([location])
        if content is None:
            raise Damaged("This item's stored file is damaged. Sending the file again mends it.")
        return content

    def read_many(self, locations: Collection[Location]) -> list[bytes | None]:
        """The contents in the order given, with None for each that is damaged or lost."""
        contents: dict[Location, bytes | None] = {}
        for run in _neighbours(locations):
            start = run[0].offset
            block = self.read_surviving(pack_path(run[0].pack), start, run[-1].end)
            contents |= {location: location.cut_from(block, start) for location in run}
        return [contents[location] for location in locations]

    def read_surviving(self, path: str, start: int, end: int) -> bytes:
        """As much of the range as the file still has, which is nothing if the file is lost."""
        try:
            return self.read_range(path, start, end)
        except OSError as error:
            if not isinstance(error, FileNotFoundError) and error.errno not in _LOSSES:
                raise
        self.check_mounted()
        return b""

    def write_ensemble(self, source: Path, stem: str = "") -> str:
        """Store a copy of a flat folder durably, and return the name to find it by."""
        paths = sorted(source.iterdir())
        name = f"{stem or uuid.uuid4().hex}-{_checksum((path.name, path.read_bytes()) for path in paths)}"
        for path in paths:
            with path.open("rb") as original, self.create(f"{ensemble_path(name)}/{path.name}") as copy:
                shutil.copyfileobj(original, copy)
        return name

    def ensemble_files(self, name: str) -> Iterator[tuple[str, bytes]]:
        """The name and content of each of an ensemble's files, unchecked, in order of name."""
        for path, size in sorted(self.sizes(ensemble_path(name)).items()):
            yield Path(path).name, self.read_surviving(path, 0, size)

    def check_ensemble(self, name: str) -> None:
        """Raise `Damaged` unless it is whole. Its files are read again only once they have changed."""
        listing = self.listing(ensemble_path(name))
        if listing and listing == self._checked.get(name):
            return
        if not listing or not ensemble_is_whole(name, self.ensemble_files(name)):
            self.check_mounted()
            raise Damaged(
                f"The files in {ensemble_path(name)} are damaged or missing. "
                "Run skysieve verify --repair-from BACKUP, or make another version current."
            )
        self._checked[name] = listing

    def ensemble_folder(self, name: str) -> Path:
        """An ensemble's files on this machine, checked, and fetched once if they are kept elsewhere."""
        if self.folder:
            self.check_ensemble(name)
            return self.folder / ensemble_path(name)
        (self._cache / "ensembles").mkdir(parents=True, exist_ok=True)
        self._fetched = self._fetched or Storage(str(self._cache), self._cache)
        with suppress(Damaged):
            return self._fetched.ensemble_folder(name)
        self._fetch(name, self._cache / ensemble_path(name))
        return self._fetched.ensemble_folder(name)

    def _fetch(self, name: str, folder: Path) -> None:
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            (fetched := Path(scratch, name)).mkdir()
            for file_name, content in self.ensemble_files(name):
                (fetched / file_name).write_bytes(content)
                sync(fetched / file_name)
            try:
                fetched.rename(folder)
            except OSError:  # another process was first, or a damaged copy is there
                for path in fetched.iterdir():
                    path.replace(folder / path.name)

    def check_mounted(self) -> None:
        """A storage with nothing at all in it is a disk that is not mounted, rather than damage."""
        if not (self.exists("ensembles") or self.exists("packs")):
            raise ConnectionError(f"{self.url} holds none of SkySieve's files. Is it mounted?")


def _tar_header(number: int, size: int) -> bytes:
    """Filled in by hand, since `tarfile` takes longer over a header than the disk does over a cutout."""
    name, length = b"%d" % number, b"%011o" % size
    checksum = b"%06o" % (_BLANK_SUM + sum(name) + sum(length))
    return b"".join((name, _BLANK[len(name) : 124], length, _BLANK[135:148], checksum, _BLANK[154:]))


def _neighbours(locations: Iterable[Location]) -> Iterator[list[Location]]:
    """Runs of contents that lie close together in one pack."""
    runs: defaultdict[str, list[list[Location]]] = defaultdict(list)
    for location in sorted(locations):
        in_pack = runs[location.pack]
        if not in_pack or location.offset - in_pack[-1][-1].offset > _GAP_BYTES:
            in_pack.append([])
        in_pack[-1].append(location)
    for in_pack in runs.values():
        yield from in_pack


def _checksum(files: Iterable[tuple[str, bytes]]) -> str:
    checksum = 0
    for name, content in files:
        checksum = zlib.crc32(content, zlib.crc32(name.encode(), checksum))
    return f"{checksum:08x}"
