"""Giving damaged items their contents back."""

import zlib
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.core.events import Event
from skysieve.core.home import Home
from skysieve.core.storage import Location
from skysieve.items.damage import HOLDERS, marked_among
from skysieve.items.models import Damage, Item, Revision
from skysieve.kinds.contract import Record
from skysieve.projects.models import Project

# Sent with the ids of items that can be read again.
contents_mended = Event[[Session, Collection[int]]]()


def mend(home: Home, project: Project, records: Sequence[Record]) -> None:
    """Check the stored copies of whatever has been sent again, and replace those that are damaged."""
    ours = Item.project_id == project.id, Item.key.in_([record.key for record in records])
    current = sa.select(Item.key, Item.pack, Item.offset, Item.size, Item.checksum)
    earlier = sa.select(Item.key, Revision.pack, Revision.offset, Revision.size, Revision.checksum)
    with home.db.read() as session:
        rows: sa.Result[*tuple[Any, ...]] = session.execute(
            sa.union_all(current.where(*ours), earlier.join_from(Item, Revision).where(*ours))
        )
        stored = {(row[0], row[4]): Location._make(row[1:]) for row in rows if row[1]}
    if not stored:
        return
    again = {at: each.content for each in records if (at := stored.get((each.key, zlib.crc32(each.content))))}
    whole = {at for at, content in zip(again, home.storage.read_many(again), strict=True) if content}
    replace_contents(home, {at: content for at, content in again.items() if at not in whole})
    found_whole(home, whole)


def replace_contents(home: Home, contents: Mapping[Location, bytes]) -> None:
    """Put good copies of the contents at these places into a new pack, and point their rows at it."""
    if not contents:
        return
    moved = home.storage.write_pack(list(contents.values()))
    moves = [
        {"old_pack": old.pack, "old_offset": old.offset, "pack": new.pack, "pack_offset": new.offset}
        for old, new in zip(contents, moved, strict=True)
    ]
    with home.db.write() as session:
        clear_damage(session, contents)
        for table in HOLDERS:
            there = table.pack == sa.bindparam("old_pack"), table.offset == sa.bindparam("old_offset")
            session.connection().execute(sa.update(table).where(*there), moves)


def found_whole(home: Home, locations: Collection[Location]) -> None:
    """Forget the damage to contents that can be read after all, as when a lost pack has been put back."""
    with home.db.read() as session:
        mended = marked_among(session, locations)
    if mended:
        with home.db.write() as session:
            clear_damage(session, mended)


def clear_damage(session: Session, locations: Collection[Location]) -> None:
    item_ids: set[int] = set()
    for pack in {each.pack for each in locations}:
        offsets = [each.offset for each in locations if each.pack == pack]
        session.connection().execute(sa.delete(Damage).where(Damage.pack == pack, Damage.offset.in_(offsets)))
        for table, item_id in ((Item, Item.id), (Revision, Revision.item_id)):
            query = sa.select(item_id).where(table.pack == pack, table.offset.in_(offsets))
            item_ids.update(session.scalars(query))
    if item_ids:
        contents_mended.send(session, item_ids)
