"""Reading contents so that damage stays local: a bad one is left out, named, and remembered until mended."""

import logging
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple, TypeVar

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.core.batching import chunked
from skysieve.core.database import OUTAGES, insert_rows
from skysieve.core.errors import Damaged, Refused
from skysieve.core.events import Event
from skysieve.core.home import Home
from skysieve.core.storage import Location, pack_path
from skysieve.items.models import LOCATION, Damage, Dataset, Entry, Item, Revision
from skysieve.projects.models import Project

K = TypeVar("K")

# Every table whose rows point into packs.
HOLDERS: tuple[type[Item] | type[Revision], ...] = (Item, Revision)
_IS_MARKED = sa.and_(Damage.pack == Item.pack, Damage.offset == Item.offset)
# True of an item that has its content, as far as is known.
IS_WHOLE = sa.and_(Item.pack.is_not(None), ~sa.exists().where(_IS_MARKED))
_NAMED_IN_A_NOTE = 5
# Each question to a bucket takes some 30 ms, and a draw from a whole night touches a thousand packs.
_ASKED_OF_A_BUCKET = 30
_READER_WAITS_S = 1.0

# Sent with the ids of items that have just been found damaged.
contents_damaged = Event[[Session, Collection[int]]]()

log = logging.getLogger(__name__)


class DamagedItem(NamedTuple):
    item_id: int
    project: str
    dataset: str
    path: str
    pack: str


def is_damaged(item_id: sa.SQLColumnExpression[int]) -> sa.ColumnElement[bool]:
    return sa.exists().where(Item.id == item_id, _IS_MARKED).correlate_except(Item, Damage)


def read_content(home: Home, location: Location) -> bytes:
    """Raises `Damaged`. Call it outside `db.write`, since it may write."""
    try:
        return home.storage.read(location)
    except Damaged:
        report_damage(home, [location])
        raise


def read_contents(home: Home, locations: Mapping[K, Location]) -> dict[K, bytes]:
    """The contents that are whole, in the order given. Call it outside `db.write`, since it may write."""
    contents = dict(zip(locations, home.storage.read_many(locations.values()), strict=True))
    report_damage(home, [locations[key] for key, content in contents.items() if content is None])
    return {key: content for key, content in contents.items() if content is not None}


def whole_among(home: Home, locations: Mapping[K, Location]) -> set[K]:
    """Which of any number of contents can be read."""
    in_pack_order = sorted(locations.items(), key=lambda pair: pair[1])
    return {key for chunk in chunked(in_pack_order) for key in read_contents(home, dict(chunk))}


def report_lost(home: Home, item_ids: Iterable[int]) -> bool:
    """Look, without reading them, for items whose packs are lost or cut short. True if there are any."""
    query = sa.select(Item.pack, sa.func.max(Item.offset + Item.size)).where(IS_WHOLE).group_by(Item.pack)
    needed: dict[str, int] = {}
    with home.db.read() as session:
        for chunk in chunked(item_ids):
            for pack, end in session.execute(query.where(Item.id.in_(chunk))):
                needed[str(pack)] = max(end, needed.get(str(pack), 0))
        asked = list(needed)[: None if home.storage.folder else _ASKED_OF_A_BUCKET]
        short = [pack for pack in asked if home.storage.size(pack_path(pack)) < needed[pack]]
        rows = session.execute(sa.select(Item.id, *LOCATION).where(Item.pack.in_(short))).all()
    locations = {id_: Location._make(location) for id_, *location in rows}
    lost = [locations[id_] for id_ in locations.keys() - whole_among(home, locations)]
    if lost:  # the caller counts on their being marked, so this waits for the turn
        with home.db.write() as session:
            mark(session, lost)
    return bool(lost)


def report_damage(home: Home, locations: Collection[Location]) -> None:
    """Name the items in the log, and remember them."""
    if not locations:
        return
    with home.db.read() as session:
        for line in name_damaged(session, locations):
            log.warning("%s", line)
    remember(home, locations)


def remember(home: Home, locations: Collection[Location]) -> None:
    with home.db.read() as session:
        news = _unmarked(session, locations)
    if news:
        # A reader goes on without the writer's turn if it must. The next to meet the damage records it.
        with suppress(Refused, *OUTAGES), home.db.write(_READER_WAITS_S) as session:
            mark(session, locations)


