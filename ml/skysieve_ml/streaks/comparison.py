"""Calibrating a challenger, and gathering the evidence for and against it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from skysieve_ml.contract import Example, Outcome, Progress, Split, TrainingRun
from skysieve_ml.metrics import Paired, area_under_roc
from skysieve_ml.promotion import COMPLETENESS_TOLERANCE, Evidence, objection
from skysieve_ml.streaks import calibration, ensemble, examples, material
from skysieve_ml.streaks.ensemble import Cascade
from skysieve_ml.streaks.rendering import Grey

Tick = Callable[[], None]

# Sizes at effort 1. With 3,000 streaks, a change in completeness is known to about 0.2 points.
_STREAKS, _OWN, _LABELS = 3000, 3000, 1500
_MIN_SIZE = 400
_SCORED_AT_ONCE = 1000
# Labels look inverted when the current ensemble ranks their `ditch` above their `keep` this often...
_INVERTED_AREA = 0.2
# ...and rejects most of their `keep` with a verdict below this. It takes a few of each to tell.
_FIRM_REJECTION, _FEW = 0.1, 3


def calibrate_and_compare(run: TrainingRun, rng: Generator, progress: Progress) -> Outcome:
    """Write the manifest for the networks in `run.out`, and hold them against the current ensemble."""
    current = ensemble.load(run.current)
    size = partial(_scaled, effort=run.effort)
    conceded = max(current.manifest.completeness - run.completeness, 0)

    tick = partial(progress, 0, "Calibrating thresholds")
    sampled = examples.sample(run.own, size(_OWN), rng)
    own = examples.read(sampled, tick)
    backgrounds = _backgrounds(current, sampled, own)
    _calibrate(run, current, _streaks(backgrounds, size(_STREAKS), rng, tick), conceded, tick)
    challenger = ensemble.load(run.out)

    tick = partial(progress, 0.45, "Comparing on simulated streaks")
    found = _passed(current, challenger, _streaks(backgrounds, size(_STREAKS), rng, tick), tick)

    tick = partial(progress, 0.85, "Comparing on your cutouts")
    # Too few cutouts of its own cannot show that a challenger passes more junk, so junk is simulated.
    filler = material.artefacts(max(_MIN_SIZE - len(own), 0), rng)
    others = _passed(current, challenger, own + filler, tick)
    is_own = np.arange(len(others)) < len(own)
    measures = {
        "Simulated streaks found": found,
        "Own cutouts passed": others.where(is_own),
        "Simulated artefacts passed": others.where(~is_own),
    }
    labels = partial(_labels, run.labelled, limit=size(_LABELS), rng=rng, tick=tick)
    right = {}
    for split in ("validation", "test"):
        images, keep = labels(split)
        passed = _passed(current, challenger, images, tick)
        right[split] = Paired(passed.current == keep, passed.challenger == keep)
        measures[f"{split.capitalize()} streaks found"] = passed.where(keep)
        measures[f"{split.capitalize()} others passed"] = passed.where(~keep)

    reason = _inversion(current, *labels("train")) or objection(
        Evidence(found, others, right["validation"], conceded)
    )
    return Outcome(
        promote=reason is None,
        reason=reason or f"It finds {found.shares[1]:.1%} of simulated streaks, and no check shows it worse.",
        comparison={name: paired.shares for name, paired in measures.items() if len(paired)},
        details={
            "thresholds": dict(challenger.thresholds),
            "gates": {stage.name: stage.gate for stage in challenger.manifest.stages[:-1]},
            "sample_sizes": {name: len(paired) for name, paired in measures.items() if len(paired)},
        },
    )


def _scaled(size: int, effort: float) -> int:
    return max(round(size * effort), _MIN_SIZE)


def _backgrounds(current: Cascade, sampled: Sequence[Example], images: Sequence[Grey]) -> list[Grey]:
    """Cutouts with no streak, by their label or else by the current ensemble."""
    real = current.score(images).questions["rb"] >= 0.5
    return [
        image
        for image, example, looks_real in zip(images, sampled, real, strict=True)
        if ("bogus" in example.words or not (looks_real or "real" in example.words))
        and material.takes_implants(image)
    ]


def _streaks(backgrounds: Sequence[Grey], count: int, rng: Generator, tick: Tick) -> list[Grey]:
    """Up to half are implants: fewer where a handful of backgrounds would decide the result."""
    implants = min(count // 2, 10 * len(backgrounds))
    streaks = material.asteroids(backgrounds, implants, rng)
    tick()
    return streaks + material.asteroids([], count - implants, rng)


def _calibrate(run: TrainingRun, current: Cascade, streaks: list[Grey], conceded: float, tick: Tick) -> None:
    # Where the current ensemble beats the target, merely meeting it would count as a loss.
    to_match = float(_passes(current, streaks, tick).mean()) - conceded - COMPLETENESS_TOLERANCE / 3
    scores = calibration.uncalibrated(run.out).score(streaks)
    manifest = calibration.calibrate(scores.questions, scores.members, max(run.completeness, to_match))
    replace(manifest, completeness=run.completeness).write(run.out)


def _passes(cascade: Cascade, images: Sequence[Grey], tick: Tick) -> NDArray[np.bool_]:
    passed = np.zeros(len(images), bool)
    for start in range(0, len(images), _SCORED_AT_ONCE):
        tick()
        passed[start : start + _SCORED_AT_ONCE] = cascade.score(
            images[start : start + _SCORED_AT_ONCE]
        ).passed
    return passed


def _passed(current: Cascade, challenger: Cascade, images: Sequence[Grey], tick: Tick) -> Paired:
    return Paired(_passes(current, images, tick), _passes(challenger, images, tick))


def _labels(
    labelled: Sequence[Example], split: Split, *, limit: int, rng: Generator, tick: Tick
) -> tuple[list[Grey], NDArray[np.bool_]]:
    """A split's cutouts that have a final verdict, and which of them are `keep`."""
    decided = (
        example for example in labelled if example.split == split and example.words & {"keep", "ditch"}
    )
    chosen = examples.sample_evenly(decided, limit, rng)
    return examples.read(chosen, tick), np.array(["keep" in example.words for example in chosen], bool)


def _inversion(current: Cascade, images: Sequence[Grey], keep: NDArray[np.bool_]) -> str | None:
    """Validation labels share such a mistake, and so would speak for the challenger that learnt it."""
    if min(keep.sum(), (~keep).sum()) < _FEW:
        return None
    verdict = current.score(images).verdict
    area = area_under_roc(verdict[keep], verdict[~keep])
    if area > _INVERTED_AREA or np.median(verdict[keep]) > _FIRM_REJECTION:
        return None
    return (
        "The labels look inverted: the current ensemble ranks a cutout labelled ditch above one "
        f"labelled keep {1 - area:.0%} of the time."
    )
