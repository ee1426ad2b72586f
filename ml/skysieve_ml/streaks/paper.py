"""The `paper` recipe: families of deep networks, trained from scratch."""

import json
import math
import tempfile
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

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
from skysieve_ml.streaks.recipes import FAMILIES
from skysieve_ml.streaks.training_data import LabelledFrames


@dataclass(frozen=True)
class Plan:
    # Synthetic cutouts, and at most as many labelled ones, to train on and to validate with.
    cutouts: int
    validation: int
    # For the first architecture, and for the deep ones.
    first: Schedule
    deep: Schedule
    # Whether each family has networks of its own, trained after the last family's. Otherwise one network
    # of each architecture learns every question at once, and the members differ only in their last layer.
    in_stages: bool


# The epochs and patience are those of the authors' code.
_AUTHORS = Schedule(cutouts=50_000, epochs=200, patience=150, precision="mixed_float16")
WITH_GPU = Plan(25_000, 2_800, _AUTHORS, _AUTHORS, in_stages=True)
# That would take weeks on a processor. There a step of a deep network costs twelve of the first one's.
WITHOUT_GPU = Plan(
    20_800,
    870,
    first=Schedule(cutouts=22_200, epochs=10, patience=10, is_hurried=True),
    deep=Schedule(cutouts=5_540, epochs=3, patience=3, is_hurried=True),
    in_stages=False,
)
# A member has learnt if it makes at most this share of the errors that always giving one answer would.
_LEARNT = 0.5
_IMPLANT_SHARE = 1 / 3
# Of the `ditch` cutouts that train kd, this share may be ones that rb or sl already stop.
_STOPPED_SHARE = 0.2
_SCORED_AT_ONCE = 256


