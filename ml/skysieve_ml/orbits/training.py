"""Retraining an orbit ensemble, and saying whether it should replace the current one."""

from pathlib import Path

import numpy as np
from numpy.random import Generator

from skysieve_ml.contract import CannotTrain, Outcome, Progress, TrainingRun
from skysieve_ml.metrics import Paired
from skysieve_ml.orbits import hoi, labelled, report, risk
from skysieve_ml.orbits.ensemble import THRESHOLD, Ensemble, Weights
from skysieve_ml.orbits.labelled import LabelledOrbits
from skysieve_ml.progress import during
from skysieve_ml.promotion import Evidence, objection

# Orbits that are integrated for 1,000 years: to teach `risk`, and for each group of the report.
_TAUGHT, _REPORTED = 10_000, 1000
_RISK_EPOCHS = 5
_STARTER_TAUGHT, _STARTER_EPOCHS = 150_000, 60
_SAMPLE_SIZE = 20_000
_USUAL_COMPLETENESS = 0.99
# The most of a catalogue that a challenger may flag, which is four times the share that is near-Earth.
# Without a limit, one that flagged everything would win by finding every impactor.
_MOST_FLAGGED = 0.1
_MEASURES = {"Held-out impactors": "Held-out impactors flagged, slow ones included"}


def train(run: TrainingRun, progress: Progress) -> Outcome:
    if run.imported:
        raise CannotTrain("Only streak models can be imported.")
    rng, current = np.random.default_rng(run.seed), Ensemble.read(run.current)
    data = labelled.from_examples(run.labelled, rng, during(progress, 0, 0.2))
    fitted = hoi.fit(run.recipe, data, run.effort, rng, during(progress, 0.2, 0.4))
    if run.recipe == "paper":  # it has no `risk` of its own, and its threshold is not calibrated
        challenger = Ensemble(run.recipe, fitted.weights, current.risk)
    else:
        tuned = _tuned_risk(current.risk, data, run.effort, rng, during(progress, 0.4, 0.8))
        challenger = Ensemble(run.recipe, hoi.calibrated(fitted.weights, data, run.completeness), tuned)
    challenger.write(run.out)

    test = data.within("test")
    details = report.describe(
        challenger, test, max(round(_REPORTED * run.effort), 50), rng, during(progress, 0.8, 1)
    )
    before, after = (
        report.rates("risk", test, e.hoi_of(test.orbits) >= THRESHOLD) for e in (current, challenger)
    )
    against = objection_to(challenger, current, data, run.completeness, rng)
    return Outcome(
        not against,
        against or "It is no worse on held-out impactors, observed objects and validation labels.",
        {_MEASURES.get(group, f"{group} flagged"): (before[group], after[group]) for group in before},
        details | {"losses": fitted.history, "answers": int((data.answered & (data.split == "train")).sum())},
    )


def make_starter(
    data: LabelledOrbits, folder: Path, effort: float, rng: Generator, progress: Progress
) -> None:
    fitted = hoi.fit("risk", data, 1.0, rng, progress)
    followed = risk.follow(risk.sample(data.within("train"), round(_STARTER_TAUGHT * effort), rng), progress)
    taught = risk.fit(followed, None, _STARTER_EPOCHS, rng, progress)
    folder.mkdir(parents=True, exist_ok=True)
    Ensemble("risk", hoi.calibrated(fitted.weights, data, _USUAL_COMPLETENESS), taught).write(folder)


def _tuned_risk(
    current: Weights, data: LabelledOrbits, effort: float, rng: Generator, progress: Progress
) -> Weights:
    """`risk` after a follow-up of the installation's orbits, if it then does better in validation."""
    count = max(round(_TAUGHT * effort), 200)
    followed = risk.follow(risk.sample(data.within("train"), count, rng), during(progress, 0, 0.7))
    check = risk.follow(risk.sample(data.within("validation"), count // 4, rng), during(progress, 0.7, 0.9))
    tuned = risk.fit(followed, current, _RISK_EPOCHS, rng, during(progress, 0.9, 1))
    return min(current, tuned, key=check.loss)


def objection_to(
    challenger: Ensemble, current: Ensemble, data: LabelledOrbits, completeness: float, rng: Generator
) -> str | None:
    """Why the challenger should not be promoted, or None.

    Test labels are kept for reporting, so this uses held-out shipped impactors and the validation split.
    """
    flagged = Paired(*(each.hoi_of(data.orbits) >= THRESHOLD for each in (current, challenger)))
    right = Paired(flagged.current == data.impactor, flagged.challenger == data.impactor)
    validation = data.split == "validation"
    sample = rng.choice(np.flatnonzero(validation), _SAMPLE_SIZE, p=data[validation].mix_weights())
    evidence = Evidence(
        found=flagged.where(data.simulated_impactor & ~data.stored & (data.split == "test")),
        sample_passed=flagged.where(sample),
        validation_right=right.where(validation & data.answered),
        conceded=max(_USUAL_COMPLETENESS - completeness, 0),
    )
    before, after = evidence.sample_passed.shares
    if after > max(_MOST_FLAGGED, before):
        return f"It flags too much of a catalogue: {after:.1%} against the current ensemble's {before:.1%}."
    return objection(evidence)
