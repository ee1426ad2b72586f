"""Made-up colour pictures of galaxies, for the demo, the tutorial and the tests."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

# Each class, and its share of the galaxies.
SHARES = {"smooth": 0.4, "spiral": 0.35, "edge-on": 0.2, "ring": 0.05}
CLASSES = tuple(SHARES)

_SIDE_PX = 64
_SKY, _NOISE = 25, 7


class Galaxies(NamedTuple):
    # Galaxies, rows, columns, and red, green and blue.
    pictures: NDArray[np.uint8]
    labels: list[str]


def galaxies(count: int, seed: int = 0) -> Galaxies:
    rng = np.random.default_rng(seed)
    labels: list[str] = rng.choice(CLASSES, count, p=list(SHARES.values())).tolist()
    return Galaxies(np.array([_picture(label, rng) for label in labels]), labels)


def _picture(label: str, rng: Generator) -> NDArray[np.uint8]:
    rows, columns = np.indices((_SIDE_PX, _SIDE_PX)) - (_SIDE_PX - 1) / 2
    places = (columns + 1j * rows - complex(*rng.normal(0, 1, 2))) * np.exp(2j * np.pi * rng.random())
    flatness = rng.uniform(0.12, 0.3) if label == "edge-on" else rng.uniform(0.55, 1)
    disc = (places.real + 1j * places.imag / flatness) / rng.uniform(5, 10)
    radius, angle = np.abs(disc) + 0.05, np.angle(disc)
    light = np.exp(-radius)
    if label == "spiral":
        winding = rng.choice([-1, 1]) * rng.uniform(3, 6)
        light *= 1 + rng.uniform(0.4, 1) * np.cos(2 * angle + winding * np.log(radius))
    elif label == "ring":
        light = np.exp(-2 * radius) + rng.uniform(0.15, 0.35) * np.exp(-(((radius - 1.9) / 0.3) ** 2))
    warmth = rng.uniform(-0.25, 0.25) + 0.3 * np.exp(-2 * radius)
    colours = (
        np.dstack([1 + warmth, np.ones_like(warmth), 1 - warmth]) * light[..., None] * rng.uniform(90, 240)
    )
    for row, column in rng.uniform(-_SIDE_PX / 2, _SIDE_PX / 2, (rng.poisson(1.5), 2)):
        colours += (
            rng.uniform(30, 200) * np.exp(-((rows - row) ** 2 + (columns - column) ** 2) / 3)[..., None]
        )
    levels: NDArray[np.uint8] = (
        (colours + rng.normal(_SKY, _NOISE, colours.shape)).clip(0, 255).astype(np.uint8)
    )
    return levels
