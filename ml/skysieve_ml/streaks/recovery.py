"""A night's completeness, measured by implanting streaks into its own cutouts."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from numpy.random import Generator

from skysieve_ml.contract import Progress, Scorer
from skysieve_ml.imaging.rendering import GREY_PER_SIGMA, Grey, masked, to_grey
from skysieve_ml.streaks import training_data
from skysieve_ml.streaks.simulate import shapes

LENGTHS_PX = (10, 15, 25, 40, 70, 110)
PEAKS_SIGMA = (1.5, 2.5, 4, 8, 20)
_PER_CELL = 60
_TYPICAL = 1000


def measure(
    scorer: Scorer,
    cutouts: Sequence[Grey],
    rng: Generator,
    progress: Progress,
    seeing_px: float | None = None,
) -> dict[str, Any] | None:
    """The share found of streaks like ZTF's, and by brightness and length; None without cutouts that suit.

    The first are put on clear sky, as when thresholds are set. The rest go near the middle of the frame,
    on top of whatever artefact is there, so they show the harder case.
    """
    no_streak = scorer.score(cutouts).questions["rb"] < 0.5
    backgrounds = [
        c for c, blank in zip(cutouts, no_streak, strict=True) if blank and training_data.takes_implants(c)
    ]
    if not backgrounds:
        return None
    cells = list(product(PEAKS_SIGMA, LENGTHS_PX))
    shares: list[float] = []
    for peak, length in cells:
        progress(len(shares) / (len(cells) + 10), "Implanting streaks")
        implants = [_implant(backgrounds, length, peak, rng) for _ in range(_PER_CELL)]
        shares.append(float(scorer.score(implants).passed.mean()))
    return {
        "found": int(
            scorer.score(training_data.asteroids(backgrounds, _TYPICAL, rng, seeing_px)).passed.sum()
        ),
        "implants": _TYPICAL,
        "lengths_px": LENGTHS_PX,
        "peaks_sigma": PEAKS_SIGMA,
        "per_cell": _PER_CELL,
        "shares": np.reshape(shares, (len(PEAKS_SIGMA), -1)).tolist(),
    }


def _implant(backgrounds: Sequence[Grey], length_px: float, peak_sigma: float, rng: Generator) -> Grey:
    """Add a streak to a background, trying a few places to find one where masks do not hide it."""
    for _ in range(10):
        background = backgrounds[int(rng.integers(len(backgrounds)))]
        height, width = background.shape
        at = shapes.near(rng, (width / 2, height / 2), 8)
        streak = shapes.trail(at, shapes.any_angle(rng), length_px, 1.06, None)[:height, :width]
        shown = streak * ~masked(background)
        if shown.sum() > 0.8 * streak.sum():
            break
    return to_grey(background - GREY_PER_SIGMA * peak_sigma * shown)
