"""Whole frames with known streaks in them, for the tutorial, the tests and the benchmarks."""

import math
from typing import NamedTuple

import numpy as np
from scipy import signal

from skysieve_ml.imaging.planes import Pixels
from skysieve_ml.streaks import trails
from skysieve_ml.streaks.trails import Point

# In sky sigmas.
_SATURATION = 3000
_MOFFAT_POWER = 3.5


class Streak(NamedTuple):
    ends: tuple[Point, Point]
    # Through a matched filter, against white noise of one sigma.
    snr: float


def star_field(
    side_px: int, seeing_px: float, stars: int, rng: np.random.Generator, *, trailed_px: int = 0
) -> Pixels:
    """Stars without noise, in sky sigmas. Their peaks start at one sigma, and faint ones are far commoner."""
    points = np.zeros((side_px + 1, side_px + 1), np.float32)
    (row, column), (down, along) = rng.integers(side_px, size=(2, stars)), rng.random((2, stars))
    peaks = rng.random(stars) ** (-1 / 0.6)
    for dy, dx in np.ndindex(2, 2):
        np.add.at(
            points, (row + dy, column + dx), peaks.clip(0, 1e5) * abs(1 - dy - down) * abs(1 - dx - along)
        )
    reach = np.arange(-round(10 * seeing_px), round(10 * seeing_px) + 1)
    core = seeing_px / 2 / math.sqrt(2 ** (1 / _MOFFAT_POWER) - 1)
    star = (1 + (reach[:, None] ** 2 + reach**2) / core**2) ** -_MOFFAT_POWER
    star = signal.convolve(star, np.eye(max(round(trailed_px / math.sqrt(2)), 1)))
    field: Pixels = signal.oaconvolve(points[:-1, :-1], star.astype(np.float32), "same")
    return field.clip(0, _SATURATION)


def scattered(
    shape: tuple[int, ...], count: int, snr: float, lengths_px: tuple[float, float], rng: np.random.Generator
) -> list[Streak]:
    """Streaks of any direction, each in its own cell of a grid, and clear of the frame's edge."""
    cells = math.ceil(math.sqrt(count))
    size, streaks = np.array(shape[::-1]) / cells, []
    for cell in rng.permutation(cells * cells)[:count]:
        half = rng.uniform(*lengths_px) / 2
        margin = np.minimum(half + 12, size / 2)
        middle = np.array(divmod(cell, cells)) * size + rng.uniform(margin, size - margin)
        angle = rng.uniform(0, math.pi)
        (x1, y1), (x2, y2) = (
            middle + side * half * np.array([math.cos(angle), math.sin(angle)]) for side in (-1, 1)
        )
        streaks.append(Streak(((x1, y1), (x2, y2)), snr))
    return streaks


def add_streak(sigmas: Pixels, streak: Streak, seeing_px: float) -> float:
    """Draw it in place, and give its flux in sky sigmas."""
    corners, margin = np.array(streak.ends), 3 * seeing_px
    left, top = (corners.min(axis=0) - margin).clip(0).astype(int)
    right, bottom = np.minimum(corners.max(axis=0) + margin, sigmas.shape[::-1]).astype(int)
    y, x = np.ogrid[top:bottom, left:right]
    shape = trails.model(x.astype(float), y.astype(float), streak.ends, seeing_px)
    flux = streak.snr / float(np.linalg.norm(shape))
    sigmas[top:bottom, left:right] += flux * shape
    return flux
