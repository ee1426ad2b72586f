"""Giving damaged items their contents back."""

from collections.abc import Collection, Mapping

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.core.events import Event
from skysieve.core.home import Home
from skysieve.core.lists import among
from skysieve.core.storage import Location
from skysieve.items.contents import ContentId, Stored, location_of
from skysieve.items.damage import HOLDERS, marked_among
from skysieve.items.models import Damage, Item, Revision
from skysieve.kinds.contract import Record

# Sent with the ids of items that can be read again.
contents_mended = Event[[Session, Collection[int]]]()


def mend(home: Home, sent: Mapping[ContentId, Record], stored: Stored) -> None:
    """Check the stored copies of whatever has been sent again, and replace those that are damaged."""
    if not stored:
        return
    copies = [(content, location_of(item)) for content, item in stored.items()]
    key_of = {item[0]: key for (key, _), item in stored.items()}
    earlier = sa.select(Revision.item_id, Revision.pack, Revision.offset, Revision.size, Revision.checksum)
    with home.db.read() as session:
        for item_id, *place in session.execute(earlier.where(among(Revision.item_id, key_of))):
            location = Location._make(place)
            copies.append(((key_of[item_id], location.checksum), location))
    again = {at: sent[content].content for content, at in copies if at and content in sent}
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
