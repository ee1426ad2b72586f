"""Counts and pictures that stand for a dataset on a page. None of them reads a whole night."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.ensembles.scoring import PLAUSIBLE
from skysieve.items.editions import stands_for_its_object
from skysieve.items.models import Dataset, Entry, Item
from skysieve.labels.models import HAS_BALLOT, Consensus
from skysieve.projects.taxonomy import Words
from skysieve.projects.vocabulary import classes_of
from skysieve.review.blindness import Viewer

# A project with more labels than this has them estimated from a sample of about as many.
EXACT_LABELS = 10_000
# A dataset with no more items than this is always counted exactly, since a sample could miss it.
SMALL_DATASET = 1000
# Other counts stop here.
MOST_COUNTED = 10_000
# Knuth's multiplicative hash, which samples ids evenly whatever pattern their labels follow.
_MULTIPLIER, _MODULUS = 2_654_435_761, 1 << 32


class LabelCounts(NamedTuple):
    labelled: int
    # Only the classes that some item has, in the project's order. An item can have several.
    by_class: dict[str, int]
    is_estimate: bool


def labels_by_dataset(
    session: Session, viewer: Viewer, datasets: Sequence[Dataset]
) -> dict[Dataset, LabelCounts]:
    small = {each.id for each in datasets if each.size <= SMALL_DATASET}
    large = {each.id for each in datasets} - small
    query = sa.select(Entry.dataset_id, Consensus.words, sa.func.count())
    query = query.join_from(Consensus, Entry, Entry.item_id == Consensus.item_id)
    query = query.where(viewer.sees(Consensus.item_id)).group_by(Entry.dataset_id, Consensus.words)
    rows: list[Any] = list(session.execute(query.where(Entry.dataset_id.in_(small))))
    share = 1.0
    if large:
        share, sampled = _sample(session, viewer)
        # "+ 0" has the database start from the labels, and not from the whole night.
        rows += session.execute(query.where((Entry.dataset_id + 0).in_(large), Entry.item_id.in_(sampled)))
    found = defaultdict(list)
    for dataset_id, words, count in rows:
        found[dataset_id].append((words, count))
    return {each: _added_up(viewer, found[each.id], share if each.id in large else 1.0) for each in datasets}


def labels_in_project(session: Session, viewer: Viewer) -> LabelCounts:
    """An item counts once, however many datasets hold it."""
    share, sampled = _sample(session, viewer)
    item_id = Consensus.item_id
    query = sa.select(Consensus.words, sa.func.count()).where(item_id.in_(sampled))
    query = query.where(stands_for_its_object(viewer.project, item_id), viewer.sees(item_id))
    return _added_up(viewer, session.execute(query.group_by(Consensus.words)), share)


def _sample(session: Session, viewer: Viewer) -> tuple[float, sa.Select[int]]:
    """The share of the project's labelled items that there is time to count, and the query for their ids."""
    of_project = Consensus.project_id == viewer.project.id
    total = session.scalars(sa.select(sa.func.count()).where(of_project, HAS_BALLOT)).one()
    labelled = sa.select(Consensus.item_id).where(of_project).correlate(None)
    if total <= EXACT_LABELS:
        return 1.0, labelled
    share = EXACT_LABELS / total
    hashed = sa.cast(Consensus.item_id, sa.BigInteger) * _MULTIPLIER % _MODULUS
    return share, labelled.where(hashed < round(share * _MODULUS))


def _added_up(viewer: Viewer, rows: Iterable[tuple[Words, int]], share: float) -> LabelCounts:
    labelled, by_word = 0, Counter[str]()
    for words, count in rows:
        labelled += count
        by_word.update(dict.fromkeys(words, count))

    def scaled(count: int) -> int:
        return count if share == 1 else int(float(f"{count / share:.2g}"))

    names = classes_of(viewer.project.taxonomy)
    return LabelCounts(scaled(labelled), {n: scaled(by_word[n]) for n in names if by_word[n]}, share < 1)


def count_up_to_most(session: Session, query: sa.Select[int]) -> int:
    counted = query.distinct().limit(MOST_COUNTED).subquery()
    return session.scalars(sa.select(sa.func.count()).select_from(counted)).one()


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
