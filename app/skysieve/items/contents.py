"""Finding or making the item for each content that arrives."""

import zlib
from collections.abc import Mapping, Sequence
from operator import itemgetter
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.core.bulk import copy_rows
from skysieve.core.database import update_rows
from skysieve.core.events import Event
from skysieve.core.storage import Location
from skysieve.items.models import Entry, Item
from skysieve.kinds.contract import Record
from skysieve.kinds.exposures import split_key
from skysieve.projects.models import Project
from skysieve_ml.splits import split_of

# An item's key, and the checksum of its content.
ContentId = tuple[str, int]
Packed = Mapping[ContentId, Location]

# Sent with the ids of new editions of known objects, each with the id of its object's first edition.
editions_added = Event[[Session, Mapping[int, int]]]()

# Built once, which spares SQLAlchemy a look at each of a thousand keys, several times for each chunk.
_ITEMS = sa.select(Item.id, Item.key, Item.checksum, Item.pack, Item.split).where(
    Item.project_id == sa.bindparam("project"), Item.key.in_(sa.bindparam("keys", expanding=True))
)


def content_id(record: Record) -> ContentId:
    return record.key, zlib.crc32(record.content)


def unseen_contents(session: Session, project: Project, records: Sequence[Record]) -> dict[ContentId, Record]:
    stored = _stored(session, project, records)
    wanted = {content_id(record): record for record in records}
    return {content: record for content, record in wanted.items() if not _has_content(stored.get(content))}


def item_ids(session: Session, project: Project, records: Sequence[Record]) -> dict[str, int]:
    """By key, an item that the project has for it."""
    return {key: item.id for (key, _), item in _stored(session, project, records).items()}


def store_contents(
    session: Session, project: Project, records: Sequence[Record], packed: Packed
) -> list[int]:
    """Make an item for each new content, and return the id of each record's item."""
    contents = [content_id(record) for record in records]
    stored = _stored(session, project, records)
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
        elif content in packed and not _has_content(stored[content]):  # retention had dropped it
            refilled[stored[content].id] = _columns(content, packed)
    if refilled:
        update_rows(session, Item, refilled)
        unscored = sa.update(Entry).where(Entry.item_id.in_(refilled)).values(ensemble_id=None, verdict=None)
        session.connection().execute(unscored)
    if new:
        copy_rows(session, Item, list(new.values()))
        stored = _stored(session, project, records)
    if added := {stored[each].id: first.id for each in new if (first := first_editions.get(each[0]))}:
        editions_added.send(session, added)
    return [stored[content].id for content in contents]


def _stored(session: Session, project: Project, records: Sequence[Record]) -> dict[ContentId, Any]:
    """Every item that has one of these records' keys, the oldest first."""
    found = session.connection().execute(_ITEMS, {"project": project.id, "keys": [r.key for r in records]})
    return {(item[1], item[2]): item for item in sorted(found.all(), key=itemgetter(0))}


def _has_content(item: Any) -> bool:
    return bool(item and item.pack)


def _columns(content: ContentId, packed: Packed) -> dict[str, Any]:
    location = packed[content]
    return {
        "checksum": content[1],
        "pack": location.pack,
        "pack_offset": location.offset,
        "size": location.size,
    }
