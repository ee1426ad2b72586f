"""A backup is a plain tar file: the database as SQLite, then the packs and ensembles that it points at."""

import io
import os
import re
import shutil
import tarfile
import tempfile
from pathlib import Path

import sqlalchemy as sa

from skysieve.core.database import Database, now
from skysieve.core.errors import Refused
from skysieve.core.home import Home
from skysieve.core.storage import pack_path
from skysieve.ensembles.models import Ensemble
from skysieve.items.models import Item, Revision
from skysieve.jobs.models import ACTIVE, Job, Worker
from skysieve.upkeep.copying import check_unused, copy_database
from skysieve_ml.contract import Progress

_DATABASE = "skysieve.db"
_STORED_FILE = re.compile(
    r"packs/[0-9a-f]{2}/[0-9a-f]{32}\.tar|ensembles/[0-9a-f]{32}(-[0-9a-f]{8})?/\w[\w.-]*"
)


def back_up(home: Home, target: Path, progress: Progress) -> None:
    """Safe while SkySieve runs: stored files never change, and come before the rows that need them."""
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".skysieve-") as scratch:
        copy = _sqlite(Path(scratch, _DATABASE))
        if home.db.is_sqlite:
            with home.db.engine.connect() as connection:
                connection.execute(sa.text("VACUUM INTO :path"), {"path": copy.url.database})
        else:
            copy_database(home.db, copy, lambda _, message: progress(0, message))
        needed = _needed(copy)
        copy.engine.dispose()
        sizes = home.storage.sizes("packs") | home.storage.sizes("ensembles")
        wanted = {path: size for path, size in sorted(sizes.items()) if _owner(path) in needed}
        if missing := needed - set(map(_owner, wanted)):
            raise Refused(f"{min(missing)} is missing, so no backup would be whole. Run skysieve verify.")

        partial = Path(scratch, "backup.tar")
        partial.touch(0o600)  # it holds password hashes and the cookie secret
        with partial.open("wb") as file:
            with tarfile.TarFile(fileobj=file, mode="w", copybufsize=1 << 20) as archive:
                archive.add(Path(scratch, _DATABASE), _DATABASE)
                for number, (path, size) in enumerate(wanted.items()):
                    progress(number / len(wanted), "Copying files")
                    member = tarfile.TarInfo(path)
                    member.size = size
                    archive.addfile(member, io.BytesIO(home.storage.read_range(path, 0, size)))
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)


def restore(home: Home, source: Path, progress: Progress) -> None:
    """Fill an unused installation from a backup of this or any earlier version."""
    check_unused(home.db)
    with tempfile.TemporaryDirectory(dir=home.path) as scratch:
        copy = _sqlite(Path(scratch, _DATABASE))
        unpacked = _unpack(home, source, Path(scratch, _DATABASE), progress)
        copy.migrate()
        if missing := _needed(copy) - set(map(_owner, unpacked)):
            raise Refused(f"{source} is cut short: it lacks {min(missing)}.")
        with copy.write() as session:  # the processes that were running are not running here
            session.execute(sa.delete(Worker))
            # The time is part of a job's name in DBOS, which may remember the old name as finished.
            again = {"state": "queued", "in_command": False, "created_at": now()}
            session.execute(sa.update(Job).where(Job.state.in_(ACTIVE)).values(again))
        copy_database(copy, home.db, progress)
        copy.engine.dispose()


def _unpack(home: Home, source: Path, database: Path, progress: Progress) -> set[str]:
    unpacked, total = set(), source.stat().st_size
    try:
        with tarfile.open(source, "r:") as archive:
            for number, member in enumerate(archive):
                progress(member.offset / total, "Unpacking")
                expected = _STORED_FILE.fullmatch(member.name) if number else member.name == _DATABASE
                if not (expected and member.isfile() and (content := archive.extractfile(member))):
                    raise tarfile.ReadError(f"it holds {member.name!r}")
                with home.storage.create(member.name) if number else database.open("wb") as file:
                    shutil.copyfileobj(content, file)
                unpacked.add(member.name)
            if not unpacked or archive.offset >= total:
                raise tarfile.ReadError("it ends too early")
    except tarfile.TarError as error:
        raise Refused(f"{source} is not a whole SkySieve backup: {error}.") from None
    return unpacked


def _needed(database: Database) -> set[str]:
    """The paths of the packs and of the ensemble folders that a database points at."""
    with database.read() as session:
        packs = session.scalars(sa.union(sa.select(Item.pack), sa.select(Revision.pack)))
        ensembles = session.scalars(sa.select(Ensemble.folder))
        return {pack_path(pack) for pack in packs if pack} | {f"ensembles/{folder}" for folder in ensembles}


def _owner(path: str) -> str:
    """The pack that a stored file is, or the ensemble folder that it is in."""
    return path.rpartition("/")[0] if path.startswith("ensembles/") else path


def _sqlite(path: Path) -> Database:
    return Database(sa.URL.create("sqlite", database=str(path)))
