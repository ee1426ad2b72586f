"""The `fast` recipe's training: a few hundred steps on labels, implants and simulated cutouts together."""

import math
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.special import softmax

from skysieve_ml.contract import Progress, TrainingRun
from skysieve_ml.streaks import eight_bit, ensemble, examples, networks, training_data
from skysieve_ml.streaks.categories import Category
from skysieve_ml.streaks.fitting import Fitter
from skysieve_ml.streaks.frames import pad
from skysieve_ml.streaks.runtime import Network
from skysieve_ml.streaks.training_data import LabelledFrames

# The steps and the peak learning rate grow with the number of labels that the networks contradict. Labels
# that they agree with have little to teach, and a short, gentle run disturbs least. But such a run would
# answer a new kind of artefact only by doubting every streak that resembles it.
_CONTRADICTED, _STEPS, _RATES = (3, 20), (60, 220), (5e-5, 1.2e-3)
_LABELS_PER_EXTRA_STEP, _MIN_STEPS = 15, 20
# These first convolutions find lines and points in noise, which a campaign cannot improve. They also take
# half of a step's time.
_FROZEN = {"screen": 1, "judge": 3}
# A batch has at most this many labelled cutouts and implants. Simulated ones fill it up, which is what
# keeps a small or one-sided campaign from undoing what the ensemble knows.
_BATCH, _LABELLED, _IMPLANTS = 64, 16, 14
# A batch takes one labelled cutout for every this many that exist, so that none is learnt by heart.
_CUTOUTS_PER_PLACE = 4
_MAX_LABELS, _MAX_SIMULATED = 10_000, 12_000
_SIMULATED_PER_STEP = 20
_SIMULATED_AT_ONCE = 500
# This much of a simulated cutout's label is what the parent made of it. A few thousand cutouts then hold
# the networks to what a far larger number taught them.
_PARENTS_SHARE = 0.7
# The cutouts that the networks find hard change as they learn, so they are chosen anew this many times.
_ROUNDS = 3
_CURVE_POINTS = 50


def fine_tune(run: TrainingRun, rng: Generator, progress: Progress) -> dict[str, Any]:
    reading = partial(progress, 0, "Reading labelled cutouts")
    limit = int(np.clip(run.effort * _MAX_LABELS, _MIN_STEPS * _LABELLED, _MAX_LABELS))
    parent = ensemble.to_fine_tune(run.current)
    labelled, backgrounds = examples.labelled_frames(run, "train", limit, rng, reading, pad)
    contradicted = _contradicted(parent, labelled)
    needed, rate = (float(np.interp(contradicted, _CONTRADICTED, each)) for each in (_STEPS, _RATES))
    steps = max(round(run.effort * (needed + len(labelled) / _LABELS_PER_EXTRA_STEP)), _MIN_STEPS)
    count = min(steps * _SIMULATED_PER_STEP, _MAX_SIMULATED)
    simulated = _with_answers_of(parent, _simulate(count, rng, progress, run.seeing_px))

    screen, judge = (networks.load(parent / f"{name}.keras") for name in _FROZEN)
    for model in (screen, judge):
        networks.freeze(model, _FROZEN[model.name])
    fitter = Fitter(screen, judge, steps, rate)
    labelled_places = min(_LABELLED, math.ceil(len(labelled) / _CUTOUTS_PER_PLACE))
    implant_places = min(_IMPLANTS, math.ceil(len(backgrounds) / _CUTOUTS_PER_PLACE))
    losses = []
    for round_steps in np.array_split(range(steps), _ROUNDS):
        simulated_chances = fitter.chances(simulated)
        labelled_chances = fitter.chances(labelled) if labelled else None
        for step in round_steps:
            progress(0.15 + 0.85 * step / steps, "Training")
            batch = [
                labelled.draw(labelled_places, rng, labelled_chances),
                training_data.implanted(backgrounds, implant_places, rng),
                simulated.draw(_BATCH - labelled_places - implant_places, rng, simulated_chances),
            ]
            losses.append(fitter.step(training_data.join(batch)))

    frames = training_data.join([labelled, simulated]).draw(eight_bit.SAMPLE_SIZE, rng).frames
    for model in (screen, judge):
        networks.freeze(model, 0)
        eight_bit.write(model, run.out, frames)
    return {
        "steps": steps,
        "labels_trained_on": len(labelled),
        "labels_its_parent_contradicted": contradicted,
        "implant_backgrounds": len(backgrounds),
        "loss": [round(float(part.mean()), 4) for part in np.array_split(losses, min(steps, _CURVE_POINTS))],
    }


def _with_answers_of(parent: Path, simulated: LabelledFrames) -> LabelledFrames:
    logits, _ = Network(parent / "judge.onnx").run(simulated.frames)
    labels = _PARENTS_SHARE * softmax(logits, axis=1) + (1 - _PARENTS_SHARE) * simulated.allowed
    return LabelledFrames(simulated.frames, labels)


def _contradicted(folder: Path, labelled: LabelledFrames) -> int:
    """How many labels the judge would answer the other way, as between keep and ditch."""
    if not labelled:
        return 0
    logits, _ = Network(folder / "judge.onnx").run(labelled.frames)
    keeps = logits.argmax(axis=1) == Category.MOVING_OBJECT
    says_keep, says_ditch = (training_data.implies(labelled.allowed, word) for word in ("keep", "ditch"))
    return int(np.where(keeps, says_ditch, says_keep).sum())


def _simulate(count: int, rng: Generator, progress: Progress, seeing_px: float | None) -> LabelledFrames:
    parts = []
    for done in range(0, count, _SIMULATED_AT_ONCE):
        progress(0.15 * done / count, "Simulating cutouts")
        parts.append(training_data.simulated(min(_SIMULATED_AT_ONCE, count - done), rng, pad, seeing_px))
    return training_data.join(parts)
