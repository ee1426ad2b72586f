"""The `paper` recipe: families of deep networks, trained from scratch."""

import gc
import math
import tempfile
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from numpy.random import Generator

from skysieve_ml import machine
from skysieve_ml.backend import keras
from skysieve_ml.contract import CannotTrain, Progress, TrainingRun
from skysieve_ml.streaks import export, family_cutouts, voting
from skysieve_ml.streaks.architectures import ARCHITECTURES
from skysieve_ml.streaks.calibration import FAST_STAGES
from skysieve_ml.streaks.categories import QUESTIONS
from skysieve_ml.streaks.families import THRESHOLD, Families
from skysieve_ml.streaks.family_cutouts import FamilyCutouts
from skysieve_ml.streaks.manifest import Manifest
from skysieve_ml.streaks.members import BATCH, History, Learner, Schedule, Trained
from skysieve_ml.streaks.recipes import FAMILIES


@dataclass(frozen=True)
class Plan:
    # Synthetic cutouts, and at most as many labelled ones, to train on and to validate with.
    cutouts: int
    validation: int
    # By architecture, the cheapest to run first.
    schedules: Mapping[str, Schedule]
    # Whether each family has networks of its own, trained after the last family's. Otherwise one network
    # of each architecture learns every question at once, and the members differ only in their last layer.
    in_stages: bool


# The epochs and patience are those of the authors' code.
_AUTHORS = Schedule(cutouts=50_000, epochs=200, patience=150, precision="mixed_float16")
WITH_GPU = Plan(25_000, 2_800, dict.fromkeys(ARCHITECTURES, _AUTHORS), in_stages=True)
# That would take weeks on a processor. There DenseNet121 gets most of the time, since it learns fastest.
_HURRIED = partial(Schedule, is_hurried=True, precision="mixed_bfloat16")
WITHOUT_GPU = Plan(
    22_000,
    2_400,
    {
        "vgg6": _HURRIED(cutouts=20_480, epochs=5, patience=5, rate=3e-3),
        "resnet50": _HURRIED(cutouts=4_800, epochs=2, patience=2, rate=2e-3),
        "densenet121": _HURRIED(cutouts=11_520, epochs=4, patience=4, rate=2.5e-3),
    },
    in_stages=False,
)


def train_families(run: TrainingRun, rng: Generator, progress: Progress) -> tuple[dict[str, Any], str | None]:
    """Return the report's details, and an objection to promoting the result if there is one."""
    chosen = [family for family in FAMILIES if family in (run.families or FAMILIES)]
    families, plan = inherit(run, chosen), _plan(run.effort)
    preparing = partial(progress, 0, "Preparing cutouts")
    training, labels = family_cutouts.gather(run, "train", plan.cutouts, rng, preparing)
    validation, _ = family_cutouts.gather(run, "validation", plan.validation, rng, preparing)
    keras.utils.set_random_seed(run.seed)

    histories: dict[str, History] = {}
    sizes, untaught = {}, []
    thresholds: dict[str, float] = {}
    stages = [[family] for family in chosen] if plan.in_stages else [chosen]

    def report(networks_done: int, activity: str, share: float = 0) -> None:
        progress((networks_done + share) / (len(stages) * len(plan.schedules)), activity)

    with tempfile.TemporaryDirectory(prefix="skysieve-") as scratch:
        folder, done = run.checkpoints or Path(scratch), 0
        for stage in stages:
            task, check = training.of(stage), validation.of(stage)
            if stage == ["kd"]:
                earlier = Families(run.out, families)
                sorting = partial(report, done, "Choosing cutouts for kd")
                task, check = (
                    family_cutouts.mainly_passing(each, earlier, sorting) for each in (task, check)
                )
            networks = {}
            for architecture, schedule in plan.schedules.items():
                tick = partial(report, done, f"Training {architecture} for {', '.join(stage)}")
                path = folder / f"{'-'.join(stage)}_{architecture}.npz"
                networks[architecture] = _trained(architecture, task, check, schedule, run.seed, path, tick)
                done += 1
            for column, family in enumerate(stage):
                report(done, f"Writing the members of {family}")
                voters, has_learnt = _write_family(family, networks, column, validation, run.out)
                families[family] = tuple(voters)
                thresholds |= voters
                histories |= {f"{family}_{name}": each.histories[column] for name, each in networks.items()}
                sizes[family] = dict(zip(("fail", "pass"), task.sizes[column].tolist(), strict=True))
                untaught += [family] if family in QUESTIONS and not has_learnt else []
    describe(run, families)
    details = {
        "schedule": {
            "cutouts": len(training.frames),
            **{f"epochs_of_{name}": schedule.epochs for name, schedule in plan.schedules.items()},
            "families_trained": "in stages" if plan.in_stages else "all at once",
            "precision": next(iter(plan.schedules.values())).precision,
        },
        "labels_trained_on": labels,
        "class_sizes": sizes,
        "histories": histories,
        "member_thresholds": thresholds,
    }
    return details, f"No member of {' or '.join(untaught)} has learnt its question." if untaught else None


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


def _plan(effort: float) -> Plan:
    """The plan for this machine. Its cost is cutouts times epochs, so each scales by the effort's root."""
    plan = WITH_GPU if machine.has_gpu() else WITHOUT_GPU

    def scale(count: int, least: int) -> int:
        return max(round(math.sqrt(effort) * count), least)

    def fitted(schedule: Schedule) -> Schedule:
        lacks_precision = schedule.precision == "mixed_bfloat16" and not machine.has_bfloat16()
        return replace(
            schedule,
            cutouts=scale(schedule.cutouts, BATCH),
            epochs=scale(schedule.epochs, 1),
            patience=scale(schedule.patience, 1),
            precision="float32" if lacks_precision else schedule.precision,
        )

    schedules = {name: fitted(schedule) for name, schedule in plan.schedules.items()}
    cutouts, validation = (scale(count, 2 * BATCH) for count in (plan.cutouts, plan.validation))
    return Plan(cutouts, validation, schedules, plan.in_stages)


def _trained(
    architecture: str,
    task: FamilyCutouts,
    check: FamilyCutouts,
    schedule: Schedule,
    seed: int,
    path: Path,
    tick: Callable[[float], None],
) -> Trained:
    """Train a network and keep it at `path`, unless an earlier attempt has."""
    if not path.exists():
        checkpoint = path.with_suffix(".epoch.npz")
        Learner(ARCHITECTURES[architecture], task, schedule).learn(check, seed, checkpoint, tick).save(path)
        checkpoint.unlink()
        # Reference cycles would keep the compiled network in memory while the next one trains.
        gc.collect()
    return Trained.load(path)


def _write_family(
    family: str, networks: Mapping[str, Trained], column: int, validation: FamilyCutouts, out: Path
) -> tuple[dict[str, float], bool]:
    """Write the members that may vote. Return the threshold folded into each, and whether any has learnt."""
    check = validation.of([family])
    asked = check.answers[:, 0]
    passes = check.passes[asked, 0]
    logits = {name: each.validation_logits[asked, column] for name, each in networks.items()}
    learnt = voting.learnt(logits, passes)
    # A family that has learnt nothing keeps all its members, so that the report can show it.
    thresholds = voting.thresholds(family, {name: logits[name] for name in learnt or logits}, passes)
    for name, threshold in thresholds.items():
        export.write(networks[name].member(ARCHITECTURES[name], f"{family}_{name}", column, threshold), out)
    return {f"{family}_{name}": threshold for name, threshold in thresholds.items()}, bool(learnt)
