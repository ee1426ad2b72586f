"""Filling an unused installation from a backup."""

import sqlalchemy as sa

from skysieve.accounts.models import Secret
from skysieve.core.database import Database, now
from skysieve.core.errors import Refused
from skysieve.core.home import Home
from skysieve.core.storage import ensemble_is_whole
from skysieve.items.damage import locations_in, mark, marked_among, name_damaged
from skysieve.items.mending import clear_damage
from skysieve.jobs.models import ACTIVE, Job, Worker
from skysieve.upkeep.backups import layout
from skysieve.upkeep.backups.reading import database_of, open_backup
from skysieve.upkeep.copying import check_unused, copy_database
from skysieve.upkeep.sweeping import SIGNATURE
from skysieve_ml.contract import Progress


def restore(home: Home, source: str, progress: Progress) -> list[str]:
    """Returns a line for each thing that was damaged in the backup. The rest is restored all the same."""
    check_unused(home.db)
    with open_backup(source) as backup:
        backup.check_unambiguous()
        with database_of(backup, home.path) as copy:
            needed = layout.needed_by(copy)
            paths = [path for path in backup.paths if layout.owner_of(path) in needed]
            if (missing := needed - set(map(layout.owner_of, paths))) and not backup.met_damage:
                raise Refused(f"{source} is not a whole SkySieve backup: it lacks {min(missing)}.")
            damage = []
            for number, path in enumerate(paths):
                progress(number / len(paths), "Unpacking")
                with home.storage.create(path) as file:
                    file.write(content := backup.read(path))
                if path.startswith("packs/"):
                    damage += _note_damage(copy, path.rpartition("/")[2], content)
            for path in sorted(needed):
                folder, _, name = path.partition("/")
                if folder == "ensembles" and not ensemble_is_whole(name, home.storage.ensemble_files(name)):
                    damage.append(f"{path} is damaged")
            _set_apart(copy)
            copy_database(copy, home.db, progress)
    return damage


def _note_damage(copy: Database, pack: str, block: bytes) -> list[str]:
    """The backup's copy of a pack may be better than the home's was, or worse."""
    with copy.write() as session:
        locations = locations_in(session, pack)
        bad = {each for each in locations if each.cut_from(block) is None}
        clear_damage(session, marked_among(session, set(locations) - bad))
        mark(session, bad)
        return name_damaged(session, bad)


def _set_apart(copy: Database) -> None:
    """The original's processes are not running here, and the packs that it wrote later are not the copy's."""
    with copy.write() as session:
        session.execute(sa.delete(Secret).filter_by(name=SIGNATURE))
        session.execute(sa.delete(Worker))
        # The time is part of a job's name in DBOS, which may remember the old name as finished.
        again = {"state": "queued", "in_command": False, "created_at": now()}
        session.execute(sa.update(Job).where(Job.state.in_(ACTIVE)).values(again))
