"""Finding the rows of another table, such as the labels, that belong to one dataset's items."""

import sqlalchemy as sa
from sqlalchemy.orm import aliased

from skysieve.items.models import Dataset, Entry

_Id = sa.SQLColumnExpression[int]
_entry = aliased(Entry)


def ends_of(dataset: Dataset) -> tuple[sa.ScalarSelect[int], sa.ScalarSelect[int]]:
    """The lowest and the highest id of the dataset's items."""
    item_ids = sa.select(_entry.item_id).where(_entry.dataset_id == dataset.id).limit(1).correlate(None)
    lowest, highest = item_ids.order_by(_entry.item_id), item_ids.order_by(_entry.item_id.desc())
    return lowest.scalar_subquery(), highest.scalar_subquery()


def spans(dataset: Dataset, item_id: _Id) -> sa.ColumnElement[bool]:
    """True of all the dataset's items, and of any others that arrived among them.

    A night's items arrive together. So a query that adds this reads that night's rows, and not a year's.
    """
    return item_id.between(*ends_of(dataset))


def is_in(dataset: Dataset, item_id: _Id) -> sa.ColumnElement[bool]:
    member = sa.exists().where(_entry.dataset_id == dataset.id, _entry.item_id == item_id)
    return member.correlate_except(_entry)
