"""A frame's stars: they give its seeing, and must be taken out before a row of them passes for a streak."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from skysieve_ml.imaging.planes import Pixels
from skysieve_ml.streaks.finding.sky import binned
from skysieve_ml.streaks.trails import FWHM_PER_SIGMA, Floats

_MOST_MEASURED, _LEAST_MEASURED = 150, 5
_PATCH_RADIUS_PX = 17
# The least peak of a star that is measured, and of one that is taken out, in sigmas of the smoothed sky.
_MEASURED_PEAK, _REMOVED_PEAK = 8, 4.0
# Anything sharper is a hot pixel or a cosmic ray.
_SHARPEST_PX = 1.25
_MOST_ELONGATED = 1.8
# Stars' widths agree to within this factor. Galaxies and saturated stars are wider, and vary.
_AGREEMENT = 1.12
# What each star beyond the second must gain, as a share of the squared residuals and in chi squared.
_ALLOWANCE, _PRICE = 0.93, 3
_RING_RADII_SEEINGS, _RING_ANGLES = (0.7, 1.25, 1.8), 12


class Stars(NamedTuple):
    # None where too few stars agree.
    seeing_px: float | None
    # The round sources among those that were sampled.
    round_sources: int


def measure(sigmas: Pixels) -> Stars:
    """Fit a Gaussian to a sample of the sources, and take the narrowest width that many of them share."""
    patches = _brightest_patches(sigmas)
    minor, major = _widths(patches)
    peaks = patches.max(axis=(1, 2), initial=0)
    # What a subtraction leaves of a star has a dark lobe, and is not the shape of one.
    inner = patches[:, 10:-10, 10:-10].min(axis=(1, 2), initial=0)
    is_star = (minor > _SHARPEST_PX) & (major < _MOST_ELONGATED * minor) & (inner > -4.5 - 0.02 * peaks)
    widths = np.sort(np.sqrt(minor * major)[is_star])
    alike = np.abs(np.log(widths[:, None] / widths)) < np.log(_AGREEMENT)
    counts = alike.sum(axis=1)
    if not len(widths) or counts.max() < max(_LEAST_MEASURED, 0.3 * len(widths)):
        return Stars(None, len(widths))
    narrowest = np.flatnonzero(counts >= max(_LEAST_MEASURED, counts.max() / 2))[0]
    densest = np.where(alike[narrowest], counts, 0).argmax()
    return Stars(float(np.median(widths[alike[densest]])), len(widths))


class Discs(NamedTuple):
    """Where stars lie, in the points of a smoothed grid."""

    rows: NDArray[np.intp]
    columns: NDArray[np.intp]
    peaks: Pixels
    radii: Floats

    def paint(self, image: Pixels, value: float, scale: int = 1, least_peak: float = 0) -> None:
        """Fill the discs in an image that has `scale` pixels to each point of the grid."""
        radii = np.where(self.peaks > least_peak, np.rint(2 * scale * self.radii) / 2, 0)
        for radius in np.unique(radii[radii > 0]):
            chosen, reach = radii == radius, np.arange(-int(radius), int(radius) + 1)
            down, along = (reach[each] for each in np.nonzero(np.hypot(reach[:, None], reach) <= radius))
            image[
                (scale * self.rows[chosen, None] + down).clip(0, image.shape[0] - 1),
                (scale * self.columns[chosen, None] + along).clip(0, image.shape[1] - 1),
            ] = value


def locate(smooth: Pixels, seeing: float) -> Discs:
    """The stars in a grid that is smoothed to its seeing and scaled to its noise.

    A peak is a star unless it is part of a streak: either the image stays high on both sides of it along
    some direction, or it stays as high as the peak on one side, as at a streak's end.
    """
    rows, columns = _peaks(smooth)
    peaks, angles = smooth[rows, columns], np.arange(2 * _RING_ANGLES) * np.pi / _RING_ANGLES
    distances = seeing * np.array(_RING_RADII_SEEINGS)[:, None, None]
    places = [rows[:, None] + distances * np.sin(angles), columns[:, None] + distances * np.cos(angles)]
    rings = ndimage.map_coordinates(smooth, places, order=1, mode="nearest")
    sides = rings[1].reshape(len(rows), 2, _RING_ANGLES)
    floor = sides.mean(axis=1).min(axis=1).clip(0)
    on_ridge = sides.min(axis=1).max(axis=1) - floor > 0.3 * (peaks - floor)
    shares = (rings - floor[:, None]) / np.maximum(peaks - floor, 1e-3)[:, None]
    at_end = ((shares > 0.6) & (shares < 1.3)).all(axis=0).any(axis=1)
    is_star = ~(on_ridge | at_end)
    # Out to where a Moffat profile with a power of 3.5 falls to one sigma.
    radii = 1.3 * seeing * np.sqrt(peaks[is_star].astype(float) ** (1 / 3.5) - 1)
    return Discs(rows[is_star], columns[is_star], peaks[is_star], radii.clip(0, 12 * seeing))


def fits_better_than_stars(
    trail: Floats, along: Floats, across: Floats, values: Floats, seeing_px: float
) -> bool:
    """Compare a trail's model of some pixels with the best two, three or four stars near its line."""
    places = np.arange(along.min(), along.max(), seeing_px / 4), seeing_px * np.linspace(-0.6, 0.6, 7)
    u, v = (each.ravel() for each in np.meshgrid(*places))
    distances_squared = (along - u[:, None]) ** 2 + (across - v[:, None]) ** 2
    shapes = np.exp(-0.5 * distances_squared * (FWHM_PER_SIGMA / seeing_px) ** 2)
    shapes /= np.maximum(np.linalg.norm(shapes, axis=1, keepdims=True), 0.3)

    def residuals(models: Floats) -> Floats:
        left: Floats = values - np.linalg.lstsq(models.T, values)[0] @ models
        return left

    to_beat, chosen = np.sum(residuals(trail[None]) ** 2), [int(np.argmax(shapes @ values))]
    for count in (2, 3, 4):
        chosen.append(int(np.argmax(shapes @ residuals(shapes[chosen]))))
        # A star that was placed to cover two must move once the second has its own.
        for place in 2 * list(range(count)):
            fluxes = np.linalg.lstsq(shapes[chosen].T, values)[0]
            fluxes[place] = 0
            chosen[place] = int(np.argmax(shapes @ (values - fluxes @ shapes[chosen])))
        # Each further star has three numbers to tune, with which it can fit noise and a streak's own wobble.
        if np.sum(residuals(shapes[chosen]) ** 2) < to_beat * _ALLOWANCE ** (count - 2) - _PRICE * (
            count - 2
        ):
            return False
    return True


