"""Bad exposures: a trailed star looks just like an asteroid, so its whole exposure is set aside."""

import sqlalchemy as sa
from sqlalchemy.orm import aliased

from skysieve.items.membership import spans
from skysieve.items.models import Dataset, Item
from skysieve.labels.models import BadExposure


def in_bad_exposure(item_id: sa.SQLColumnExpression[int]) -> sa.ColumnElement[bool]:
    """The condition that the item with this id belongs to an exposure that is marked as bad."""
    item, mark = aliased(Item), aliased(BadExposure)
    marked = sa.exists().where(
        item.id == item_id, mark.project_id == item.project_id, mark.group == item.group
    )
    # Always true of an exposure's items. It lets PostgreSQL find them by their index, not among all items.
    marked = marked.where(item.group != item.key)
    # The first test is made once per query, and spares every row its lookup while nothing is marked.
    return sa.and_(sa.select(BadExposure.group).correlate(None).exists(), marked.correlate_except(item, mark))


def among_bad_exposures(dataset: Dataset, item_id: sa.SQLColumnExpression[int]) -> sa.ColumnElement[bool]:
    """`in_bad_exposure`, for testing thousands of a dataset's items. It lists those exposures' items once."""
    item, mark = aliased(Item), aliased(BadExposure)
    marked = sa.select(mark.group).where(mark.project_id == dataset.project_id).correlate(None)
    theirs = item.project_id == dataset.project_id, item.group.in_(marked), item.group != item.key
    # "+ 0" keeps the database to the index on exposures.
    return item_id.in_(sa.select(item.id).where(*theirs, spans(dataset, item.id + 0)).correlate(None))


def exposure_of(key: str, group: str) -> str | None:
    """An item's exposure. One that names none is a group of its own."""
    return None if group == key else group
