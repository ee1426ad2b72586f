"""Calibrating a challenger, and gathering the evidence for and against it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from skysieve_ml.contract import Example, Outcome, Progress, Split, TrainingRun
from skysieve_ml.imaging.rendering import Grey
from skysieve_ml.metrics import Paired, area_under_roc
from skysieve_ml.promotion import COMPLETENESS_TOLERANCE, Evidence, objection
from skysieve_ml.streaks import calibration, ensemble, examples, member_report, report, training_data
from skysieve_ml.streaks.ensemble import Cascade
from skysieve_ml.streaks.examples import Tick
from skysieve_ml.streaks.manifest import Manifest

# Sizes at effort 1. With 3,000 streaks, a change in completeness is known to about 0.2 points.
_STREAKS, _SAMPLE, _LABELS = 3000, 3000, 1500
_MIN_SIZE = 400
_SCORED_AT_ONCE = 500
# Labels look inverted when the current ensemble ranks their `ditch` above their `keep` this often...
_INVERTED_AREA = 0.2
# ...and rejects most of their `keep` with a verdict below this. It takes a few of each to tell.
_FIRM_REJECTION, _FEW = 0.1, 3


@dataclass(frozen=True)
class _Judged:
    """Stored cutouts, with the current ensemble's verdict on each and the challenger's."""

    examples: Sequence[Example]
    images: Sequence[Grey]
    before: NDArray[np.float32]
    after: NDArray[np.float32]

    @property
    def keep(self) -> NDArray[np.bool_]:
        return np.array(["keep" in example.words for example in self.examples], bool)

    @property
    def passed(self) -> Paired:
        return Paired(self.before >= 0.5, self.after >= 0.5)


def calibrate_and_compare(run: TrainingRun, rng: Generator, progress: Progress) -> Outcome:
    """Write the manifest for the networks in `run.out`, and hold them against the current ensemble."""
    current = ensemble.load(run.current)
    size = partial(_scaled, effort=run.effort)
    conceded = max(current.manifest.completeness - run.completeness, 0)

    tick = partial(progress, 0, "Calibrating thresholds")
    sampled = examples.sample(run.sample, size(_SAMPLE), rng)
    sample_images = examples.read(run, sampled, tick)
    sample_scores = current.score(sample_images)
    backgrounds = _backgrounds(sampled, sample_images, sample_scores.questions["rb"] >= 0.5)
    _calibrate(run, current, _streaks(run, backgrounds, size(_STREAKS), rng, tick), conceded, tick)
    challenger = ensemble.load(run.out)

    tick = partial(progress, 0.4, "Comparing on simulated streaks")
    found = _passed(current, challenger, _streaks(run, backgrounds, size(_STREAKS), rng, tick), tick)

    tick = partial(progress, 0.75, "Comparing on your cutouts")
    sample = _Judged(
        sampled, sample_images, sample_scores.verdict, _verdicts(challenger, sample_images, tick)
    )
    # A small sample cannot show that a challenger passes more junk, so simulated artefacts fill it up.
    filler = _passed(
        current,
        challenger,
        training_data.artefacts(max(_MIN_SIZE - len(sampled), 0), rng, run.seeing_px),
        tick,
    )
    measures = {
        "Simulated streaks found": found,
        "Own cutouts passed": sample.passed,
        "Simulated artefacts passed": filler,
    }
    labels = partial(_labels, run, (current, challenger), limit=size(_LABELS), rng=rng, tick=tick)
    validation, test, trained = labels("validation"), labels("test"), labels("train")
    for name, judged in (("Validation", validation), ("Test", test)):
        measures[f"{name} streaks found"] = judged.passed.where(judged.keep)
        measures[f"{name} others passed"] = judged.passed.where(~judged.keep)

    right = Paired(
        validation.passed.current == validation.keep, validation.passed.challenger == validation.keep
    )
    evidence = Evidence(found, sample.passed + filler, right, conceded, run.completeness)
    reason = _inversion(trained) or objection(evidence)

    tick = partial(progress, 0.85, "Writing the report")
    held_out = _join(validation, test)
    return Outcome(
        promote=reason is None,
        reason=reason or f"It finds {found.shares[1]:.1%} of simulated streaks, and no check shows it worse.",
        comparison={name: paired.shares for name, paired in measures.items() if len(paired)},
        details={
            "thresholds": dict(challenger.thresholds),
            "gates": {stage.name: stage.gate for stage in challenger.manifest.stages if stage.gate},
            "sample_sizes": {name: len(paired) for name, paired in measures.items() if len(paired)},
            **_item_by_item(held_out, trained, sample),
            **member_report.compare_members(
                challenger, held_out.images, held_out.keep, sample.images, run.effort, rng, tick
            ),
        },
    )


def _scaled(size: int, effort: float) -> int:
    return max(round(size * effort), _MIN_SIZE)


def _backgrounds(sampled: Sequence[Example], images: Sequence[Grey], real: NDArray[np.bool_]) -> list[Grey]:
    """The cutouts that show no streak, according to their label or else to the current ensemble."""
    return [
        image
        for image, example, looks_real in zip(images, sampled, real, strict=True)
        if ("bogus" in example.words or not (looks_real or "real" in example.words))
        and training_data.takes_implants(image)
    ]


def _streaks(
    run: TrainingRun, backgrounds: Sequence[Grey], count: int, rng: Generator, tick: Tick
) -> list[Grey]:
    """Simulate streaks, of which up to half are implanted in the backgrounds.

    Fewer are implanted when there are few backgrounds, so that a handful cannot decide the result.
    """
    implants = min(count // 2, 10 * len(backgrounds))
    streaks = training_data.asteroids(backgrounds, implants, rng, run.seeing_px)
    tick()
    return streaks + training_data.asteroids([], count - implants, rng, run.seeing_px)


def _calibrate(run: TrainingRun, current: Cascade, streaks: list[Grey], conceded: float, tick: Tick) -> None:
    if run.recipe == "paper":
        tick()
        calibration.gate_families(run.out, streaks).write(run.out)
        return
    # If the current ensemble beats the target, aim to match it, or the challenger would be judged worse.
    to_match = (
        float((_verdicts(current, streaks, tick) >= 0.5).mean()) - conceded - COMPLETENESS_TOLERANCE / 3
    )
    # The previous threshold is a guide only if it was set for the same recipe and the same target.
    parent = Manifest.read(ensemble.to_fine_tune(run.current))
    comparable = (parent.recipe, parent.completeness) == (run.recipe, run.completeness)
    previous = parent.thresholds["kd"] if comparable else 0.0
    scores = calibration.uncalibrated(run.out).score(streaks)
    manifest = calibration.calibrate(
        scores.questions, scores.members, max(run.completeness, to_match), previous
    )
    replace(manifest, completeness=run.completeness).write(run.out)


def _verdicts(cascade: Cascade, images: Sequence[Grey], tick: Tick) -> NDArray[np.float32]:
    verdicts = np.zeros(len(images), np.float32)
    for start in range(0, len(images), _SCORED_AT_ONCE):
        tick()
        chunk = slice(start, start + _SCORED_AT_ONCE)
        verdicts[chunk] = cascade.score(images[chunk]).verdict
    return verdicts


def _passed(current: Cascade, challenger: Cascade, images: Sequence[Grey], tick: Tick) -> Paired:
    return Paired(_verdicts(current, images, tick) >= 0.5, _verdicts(challenger, images, tick) >= 0.5)


def _labels(
    run: TrainingRun,
    rivals: tuple[Cascade, Cascade],
    split: Split,
    *,
    limit: int,
    rng: Generator,
    tick: Tick,
) -> _Judged:
    """A split's cutouts whose label gives a final verdict."""
    decided = (
        example for example in run.labelled if example.split == split and example.words & {"keep", "ditch"}
    )
    chosen = examples.sample_evenly(decided, limit, rng)
    images = examples.read(run, chosen, tick)
    return _Judged(chosen, images, *(_verdicts(cascade, images, tick) for cascade in rivals))