def mark(session: Session, locations: Collection[Location]) -> None:
    rows = [{"pack": pack, "pack_offset": offset} for pack, offset in _unmarked(session, locations)]
    insert_rows(session, Damage, rows)
    if rows:
        contents_damaged.send(session, {item.item_id for item in _items_at(session, locations)})


def _unmarked(session: Session, locations: Collection[Location]) -> set[tuple[str, int]]:
    marked = marked_among(session, locations)
    return {(each.pack, each.offset) for each in locations if each not in marked}


def marked_among(session: Session, locations: Collection[Location]) -> set[Location]:
    query = sa.select(Damage.pack, Damage.offset)
    marked = {
        (pack, offset)
        for packs in chunked({each.pack for each in locations})
        for pack, offset in session.execute(query.where(Damage.pack.in_(packs)))
    }
    return {each for each in locations if (each.pack, each.offset) in marked}


def locations_in(session: Session, pack: str) -> list[Location]:
    """Every content that a pack must hold."""
    rows = (sa.select(t.pack, t.offset, t.size, t.checksum).where(t.pack == pack) for t in HOLDERS)
    return sorted(Location._make(row) for row in session.execute(sa.union(*rows)))


def packs_in_use(session: Session) -> set[str]:
    return set(filter(None, session.scalars(sa.union(*(sa.select(table.pack) for table in HOLDERS)))))


def _items_at(session: Session, locations: Collection[Location]) -> list[DamagedItem]:
    """The items with these contents, once for each place that they have in a dataset."""
    places = {(each.pack, each.offset) for each in locations}
    found = set()
    for table, item_id in ((Item, Item.id), (Revision, Revision.item_id)):
        query = sa.select(item_id, Project.name, Dataset.name, Entry.path, table.pack, table.offset)
        query = query.join_from(table, Entry, Entry.item_id == item_id).join(Dataset)
        query = query.join(Project, Project.id == Dataset.project_id)
        for packs in chunked({pack for pack, _ in places}):
            rows = session.execute(query.where(table.pack.in_(packs)))
            found |= {DamagedItem._make(row[:5]) for row in rows if (row[4], row[5]) in places}
    return sorted(found)


def name_damaged(session: Session, locations: Collection[Location]) -> list[str]:
    """A line for each place that these contents have in a dataset."""
    lines = [
        f"{item.path!r} in {item.dataset} of {item.project} is damaged (in {pack_path(item.pack)})"
        for item in _items_at(session, locations)
    ]
    packs = sorted({pack_path(each.pack) for each in locations})
    return lines or [f"{pack} is damaged, in items that no dataset lists" for pack in packs]


def known_damage(project: Project) -> sa.Select[int, str, str]:
    """The id, dataset and path of each of a project's items that has been found damaged."""
    marked = sa.select(Item.id).where(Item.pack.in_(sa.select(Damage.pack)), ~IS_WHOLE)
    query = sa.select(Entry.item_id, Dataset.name, Entry.path).join(Dataset).where(Entry.item_id.in_(marked))
    query = query.where(sa.select(Damage.pack).exists())  # asked once, and where there is none, that is all
    # "+ 0" has SQLite start from the damage, which is far smaller than the project.
    return query.where(Dataset.project_id + 0 == project.id, Dataset.deleted_at.is_(None)).order_by(Entry.id)


def count_damaged(session: Session, project: Project) -> int:
    return session.scalars(sa.select(sa.func.count()).select_from(known_damage(project).subquery())).one()


def damage_note(home: Home, project: Project, datasets: Sequence[str] = ()) -> str:
    """A sentence to add to an outcome, on the damage in some datasets or in all. Empty if there is none."""
    with home.db.read() as session:
        rows = session.execute(known_damage(project))
        paths = list({id_: path for id_, name, path in rows if not datasets or name in datasets}.values())
    if not paths:
        return ""
    more = f" and {len(paths) - _NAMED_IN_A_NOTE:,} more" if len(paths) > _NAMED_IN_A_NOTE else ""
    return f" These are damaged, and need sending again: {', '.join(paths[:_NAMED_IN_A_NOTE])}{more}."
