"""The two sweeps of a frame for lines: one for bright streaks, and one for faint streaks in what is left.

Any line that crosses something bright outshines a faint streak, so one sweep could not find both.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skysieve_ml.imaging.planes import Pixels
from skysieve_ml.imaging.rendering import sky_level
from skysieve_ml.streaks.finding import glow, lines, stars
from skysieve_ml.streaks.trails import FWHM_PER_SIGMA, Floats

# These two are in sigmas of the smoothed sky. A lower peak may yet be noise on a faint streak.
_SURE_SOURCE = 5.5
# A streak that is fainter than this seldom has a sure source on it, and is left to the second sweep.
_BRIGHT = 2.7
# In sigmas. A darker pixel is a defect, which would count as noise.
_DARKEST = -3
# The rest are in points of the grid, which are a little under one seeing apart.
_LONGEST_BRIGHT = 8
_GLOW_BLOCK = 5
# A large frame is swept in bands, to spare the memory. They overlap by more than any line and any glow.
_BAND_POINTS, _OVERLAP = 3_000_000, 50


class Swept(NamedTuple):
    # Each line's height, and then its two ends as x1, y1, x2, y2, with the highest line first.
    lines: Floats
    # The smoothed sky's noise over what it would be if its pixels were independent.
    noise_excess: float
    # The number of stars in each square seeing.
    crowding: float
    # The frame without its glow, and with NaN over its sources.
    cleared: Pixels


def for_bright(sigmas: Pixels, seeing_px: float) -> Swept:
    """Blank the stars, and find the short lines that are bright all along. A fit will lengthen them."""
    return _in_bands(_for_bright, sigmas, seeing_px)


def for_faint(sigmas: Pixels, seeing_px: float) -> Swept:
    """Blank whatever else is bright, and find lines of every length."""
    return _in_bands(_for_faint, sigmas, seeing_px)


def _in_bands(sweep: Callable[[Pixels, float, int], Swept], sigmas: Pixels, seeing_px: float) -> Swept:
    step = max(int(seeing_px / 1.1), 1)
    if min(sigmas.shape) < step * lines.SHORTEST:
        return Swept(np.empty((0, 5)), 1, 0, sigmas.copy())
    count = math.ceil(sigmas.size / step**2 / _BAND_POINTS)
    height = step * math.ceil(len(sigmas) / step / count)
    cleared, found, measures = np.empty_like(sigmas), [], []
    for top in range(0, len(sigmas), height):
        first = max(top - step * _OVERLAP, 0)
        band = sweep(sigmas[first : top + height + step * _OVERLAP].clip(_DARKEST), seeing_px, step)
        cleared[top : top + height] = band.cleared[top - first :][:height]
        placed = band.lines * [1, step, step, step, step] + [0, 0, first, 0, first]
        middles = placed[:, 2::2].mean(axis=1).clip(0, len(sigmas) - 1)
        found.append(placed[(middles >= top) & (middles < top + height)])
        measures.append((band.noise_excess, band.crowding))
    every_line, (noise_excess, crowding) = np.concatenate(found), np.median(measures, axis=0).tolist()
    return Swept(every_line[np.argsort(-every_line[:, 0], kind="stable")], noise_excess, crowding, cleared)


def _for_bright(sigmas: Pixels, seeing_px: float, step: int) -> Swept:
    grid = _smoothed(sigmas, seeing_px, step)
    is_blank = np.isnan(sigmas[::step, ::step])
    _subtract(glow.rough(grid, _GLOW_BLOCK), grid, sigmas, seeing_px, step)
    noise = _sky_noise(grid, is_blank, seeing_px / step)
    grid *= ~is_blank / np.float32(noise)
    discs = stars.locate(grid, seeing_px / step)
    discs.paint(grid, 0)
    discs.paint(sigmas, np.nan, step, _SURE_SOURCE)
    found = lines.find(grid, seeing_px / step, longest=_LONGEST_BRIGHT, least_level=_BRIGHT)
    return Swept(found, noise, len(discs.peaks) * seeing_px**2 / sigmas.size, sigmas)


def _for_faint(sigmas: Pixels, seeing_px: float, step: int) -> Swept:
    grid, is_blank = _smoothed(sigmas, seeing_px, step), np.isnan(sigmas[::step, ::step])
    noise = _sky_noise(grid, is_blank, seeing_px / step)
    is_source = _widened(np.abs(grid) > _SURE_SOURCE * noise)
    is_sky = ~(is_blank | is_source)
    _subtract(glow.of_sky(grid, is_sky, _GLOW_BLOCK), grid, sigmas, seeing_px, step)
    for part in _phases(sigmas, step):
        part[is_source[: part.shape[0], : part.shape[1]]] = np.nan
    grid *= is_sky / np.float32(noise)
    stars.locate(grid, seeing_px / step).paint(grid, 0)
    return Swept(lines.find(grid, seeing_px / step), noise, 0, sigmas)


def _widened(flags: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """By a point in every direction."""
    wide = flags.copy()
    for view in (wide, wide.T):
        before = view.copy("K")
        view[1:] |= before[:-1]
        view[:-1] |= before[1:]
    return wide


def _subtract(diffuse: Pixels, grid: Pixels, sigmas: Pixels, seeing_px: float, step: int) -> None:
    """Take the grid's glow out of it, and out of the pixels that it was made from."""
    grid -= diffuse
    diffuse /= _weights(seeing_px).sum() ** 2
    for part in _phases(sigmas, step):
        part -= diffuse[: part.shape[0], : part.shape[1]]


def _phases(sigmas: Pixels, step: int) -> list[Pixels]:
    """Views that hold every pixel between them, each at the place of a point of the grid beside it."""
    return [sigmas[down::step, along::step] for down, along in np.ndindex(step, step)]


def _weights(seeing_px: float) -> Pixels:
    """A star's profile along one axis, scaled so that smoothing leaves white noise at one sigma."""
    sigma = seeing_px / FWHM_PER_SIGMA
    reach = math.ceil(2.2 * sigma)
    weights = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
    return np.asarray(weights / np.linalg.norm(weights), np.float32)


def _smoothed(sigmas: Pixels, seeing_px: float, step: int) -> Pixels:
    """Every `step`th pixel after smoothing to the seeing."""
    weights = _weights(seeing_px)
    reach = len(weights) // 2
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
    return grid


def _sky_noise(grid: Pixels, is_blank: NDArray[np.bool_], seeing: float) -> float:
    """From pairs of points so far apart that their noise is independent, while any glow is shared."""
    every, apart, noise = max(len(grid) // 256, 1), round(2.5 * seeing), math.inf
    # A second round leaves out the sources. Beside those the sky is noisier, and beside a blank less noisy.
    for _ in range(2):
        is_sky = ~_widened(is_blank | (np.abs(grid) > _SURE_SOURCE * noise))[::every]
        steps = (grid[::every, apart:] - grid[::every, :-apart])[is_sky[:, apart:] & is_sky[:, :-apart]]
        noise = (sky_level(steps)[1] / math.sqrt(2) if steps.size else 0) or 1.0
    return noise