def train_families(run: TrainingRun, rng: Generator, progress: Progress) -> dict[str, Any]:
    chosen = [family for family in FAMILIES if family in (run.families or FAMILIES)]
    families = inherit(run, chosen)
    plan = _scaled(WITH_GPU if machine.has_gpu() else WITHOUT_GPU, run.effort)
    training, labels = _cutouts(run, "train", plan.cutouts, rng, progress)
    validation, _ = _cutouts(run, "validation", plan.validation, rng, progress)
    keras.utils.set_random_seed(run.seed)

    histories: dict[str, History] = {}
    sizes, left_out, untaught = {}, [], []
    stages = [[family] for family in chosen] if plan.in_stages else [chosen]

    def report(activity: str, share: float = 0) -> None:
        trained = len(histories) / len(stages[0])
        progress((trained + share) / (len(stages) * len(ARCHITECTURES)), activity)

    with tempfile.TemporaryDirectory(prefix="skysieve-") as scratch:
        folder = run.checkpoints or Path(scratch)
        for stage in stages:
            task, check = _task(training, stage), _task(validation, stage)
            if stage == ["kd"]:
                earlier, sorting = Families(run.out, families), partial(report, "Choosing cutouts for kd")
                task, check = (_mainly_passing(each, earlier, sorting) for each in (task, check))
            for place, architecture in enumerate(ARCHITECTURES):
                tick = partial(report, f"Training {architecture} for {', '.join(stage)}")
                schedule = plan.deep if place else plan.first
                histories |= _trained(architecture, stage, task, check, schedule, run.seed, folder, tick)
            for family, (failing, passing), checked in zip(stage, task.sizes, check.sizes, strict=True):
                sizes[family] = {"pass": int(passing), "fail": int(failing)}
                names = [f"{family}_{architecture}" for architecture in ARCHITECTURES]
                learnt = _learnt({name: histories[name] for name in names}, checked)
                # A family that has learnt nothing keeps all its members, so that the report can show it.
                families[family] = learnt or tuple(names)
                untaught += [family] if family in QUESTIONS and not learnt else []
                left_out += [name for name in names if name not in families[family]]
                for name in families[family]:
                    export.copy(name, folder, run.out)
    describe(run, families)
    return {
        "schedule": {
            "cutouts": len(training),
            "epochs": plan.first.epochs,
            "epochs_of_deep_members": plan.deep.epochs,
            "families_trained": "in stages" if plan.in_stages else "all at once",
            "precision": plan.first.precision,
        },
        "labels_trained_on": labels,
        "class_sizes": sizes,
        "histories": histories,
        "left_out": left_out,
        "objection": f"No member of {' or '.join(untaught)} has learnt its question." if untaught else "",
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


def _trained(
    architecture: str,
    families: Sequence[str],
    task: FamilyCutouts,
    check: FamilyCutouts,
    schedule: Schedule,
    seed: int,
    folder: Path,
    tick: Callable[[float], None],
) -> dict[str, History]:
    """Put the families' members of one architecture in the folder, unless an earlier attempt has."""
    names = [f"{family}_{architecture}" for family in families]
    finished, checkpoint = folder / f"{'-'.join(names)}.json", folder / f"{'-'.join(names)}.npz"
    if not finished.exists():
        learner = Learner(ARCHITECTURES[architecture], task, schedule)
        histories = learner.learn(check, seed, checkpoint, tick)
        for column, name in enumerate(names):
            export.write(learner.member(name, column), folder)
        # The histories mark the members as done, so they are written last, and atomically.
        finished.with_suffix(".partial").write_text(json.dumps(histories))
        finished.with_suffix(".partial").replace(finished)
        checkpoint.unlink()
    return dict(zip(names, json.loads(finished.read_text()), strict=True))


def _learnt(histories: Mapping[str, History], class_sizes: NDArray[np.int64]) -> tuple[str, ...]:
    """The members that have learnt, which alone may vote.

    Any one member can pass a cutout, so one that passes nearly everything would undo its whole family.
    """
    guessing = class_sizes.min() / max(class_sizes.sum(), 1)
    return tuple(
        name for name, each in histories.items() if 1 - max(each["validation_accuracy"]) <= _LEARNT * guessing
    )


def _scaled(plan: Plan, effort: float) -> Plan:
    """A plan's cost is cutouts times epochs, so each scales by the effort's square root."""

    def scale(count: int, least: int) -> int:
        return max(round(math.sqrt(effort) * count), least)

    first, deep = (
        replace(
            each,
            cutouts=scale(each.cutouts, BATCH),
            epochs=scale(each.epochs, 1),
            patience=scale(each.patience, 1),
        )
        for each in (plan.first, plan.deep)
    )
    return Plan(scale(plan.cutouts, 2 * BATCH), scale(plan.validation, BATCH), first, deep, plan.in_stages)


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


def _task(data: LabelledFrames, families: Sequence[str]) -> FamilyCutouts:
    """The cutouts whose label answers one of the families' questions: for sl, only streak-like ones."""
    implied = [[training_data.implies(data.allowed, word) for word in CLASSES[family]] for family in families]
    passes, fails = np.transpose(implied, (1, 2, 0))
    return FamilyCutouts(data.frames, passes, passes | fails)[(passes | fails).any(axis=1)]


def _mainly_passing(task: FamilyCutouts, earlier: Families, tick: examples.Tick) -> FamilyCutouts:
    """Every `keep`, every `ditch` that rb and sl let through, and a few that they stop."""
    through = task.passes[:, 0].copy()
    ditch = np.flatnonzero(~through)
    for chunk in np.array_split(ditch, len(ditch) // _SCORED_AT_ONCE + 1):
        tick()
        votes = earlier.deciding_votes(task.frames[chunk], ("rb", "sl"))
        through[chunk] = (earlier.best(votes, "rb") >= 0) & (earlier.best(votes, "sl") >= 0)
    few = max(round(int(through[ditch].sum()) * _STOPPED_SHARE / (1 - _STOPPED_SHARE)), BATCH)
    through[np.flatnonzero(~through)[-few:]] = True
    return task[through]
