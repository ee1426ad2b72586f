"""Counts and pictures that stand for a dataset on a page. None of them reads a whole night."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.core.batching import CHUNK
from skysieve.ensembles.scoring import PLAUSIBLE
from skysieve.items.models import Dataset, Entry, Item
from skysieve.labels.census import Census, census_of_dataset, census_of_project
from skysieve.labels.models import Consensus
from skysieve.projects.vocabulary import classes_of
from skysieve.review.blindness import Viewer

# Counts of items stop here.
MOST_COUNTED = 10_000


class LabelCounts(NamedTuple):
    labelled: int
    # Only the classes that some item has, in the project's order. An item can have several.
    by_class: dict[str, int]
    is_estimate: bool


def labels_in_dataset(session: Session, viewer: Viewer, dataset: Dataset) -> LabelCounts:
    return _by_class(viewer, census_of_dataset(session, dataset, viewer.sees(Consensus.item_id)))


def labels_in_project(session: Session, viewer: Viewer) -> LabelCounts:
    return _by_class(viewer, census_of_project(session, viewer.project, viewer.sees(Consensus.item_id)))


def _by_class(viewer: Viewer, census: Census) -> LabelCounts:
    by_class = {
        name: census.having(name).total
        for name in classes_of(viewer.project.taxonomy)
        if any(name in words for words in census.counts)
    }
    return LabelCounts(census.total, by_class, bool(census.estimated))


def count_up_to_most(session: Session, query: sa.Select[int]) -> int:
    """How many distinct ids a query gives. `DISTINCT` would have PostgreSQL read all its rows first."""
    found: set[int] = set()
    with session.connection().execute(query.execution_options(yield_per=CHUNK)) as rows:
        for chunk in rows.scalars().partitions():
            found.update(chunk)
            if len(found) >= MOST_COUNTED:
                return MOST_COUNTED
    return len(found)


def plausible_in(viewer: Viewer, datasets: Iterable[Dataset]) -> sa.Select[int]:
    """The query for the ids of the plausible items that the viewer may know of."""
    is_in = Entry.dataset_id.in_(each.id for each in datasets)
    return sa.select(Entry.item_id).where(is_in, Entry.verdict >= PLAUSIBLE, viewer.sees(Entry.item_id))


def cover_of(session: Session, viewer: Viewer, dataset: Dataset, count: int) -> Sequence[int]:
    """The ids of a dataset's best items, or of its first while it has no scores."""
    query = sa.select(Entry.item_id, Item.pack).join(Item)
    query = query.where(Entry.dataset_id == dataset.id, viewer.sees(Entry.item_id)).limit(count)
    best = session.execute(query.where(Entry.verdict.is_not(None)).order_by(Entry.verdict.desc())).all()
    return [item_id for item_id, pack in best or session.execute(query.order_by(Entry.path)) if pack]
