"""Counting labelled items by their agreed words, in a time that does not grow with their number.

Up to `EXACT_UP_TO` labels are simply counted. Beyond that, each class is read in the random order of its
items' lots. A rare class ends before the sample is full, and so is still exact. The size of a common one is
estimated from how small a part of that order filled the sample (Bar-Yossef et al. 2002).
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.core.database import SHUFFLE_RANGE
from skysieve.items.editions import stands_for_its_object
from skysieve.items.membership import is_in, spans
from skysieve.items.models import Dataset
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
    counted = sa.and_(is_in(dataset, Consensus.item_id), *conditions)
    return _census(session, dataset.project_id, spans(dataset, Consensus.item_id), counted)


def _census(session: Session, project_id: int, within: Condition, counted: Condition) -> Census:
    """`within` is a quick test that every counted label passes."""
    labels = sa.select(Consensus.words).where(Consensus.project_id == project_id, within)
    if session.scalar(labels.with_only_columns(Consensus.item_id).offset(EXACT_UP_TO).limit(1)) is None:
        query = labels.add_columns(sa.func.count()).where(counted).group_by(Consensus.words)
        return Census(_commonest_first({words: count for words, count in session.execute(query)}))

    counts, estimated = {}, set()
    for words in _classes(session, project_id):
        its = labels.with_only_columns(Consensus.lot).where(HAS_LOT, Consensus.words == words, counted)
        sample = its.order_by(Consensus.lot).limit(SAMPLE).subquery()
        found, last_lot = session.execute(sa.select(sa.func.count(), sa.func.max(sample.c.lot))).one()
        if found == SAMPLE:
            counts[words] = max(rounded((SAMPLE - 1) * SHUFFLE_RANGE / (last_lot + 1)), SAMPLE)
            estimated.add(words)
        elif found:
            counts[words] = found
    return Census(_commonest_first(counts), frozenset(estimated))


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
