"""A later edition takes an earlier one's place in a dataset, but what it does not say erases nothing."""

from collections.abc import Sequence

import sqlalchemy as sa

from skysieve.core.home import Home
from skysieve.core.lists import among
from skysieve.core.storage import Location
from skysieve.items.checking import replaces
from skysieve.items.damage import read_contents
from skysieve.items.entries import held_at
from skysieve.items.models import LOCATION, Item
from skysieve.items.services import find_writable
from skysieve.kinds.contract import Record
from skysieve.kinds.registry import kind_of
from skysieve.projects.models import Project


def with_what_is_known(
    home: Home, project: Project, dataset_name: str, records: list[Record]
) -> list[Record]:
    """The records, each completed from the edition that it is about to replace in this dataset."""
    if not (kind := kind_of(project)).has_editions:
        return records
    earlier = read_contents(home, _replaced(home, project, dataset_name, records))
    completed = kind.completed([records[place] for place in earlier], list(earlier.values()))
    by_place = dict(zip(earlier, completed, strict=True))
    return [by_place.get(place, record) for place, record in enumerate(records)]


def _replaced(
    home: Home, project: Project, dataset_name: str, records: Sequence[Record]
) -> dict[int, Location]:
    """By a record's place in the list, where the content is that it would replace."""
    with home.db.read() as session:
        dataset = find_writable(session, project, dataset_name)
        held = held_at(session, dataset, [record.path for record in records]) if dataset else {}
        item_ids = {
            place: held[record.path].item_id
            for place, record in enumerate(records)
            if record.path in held and replaces(record, held[record.path])
        }
        query = sa.select(Item.id, *LOCATION).where(among(Item.id, item_ids.values()), Item.pack.is_not(None))
        locations = {row[0]: Location._make(row[1:]) for row in session.connection().execute(query)}
    return {place: locations[item_id] for place, item_id in item_ids.items() if item_id in locations}
