"""One key with several contents, such as an asteroid with elements from two catalogues.

Each content is an item of its own, called an edition, so that a dataset is scored, drawn and shown with what
it was given. The editions of a key are one object: they share a split, labels and notes, and count once.
"""

from collections import defaultdict
from collections.abc import Callable, Collection

import sqlalchemy as sa
from sqlalchemy.orm import Session, aliased

from skysieve.core.database import row_by_row
from skysieve.core.lists import among, among_few
from skysieve.items.models import Dataset, Entry, Item
from skysieve.kinds.registry import kind_of
from skysieve.projects.models import Project

_Id = sa.SQLColumnExpression[int]


def editions_of(session: Session, project: Project, item_ids: Collection[int]) -> dict[int, list[int]]:
    """For each item, the ids of all its object's editions, the oldest first."""
    if not kind_of(project).has_editions:
        return {item_id: [item_id] for item_id in item_ids}
    other = aliased(Item)
    query = (
        sa.select(Item.id, other.id).join(other, _same_object(Item, other)).where(among(Item.id, item_ids))
    )
    found = defaultdict(list)
    for item_id, edition_id in session.connection().execute(query.order_by(other.id)):
        found[item_id].append(edition_id)
    return {item_id: found[item_id] for item_id in item_ids}


def is_edition_of(project: Project, candidate_id: _Id, item_id: _Id | int) -> sa.ColumnElement[bool]:
    """The condition that the candidate is this item, or another edition of its object."""
    if not kind_of(project).has_editions:
        return candidate_id == item_id
    item, other = aliased(Item), aliased(Item)
    editions = sa.select(other.id).join_from(item, other, _same_object(item, other)).where(item.id == item_id)
    return among_few(candidate_id, editions.correlate_except(item, other))


def with_editions(item_ids: sa.CompoundSelect[int]) -> sa.Select[int]:
    """The query for some items and for their objects' other editions."""
    item, other = aliased(Item), aliased(Item)
    editions = sa.select(other.id).join_from(item, other, _same_object(item, other))
    return editions.where(item.id.in_(item_ids)).correlate(None)


def any_edition(item_id: _Id, test: Callable[[_Id], sa.ColumnElement[bool]]) -> sa.ColumnElement[bool]:
    """The condition that some edition of this item's object passes a test."""
    item, other = aliased(Item), aliased(Item)
    passing = sa.exists().where(item.id == item_id, _same_object(item, other), row_by_row(test(other.id)))
    return passing.correlate_except(item, other)


def is_listed(item_id: _Id) -> sa.ColumnElement[bool]:
    """The condition that an item is in some dataset that is not deleted. Only then do its labels count."""
    entry = aliased(Entry)
    return _is_listed_as(entry, entry.item_id == item_id)


def stands_for_its_object(project: Project, item_id: _Id) -> sa.ColumnElement[bool]:
    """True of one item for each listed object, its latest listed edition. Use it to count objects."""
    if not kind_of(project).has_editions:
        return is_listed(item_id)
    item, other = aliased(Item), aliased(Item)
    is_later = sa.tuple_(other.edition, other.id) > sa.tuple_(item.edition, item.id)
    later = sa.exists().select_from(sa.join(item, other, _same_object(item, other)))
    later = later.where(item.id == item_id, is_later, is_listed(other.id))
    return sa.and_(is_listed(item_id), ~later.correlate_except(item, other))


def is_the_latest_entry(project: Project) -> sa.ColumnElement[bool]:
    """True of one entry for each listed object: the oldest entry of its latest listed edition."""
    entry = aliased(Entry)
    earlier = _is_listed_as(entry, entry.item_id == Entry.item_id, entry.id + 0 < Entry.id)
    return sa.and_(~earlier, stands_for_its_object(project, Entry.item_id))


def _is_listed_as(entry: type[Entry], *conditions: sa.ColumnElement[bool]) -> sa.ColumnElement[bool]:
    dataset = aliased(Dataset)
    # "+ 0" keeps SQLite from choosing a dataset's index over the item's.
    listed = sa.exists().select_from(sa.join(entry, dataset, dataset.id == entry.dataset_id + 0))
    return listed.where(*conditions, dataset.deleted_at.is_(None)).correlate_except(entry, dataset)


def _same_object(item: type[Item], other: type[Item]) -> sa.ColumnElement[bool]:
    return sa.and_(other.project_id == item.project_id, other.key == item.key)
