"""The `fast` recipe's training: a few hundred steps on labels, implants and simulated cutouts together."""

import math
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from skysieve_ml.contract import Progress, TrainingRun
from skysieve_ml.streaks import examples, export, material, networks
from skysieve_ml.streaks.fitting import Fitter
from skysieve_ml.streaks.frames import pad

_STEPS, _MIN_STEPS = 700, 20
_PEAK_RATE = 3e-4
# A batch has at most this many labelled cutouts and implants. Simulated ones fill it up, which is what
# keeps a small or one-sided campaign from undoing what the ensemble knows.
_BATCH, _LABELLED, _IMPLANTS = 64, 16, 14
# A place in the batch needs this many cutouts to draw from, so that a lone label is not learnt by heart.
_CUTOUTS_PER_PLACE = 4
_MAX_LABELS = 10_000
_SIMULATED_PER_STEP = 16
_SIMULATED_AT_ONCE = 500
_CURVE_POINTS = 50


def fine_tune(run: TrainingRun, rng: Generator, progress: Progress) -> dict[str, Any]:
    steps = max(round(run.effort * _STEPS), _MIN_STEPS)
    reading = partial(progress, 0, "Reading labelled cutouts")
    limit = min(_MAX_LABELS, steps * _LABELLED)
    labelled, backgrounds = examples.lesson(run.labelled, "train", limit, rng, reading, pad)
    simulated = _simulate(steps * _SIMULATED_PER_STEP, rng, progress)

    screen, judge = (networks.load(run.current / f"{name}.keras") for name in ("screen", "judge"))
    fitter = Fitter(screen, judge, steps, _PEAK_RATE)
    simulated_chances = fitter.chances(simulated)
    labelled_chances = fitter.chances(labelled) if labelled else None
    labelled_places = min(_LABELLED, math.ceil(len(labelled) / _CUTOUTS_PER_PLACE))
    implant_places = min(_IMPLANTS, math.ceil(len(backgrounds) / _CUTOUTS_PER_PLACE))
    losses = []
    for step in range(steps):
        progress(0.15 + 0.85 * step / steps, "Training")
        batch = [
            labelled.draw(labelled_places, rng, labelled_chances),
            material.implanted(backgrounds, implant_places, rng),
            simulated.draw(_BATCH - labelled_places - implant_places, rng, simulated_chances),
        ]
        losses.append(fitter.step(material.join(batch)))

    for model in (screen, judge):
        export.write(model, run.out)
    return {
        "steps": steps,
        "labels_trained_on": len(labelled),
        "implant_backgrounds": len(backgrounds),
        "loss": [round(float(part.mean()), 4) for part in np.array_split(losses, min(steps, _CURVE_POINTS))],
    }


def _simulate(count: int, rng: Generator, progress: Progress) -> material.Lesson:
    lessons = []
    for done in range(0, count, _SIMULATED_AT_ONCE):
        progress(0.15 * done / count, "Simulating cutouts")
        lessons.append(material.simulated(min(_SIMULATED_AT_ONCE, count - done), rng))
    return material.join(lessons)
