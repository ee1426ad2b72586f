"""Making a backup. It is safe while SkySieve runs: stored files never change, and come before their rows."""

import io
import os
import shutil
import tarfile
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import sqlalchemy as sa

from skysieve.core.database import Database
from skysieve.core.errors import Refused
from skysieve.core.files import sync
from skysieve.core.home import Home
from skysieve.core.storage import Storage, ensemble_is_whole, ensemble_path, has_checksum, pack_path
from skysieve.items.damage import locations_in, name_damaged, packs_in_use
from skysieve.items.models import Damage
from skysieve.upkeep.backups import layout
from skysieve.upkeep.copying import copy_database
from skysieve.upkeep.verifying import ensemble_damage, stored_ensembles
from skysieve_ml.contract import Progress


class Made(NamedTuple):
    # What to give to `skysieve restore`.
    place: str
    packs_copied: int
    # A line for each thing that the backup holds no good copy of.
    damage: list[str]


class _Part(NamedTuple):
    """A pack or an ensemble as it was read: its files by path, and what is wrong with them."""

    files: dict[str, bytes]
    damage: list[str]


def back_up(home: Home, target: str, progress: Progress) -> Made:
    if layout.is_bucket(target) or target.endswith("/") or Path(target).is_dir():
        return _to_folder(home, target, progress)
    return _to_file(home, Path(target).resolve(), progress)


def _to_file(home: Home, target: Path, progress: Progress) -> Made:
    if not target.parent.is_dir():
        raise Refused(f"The folder {target.parent} does not exist.")
    with _frozen_copy(home, target.parent, progress) as (copy, database):
        partial, damage = database.with_name("backup.tar"), []
        partial.touch(0o600)  # it holds password hashes and the cookie secret
        with tarfile.TarFile(partial, "w", copybufsize=1 << 20) as archive:
            archive.add(database, layout.DATABASE_IN_TAR)
            packs = _packs(copy)
            for part in _parts(home, copy, packs, None, progress):
                damage += part.damage
                _add(archive, part.files)
            if damage:
                _add(archive, {layout.DAMAGE_IN_TAR: "\n".join(damage).encode()})
        sync(partial)
        if damage and target.exists():
            target = target.with_name(target.name + layout.DAMAGED)
        partial.replace(target)
        sync(target.parent)
    return Made(str(target), len(packs), damage)


def _add(archive: tarfile.TarFile, files: Mapping[str, bytes]) -> None:
    for path, content in files.items():
        member = tarfile.TarInfo(path)
        member.size = len(content)
        archive.addfile(member, io.BytesIO(content))


def _to_folder(home: Home, target: str, progress: Progress) -> Made:
    """The database goes last, so a backup that is interrupted leaves the one before it whole."""
    store = Storage(target, home.path / "cache")
    if store.is_same_place(home.storage):
        raise Refused(f"{target} is where the packs are kept. A backup needs a place of its own.")
    if store.folder:
        store.folder.mkdir(mode=0o700, exist_ok=True)
    with _frozen_copy(home, store.folder or home.path, progress) as (copy, database):
        packs, damage = _lacking(home, copy, store), []
        for part in _parts(home, copy, packs, store, progress):
            damage += part.damage
            for path, content in part.files.items():
                with store.create(path + layout.DAMAGED if part.damage else path) as file:
                    file.write(content)
        name = layout.DATABASE_IN_FOLDER + (layout.DAMAGED if damage else "")
        with database.open("rb") as original, store.create(name) as file:
            os.fchmod(file.fileno(), 0o600)
            shutil.copyfileobj(original, file, 1 << 20)
    if not damage:
        store.delete(name + layout.DAMAGED)
    return Made(f"{target.rstrip('/')}/{name}" if damage else target, len(packs), damage)


def _lacking(home: Home, copy: Database, store: Storage) -> list[str]:
    """The packs that the backup has no good copy of. It is read only where there is reason for doubt."""
    ours, held = home.storage.sizes("packs"), store.sizes("packs")
    with copy.read() as session:
        known_damaged = set(session.scalars(sa.select(Damage.pack).distinct()))

        def is_held(pack: str) -> bool:
            if (path := pack_path(pack)) not in held:
                return False
            if held[path] == ours.get(path) and pack not in known_damaged:
                return True
            return None not in store.read_many(locations_in(session, pack))

        return [pack for pack in _packs(copy) if not is_held(pack)]


@contextmanager
def _frozen_copy(home: Home, folder: Path, progress: Progress) -> Iterator[tuple[Database, Path]]:
    """One state of the database, as a SQLite file in a scratch folder."""
    with tempfile.TemporaryDirectory(dir=folder, prefix=".skysieve-") as scratch:
        copy = layout.sqlite_at(path := Path(scratch, layout.DATABASE_IN_TAR))
        if home.db.is_sqlite:
            with home.db.engine.connect() as connection:
                connection.execute(sa.text("VACUUM INTO :path"), {"path": str(path)})
        else:
            copy_database(home.db, copy, lambda _, message: progress(0, message))
            copy.engine.dispose()  # the last connection to close folds the journal into the file
        try:
            yield copy, path
        finally:
            copy.engine.dispose()


def _packs(copy: Database) -> list[str]:
    with copy.read() as session:
        return sorted(packs_in_use(session))


def _parts(
    home: Home, copy: Database, packs: list[str], store: Storage | None, progress: Progress
) -> Iterator[_Part]:
    """The ensembles that the store lacks, and then these packs, each checked as it is read."""
    with copy.read() as session:
        for project, ensemble in stored_ensembles(session):
            if not store or not _holds_ensemble(store, ensemble.folder):
                folder, wrong = ensemble_path(ensemble.folder), ensemble_damage(home, project, ensemble)
                files = home.storage.ensemble_files(ensemble.folder)
                yield _Part(
                    {f"{folder}/{name}": content for name, content in files}, [wrong] if wrong else []
                )
        for number, pack in enumerate(packs):
            progress(number / len(packs), "Copying packs")
            path = pack_path(pack)
            block = home.storage.read_surviving(path, 0, home.storage.size(path))
            bad = [each for each in locations_in(session, pack) if each.cut_from(block) is None]
            yield _Part({path: block}, name_damaged(session, bad))


def _holds_ensemble(store: Storage, name: str) -> bool:
    """One with no checksum is copied each time, since nothing else shows that its last copy was finished."""
    paths = sorted(filter(layout.STORED_FILE.fullmatch, sizes := store.sizes(ensemble_path(name))))
    files = ((Path(path).name, store.read_range(path, 0, sizes[path])) for path in paths)
    return has_checksum(name) and ensemble_is_whole(name, files)
