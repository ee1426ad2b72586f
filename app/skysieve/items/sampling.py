"""A random sample of items, at a cost that does not grow with the project."""

import random
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.core.batching import chunked
from skysieve.core.database import shuffled
from skysieve.items.models import Item

# Sorting this many items takes no longer than trying ids would.
_FEW = 50_000
_TRIES_FOR_EACH = 25


def at_random(session: Session, items: Any, count: int, seed: int) -> Sequence[sa.Row[Any]]:
    """Up to `count` rows of a query whose first column is `Item.id`, each as likely as any other.

    Ids are tried in a random order until enough have matched. A query that too few ids match is sorted
    instead, which is then cheap.
    """
    ends = (sa.select(end(Item.id)).scalar_subquery() for end in (sa.func.min, sa.func.max))
    first, last = session.execute(sa.select(*ends)).one()
    if last and last - first > _FEW:
        ids = range(first, last + 1)
        found: list[sa.Row[Any]] = []
        for tried in chunked(random.Random(seed).sample(ids, min(len(ids), _TRIES_FOR_EACH * count))):
            # Behind a subquery, so that the database starts from these ids and not from the project.
            those = sa.select(Item.id).where(Item.id.in_(tried)).correlate(None)
            matches = {row[0]: row for row in session.execute(items.where(Item.id.in_(those)))}
            found += [matches[id_] for id_ in tried if id_ in matches]
            if len(found) >= count:
                return found[:count]
    return session.execute(items.order_by(shuffled(Item.id, seed)).limit(count)).all()
