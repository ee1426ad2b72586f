"""Counts and pictures that stand for a dataset on a page. None of them reads a whole night."""

import random
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy.orm import Session, aliased

from skysieve.core.batching import CHUNK
from skysieve.core.database import row_by_row
from skysieve.core.lists import among
from skysieve.ensembles.scoring import PLAUSIBLE
from skysieve.items.damage import IS_WHOLE
from skysieve.items.editions import is_edition_of
from skysieve.items.models import Dataset, Entry, Item
from skysieve.labels.census import SAMPLE, Census, census_of_dataset, census_of_project, rounded
from skysieve.labels.models import Consensus
from skysieve.projects.models import Project
from skysieve.projects.vocabulary import classes_of
from skysieve.review.blindness import Viewer

# Counts of items stop here.
MOST_COUNTED = 10_000


class ItemCount(NamedTuple):
    total: int
    is_estimate: bool


class LabelCounts(NamedTuple):
    labelled: int
    # Only the classes that some item has, in the project's order. An item can have several.
    by_class: dict[str, int]
    is_estimate: bool


def items_in(session: Session, project: Project, datasets: Sequence[Dataset]) -> ItemCount:
    """Each item once, however many of the datasets hold it. Among many, a sample shows how many repeat."""
    entries, ids = sum(each.size for each in datasets), [each.id for each in datasets]
    if len(datasets) < 2:
        return ItemCount(entries, False)
    other = aliased(Entry)
    is_earlier_copy = row_by_row(among(other.dataset_id, ids), other.id < Entry.id)
    repeats = sa.exists().where(is_edition_of(project, other.item_id, Entry.item_id), is_earlier_copy)
    query = sa.select(sa.func.count(), sa.func.count().filter(~repeats)).select_from(Entry)
    if entries <= MOST_COUNTED:
        return ItemCount(session.execute(query.where(among(Entry.dataset_id, ids))).one()[1], False)

    its = sa.select(Entry.item_id).where(Entry.dataset_id == Dataset.id).limit(1)
    first, last = (its.order_by(order).scalar_subquery() for order in (Entry.item_id, Entry.item_id.desc()))
    ends = sa.select(sa.func.min(first), sa.func.max(last)).select_from(Dataset).where(among(Dataset.id, ids))
    lowest, highest = session.execute(ends).one()
    span = range(lowest, highest + 1)
    tried = random.Random(0).sample(span, min(SAMPLE, len(span)))  # seeded, so that the figure holds still
    sample = query.where(among(Entry.item_id, tried), row_by_row(among(Entry.dataset_id, ids)))
    found, distinct = session.execute(sample).one()
    return ItemCount(rounded(entries * distinct / found if distinct else entries), True)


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
    query = sa.select(Entry.item_id, IS_WHOLE).join(Item)
    query = query.where(Entry.dataset_id == dataset.id, viewer.sees(Entry.item_id)).limit(count)
    best = session.execute(query.where(Entry.verdict.is_not(None)).order_by(Entry.verdict.desc())).all()
    return [item_id for item_id, is_whole in best or session.execute(query.order_by(Entry.path)) if is_whole]