def _join(*parts: _Judged) -> _Judged:
    """Join several sets of cutouts, keeping each cutout only once."""
    chosen = [example for part in parts for example in part.examples]
    images = [image for part in parts for image in part.images]
    places = np.unique([example.id for example in chosen], return_index=True)[1].tolist()
    return _Judged(
        [chosen[place] for place in places],
        [images[place] for place in places],
        np.concatenate([part.before for part in parts])[places],
        np.concatenate([part.after for part in parts])[places],
    )


def _item_by_item(held_out: _Judged, trained: _Judged, sample: _Judged) -> dict[str, Any]:
    every = _join(held_out, trained, sample)
    ids, doubted = [example.id for example in every.examples], trained.passed.challenger != trained.keep
    title = "Training labels that it still disagrees with"
    return {
        "held_out": [
            [example.id, "keep" in example.words, verdict]
            for example, verdict in zip(held_out.examples, held_out.after.tolist(), strict=True)
        ],
        "galleries": [
            *report.changes(ids, every.keep, every.passed, every.after),
            report.gallery(title, [example.id for example in trained.examples], doubted, trained.after),
        ],
    }


def _inversion(trained: _Judged) -> str | None:
    """An objection if the training labels seem to have keep and ditch swapped, and otherwise None.

    Validation cannot catch this: its labels would be swapped too, and so would favour a challenger that had
    learnt the mistake.
    """
    keep, verdict = trained.keep, trained.before
    if min(keep.sum(), (~keep).sum()) < _FEW:
        return None
    area = area_under_roc(verdict[keep], verdict[~keep])
    if area > _INVERTED_AREA or np.median(verdict[keep]) > _FIRM_REJECTION:
        return None
    return (
        "The labels look inverted: the current ensemble ranks a cutout labelled ditch above one "
        f"labelled keep {1 - area:.0%} of the time."
    )