def _peaks(smooth: Pixels) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    rows, columns = np.nonzero(smooth > _REMOVED_PEAK)
    for down, along in np.ndindex(3, 3):
        beside = (
            (rows + down - 1).clip(0, smooth.shape[0] - 1),
            (columns + along - 1).clip(0, smooth.shape[1] - 1),
        )
        highest = smooth[rows, columns] >= smooth[beside]
        rows, columns = rows[highest], columns[highest]
    return rows, columns


def _brightest_patches(sigmas: Pixels) -> Floats:
    """The pixels around the brightest point of each cell of a grid, for a sample of the cells."""
    top, left = (max(side - 3072, 0) // 2 for side in sigmas.shape)
    middle = sigmas[top : top + 3072, left : left + 3072]
    coarse = np.nan_to_num(binned(middle, 2), copy=False)
    cell = int(np.clip(min(coarse.shape) // 16, 8, 24))
    rows, columns = (side // cell for side in coarse.shape)
    cells: Pixels = coarse[: rows * cell, : columns * cell].reshape(rows, cell, columns, cell).swapaxes(1, 2)
    cells = cells.reshape(rows * columns, cell * cell)
    lit = np.flatnonzero(cells.max(axis=1) > _MEASURED_PEAK)
    down, along = np.divmod(cells[lit].argmax(axis=1), cell)
    # A point on a cell's rim may be the flank of a source that belongs to the next cell.
    inside = (np.minimum(down, along) > 0) & (np.maximum(down, along) < cell - 1)
    y, x = 2 * (lit // columns * cell + down)[inside], 2 * (lit % columns * cell + along)[inside]
    sample = np.unique(np.linspace(0, len(x) - 1, min(len(x), _MOST_MEASURED)).astype(int))
    reach = np.arange(-_PATCH_RADIUS_PX, _PATCH_RADIUS_PX + 1)
    patches: Pixels = middle[
        (y[sample, None] + reach).clip(0, middle.shape[0] - 1)[:, :, None],
        (x[sample, None] + reach).clip(0, middle.shape[1] - 1)[:, None, :],
    ]
    has_whole_core = np.isfinite(patches[:, 14:-14, 14:-14]).all(axis=(1, 2))
    return np.asarray(np.nan_to_num(patches[has_whole_core]), float)


def _widths(patches: Floats) -> tuple[Floats, Floats]:
    """The narrow and the wide FWHM of each patch's source, by adaptive moments (Bernstein & Jarvis 2002)."""
    y, x = np.mgrid[: patches.shape[1], : patches.shape[2]].reshape(2, -1) - float(_PATCH_RADIUS_PX)
    powers = np.stack([np.ones_like(x), x, y, x * x, y * y, x * y])
    light = patches.reshape(len(patches), len(x))
    x0, y0, xx, yy, xy = np.repeat([[0.5], [0.5], [2.0], [2.0], [0.0]], len(patches), axis=1)
    for _ in range(12):
        determinant = xx * yy - xy**2
        a, b, c = yy / determinant, xx / determinant, -xy / determinant
        p, q = a * x0 + c * y0, b * y0 + c * x0
        exponents = np.stack([-(p * x0 + q * y0) / 2, p, q, -a / 2, -b / 2, -c], axis=1) @ powers
        sums = (light * np.exp(exponents.clip(-50, 0))) @ powers.T
        x0, y0, xx, yy, xy = (sums[:, 1:] / np.maximum(sums[:, :1], 1e-9)).T
        x0, y0 = x0.clip(-8, 8), y0.clip(-8, 8)
        # A Gaussian seen through a weight of its own shape has half its variance.
        xx, yy = (2 * (xx - x0**2)).clip(0.1, 100), (2 * (yy - y0**2)).clip(0.1, 100)
        xy = (2 * (xy - x0 * y0)).clip(-0.99 * np.sqrt(xx * yy), 0.99 * np.sqrt(xx * yy))
    mean, spread = (xx + yy) / 2, np.hypot((xx - yy) / 2, xy)
    return FWHM_PER_SIGMA * np.sqrt(mean - spread), FWHM_PER_SIGMA * np.sqrt(mean + spread)
