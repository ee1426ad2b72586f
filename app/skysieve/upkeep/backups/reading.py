"""Opening a backup of either form, made by this or any earlier version."""

import shutil
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Protocol

from skysieve.core.database import Database
from skysieve.core.errors import Refused
from skysieve.core.files import Files
from skysieve.upkeep.backups import layout

_PIECE_BYTES = 32 << 20


class Backup(Protocol):
    # The packs and the ensembles' files that it holds.
    paths: list[str]
    # Whether it was made from a home that had damage, and so may lack what its database points at.
    met_damage: bool

    def read(self, path: str) -> bytes: ...

    def copy_database(self, target: IO[bytes]) -> None: ...

    def check_unambiguous(self) -> None:
        """Refuse to choose between an older good backup and a newer damaged one."""


@contextmanager
def open_backup(source: str) -> Iterator[Backup]:
    """A tar file, a folder or a bucket, or one of the two databases that a folder may hold."""
    folder, _, name = source.rpartition("/")
    if name.removesuffix(layout.DAMAGED) == layout.DATABASE_IN_FOLDER:
        yield _Folder(folder or ".", name)
    elif layout.is_bucket(source) or Path(source).is_dir():
        yield _Folder(source, None)
    else:
        with ExitStack() as stack:
            try:
                backup = _Tar(stack.enter_context(tarfile.open(source, "r:")), Path(source).stat().st_size)
            except tarfile.TarError as error:
                raise Refused(f"{source} is not a whole SkySieve backup: {error}.") from None
            yield backup


@contextmanager
def database_of(backup: Backup, folder: Path) -> Iterator[Database]:
    """A scratch copy of the backup's database, brought up to date."""
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        with (path := Path(scratch, layout.DATABASE_IN_TAR)).open("wb") as file:
            backup.copy_database(file)
        copy = layout.sqlite_at(path)
        try:
            copy.migrate()
            yield copy
        finally:
            copy.engine.dispose()


class _Tar:
    def __init__(self, archive: tarfile.TarFile, size: int) -> None:
        self._archive = archive
        self._members = {member.name: member for member in archive}
        if layout.DATABASE_IN_TAR not in self._members or archive.offset >= size:
            raise tarfile.ReadError("it ends too early")
        self.met_damage = layout.DAMAGE_IN_TAR in self._members
        self.paths = list(filter(layout.STORED_FILE.fullmatch, self._members))
        expected = {*self.paths, layout.DATABASE_IN_TAR, layout.DAMAGE_IN_TAR}
        for name, member in self._members.items():
            if name not in expected or not member.isfile():
                raise tarfile.ReadError(f"it holds {name!r}")

    def read(self, path: str) -> bytes:
        return self._open(path).read()

    def copy_database(self, target: IO[bytes]) -> None:
        shutil.copyfileobj(self._open(layout.DATABASE_IN_TAR), target)

    def check_unambiguous(self) -> None:
        """A tar file is one backup."""

    def _open(self, name: str) -> IO[bytes]:
        content = self._archive.extractfile(self._members[name])
        assert content
        return content


class _Folder:
    def __init__(self, url: str, database: str | None) -> None:
        self._files = Files(url)
        names = [database] if database else [layout.DATABASE_IN_FOLDER + end for end in ("", layout.DAMAGED)]
        self._databases = list(filter(self._files.exists, names))
        if not self._databases:
            raise Refused(f"{url} holds no SkySieve backup: it has no {names[0]}.")
        self.met_damage = self._databases[0].endswith(layout.DAMAGED)
        self._sizes = self._files.sizes("packs") | self._files.sizes("ensembles")
        good_names = {path.removesuffix(layout.DAMAGED) for path in self._sizes}
        self.paths = sorted(filter(layout.STORED_FILE.fullmatch, good_names))

    def read(self, path: str) -> bytes:
        path = path if path in self._sizes else path + layout.DAMAGED
        return self._files.read_range(path, 0, self._sizes[path])

    def copy_database(self, target: IO[bytes]) -> None:
        size = self._files.size(name := self._databases[0])
        for start in range(0, size, _PIECE_BYTES):
            target.write(self._files.read_range(name, start, min(start + _PIECE_BYTES, size)))

    def check_unambiguous(self) -> None:
        if len(self._databases) > 1:
            good, later = (f"{self._files.url.rstrip('/')}/{name}" for name in self._databases)
            raise Refused(
                f"The latest backup there met damage. Restore {later} to have the latest labels with that "
                f"damage, or {good} for the last backup that was whole."
            )
