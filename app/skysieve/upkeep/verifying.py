"""Checking every stored byte against the database."""

from collections.abc import Iterator

import sqlalchemy as sa

from skysieve.core.home import Home
from skysieve.core.storage import Location, pack_path
from skysieve.ensembles.models import Ensemble
from skysieve.items.models import Item, Revision
from skysieve.kinds.registry import kind_of
from skysieve.projects.models import Project
from skysieve_ml.contract import Progress


def find_damage(home: Home, progress: Progress) -> Iterator[str]:
    """A line for each thing that is wrong."""
    with home.db.read() as session:
        if home.db.is_sqlite:
            yield from (
                f"database: {line}" for line in session.scalars(sa.text("PRAGMA quick_check")) if line != "ok"
            )
        packs = sorted(
            filter(None, session.scalars(sa.union(sa.select(Item.pack), sa.select(Revision.pack))))
        )
        ensembles = session.execute(sa.select(Project, Ensemble).join(Ensemble)).all()
    for number, pack in enumerate(packs):
        progress(number / len(packs), "Checking packs")
        yield from _check_pack(home, pack)
    for project, ensemble in ensembles:
        try:
            kind_of(project).load(home.storage.ensemble_folder(ensemble.folder))
        except Exception as error:  # each runtime has errors of its own
            yield f"version {ensemble.version} of {project.name} does not load: {error}"


def _check_pack(home: Home, pack: str) -> Iterator[str]:
    query = sa.union_all(
        *(
            sa.select(table.offset, table.size, table.checksum).where(table.pack == pack)
            for table in (Item, Revision)
        )
    )
    with home.db.read() as session:
        expected = {
            Location(pack, offset, size, checksum): checksum
            for offset, size, checksum in session.execute(query)
        }
    try:
        contents = home.storage.read_many(list(expected))
    except OSError as error:
        yield f"{pack_path(pack)} cannot be read, and {len(expected)} items need it: {error}"
        return
    if wrong := sum(content is None for content in contents):
        yield f"{pack_path(pack)} is damaged: {wrong} of {len(expected)} items differ from what was stored"
