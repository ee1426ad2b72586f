"""The files of a home, in a folder or on S3: packs of item contents, and ensembles. Both are written once."""

import io
import os
import shutil
import tarfile
import tempfile
import uuid
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

import fsspec
from fsspec.implementations.local import LocalFileSystem

from skysieve.core.errors import Refused

# Contents smaller than this share a tar member, which would otherwise take 1 kB each.
SMALL_BYTES = tarfile.BLOCKSIZE


class Location(NamedTuple):
    pack: str
    offset: int
    size: int


def pack_path(pack: str) -> str:
    # A year is some 300,000 packs, too many for one folder.
    return f"packs/{pack[:2]}/{pack}"


class Storage:
    def __init__(self, url: str, cache: Path) -> None:
        self.url, self._cache = url, cache
        self._durable_folders: set[Path] = set()
        try:
            files, self._root = fsspec.url_to_fs(url)
        except (ValueError, ImportError) as error:  # an unknown scheme, or no s3fs
            raise Refused(f"SKYSIEVE_STORAGE_URL: {error}") from None
        self.folder = Path(self._root) if isinstance(files, LocalFileSystem) else None

    @contextmanager
    def _files(self) -> Iterator[Any]:
        try:
            # Asked for each time: fsspec keeps one client per process, and a client cannot cross a fork.
            yield fsspec.url_to_fs(self.url)[0]
        except OSError:
            raise
        except Exception as error:  # s3fs makes an OSError of a server's refusal, but not of its silence
            raise ConnectionError(f"{self.url} cannot be reached: {error}") from error

    def open(self, path: str) -> IO[bytes]:
        with self._files() as files:
            file: IO[bytes] = files.open(f"{self._root}/{path}")
        return file

    @contextmanager
    def create(self, path: str) -> Iterator[IO[bytes]]:
        """Write a file that is durable on leaving, and is never seen in part."""
        if not self.folder:
            with tempfile.NamedTemporaryFile() as staged:
                yield staged
                staged.flush()
                with self._files() as files:
                    files.put_file(staged.name, f"{self._root}/{path}")
            return
        target = self.folder / path
        partial = target.with_name(f"{target.name}.partial")
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb", buffering=1 << 20) as file:
                yield file
            _sync(partial)
            partial.rename(target)
        finally:
            partial.unlink(missing_ok=True)
        folders = Path(path).parents
        for folder in folders[:1] if folders[0] in self._durable_folders else folders:
            _sync(self.folder / folder)
        self._durable_folders.add(folders[0])

    def sizes(self, folder: str) -> dict[str, int]:
        """The bytes in each file under a folder, by its path."""
        with self._files() as files:
            files.invalidate_cache()
            found = files.find(f"{self._root}/{folder}", detail=True)
        return {name.removeprefix(f"{self._root}/"): info["size"] for name, info in found.items()}

    def delete(self, path: str) -> None:
        with suppress(FileNotFoundError), self._files() as files:
            files.rm_file(f"{self._root}/{path}")

    def write_pack(self, contents: Sequence[bytes]) -> list[Location]:
        """Store the contents durably in one plain tar file, before any row points at them."""
        name, locations = f"{uuid.uuid4().hex}.tar", []
        members = [contents] if max(map(len, contents)) < SMALL_BYTES else [[each] for each in contents]
        with (
            self.create(pack_path(name)) as file,
            tarfile.open(fileobj=file, mode="w", format=tarfile.USTAR_FORMAT) as pack,
        ):
            for number, parts in enumerate(members):
                member = tarfile.TarInfo(str(number))
                for part in parts:
                    locations.append(Location(name, pack.offset + tarfile.BLOCKSIZE + member.size, len(part)))
                    member.size += len(part)
                pack.addfile(member, io.BytesIO(b"".join(parts)))
        return locations

    def read(self, location: Location) -> bytes:
        return self._read_range(location.pack, location.offset, location.offset + location.size)

    def read_many(self, locations: Sequence[Location]) -> list[bytes]:
        """Neighbours in a pack are fetched together."""
        runs: defaultdict[str, list[list[Location]]] = defaultdict(list)
        for location in sorted(locations):
            in_pack = runs[location.pack]
            if not in_pack or location.offset - in_pack[-1][-1].offset > 1 << 17:
                in_pack.append([])
            in_pack[-1].append(location)
        contents: dict[Location, bytes] = {}
        for pack, in_pack in runs.items():
            for run in in_pack:
                start = run[0].offset
                block = self._read_range(pack, start, run[-1].offset + run[-1].size)
                contents |= {
                    each: block[each.offset - start : each.offset - start + each.size] for each in run
                }
        return [contents[location] for location in locations]

    def write_ensemble(self, source: Path) -> str:
        """Store a copy of a flat folder durably, and return the name to find it by."""
        name = uuid.uuid4().hex
        for path in source.iterdir():
            with path.open("rb") as original, self.create(f"ensembles/{name}/{path.name}") as copy:
                shutil.copyfileobj(original, copy)
        return name

    def ensemble_folder(self, name: str) -> Path:
        """An ensemble's files on this machine, fetched once if they are kept elsewhere."""
        folder = (self.folder or self._cache) / "ensembles" / name
        if not self.folder and not folder.exists():
            folder.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                fetched = Path(scratch, name)
                with self._files() as files:
                    files.get(f"{self._root}/ensembles/{name}/", f"{fetched}/", recursive=True)
                for path in fetched.iterdir():
                    _sync(path)
                with suppress(OSError):  # another process was first
                    fetched.rename(folder)
        return folder

    def _read_range(self, pack: str, start: int, end: int) -> bytes:
        with self._files() as files:
            content: bytes = files.cat_file(f"{self._root}/{pack_path(pack)}", start=start, end=end)
        return content


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
