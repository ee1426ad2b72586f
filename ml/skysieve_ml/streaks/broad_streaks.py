"""Quick tests that spare most stamps the fit of a streak's width, which takes as long as scoring fifty."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from skysieve_ml.imaging.planes import Pixels
from skysieve_ml.imaging.rendering import sky_level

_RAYS = 180
_DIRECTIONS = np.array([each(np.arange(_RAYS) * 2 * np.pi / _RAYS) for each in (np.sin, np.cos)])
# The distances from its middle at which even the broadest streak has faded on both sides.
_BESIDE_PX = np.arange(8, 13)


def may_be_in(values: Pixels) -> bool:
    """Whether the stamp's middle may hold a clean streak that is over 5 px wide, and shows both its ends."""
    sample = values[::3, ::3]
    median, sigma = sky_level(sample)
    pairs = _middle_in_pairs(values, 8) - median
    squares = pairs[1:, 1:] + pairs[1:, :-1] + pairs[:-1, 1:] + pairs[:-1, :-1]
    # The middle 8 px must be nearly as bright as any 4 of them.
    if not (level := pairs.mean()) > max(0.5 * sigma, 0.65 * squares.max() / 4):
        return False
    # A glow or a mask makes the sky's pixels differ more across the stamp than from their neighbours.
    if not sky_level(np.diff(sample.astype(np.float64)))[1] / 2**0.5 > 0.85 * sigma:
        return False
    # What a subtraction leaves of a star has dark patches.
    if np.count_nonzero(_middle_in_pairs(values, 16) < median - 2 * sigma) > 1:
        return False
    # A trail that is bright all the way to the rim does not show that end.
    rim_px = (np.array(values.shape)[:, None] / 2 / np.abs(_DIRECTIONS).clip(1e-9)).min(axis=0)
    outwards = _along_rays(values, np.linspace(0, 1, 64)[:, None] * rim_px) - median
    if (np.minimum(outwards.mean(axis=0), outwards[-4:].mean(axis=0)) > max(level / 2, 1.5 * sigma)).any():
        return False
    beside = (_along_rays(values, _BESIDE_PX[:, None]) - median).reshape(-1, _RAYS // 2).mean(axis=0)
    return not beside.min() > level / 2


def _middle_in_pairs(values: Pixels, side_px: int) -> NDArray[np.float64]:
    """The means of squares of 2 x 2 pixels."""
    top, left = ((side // 2 - side_px // 2) for side in values.shape)
    middle = values[top : top + side_px, left : left + side_px].astype(np.float64)
    rows = middle[::2] + middle[1::2]
    return (rows[:, ::2] + rows[:, 1::2]) / 4


def _along_rays(values: Pixels, distances_px: NDArray[Any]) -> NDArray[np.float64]:
    """The pixels at some distances from the middle, with a column for each direction."""
    rows, columns = (
        (side / 2 + distances_px * direction).astype(int).clip(0, side - 1)
        for side, direction in zip(values.shape, _DIRECTIONS, strict=True)
    )
    return np.asarray(values[rows, columns], np.float64)
