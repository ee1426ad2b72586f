"""A second simulator, which shares no code with the one that the starter learnt from.

Sources are drawn on a finer grid, convolved with an elliptical Moffat profile, binned to pixels, and given
the Poisson noise of a bright sky. Results are in electrons.
"""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.signal import fftconvolve

SKY_ELECTRONS = 900
JUNK = ("satellite", "cosmic ray", "star", "dipole", "galaxy")
SHORTEST_SEEINGS = 3.5


@dataclass(frozen=True)
class Camera:
    arcsec_per_px: float
    seeing_px: float
    side_px: int

    def __str__(self) -> str:
        return f"{self.arcsec_per_px} arcsec a pixel, seeing {self.seeing_px} px, {self.side_px} px stamps"


def between(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def stamp(kind: str, camera: Camera, rng: Generator, snr: tuple[float, float] = (15, 100)) -> np.ndarray:
    """A `streak`, `noise`, or one of `JUNK`. The seeing is within 15% of what the camera states."""
    side, seeing = camera.side_px, camera.seeing_px * rng.uniform(0.85, 1.15)
    fine = 3 if seeing < 3 else 1
    middle = side / 2 + rng.uniform(-1.5, 1.5, 2)
    direction = np.exp(1j * rng.uniform(0, 2 * np.pi))
    along = np.array([direction.real, direction.imag])
    light = np.zeros((side, side))
    if kind == "cosmic ray":
        points = middle + np.outer(np.linspace(-0.5, 0.5, 200) * rng.uniform(4, 25), along)
        light = deposit(points, side, 1) * rng.uniform(0.5, 1.5, (side, side))
        light *= between(rng, 8, 80) / light.max()
    elif kind != "noise":
        sharp = unblurred(kind, middle, along, seeing, camera, fine, rng)
        blurred = fftconvolve(sharp, moffat(seeing * fine, rng), "same")
        light = blurred.reshape(side, fine, side, fine).sum(axis=(1, 3))
        light *= between(rng, *snr) / np.linalg.norm(light)
    electrons = SKY_ELECTRONS + light * np.sqrt(SKY_ELECTRONS)
    return rng.poisson(electrons.clip(0)).astype(np.float32)


def unblurred(
    kind: str, middle: np.ndarray, along: np.ndarray, seeing: float, camera: Camera, fine: int, rng: Generator
) -> np.ndarray:
    side = camera.side_px
    if kind == "streak":
        shortest = SHORTEST_SEEINGS * max(seeing, camera.seeing_px)
        length = between(rng, shortest, max(0.75 * side, shortest))
        return deposit(middle + np.outer(np.linspace(-0.5, 0.5, 3000) * length, along), side, fine)
    if kind == "satellite":
        return deposit(middle + np.outer(np.linspace(-1, 1, 8000) * side, along), side, fine)
    if kind == "star":
        return deposit(middle[None], side, fine)
    if kind == "dipole":
        shift = along * max(seeing * rng.uniform(0.3, 1.2), 1.5 / fine)
        return deposit(middle[None], side, fine) - deposit((middle + shift)[None], side, fine)
    # An exponential disc, at any inclination from 60 degrees to edge-on.
    scale, flatness = seeing * between(rng, 0.7, 3), rng.uniform(0.1, 0.5)
    y, x = np.indices((side * fine,) * 2) / fine - middle[:, None, None]
    radius = np.hypot(y * along[0] + x * along[1], (x * along[0] - y * along[1]) / flatness)
    return np.exp(-radius / scale)


def deposit(points: np.ndarray, side: int, fine: int) -> np.ndarray:
    return np.histogram2d(*points.T, bins=side * fine, range=[(0, side)] * 2)[0]


def moffat(fwhm: float, rng: Generator) -> np.ndarray:
    beta, stretch, reach = rng.uniform(2.5, 5), np.sqrt(rng.uniform(0.9, 1.1)), int(4 * fwhm)
    y, x = np.mgrid[-reach : reach + 1, -reach : reach + 1] / (fwhm / 2)
    return (1 + (2 ** (1 / beta) - 1) * ((x * stretch) ** 2 + (y / stretch) ** 2)) ** -beta
