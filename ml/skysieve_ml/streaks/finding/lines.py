"""The matched filter: sums of a smoothed frame along lines of every place, length and direction.

A line's sum is the sum of its two halves' (Brady 1998), so each length and slope costs one addition for
each pixel. The sums are whole numbers of 16 bits, taken in strips that fit in the processor's cache.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from skysieve_ml.imaging.planes import Pixels
from skysieve_ml.imaging.rendering import sky_level
from skysieve_ml.streaks.finding import stars
from skysieve_ml.streaks.trails import FWHM_PER_SIGMA, Floats

# In sigmas. Noise alone gives a few lines so high in a frame of 3,072 px, which the fit then discards.
_THRESHOLD = 5.3
# No point counts for more, so that what is left of a star cannot make a line by itself.
_CAP = 4.0
# A lower peak that is not on a ridge may yet be noise on a faint streak, so the fit still sees it.
_SURE_STAR = 5.5
# In points of the grid, which are a little under one seeing apart.
_SHORTEST, _LONGEST = 4, 64
_GLOW_POINTS = 25
_CELL_POINTS = 4
_LEVELS_PER_SIGMA = 32
_STRIP_POINTS = 400_000
_SAMPLES = 16


class Filtered(NamedTuple):
    # Each line's two ends as (x, y), with the highest line first.
    lines: Floats
    # The smoothed sky's noise over what it would be if its pixels were independent.
    noise_excess: float
    # The number of stars in each square seeing.
    crowding: float
    # The frame, with NaN over its stars.
    starless: Pixels


def find_lines(sigmas: Pixels, seeing_px: float) -> Filtered:
    step = max(int(seeing_px / 1.1), 1)
    grid, noise_excess = _smoothed(sigmas, seeing_px, step)
    if min(grid.shape) < _SHORTEST:
        return Filtered(np.empty((0, 2, 2)), noise_excess, 0, sigmas)
    discs = stars.locate(grid, seeing_px / step)
    discs.paint(grid, 0)
    starless = sigmas.copy()
    discs.paint(starless, np.nan, step, _SURE_STAR)
    capped = grid.clip(-_CAP, _CAP)
    # A bright streak's spine must still be its highest line, so what is over the cap counts a little.
    capped[grid > _CAP] += 0.5 * np.log1p(grid[grid > _CAP] - _CAP)
    capped -= ndimage.uniform_filter(capped, _GLOW_POINTS)
    sample = capped[:: max(len(grid) // 256, 1)]
    correlation = float(
        np.clip(np.mean(sample[:, 1:] * sample[:, :-1]) / (np.mean(sample**2) or 1), 0.05, 0.95)
    )
    levels = (capped * _LEVELS_PER_SIGMA).astype(np.int16)
    steep = _shallow_lines(levels.T, correlation)[:, [0, 2, 1, 4, 3]]
    lines = _best_in_each_cell(np.concatenate([_shallow_lines(levels, correlation), steep]))
    lines = lines[_look_like_streaks(grid, lines, seeing_px / step)]
    crowding = len(discs.peaks) * seeing_px**2 / sigmas.size
    return Filtered(step * lines[:, 1:].reshape(-1, 2, 2), noise_excess, crowding, starless)


def _smoothed(sigmas: Pixels, seeing_px: float, step: int) -> tuple[Pixels, float]:
    """Every `step`th pixel after smoothing to the seeing, in units of its noise, and that noise."""
    sigma = seeing_px / FWHM_PER_SIGMA
    reach = math.ceil(2.2 * sigma)
    weights = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
    weights = (weights / np.linalg.norm(weights)).astype(np.float32)
    height, width = (-(-side // step) for side in sigmas.shape)
    grid = np.empty((height, width), np.float32)
    for top in range(0, height, 64):
        count, first = min(64, height - top), top * step - reach
        rows = np.zeros((count * step + 2 * reach, width * step + 2 * reach), np.float32)
        source = sigmas[max(first, 0) : first + len(rows)]
        rows[max(-first, 0) :][: len(source), reach : reach + source.shape[1]] = source
        rows[np.isnan(rows)] = 0
        down = sum(weight * rows[at : at + count * step : step] for at, weight in enumerate(weights))
        grid[top : top + count] = sum(
            weight * np.asarray(down)[:, at : at + width * step : step] for at, weight in enumerate(weights)
        )
    sample = grid[:: max(height // 256, 1)]
    grid -= np.median(sample)
    noise = _noise_in(sample, round(2.5 * seeing_px / step))
    grid /= noise
    return grid, noise


def _noise_in(rows: Pixels, apart: int) -> float:
    """From pairs of points so far apart that their noise is independent, while any glow is shared."""
    first, second, noise = rows[:, apart:], rows[:, :-apart], math.inf
    # A second round leaves out the sources, and both leave out blank areas, where points are equal.
    for _ in range(2):
        steps = (first - second)[(first != second) & (np.maximum(abs(first), abs(second)) < 3.5 * noise)]
        noise = (sky_level(steps)[1] / math.sqrt(2) if steps.size else 0) or 1.0
    return noise


def _shallow_lines(levels: NDArray[np.int16], correlation: float) -> Floats:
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
            for length, rise, sums in _sums(strip.ravel(), stride, 1, 0):
                noise = _LEVELS_PER_SIGMA * _noise_of_sum(length, rise, correlation)
                if sums[:own].max() > (least := int(_THRESHOLD * noise)):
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
    sums: NDArray[np.int16], stride: int, length: int, rise: int
) -> Iterator[tuple[int, int, NDArray[np.int16]]]:
    """From the sums along lines of one length and rise, those of all longer lines that are made of them."""
    if length >= _SHORTEST:
        yield length, rise, sums
    if length == _LONGEST:
        return
    # Neighbouring rises of the longest lines are nearly the same line, so they take every other one.
    for extra in (0, 1) if 2 * length < _LONGEST else (rise & 1,):
        offset = (rise + extra) * stride + length
        yield from _sums(sums[:-offset] + sums[offset:], stride, 2 * length, 2 * rise + extra)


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


def _look_like_streaks(grid: Pixels, lines: Floats, seeing: float) -> NDArray[np.bool_]:
    """Which lines are lit along most of their length, and stand above the sky on both sides."""
    first, run = lines[:, None, None, 1:3], (lines[:, 3:] - lines[:, 1:3])[:, None, None]
    normal = run[..., ::-1] * [-1, 1] / np.linalg.norm(run, axis=-1, keepdims=True)
    shares = np.linspace(0, 1, 4 * _SAMPLES)[:, None]
    places = first + shares * run + 2 * seeing * np.array([0, -1, 1])[:, None, None] * normal
    values = ndimage.map_coordinates(grid, [places[..., 1], places[..., 0]], order=1)
    level, *flanks = np.median(values, axis=2).T
    quarters = np.sort(values[:, 0].reshape(len(lines), 4, _SAMPLES).mean(axis=2).clip(None, _CAP))
    is_even = quarters[:, 1] > 0.4 * quarters.mean(axis=1)
    like: NDArray[np.bool_] = is_even & (np.maximum(*flanks) < 0.55 * level)
    return like
