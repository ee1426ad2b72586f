"""A project's stored orbits, as arrays."""

from collections.abc import Iterator
from typing import NamedTuple

import sqlalchemy as sa

from skysieve.core.batching import CHUNK
from skysieve.core.errors import NotFound
from skysieve.core.home import Home
from skysieve.core.storage import Location
from skysieve.items.damage import read_contents
from skysieve.items.models import LOCATION, Item
from skysieve.orbits.kind import Orbits
from skysieve.projects.models import Project
from skysieve_ml.orbits import elements
from skysieve_ml.orbits.elements import stored_name, stored_orbits


class Stored(NamedTuple):
    item_ids: list[int]
    keys: list[str]
    names: list[str]
    orbits: elements.Orbits


def check_holds_orbits(project: Project) -> None:
    if project.kind != Orbits.name:
        raise NotFound(f"{project.name} holds no orbits.")


def load(home: Home, which: sa.ColumnElement[bool]) -> Iterator[Stored]:
    """The items that meet a condition, a chunk at a time, in order of arrival, except damaged ones."""
    query = sa.select(Item.id, Item.key, *LOCATION).where(which, Item.pack.is_not(None))
    with home.db.read() as session:
        for rows in session.execute(query.order_by(Item.id).execution_options(yield_per=CHUNK)).partitions():
            if whole := read_contents(home, {(row.id, row.key): Location._make(row[2:]) for row in rows}):
                ids, keys = map(list, zip(*whole, strict=True))
                contents = list(whole.values())
                yield Stored(ids, keys, list(map(stored_name, contents)), stored_orbits(contents))
