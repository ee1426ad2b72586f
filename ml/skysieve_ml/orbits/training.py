"""Retraining an orbit ensemble, and saying whether it should replace the current one."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.random import Generator

from skysieve_ml.contract import CannotTrain, Outcome, Progress, TrainingRun
from skysieve_ml.metrics import Paired
from skysieve_ml.orbits import hoi, labelled, report, risk
from skysieve_ml.orbits.ensemble import STARTER, STARTER_REPORT, THRESHOLD, Ensemble, Weights
from skysieve_ml.orbits.labelled import LabelledOrbits
from skysieve_ml.progress import during
from skysieve_ml.promotion import Evidence, objection

# Orbits that are integrated for 1,000 years: to teach `risk` and `ranking`, and for each group of the report.
_TAUGHT, _REPORTED = 10_000, 1000
_RISK_EPOCHS = 5
_STARTER_TAUGHT, _STARTER_EPOCHS = 300_000, 60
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
    # An ensemble of format 1 has no `ranking` to hand on.
    inherited = replace(current, ranking=current.ranking or Ensemble.read(STARTER).ranking)
    if run.recipe == "paper":  # it trains `hoi` alone, and its threshold is not calibrated
        challenger = replace(inherited, recipe=run.recipe, hoi=fitted.weights)
    else:
        tuned = _tuned(inherited, data, run.effort, rng, during(progress, 0.4, 0.8))
        challenger = Ensemble(run.recipe, hoi.calibrated(fitted.weights, data, run.completeness), *tuned)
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
    lessons = risk.follow(risk.sample(data.within("train"), round(_STARTER_TAUGHT * effort), rng), progress)
    taught = [risk.fit(lesson, None, _STARTER_EPOCHS, rng, progress) for lesson in lessons]
    starter = Ensemble("risk", hoi.calibrated(fitted.weights, data, _USUAL_COMPLETENESS), *taught)
    folder.mkdir(parents=True, exist_ok=True)
    starter.write(folder)
    if folder == STARTER:
        report_on_starter(data, rng, progress)


def report_on_starter(data: LabelledOrbits, rng: Generator, progress: Progress) -> None:
    details = report.describe(Ensemble.read(STARTER), data.within("test"), _REPORTED, rng, progress)
    STARTER_REPORT.write_text(json.dumps(details, separators=(",", ":")) + "\n")


def _tuned(
    current: Ensemble, data: LabelledOrbits, effort: float, rng: Generator, progress: Progress
) -> list[Weights]:
    """`risk` and `ranking` after a follow-up of the installation's orbits, where validation improves."""
    count = max(round(_TAUGHT * effort), 200)
    lessons = risk.follow(risk.sample(data.within("train"), count, rng), during(progress, 0, 0.7))
    checks = risk.follow(risk.sample(data.within("validation"), count // 4, rng), during(progress, 0.7, 0.9))
    return [
        min(before, risk.fit(lesson, before, _RISK_EPOCHS, rng, during(progress, 0.9, 1)), key=check.loss_of)
        for before, lesson, check in zip((current.risk, current.ranking), lessons, checks, strict=True)
    ]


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
