"""The matched filter: sums of a smoothed frame along lines of every place, length and direction.

A line's sum is the sum of its two halves' (Brady 1998), so each length and slope costs one addition for
each pixel. The sums are whole numbers of 16 bits, taken in strips that fit in the processor's cache.
"""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from skysieve_ml.imaging.planes import Pixels
from skysieve_ml.streaks.trails import Floats

# In sigmas. Noise alone gives a few lines so high in a frame of 3,072 px, which the fit then discards.
_THRESHOLD = 5.3
# No point counts for more, so that what is left of a star cannot make a line by itself.
_CAP = 4.0
# In points of the grid, which are a little under one seeing apart.
SHORTEST, _LONGEST = 4, 64
_CELL_POINTS = 4
_LEVELS_PER_SIGMA = 32
_STRIP_POINTS = 400_000
_SAMPLES = 16
# The shortest streak keeps this share of its peak for more seeings than this, and most pairs of stars do not.
_LIT_SHARE, _LEAST_LIT = 0.45, 2.3


def find(grid: Pixels, seeing: float, *, longest: int = _LONGEST, least_level: float = 0) -> Floats:
    """The lines in a grid that is smoothed to its seeing and is in sigmas, as (snr, x1, y1, x2, y2)."""
    capped = grid.clip(-_CAP, _CAP)
    # A bright streak's spine must still be its highest line, so what is over the cap counts a little.
    capped[grid > _CAP] += 0.5 * np.log1p(grid[grid > _CAP] - _CAP)
    sample = capped[:: max(len(grid) // 256, 1)]
    correlation = float(
        np.clip(np.mean(sample[:, 1:] * sample[:, :-1]) / (np.mean(sample**2) or 1), 0.05, 0.95)
    )
    levels = (capped * _LEVELS_PER_SIGMA).astype(np.int16)
    shallow, steep = (_shallow_lines(each, correlation, longest, least_level) for each in (levels, levels.T))
    lines = _best_in_each_cell(np.concatenate([shallow, steep[:, [0, 2, 1, 4, 3]]]))
    lines = lines[_look_like_streaks(grid, lines, seeing, least_level)]
    return lines[_outlast_a_blend(grid, lines, seeing)]


def _shallow_lines(levels: NDArray[np.int16], correlation: float, longest: int, least_level: float) -> Floats:
    """The lines within 45 degrees of the rows that pass the threshold, as rows of (snr, x1, y1, x2, y2)."""
    height, width = levels.shape
    stride, rows_at_once = width + _LONGEST, max(_STRIP_POINTS // width, 2 * _LONGEST)
    found = [np.empty((0, 5))]
    for top in range(0, height, rows_at_once):
        rows = levels[top : top + rows_at_once + _LONGEST]
        own = min(rows_at_once, height - top) * stride
        # Flattened, a shift in any direction is one offset. The margins keep a line from wrapping round.
        strip = np.zeros((min(rows_at_once, height - top) + _LONGEST + 1, stride), np.int16)
        for sign in (1, -1):
            strip[: len(rows), :width] = rows[:, ::sign]
            best, shapes = np.zeros(own, np.float32), np.zeros(own, np.int16)
            for length, rise, sums in _sums(strip.ravel(), stride, longest):
                noise = _LEVELS_PER_SIGMA * _noise_of_sum(length, rise, correlation)
                least = int(max(_THRESHOLD * noise, least_level * length * _LEVELS_PER_SIGMA))
                if sums[:own].max() > least:
                    places = np.flatnonzero(sums[:own] > least)
                    places = places[sums[places] > best[places] * noise]
                    best[places], shapes[places] = sums[places] / noise, length * _LONGEST + rise
            places = np.flatnonzero(best)
            (y, x), (length_of, rise_of) = np.divmod(places, stride), np.divmod(shapes[places], _LONGEST)
            x = np.where(x < width, x, x - stride)  # a line may begin in the margin, before the next row
            y = y + (x < 0) + top
            x1, x2 = (each if sign == 1 else width - 1 - each for each in (x, x + length_of - 1))
            found.append(np.stack([best[places], x1, y, x2, y + rise_of], axis=1))
    return np.concatenate(found)


def _sums(
    sums: NDArray[np.int16], stride: int, longest: int, length: int = 1, rise: int = 0
) -> Iterator[tuple[int, int, NDArray[np.int16]]]:
    """From the sums along lines of one length and rise, those of all longer lines that are made of them."""
    if length >= SHORTEST:
        yield length, rise, sums
    if length == longest:
        return
    # Neighbouring rises of the longest lines are nearly the same line, so they take every other one.
    for extra in (0, 1) if 2 * length < _LONGEST else (rise & 1,):
        offset = (rise + extra) * stride + length
        yield from _sums(sums[:-offset] + sums[offset:], stride, longest, 2 * length, 2 * rise + extra)


def _noise_of_sum(length: int, rise: int, correlation: float) -> float:
    """Of points with unit noise, whose correlation is a Gaussian of their distance."""
    spacing_squared = 1 + (rise / (length - 1)) ** 2
    shared = sum((length - lag) * correlation ** (lag * lag * spacing_squared) for lag in range(1, 4))
    return math.sqrt(length + 2 * shared)


def _best_in_each_cell(lines: Floats) -> Floats:
    lines = lines[np.argsort(-lines[:, 0], kind="stable")]
    column, row = ((lines[:, 1:3] + lines[:, 3:]) // (2 * _CELL_POINTS)).astype(int).T
    first: NDArray[np.intp] = np.unique(row * 100_000 + column, return_index=True)[1]
    return lines[np.sort(first)]


def _look_like_streaks(grid: Pixels, lines: Floats, seeing: float, least_level: float) -> NDArray[np.bool_]:
    """Which lines are lit along most of their length, and stand above the sky on both sides."""
    first, run = lines[:, None, None, 1:3], (lines[:, 3:] - lines[:, 1:3])[:, None, None]
    normal = run[..., ::-1] * [-1, 1] / np.linalg.norm(run, axis=-1, keepdims=True)
    shares = np.linspace(0, 1, 4 * _SAMPLES)[:, None]
    places = first + shares * run + 2 * seeing * np.array([0, -1, 1])[:, None, None] * normal
    values = ndimage.map_coordinates(grid, [places[..., 1], places[..., 0]], order=1)
    level, *flanks = np.median(values, axis=2).T
    quarters = np.sort(values[:, 0].reshape(len(lines), 4, _SAMPLES).mean(axis=2).clip(None, _CAP))
    is_even = quarters[:, 1] > 0.4 * quarters.mean(axis=1)
    like: NDArray[np.bool_] = is_even & (level > least_level) & (np.maximum(*flanks) < 0.55 * level)
    return like


def _outlast_a_blend(grid: Pixels, lines: Floats, seeing: float) -> NDArray[np.bool_]:
    """Which lines stay near their peak for long enough, when they are drawn a little beyond their ends."""
    middles, runs = (lines[:, 1:3] + lines[:, 3:]) / 2, lines[:, 3:] - lines[:, 1:3]
    lengths = np.hypot(*runs.T)
    drawn = lengths + 3 * seeing
    shares = np.linspace(-0.5, 0.5, 4 * _SAMPLES) * (drawn / lengths)[:, None]
    places = middles[:, None] + shares[..., None] * runs[:, None]
    values = ndimage.map_coordinates(grid, [places[..., 1], places[..., 0]], order=1)
    peaks = np.where(np.abs(shares) <= 0.5, values, 0).max(axis=1, keepdims=True)
    outlast: NDArray[np.bool_] = (values > _LIT_SHARE * peaks).mean(axis=1) * drawn > _LEAST_LIT * seeing
    return outlast
