from collections.abc import Mapping

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.core.database import insert_rows
from skysieve.core.schema import METADATA
from skysieve.items.contents import editions_added
from skysieve.labels.models import Consensus, Gold, Label, Note


@editions_added.listen
def copy_labels_to_editions(session: Session, first_editions: Mapping[int, int]) -> None:
    """A new edition starts with all that has been said of its object."""
    for model in (Label, Consensus, Gold, Note):
        table = METADATA.tables[model.__tablename__]
        query = sa.select(*(column for column in table.columns if column.name != "id"))
        query = query.where(table.c.item_id.in_(first_editions.values()))
        by_item: dict[int, list[sa.RowMapping]] = {}
        for row in session.execute(query.order_by(table.c.item_id, *table.primary_key)).mappings():
            by_item.setdefault(row["item_id"], []).append(row)
        no_ballot = {"ballot": "[]"} if model is Consensus else {}
        copies = [
            {**row, **no_ballot, "item_id": edition}
            for edition, first in first_editions.items()
            for row in by_item.get(first, ())
        ]
        insert_rows(session, model, copies)
