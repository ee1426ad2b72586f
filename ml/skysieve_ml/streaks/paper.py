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
# That would take weeks on a processor. There the first architecture, which is a twenty-fifth of the
# arithmetic and learns slowly, has every epoch of a shorter schedule, and the deep ones have only a share.
_WITHOUT_GPU, _DEEP_SHARE = Schedule(cutouts=2_000, epochs=40, patience=30), 0.05
# A member has learnt if it makes at most this share of the errors that always giving one answer would.
_LEARNT = 0.5
_IMPLANT_SHARE = 1 / 3
# Of the `ditch` cutouts that train kd, this share may be ones that rb or sl already stop.
_STOPPED_SHARE = 0.2
_SCORED_AT_ONCE = 256


def train_families(run: TrainingRun, rng: Generator, progress: Progress) -> dict[str, Any]:
    chosen = [family for family in FAMILIES if family in (run.families or FAMILIES)]
    families = inherit(run, chosen)
    gpu = machine.has_gpu()
    schedule = _scaled(_FULL if gpu else _WITHOUT_GPU, run.effort)
    deep = schedule if gpu else replace(schedule, epochs=math.ceil(_DEEP_SHARE * schedule.epochs))
    training, labels = _cutouts(run, "train", schedule.cutouts, rng, progress)
    validation, _ = _cutouts(run, "validation", max(schedule.cutouts // 9, BATCH), rng, progress)
    keras.utils.set_random_seed(run.seed)
    learner = cache(partial(Learner, mixed_precision=gpu))

    histories: dict[str, History] = {}
    sizes, left_out = {}, []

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
            names = [f"{family}_{architecture}" for architecture in ARCHITECTURES]
            sizes[family] = {"pass": int(task.passes.sum()), "fail": int((~task.passes).sum())}
            for name, build in zip(names, ARCHITECTURES.values(), strict=True):
                finished, checkpoint = folder / f"{name}.json", folder / f"{name}.npz"
                if not finished.exists():
                    tick = partial(report, f"Training {name}")
                    plan = schedule if name == names[0] else deep
                    _finish(*learner(build).learn(task, check, plan, run.seed, checkpoint, tick), finished)
                    checkpoint.unlink()
                histories[name] = json.loads(finished.read_text())
            families[family] = _voters({name: histories[name] for name in names}, check)
            left_out += [name for name in names if name not in families[family]]
            for name in families[family]:
                export.copy(name, folder, run.out)
    describe(run, families)
    return {
        "schedule": {
            **asdict(schedule),
            "epochs_of_deep_members": deep.epochs,
            "device": "GPU, mixed precision" if gpu else "CPU",
        },
        "labels_trained_on": labels,
        "class_sizes": sizes,
        "histories": histories,
        "left_out": left_out,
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
    # The screen alone lets through too much for the deep networks.
    stages = tuple(replace(stage, sure=1.0) for stage in FAST_STAGES[:-1])
    ordered = {family: families[family] for family in FAMILIES if family in families}
    thresholds, form = dict.fromkeys(QUESTIONS, THRESHOLD), Manifest.read(run.current).format
    Manifest("paper", stages, thresholds, run.completeness, ordered, form).write(run.out)


def _finish(model: Model, history: History, finished: Path) -> None:
    """Save a trained member. Its history marks it as done, so that is written last, and atomically."""
    export.write(model, finished.parent)
    finished.with_suffix(".partial").write_text(json.dumps(history))
    finished.with_suffix(".partial").replace(finished)


def _voters(histories: Mapping[str, History], validation: FamilyCutouts) -> tuple[str, ...]:
    """The members that have learnt, or all if none has, so that the comparison can show the result.

    Any one member can pass a cutout, so one that passes nearly everything would undo its whole family.
    """
    guessing = min(validation.passes.mean(), 1 - validation.passes.mean())
    learnt = (
        name for name, each in histories.items() if 1 - max(each["validation_accuracy"]) <= _LEARNT * guessing
    )
    return tuple(learnt) or tuple(histories)


def _scaled(schedule: Schedule, effort: float) -> Schedule:
    """Scale the schedule. Its cost is cutouts times epochs, so each scales by the effort's square root."""
    scale = math.sqrt(effort)
    return Schedule(
        max(round(scale * schedule.cutouts), 2 * BATCH),
        max(round(scale * schedule.epochs), 1),
        max(round(scale * schedule.patience), 1),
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
