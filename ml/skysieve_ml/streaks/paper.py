"""The `paper` recipe: families of deep networks, trained from scratch and in the paper's stages."""

import json
import math
import tempfile
from collections.abc import Collection, Mapping
from dataclasses import asdict, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator

from skysieve_ml import machine
from skysieve_ml.backend import keras
from skysieve_ml.contract import CannotTrain, Progress, Split, TrainingRun
from skysieve_ml.streaks import examples, export, training_data
from skysieve_ml.streaks.architectures import ARCHITECTURES
from skysieve_ml.streaks.calibration import FAST_STAGES
from skysieve_ml.streaks.categories import CLASSES, QUESTIONS
from skysieve_ml.streaks.families import THRESHOLD, Families
from skysieve_ml.streaks.frames import resize
from skysieve_ml.streaks.manifest import Manifest
from skysieve_ml.streaks.members import BATCH, FamilyCutouts, History, Learner, Schedule
from skysieve_ml.streaks.networks import Model
from skysieve_ml.streaks.recipes import FAMILIES
from skysieve_ml.streaks.training_data import LabelledFrames

# Synthetic cutouts, and at most as many labelled ones. The epochs and patience are the authors' code's.
_FULL = Schedule(cutouts=25_000, epochs=200, patience=150)
# The full schedule would take weeks on a processor.
_EFFORT_WITHOUT_GPU = 0.01
_IMPLANT_SHARE = 1 / 3
# Of the `ditch` cutouts that train kd, this share may be ones that rb or sl already stop.
_STOPPED_SHARE = 0.2
_SCORED_AT_ONCE = 256


