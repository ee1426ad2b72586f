"""Counting labelled items by their agreed words, in a time that does not grow with their number.

Up to `EXACT_UP_TO` labels are simply counted. Beyond that, each class is read in the random order of its
items' lots. A rare class ends before the sample is full, and so is still exact. The size of a common one is
estimated from how small a part of that order filled the sample (Bar-Yossef et al. 2002).
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.core.database import SHUFFLE_RANGE, row_by_row
from skysieve.items.editions import stands_for_its_object
from skysieve.items.membership import is_in, spans
from skysieve.items.models import Dataset, Entry
from skysieve.labels.models import HAS_LOT, Consensus
from skysieve.projects.models import Project
from skysieve.projects.taxonomy import Words

EXACT_UP_TO = 25_000
# Of each class. An estimate's standard error is one part in the square root of this, which is about 2%.
SAMPLE = 2000

Condition = sa.ColumnElement[bool]


class Census(NamedTuple):
    # The commonest first. An item that is in dispute may have no words.
    counts: dict[Words, int]
    # The classes whose counts are estimates.
    estimated: frozenset[Words] = frozenset()

    @property
    def total(self) -> int:
        total = sum(self.counts.values())
        return rounded(total) if self.estimated else total

    def having(self, word: str) -> "Census":
        counts = {words: count for words, count in self.counts.items() if word in words}
        return Census(counts, self.estimated.intersection(counts))


def rounded(estimate: float) -> int:
    return int(float(f"{estimate:.2g}"))


def census_of_project(session: Session, project: Project, *conditions: Condition) -> Census:
    """The labelled objects that meet the conditions, each once however many datasets hold it."""
    counted = sa.and_(stands_for_its_object(project, Consensus.item_id), *conditions)
    return _census(session, project.id, sa.true(), counted)


def census_of_dataset(session: Session, dataset: Dataset, *conditions: Condition) -> Census:
    if dataset.size <= EXACT_UP_TO / 5:  # then it is quicker to start from its entries
        members = sa.select(Entry.item_id).where(Entry.dataset_id == dataset.id).correlate(None)
        return _exactly(session, Consensus.item_id.in_(members), *conditions)
    counted = sa.and_(is_in(dataset, Consensus.item_id), *conditions)
    return _census(session, dataset.project_id, spans(dataset, Consensus.item_id), counted)


def _census(session: Session, project_id: int, within: Condition, counted: Condition) -> Census:
    """`within` is a quick test that every counted label passes."""
    of_project = Consensus.project_id == project_id
    if (
        session.scalar(sa.select(Consensus.item_id).where(of_project, within).offset(EXACT_UP_TO).limit(1))
        is None
    ):
        return _exactly(session, of_project, within, counted)

    counts, estimated = {}, set()
    for words in _classes(session, project_id):
        its = sa.select(Consensus.lot).where(of_project, HAS_LOT, Consensus.words == words)
        sample = its.where(row_by_row(within, counted)).order_by(Consensus.lot).limit(SAMPLE).subquery()
        found, last_lot = session.execute(sa.select(sa.func.count(), sa.func.max(sample.c.lot))).one()
        if found == SAMPLE:
            counts[words] = max(rounded((SAMPLE - 1) * SHUFFLE_RANGE / (last_lot + 1)), SAMPLE)
            estimated.add(words)
        elif found:
            counts[words] = found
    return Census(_commonest_first(counts), frozenset(estimated))


def _exactly(session: Session, *conditions: Condition) -> Census:
    query = sa.select(Consensus.words, sa.func.count()).where(*conditions).group_by(Consensus.words)
    return Census(_commonest_first({words: count for words, count in session.execute(query)}))


def _classes(session: Session, project_id: int) -> Iterator[Words]:
    """The distinct sets of words, at one step down the index for each. `DISTINCT` would read all of it."""
    first = sa.select(Consensus.words).where(Consensus.project_id == project_id, HAS_LOT)
    first = first.order_by(Consensus.words).limit(1)
    words = session.scalar(first)
    while words is not None:
        yield words
        words = session.scalar(first.where(Consensus.words > words))


def _commonest_first(counts: Mapping[Words, int]) -> dict[Words, int]:
    return dict(sorted(counts.items(), key=lambda pair: (-pair[1], sorted(pair[0]))))
