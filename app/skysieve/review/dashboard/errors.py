"""A night's false positives and misses, counted from all its labels, whoever gave them."""

from collections import Counter
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.campaigns.models import Campaign
from skysieve.ensembles.scoring import PLAUSIBLE
from skysieve.items.membership import spans
from skysieve.items.models import Dataset, Entry
from skysieve.labels.exposures import among_bad_exposures
from skysieve.labels.models import Consensus
from skysieve.projects.models import Project
from skysieve.projects.taxonomy import Words
from skysieve_ml.rates import ErrorCounts, Share, Side, false_positive_rate, miss_rate


class NightErrors(NamedTuple):
    counts: ErrorCounts
    # Each is None where the labels cannot stand for the whole night.
    false_positive_rate: Share | None
    miss_rate: Share | None


def errors_in(session: Session, project: Project, dataset: Dataset) -> NightErrors:
    """By the scores that it has now. What passed in a bad exposure is a false positive, with no label."""
    in_dataset, is_bad = Entry.dataset_id == dataset.id, among_bad_exposures(dataset, Entry.item_id)
    plausible, lacks_a_score = Entry.verdict >= PLAUSIBLE, Entry.verdict.is_(None)
    entries = sa.select(sa.func.count(), sa.func.count().filter(is_bad)).where(in_dataset)
    passed, set_aside = session.execute(entries.where(plausible)).one()
    unscored = session.scalars(sa.select(sa.func.count()).where(in_dataset, lacks_a_score)).one()

    def answers(*conditions: sa.ColumnElement[bool]) -> Counter[Words]:
        query = sa.select(Consensus.words, sa.func.count()).where(*conditions, ~Consensus.disputed, ~is_bad)
        return Counter({words: count for words, count in session.execute(query.group_by(Consensus.words))})

    # "+ 0" has the database start from these few entries, and for all the answers from the night's labels.
    from_entries = in_dataset, Consensus.item_id == Entry.item_id + 0
    from_labels = Entry.dataset_id + 0 == dataset.id, Entry.item_id == Consensus.item_id + 0
    on_passed = answers(*from_entries, plausible)
    # Subtracting spares the database a look at each labelled entry's score.
    on_rejected = answers(*from_labels, spans(dataset, Consensus.item_id)) - on_passed
    if unscored:
        on_rejected -= answers(*from_entries, lacks_a_score)
    wanted, *unwanted = project.taxonomy.verdict_words

    def side(size: int, given: Counter[Words], set_aside: int = 0) -> Side:
        keepers = sum(count for words, count in given.items() if wanted in words)
        junk = sum(count for words, count in given.items() if not words.isdisjoint(unwanted))
        return Side(size, keepers, junk + set_aside)

    counts = ErrorCounts(
        side(passed, on_passed, set_aside), side(dataset.size - unscored - passed, on_rejected)
    )
    by_score = Campaign.ensemble_id.is_not(None), Campaign.settings["strategy"].as_string() != "random"
    was_drawn = bool(
        session.scalar(sa.select(sa.exists().where(Campaign.datasets.contains(dataset), *by_score)))
    )
    return NightErrors(
        counts,
        false_positive_rate(counts, drawn_by_score=was_drawn),
        miss_rate(counts, drawn_by_score=was_drawn),
    )