def train_families(run: TrainingRun, rng: Generator, progress: Progress) -> dict[str, Any]:
    chosen = [family for family in FAMILIES if family in (run.families or FAMILIES)]
    families = inherit(run, chosen)
    gpu = machine.has_gpu()
    schedule = _schedule(run.effort * (1 if gpu else _EFFORT_WITHOUT_GPU))
    training, labels = _cutouts(run, "train", schedule.cutouts, rng, progress)
    validation, _ = _cutouts(run, "validation", max(schedule.cutouts // 9, BATCH), rng, progress)
    keras.utils.set_random_seed(run.seed)
    learner = cache(partial(Learner, mixed_precision=gpu))

    histories: dict[str, History] = {}
    sizes = {}

    def report(activity: str, share: float = 0) -> None:
        progress((len(histories) + share) / (len(chosen) * len(ARCHITECTURES)), activity)

    with tempfile.TemporaryDirectory(prefix="skysieve-") as scratch:
        folder = run.checkpoints or Path(scratch)
        for family in chosen:
            task, check = _task(training, family), _task(validation, family)
            if family == "kd":
                sorting = partial(report, "Choosing cutouts for kd")
                task, check = (
                    _mainly_passing(each, Families(run.out, families), sorting) for each in (task, check)
                )
            families[family] = tuple(f"{family}_{architecture}" for architecture in ARCHITECTURES)
            sizes[family] = {"pass": int(task.passes.sum()), "fail": int((~task.passes).sum())}
            for name, build in zip(families[family], ARCHITECTURES.values(), strict=True):
                finished, checkpoint = folder / f"{name}.json", folder / f"{name}.npz"
                if not finished.exists():
                    tick = partial(report, f"Training {name}")
                    _finish(
                        *learner(build).learn(task, check, schedule, run.seed, checkpoint, tick), finished
                    )
                    checkpoint.unlink()
                histories[name] = json.loads(finished.read_text())
                export.copy(name, folder, run.out)
    describe(run, families)
    return {
        "schedule": {**asdict(schedule), "device": "GPU, mixed precision" if gpu else "CPU"},
        "labels_trained_on": labels,
        "class_sizes": sizes,
        "histories": histories,
    }


def inherit(run: TrainingRun, replaced: Collection[str]) -> dict[str, tuple[str, ...]]:
    """Copy what is not being replaced from the current ensemble, and return the families among that."""
    kept = {
        family: names
        for family, names in Manifest.read(run.current).families.items()
        if family not in replaced
    }
    if missing := [family for family in QUESTIONS if family not in kept and family not in replaced]:
        raise CannotTrain(
            f"The current ensemble has no {' or '.join(missing)} family to keep, so include it."
        )
    for name in ("screen", "judge", *(name for names in kept.values() for name in names)):
        export.copy(name, run.current, run.out)
    return kept


def describe(run: TrainingRun, families: Mapping[str, tuple[str, ...]]) -> None:
    """Write the challenger's manifest, with gates that stop nothing until they are calibrated."""
    # The screen alone lets a quarter of a night through, which is too much for the deep networks.
    stages = tuple(replace(stage, sure=1.0) for stage in FAST_STAGES[:-1])
    ordered = {family: families[family] for family in FAMILIES if family in families}
    thresholds, form = dict.fromkeys(QUESTIONS, THRESHOLD), Manifest.read(run.current).format
    Manifest("paper", stages, thresholds, run.completeness, ordered, form).write(run.out)


def _finish(model: Model, history: History, finished: Path) -> None:
    """Save a trained member. Its history marks it as done, so that is written last, and atomically."""
    export.write(model, finished.parent)
    finished.with_suffix(".partial").write_text(json.dumps(history))
    finished.with_suffix(".partial").replace(finished)


def _schedule(effort: float) -> Schedule:
    """Scale the schedule. Its cost is cutouts times epochs, so each scales by the effort's square root."""
    scale = math.sqrt(effort)
    return Schedule(
        max(round(scale * _FULL.cutouts), 2 * BATCH),
        max(round(scale * _FULL.epochs), 1),
        max(round(scale * _FULL.patience), 1),
    )


def _cutouts(
    run: TrainingRun, split: Split, count: int, rng: Generator, progress: Progress
) -> tuple[LabelledFrames, int]:
    """A split's labels, implants into its bogus cutouts and simulated cutouts; and how many are labels."""
    tick = partial(progress, 0, "Preparing cutouts")
    labelled, backgrounds = examples.labelled_frames(run, split, count, rng, tick, resize)
    implants = min(round(_IMPLANT_SHARE * count), 10 * len(backgrounds))
    parts = [labelled, training_data.implanted(backgrounds, implants, rng, resize)]
    for done in range(implants, count, _SCORED_AT_ONCE):
        tick()
        parts.append(training_data.simulated(min(_SCORED_AT_ONCE, count - done), rng, resize, run.seeing_px))
    return training_data.join(parts), len(labelled)


def _task(data: LabelledFrames, family: str) -> FamilyCutouts:
    """The cutouts whose label answers the family's question: for sl, only streak-like ones."""
    passes, fails = (training_data.implies(data.allowed, word) for word in CLASSES[family])
    return FamilyCutouts(data.frames[passes | fails], passes[passes | fails])


def _mainly_passing(task: FamilyCutouts, earlier: Families, tick: examples.Tick) -> FamilyCutouts:
    """Every `keep`, every `ditch` that rb and sl let through, and a few that they stop."""
    ditch, through = np.flatnonzero(~task.passes), task.passes.copy()
    for chunk in np.array_split(ditch, len(ditch) // _SCORED_AT_ONCE + 1):
        tick()
        votes = earlier.deciding_votes(task.frames[chunk], ("rb", "sl"))
        through[chunk] = (earlier.best(votes, "rb") >= 0) & (earlier.best(votes, "sl") >= 0)
    few = max(round(int(through[ditch].sum()) * _STOPPED_SHARE / (1 - _STOPPED_SHARE)), BATCH)
    through[np.flatnonzero(~through)[-few:]] = True
    return FamilyCutouts(task.frames[through], task.passes[through])
