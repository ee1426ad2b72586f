"""Which bytes an item has: the first that were sent, and later editions of them."""

import zlib
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.core.database import insert_rows, update_rows
from skysieve.core.events import Event
from skysieve.core.storage import Location
from skysieve.items.models import Entry, Item, Revision
from skysieve.items.services import merge_metadata
from skysieve.kinds.contract import Record
from skysieve.projects.models import Project
from skysieve_ml.splits import split_of

# An item's key, and the checksum of one of its contents.
ContentId = tuple[str, int]
Packed = Mapping[ContentId, Location]

# Sent with the ids of items whose current content has been replaced by a later edition.
contents_replaced = Event[[Session, Project, Collection[int]]]()

_CONTENT_COLUMNS = ("checksum", "edition", "pack", "pack_offset", "size")


def unseen_contents(session: Session, project: Project, records: Sequence[Record]) -> dict[ContentId, Record]:
    wanted: dict[ContentId, Record] = {}
    for record in records:
        wanted.setdefault((record.key, zlib.crc32(record.content)), record)
    query = sa.select(Item.key, Item.pack, Item.checksum, Revision.checksum).outerjoin(Revision)
    for key, pack, current, earlier in session.execute(query.where(_among(project, records))):
        if pack:
            wanted.pop((key, current), None)
        wanted.pop((key, earlier), None)
    return wanted


def item_ids(session: Session, project: Project, records: Sequence[Record]) -> dict[str, int]:
    return {
        key: id_ for key, id_ in session.execute(sa.select(Item.key, Item.id).where(_among(project, records)))
    }


def store_contents(session: Session, project: Project, records: Sequence[Record], packed: Packed) -> None:
    """Make an item for each new key, and keep the new contents of known ones."""
    unseen = unseen_contents(session, project, records)
    known = item_ids(session, project, list(unseen.values()))
    new: dict[str, dict[str, Any]] = {}
    later = []
    for (key, checksum), record in unseen.items():
        content = dict(
            zip(_CONTENT_COLUMNS, (checksum, record.edition, *packed[key, checksum][:3]), strict=True)
        )
        if key in known or key in new:
            later.append((record, content))
        else:
            identity = {"project_id": project.id, "key": key, "group_key": record.group}
            new[key] = {**identity, "split": split_of(record.group), "meta": record.meta, **content}
    insert_rows(session, Item, list(new.values()))
    if later:
        _revise(session, project, later)


def _revise(session: Session, project: Project, arrivals: Sequence[tuple[Record, dict[str, Any]]]) -> None:
    """Keep every content, and make the highest edition current. Labels stay; scores are made afresh."""
    query = sa.select(Item.key, Item.id, *(Item.__table__.c[name] for name in _CONTENT_COLUMNS))
    stored = {
        key: (id_, dict(zip(_CONTENT_COLUMNS, content, strict=True)))
        for key, id_, *content in session.execute(query.where(_among(project, [r for r, _ in arrivals])))
    }
    set_aside = []
    replaced: dict[int, dict[str, Any]] = {}
    refilled = {}
    metadata = {}
    for record, content in arrivals:
        item_id, current = stored[record.key]
        current = replaced.get(item_id, current)
        if content["checksum"] == current["checksum"]:  # retention had dropped it
            refilled[item_id] = content
            continue
        if record.edition >= current["edition"]:
            replaced[item_id], metadata[item_id], content = content, record.meta, current
        if content["pack"]:
            set_aside.append({"item_id": item_id, **content})
    insert_rows(session, Revision, set_aside)
    update_rows(session, Item, refilled)
    update_rows(session, Item, replaced)
    merge_metadata(session, metadata)
    contents_replaced.send(session, project, list(replaced))
    renewed = Entry.item_id.in_([*replaced, *refilled])
    session.connection().execute(sa.update(Entry).where(renewed).values(ensemble_id=None, verdict=None))


def _among(project: Project, records: Sequence[Record]) -> sa.ColumnElement[bool]:
    return sa.and_(Item.project_id == project.id, Item.key.in_([record.key for record in records]))
