"""Finding or making the item for each content that arrives."""

from collections.abc import Mapping, Sequence
from operator import itemgetter
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.core.bulk import copy_rows
from skysieve.core.database import update_rows
from skysieve.core.events import Event
from skysieve.core.lists import among_given
from skysieve.core.storage import Location
from skysieve.items.models import LOCATION, Entry, Item
from skysieve.kinds.contract import Record
from skysieve.kinds.exposures import split_key
from skysieve.projects.models import Project
from skysieve_ml.splits import split_of

# An item's key, and the checksum of its content.
ContentId = tuple[str, int]
Packed = Mapping[ContentId, Location]
# Rows of items, with their `id`, `key`, `split` and location, the oldest first.
Stored = dict[ContentId, Any]

# Sent with the ids of new editions of known objects, each with the id of its object's first edition.
editions_added = Event[[Session, Mapping[int, int]]]()

_ITEMS = sa.select(Item.id, Item.key, Item.split, *LOCATION).where(
    Item.project_id == sa.bindparam("project"), among_given(Item.key, "keys")
)


def content_id(record: Record) -> ContentId:
    return record.key, record.checksum


def find_stored(session: Session, project: Project, records: Sequence[Record]) -> Stored:
    """Every item that has one of these records' keys."""
    found = session.connection().execute(_ITEMS, {"project": project.id, "keys": [r.key for r in records]})
    return {(item[1], item[-1]): item for item in sorted(found.all(), key=itemgetter(0))}


def location_of(item: Any) -> Location | None:
    """Where the content of a row of `Stored` is. None if there is no row, or retention has dropped it."""
    return Location._make(item[3:]) if item and item[3] else None


def store_contents(
    session: Session, project: Project, records: Sequence[Record], packed: Packed, stored: Stored
) -> list[int]:
    """Make an item for each new content, and return the id of each record's item.

    `stored` must have been found in this transaction.
    """
    contents = [content_id(record) for record in records]
    first_editions = {key: item for (key, _), item in reversed(stored.items())}
    new: dict[ContentId, dict[str, Any]] = {}
    refilled = {}
    for content, record in zip(contents, records, strict=True):
        if content not in stored:
            first = first_editions.get(record.key)
            identity = {"project_id": project.id, "key": record.key, "group_key": record.group}
            split = first.split if first else split_of(split_key(record.key, record.group))
            facts = {"split": split, "edition": record.edition, "meta": record.meta}
            new.setdefault(content, identity | facts | _columns(content, packed))
        elif content in packed and not location_of(stored[content]):  # retention had dropped it
            refilled[stored[content].id] = _columns(content, packed)
    if refilled:
        update_rows(session, Item, refilled)
        unscored = sa.update(Entry).where(Entry.item_id.in_(refilled)).values(ensemble_id=None, verdict=None)
        session.connection().execute(unscored)
    if new:
        copy_rows(session, Item, list(new.values()))
        stored = find_stored(session, project, records)
    if added := {stored[each].id: first.id for each in new if (first := first_editions.get(each[0]))}:
        editions_added.send(session, added)
    return [stored[content][0] for content in contents]


def _columns(content: ContentId, packed: Packed) -> dict[str, Any]:
    location = packed[content]
    return {
        "checksum": content[1],
        "pack": location.pack,
        "pack_offset": location.offset,
        "size": location.size,
    }
