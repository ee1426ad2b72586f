"""What a backup holds: the database as SQLite, and the packs and ensembles that it points at."""

import re
from pathlib import Path

import sqlalchemy as sa

from skysieve.core.database import Database
from skysieve.core.storage import ensemble_path, pack_path
from skysieve.ensembles.models import Ensemble
from skysieve.items.damage import packs_in_use

DATABASE_IN_TAR = "skysieve.db"
# Not the name of a home's own, which a backup to the wrong folder would replace.
DATABASE_IN_FOLDER = "backup.db"
# It lists what was damaged when a tar file was made, and is absent from a good one.
DAMAGE_IN_TAR = "damage.txt"
# Added to the name of a file that holds damage, which thus never takes the place of a good one.
DAMAGED = ".damaged"
STORED_FILE = re.compile(
    r"packs/[0-9a-f]{2}/[0-9a-f]{32}\.tar|ensembles/[0-9a-f]{32}(-[0-9a-f]{8})?/\w[\w.-]*"
)


def is_bucket(place: str) -> bool:
    return "://" in place


def sqlite_at(path: Path) -> Database:
    return Database(sa.URL.create("sqlite", database=str(path)))


def needed_by(database: Database) -> set[str]:
    """The paths of the packs and of the ensemble folders that a database points at."""
    with database.read() as session:
        ensembles = session.scalars(sa.select(Ensemble.folder))
        return {*map(pack_path, packs_in_use(session)), *map(ensemble_path, ensembles)}


def owner_of(path: str) -> str:
    """The pack that a stored file is, or the ensemble folder that it is in."""
    return path.rpartition("/")[0] if path.startswith("ensembles/") else path
