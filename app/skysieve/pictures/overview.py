"""What the current version makes of a project: its predictions beside the labels, class by class."""

from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.ensembles.models import Score
from skysieve.ensembles.predictions import as_chances, require_classes
from skysieve.ensembles.services import current_ensemble
from skysieve.items.editions import is_listed
from skysieve.labels.models import Consensus
from skysieve.projects.models import Project
from skysieve_ml.rates import Share, counted

# The counts are of this many of the latest scored items, at most.
COUNTED = 50_000
SURE = 0.9


class ClassCounts(NamedTuple):
    name: str
    labelled: int
    # The unlabelled items that are predicted to have it, and those with a confidence of `SURE` or more.
    predicted: int
    sure: int


class Overview(NamedTuple):
    version: int
    scored: int
    classes: list[ClassCounts]
    # By cross-validation, for a version that was trained here.
    accuracy: Share | None
    advice: str | None
    learning_curve: dict[str, Any] | None
    # How often any other version agrees with the labels, which it may or may not have been trained on.
    agreement: Share | None


def overview_of(session: Session, project: Project) -> Overview:
    classes, ensemble = require_classes(project), current_ensemble(session, project)
    query = sa.select(Score.questions, Score.verdict, Consensus.words, Consensus.disputed)
    query = query.outerjoin(Consensus, Consensus.item_id == Score.item_id)
    query = query.where(Score.ensemble_id == ensemble.id, is_listed(Score.item_id))
    rows = session.execute(query.order_by(Score.item_id.desc()).limit(COUNTED)).all()
    agreed, unlabelled = (
        [row for row in rows if row.words and not row.disputed],
        [row for row in rows if row.words is None],
    )

    targets = classes.targets([row.words for row in agreed])
    right = classes.are_right(targets, as_chances(classes, [row.questions for row in agreed]))
    predicted = classes.predicted(as_chances(classes, [row.questions for row in unlabelled]))
    sure = predicted[np.array([row.verdict >= SURE for row in unlabelled], bool)]
    counts = (each.sum(axis=0).tolist() for each in (targets == 1, predicted, sure))
    details = ensemble.report.get("details", {})
    measured = details.get("accuracy")
    return Overview(
        version=ensemble.version,
        scored=len(rows),
        classes=[ClassCounts(*each) for each in zip(classes.names, *counts, strict=True)],
        accuracy=counted(measured["hits"], measured["total"]) if measured else None,
        advice=details.get("advice"),
        learning_curve=next(iter(details.get("charts", ())), None),
        agreement=None if measured else counted(int(right.sum()), len(right)),
    )
