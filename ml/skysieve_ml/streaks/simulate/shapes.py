"""Shapes to add to a canvas, which holds brightness in sky sigmas. Positions are in pixels."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import fft, ndimage, special

from skysieve_ml.imaging.rendering import SIDE_PX

# Single precision throughout, for speed.
Canvas = NDArray[np.floating]
Point = tuple[float, float]
# Relative brightness as a function of the distance along a trail from its midpoint.
LightCurve = Callable[[Canvas], Canvas]

CENTRE = (SIDE_PX - 1) / 2
_AXIS = np.arange(SIDE_PX, dtype=np.float32)


def blank() -> Canvas:
    return np.zeros((SIDE_PX, SIDE_PX), np.float32)


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def any_angle(rng: Generator) -> float:
    return rng.uniform(0, math.tau)


def near(rng: Generator, point: Point, scatter_px: float) -> Point:
    return rng.normal(point[0], scatter_px), rng.normal(point[1], scatter_px)


def anywhere(rng: Generator) -> Point:
    return rng.uniform(0, SIDE_PX), rng.uniform(0, SIDE_PX)


def step(point: Point, angle: float, distance_px: float) -> Point:
    return point[0] + distance_px * math.cos(angle), point[1] + distance_px * math.sin(angle)


def axes(at: Point, angle: float = 0.0) -> tuple[Canvas, Canvas]:
    """Every pixel's distance from a point, along a direction and across it."""
    return window(blank(), at, math.inf, angle)[1:]


def window(canvas: Canvas, at: Point, reach_px: float, angle: float = 0.0) -> tuple[Canvas, Canvas, Canvas]:
    """A view of the canvas around a point, and its pixels' distances along and across a direction."""
    columns, rows = (
        slice(int(min(max(middle - reach_px, 0), side)), int(min(max(middle + reach_px + 1, 0), side)))
        for middle, side in zip(at, canvas.shape[::-1], strict=True)
    )
    x, y = _AXIS[None, columns] - float(at[0]), _AXIS[rows, None] - float(at[1])
    cos, sin = math.cos(angle), math.sin(angle)
    return canvas[rows, columns], x * cos + y * sin, y * cos - x * sin


def bell(distance: Canvas, sigma: float | Canvas) -> Canvas:
    # The floor keeps the result clear of denormal numbers, which are many times slower.
    return np.exp(np.maximum(-0.5 * (distance / sigma) ** 2, -30)).astype(np.float32, copy=False)


def soft_edge(distance: Canvas, softness_px: float) -> Canvas:
    """Rises from 0 to 1 where the distance turns positive."""
    edge: Canvas = 0.5 + 0.5 * np.tanh(distance / softness_px)
    return edge


def add_blob(canvas: Canvas, at: Point, peak: float, sigmas_px: Point, angle: float = 0.0) -> None:
    patch, along, across = window(canvas, at, 4 * max(sigmas_px), angle)
    patch += peak * bell(along, sigmas_px[0]) * bell(across, sigmas_px[1])


def trail(
    at: Point, angle: float, length_px: float, sigma_px: float, light_curve: LightCurve | None = None
) -> Canvas:
    """A trailed Gaussian PSF (Veres et al. 2012, eq. 3), scaled so that a long one peaks at 1."""
    canvas = blank()
    patch, along, across = window(canvas, at, length_px / 2 + 4 * sigma_px, angle)
    close = np.abs(across) < 5 * sigma_px
    along, scale = along[close], sigma_px * math.sqrt(2)
    profile = (
        special.erf((along + length_px / 2) / scale) - special.erf((along - length_px / 2) / scale)
    ) / 2
    patch[close] = profile * bell(across[close], sigma_px) * (light_curve(along) if light_curve else 1)
    return canvas


def path(x: NDArray[np.floating], y: NDArray[np.floating], weights: NDArray[np.floating]) -> Canvas:
    """Deposit weights in the pixels that a path's points fall in."""
    column, row = np.rint(x).astype(int), np.rint(y).astype(int)
    inside = (column >= 0) & (column < SIDE_PX) & (row >= 0) & (row < SIDE_PX)
    canvas = blank()
    np.add.at(canvas, (row[inside], column[inside]), weights[inside].astype(np.float32))
    return canvas


def blur(canvas: Canvas, sigma_px: float) -> Canvas:
    blurred: Canvas = ndimage.gaussian_filter(canvas, sigma_px, truncate=3)
    return blurred


@cache
def _bumps(count: int) -> Canvas:
    bumps = bell(_AXIS[:, None] - np.linspace(0, SIDE_PX, count, dtype=np.float32), 0.7 * SIDE_PX / count)
    unit: Canvas = bumps / np.linalg.norm(bumps, axis=1, keepdims=True)
    return unit


def wave(rng: Generator, cells: int) -> Canvas:
    """A smooth random curve of unit variance, with a value per pixel and about `cells` turns."""
    return _bumps(cells) @ rng.standard_normal(cells, np.float32)


def cloud(rng: Generator, cells: int) -> Canvas:
    """A smooth random field of unit variance."""
    return _bumps(cells) @ rng.standard_normal((cells, cells), np.float32) @ _bumps(cells).T


def grain(rng: Generator, angle: float, sigmas_px: Point) -> Canvas:
    """A random field of unit variance whose features are drawn out along a direction."""
    side = fft.next_fast_len(SIDE_PX, real=True)
    x = (math.tau * fft.rfftfreq(side)).astype(np.float32)[None, :]
    y = (math.tau * fft.fftfreq(side)).astype(np.float32)[:, None]
    cos, sin = math.cos(angle), math.sin(angle)
    power = bell(x * cos + y * sin, 1 / sigmas_px[0]) * bell(y * cos - x * sin, 1 / sigmas_px[1])
    phases = rng.standard_normal((*power.shape, 2), np.float32).view(np.complex64)[..., 0]
    field: Canvas = fft.irfft2(power * phases)[:SIDE_PX, :SIDE_PX]
    field /= field.std()
    return field
