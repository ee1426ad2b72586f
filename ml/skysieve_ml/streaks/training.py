"""Retraining: fine-tune the current ensemble on the labels, calibrate it, and compare the two."""

import numpy as np

from skysieve_ml.contract import Outcome, Progress, TrainingRun
from skysieve_ml.streaks.comparison import calibrate_and_compare
from skysieve_ml.streaks.fine_tuning import fine_tune

# Each writes the challenger's networks into `run.out`, and returns details for the report.
RECIPES = {"fast": fine_tune}

_TRAINING_SHARE = 0.8


def train(run: TrainingRun, progress: Progress) -> Outcome:
    """Write a challenger into `run.out`, and say whether it should replace the current ensemble."""
    if run.recipe not in RECIPES:
        raise ValueError(f"no streak recipe {run.recipe!r}; choose from {', '.join(RECIPES)}")
    for_training, for_comparing = np.random.default_rng(run.seed).spawn(2)
    run.out.mkdir(parents=True, exist_ok=True)
    details = RECIPES[run.recipe](run, for_training, _between(progress, 0, _TRAINING_SHARE))
    outcome = calibrate_and_compare(run, for_comparing, _between(progress, _TRAINING_SHARE, 1))
    progress(1, "Done")
    return Outcome(outcome.promote, outcome.reason, outcome.comparison, {**details, **outcome.details})


def _between(progress: Progress, start: float, end: float) -> Progress:
    return lambda share, activity: progress(start + share * (end - start), activity)
