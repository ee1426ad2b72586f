"""The parts of a streak ensemble's report that need the database: labels, metadata and stored scores."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.core.batching import chunked
from skysieve.ensembles.models import Ensemble, Score
from skysieve.ensembles.scoring import PLAUSIBLE
from skysieve.items.editions import is_listed
from skysieve.items.models import Dataset, Entry, Item
from skysieve.labels.exposures import in_bad_exposure
from skysieve.labels.models import Consensus
from skysieve.training.models import SnapshotItem
from skysieve_ml.streaks import report
from skysieve_ml.streaks.categories import QUESTIONS

# ZTF's pipeline passes a candidate when its random forest gives this much.
_FOREST_THRESHOLD = 0.05
# A page reads at most this many of a dataset's scores, and this many labels.
_SAMPLE, _LABELS = 3000, 2000


def on_labels(session: Session, ensemble: Ensemble) -> dict[str, list[report.Part]]:
    """Charts, tables and galleries of how it does on labels that it did not train on."""
    rows = (
        ensemble.report.get("details", {}).get("held_out")
        if ensemble.parent_id
        else _labels(session, ensemble)
    )
    if not rows:
        return {}
    ids, keep, verdicts = [row[0] for row in rows], *(np.array([row[at] for row in rows]) for at in (1, 2))
    passed, forest = verdicts >= PLAUSIBLE, _forest_scores(session, ids)
    tables = [report.confusion("Confusion matrix: held-out labels", keep, {"ensemble": passed})]
    curves = {"ensemble": (verdicts, keep)}
    if (known := ~np.isnan(forest)).any():
        curves["random forest"] = forest[known], keep[known]
        rivals = {"ensemble": passed[known], "random forest": forest[known] >= _FOREST_THRESHOLD}
        tables.append(report.confusion("Against the pipeline's random forest", keep[known], rivals))
    return {
        "charts": report.roc_charts("ROC on held-out labels", curves),
        "tables": tables,
        "galleries": [
            report.gallery("Worst errors: missed", ids, keep & ~passed, verdicts),
            report.gallery("Worst errors: wrongly passed", ids, passed & ~keep, verdicts),
        ],
    }


def overlap_on(session: Session, ensemble: Ensemble, dataset: Dataset) -> report.Part | None:
    """None if this ensemble has not scored the dataset. Of a large one, evenly spaced entries are read."""
    entries = sa.select(Entry.item_id).where(Entry.dataset_id == dataset.id)
    entries = entries.where(Entry.id % math.ceil(max(dataset.size, 1) / _SAMPLE) == 0).limit(_SAMPLE)
    query = sa.select(Score.questions).where(Score.ensemble_id == ensemble.id, Score.item_id.in_(entries))
    if not (rows := session.scalars(query).all()):
        return None
    thresholds = {question: ensemble.thresholds[question] for question in QUESTIONS}
    scores = {question: np.array([row[question] for row in rows]) for question in QUESTIONS}
    sampled = f": {len(rows):,} of {dataset.size:,}" if len(rows) < dataset.size else ""
    return report.overlap(f"Overlap on {dataset.name}{sampled}", scores, thresholds)


def _labels(session: Session, ensemble: Ensemble) -> list[list[Any]]:
    """For a version that no retrain made, and so has no held-out labels of its own.

    The starter has seen none of the project's labels. A later one may be a retrained version's networks,
    imported or under new settings, so it is judged only on items that no retrain has learnt from.
    """
    was_learnt = sa.exists().where(SnapshotItem.item_id == Consensus.item_id, SnapshotItem.split != "test")
    verdict = sa.select(Score.verdict).where(
        Score.ensemble_id == ensemble.id, Score.item_id == Consensus.item_id
    )
    # "+ 0" has SQLite walk the labels from the newest, rather than sort them all.
    query = sa.select(Consensus.item_id, Consensus.words, verdict.scalar_subquery()).where(
        Consensus.project_id + 0 == ensemble.project_id,
        sa.true() if ensemble.version == 1 else ~was_learnt,
        ~Consensus.disputed,
        is_listed(Consensus.item_id),
        ~in_bad_exposure(Consensus.item_id),
    )
    newest = session.execute(query.order_by(Consensus.item_id.desc()).limit(_LABELS))
    return [
        [item_id, "keep" in words, score]
        for item_id, words, score in newest
        if score is not None and words & {"keep", "ditch"}
    ]


def _forest_scores(session: Session, ids: Sequence[int]) -> Any:
    """Each item's `prob`, or NaN where its metadata has no such number."""
    given = {
        item_id: prob
        for chunk in chunked(ids)
        for item_id, prob in session.execute(
            sa.select(Item.id, Item.meta["prob"].as_string()).where(Item.id.in_(chunk))
        )
    }
    return np.array([_number(given.get(item_id)) for item_id in ids])


def _number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        return math.nan
