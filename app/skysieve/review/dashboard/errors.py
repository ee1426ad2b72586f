"""A night's false positives and misses, counted from all its labels, whoever gave them."""

from collections import Counter
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.campaigns.models import Campaign
from skysieve.ensembles.scoring import PLAUSIBLE
from skysieve.items.membership import spans
from skysieve.items.models import Dataset, Entry
from skysieve.labels.exposures import in_bad_exposure
from skysieve.labels.models import Consensus
from skysieve.projects.models import Project
from skysieve_ml.rates import ErrorCounts, Share, Side, false_positive_rate, miss_rate


class NightErrors(NamedTuple):
    counts: ErrorCounts
    # Each is None where the labels cannot stand for the whole night.
    false_positive_rate: Share | None
    miss_rate: Share | None


def errors_in(session: Session, project: Project, dataset: Dataset) -> NightErrors:
    """By the scores that it has now. What passed in a bad exposure is a false positive, with no label."""
    entries = sa.select(sa.func.count()).where(Entry.dataset_id == dataset.id)
    plausible = Entry.verdict >= PLAUSIBLE
    passed, set_aside, unscored = (
        session.scalars(entries.where(*conditions)).one()
        for conditions in (
            [plausible],
            [plausible, in_bad_exposure(Entry.item_id)],
            [Entry.verdict.is_(None)],
        )
    )
    labelled = (
        sa.select(plausible.label("passed"), Consensus.words, sa.func.count())
        .join_from(Consensus, Entry, Entry.item_id == Consensus.item_id + 0)
        # "+ 0" makes SQLite start from the labels, which are far fewer than a night's entries.
        .where(
            spans(dataset, Consensus.item_id), Entry.dataset_id + 0 == dataset.id, Entry.verdict.is_not(None)
        )
        .where(~Consensus.disputed, ~in_bad_exposure(Entry.item_id))
        .group_by("passed", Consensus.words)
    )
    wanted, *unwanted = project.taxonomy.verdict_words
    keepers, junk = Counter[bool](), Counter({True: set_aside})
    for did_pass, words, count in session.execute(labelled):
        keepers[did_pass] += count * (wanted in words)
        junk[did_pass] += count * (not words.isdisjoint(unwanted))
    counts = ErrorCounts(
        passed=Side(passed, keepers[True], junk[True]),
        rejected=Side(dataset.size - unscored - passed, keepers[False], junk[False]),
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
