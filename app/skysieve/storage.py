"""The files of a home: packs of item contents, and ensemble folders. Both are written once."""

import io
import os
import shutil
import tarfile
import uuid
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from fsspec.implementations.local import LocalFileSystem


class Location(NamedTuple):
    pack: str
    offset: int
    size: int


class Storage:
    def __init__(self, root: Path) -> None:
        self._files = LocalFileSystem()
        self._packs = root / "packs"
        self._ensembles = root / "ensembles"
        self._packs.mkdir(exist_ok=True)
        self._ensembles.mkdir(exist_ok=True)

    def write_pack(self, contents: Sequence[bytes]) -> list[Location]:
        """Store the contents durably in one plain tar file, before any row points at them."""
        name = f"{uuid.uuid4().hex}.tar"
        partial = self._packs / f"{name}.partial"
        locations = []
        try:
            with (
                partial.open("wb", buffering=1 << 20) as file,
                tarfile.open(fileobj=file, mode="w", format=tarfile.USTAR_FORMAT) as pack,
            ):
                # A tar member takes 1 kB at least, so contents as small as an orbit share one.
                small = max(map(len, contents)) < tarfile.BLOCKSIZE
                for number, parts in enumerate([contents] if small else ([each] for each in contents)):
                    member = tarfile.TarInfo(str(number))
                    for part in parts:
                        offset = pack.offset + tarfile.BLOCKSIZE + member.size
                        locations.append(Location(name, offset, len(part)))
                        member.size += len(part)
                    pack.addfile(member, io.BytesIO(b"".join(parts)))
            _sync(partial)
            partial.rename(self._packs / name)
        finally:
            partial.unlink(missing_ok=True)
        _sync(self._packs)
        return locations

    def read(self, location: Location) -> bytes:
        return self.read_many([location])[0]

    def read_many(self, locations: Sequence[Location]) -> list[bytes]:
        by_pack = defaultdict(list)
        for location in sorted(locations):
            by_pack[location.pack].append(location)
        contents = {}
        for name, wanted in by_pack.items():
            with self._files.open(str(self._packs / name)) as pack:
                for location in wanted:
                    pack.seek(location.offset)
                    contents[location] = pack.read(location.size)
        return [contents[location] for location in locations]

    def write_ensemble(self, source: Path) -> str:
        """Store a copy of a folder durably, and return the name to find it by."""
        name = uuid.uuid4().hex
        folder = shutil.copytree(source, self._ensembles / name, copy_function=shutil.copyfile)
        for path in (*folder.iterdir(), folder, self._ensembles):
            _sync(path)
        return name

    def ensemble_folder(self, name: str) -> Path:
        return self._ensembles / name


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
