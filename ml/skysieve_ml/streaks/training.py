"""Retraining: make a challenger by a recipe, calibrate it, and compare it with the current ensemble."""

from dataclasses import replace

import numpy as np

from skysieve_ml.contract import CannotTrain, Outcome, Progress, TrainingRun
from skysieve_ml.progress import during
from skysieve_ml.streaks import report
from skysieve_ml.streaks.comparison import calibrate_and_compare
from skysieve_ml.streaks.fine_tuning import fine_tune
from skysieve_ml.streaks.paper import train_families
from skysieve_ml.streaks.published import import_families
from skysieve_ml.streaks.recipes import RECIPES

_TRAINING_SHARE = 0.8


def train(run: TrainingRun, progress: Progress) -> Outcome:
    """Write a challenger into `run.out`, and say whether it should replace the current ensemble."""
    if run.recipe not in RECIPES:
        raise CannotTrain(f"no streak recipe {run.recipe!r}; choose from {', '.join(RECIPES)}")
    for_training, for_comparing = np.random.default_rng(run.seed).spawn(2)
    run.out.mkdir(parents=True, exist_ok=True)
    training, objection = during(progress, 0, _TRAINING_SHARE), None
    if run.imported:
        details = import_families(run, training)
    elif run.recipe == "paper":
        details, objection = train_families(run, for_training, training)
    else:
        details = fine_tune(run, for_training, training)
    outcome = calibrate_and_compare(run, for_comparing, during(progress, _TRAINING_SHARE, 1))
    # The gates before a family can make it look as good as they are, so the comparison would not show this.
    if objection:
        outcome = replace(outcome, promote=False, reason=objection)
    progress(1, "Writing the report")
    return replace(outcome, details=report.with_training(details, outcome.details))
