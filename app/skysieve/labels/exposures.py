"""Bad exposures: a trailed star looks just like an asteroid, so its whole exposure is set aside."""

import sqlalchemy as sa
from sqlalchemy.orm import aliased

from skysieve.items.models import Item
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


def exposure_of(key: str, group: str) -> str | None:
    """An item's exposure. One that names none is a group of its own."""
    return None if group == key else group
