"""Running every member of an ensemble, for the parts of its report that compare them."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.random import Generator

from skysieve_ml.imaging.rendering import Grey
from skysieve_ml.streaks import report, training_data
from skysieve_ml.streaks.categories import CLASSES
from skysieve_ml.streaks.ensemble import Cascade
from skysieve_ml.streaks.examples import Tick
from skysieve_ml.streaks.report import Flags, Numbers, Part

# The cutouts in each of its three samples, at effort 1 and at the least.
_SIZE, _MIN_SIZE = 1000, 64
# Running all of the paper's families takes a fifth of a second for each cutout.
_SIZE_WITH_FAMILIES = 300
_SCORED_AT_ONCE = 256


def compare_members(
    cascade: Cascade,
    held_out: Sequence[Grey],
    keep: Flags,
    sample: Sequence[Grey],
    effort: float,
    rng: Generator,
    tick: Tick,
) -> dict[str, list[Part]]:
    size = max(round(effort * (_SIZE_WITH_FAMILIES if cascade.manifest.families else _SIZE)), _MIN_SIZE)
    images, allowed = training_data.simulate(size, rng)
    scores = _every_score(cascade, images, tick)
    charts = []
    families = cascade.manifest.families or {"kd": tuple(cascade.manifest.members)}
    for family, names in families.items():
        passes, fails = (training_data.implies(allowed, word) for word in CLASSES[family])
        curves = {name: (scores[name][passes | fails], passes[passes | fails]) for name in names}
        charts += report.roc_charts(f"ROC of {family} on hard simulated cutouts", curves)
    truth = training_data.implies(allowed, "keep")
    tables = [report.confusion("Against one shot: hard simulated cutouts", truth, _rivals(cascade, scores))]
    if len(held_out):
        chosen = rng.permutation(len(held_out))[:size]
        rivals = _rivals(cascade, _every_score(cascade, [held_out[place] for place in chosen], tick))
        tables.append(report.confusion("Against one shot: held-out labels", keep[chosen], rivals))
    if len(sample):
        title = "Overlap on a sample of your cutouts"
        tables.append(report.overlap(title, _every_score(cascade, sample[:size], tick), cascade.thresholds))
    return {"charts": charts, "tables": tables}


def _every_score(cascade: Cascade, images: Sequence[Grey], tick: Tick) -> dict[str, Numbers]:
    """Each member's scores, each question's scores and the `verdict`, by name."""
    parts = []
    for start in range(0, len(images), _SCORED_AT_ONCE):
        tick()
        scores = cascade.score(images[start : start + _SCORED_AT_ONCE], every_member=True)
        parts.append({**scores.members, **scores.questions, "verdict": scores.verdict})
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _rivals(cascade: Cascade, scores: Mapping[str, Numbers]) -> dict[str, Flags]:
    """Which cutouts the ensemble passes, and which a one-shot classifier does.

    A `fast` ensemble has no one-shot family, so its screen, which is a single network, stands in.
    """
    names = cascade.manifest.families.get("os", ("screen",))
    one_shot = np.max([scores[name] for name in names], axis=0) >= 0.5
    title = "one shot (os)" if "os" in cascade.manifest.families else "one shot (the screen at 0.5)"
    return {"ensemble": scores["verdict"] >= 0.5, title: one_shot}
