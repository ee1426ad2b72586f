"""What the detector and the pipeline's masks add: edges, bad columns and crosstalk."""

import math

import numpy as np

from skysieve_ml.streaks.simulate import shapes
from skysieve_ml.streaks.simulate.scene import Scene
from skysieve_ml.streaks.simulate.shapes import Point, bell, log_uniform, soft_edge


def edge_mask(scene: Scene, at: Point) -> None:
    """Where the reference image ends: a straight, ragged or curved band, sometimes with a dark lip."""
    rng = scene.rng
    style = rng.random()
    angle = shapes.any_angle(rng) if style < 0.2 else int(rng.integers(4)) * math.pi / 2
    along, across = shapes.axes(at, angle)
    beyond = along - rng.uniform(2, 70)
    if style < 0.2:
        beyond -= across**2 / rng.uniform(150, 900)
    elif style < 0.55:
        teeth = rng.exponential(rng.uniform(0.5, 6), 512).astype(np.float32)
        beyond += teeth[(across / rng.uniform(2, 9) + 256).astype(int)]
    scene.mask |= (beyond > 0) & (beyond < (rng.uniform(8, 30) if rng.random() < 0.2 else math.inf))
    if rng.random() < 0.25:
        lip = bell(beyond + rng.uniform(0, 2), log_uniform(rng, 0.6, 5))
        scene.light += log_uniform(rng, 1, 10) * lip * (rng.uniform(-0.5, 1) + 0.5 * shapes.cloud(rng, 6))


def square_masks(scene: Scene, at: Point) -> None:
    rng = scene.rng
    for _ in range(rng.integers(1, 4)):
        x, y = shapes.axes(shapes.near(rng, at, 40))
        half = rng.uniform(4, 11) if rng.random() < 0.85 else rng.uniform(16, 21)
        scene.mask |= (np.abs(x) < half) & (np.abs(y) < half * rng.uniform(0.9, 1.3))


def bad_column(scene: Scene, at: Point) -> None:
    """Columns or rows that read high or low: sharp, and exactly along a detector axis."""
    rng = scene.rng
    angle = int(rng.integers(4)) * math.pi / 2
    for _ in range(rng.integers(1, 3)):
        along, across = shapes.axes((round(at[0]), round(at[1])), angle)
        line = ((across > -0.5) & (across < rng.integers(1, 4) - 0.5)).astype(np.float32)
        style = rng.random()
        if style < 0.35:
            line *= (along > rng.uniform(-40, 10)) * np.exp(-np.abs(along) / log_uniform(rng, 15, 400))
        elif style < 0.5:
            line *= np.exp(np.minimum(along / rng.uniform(20, 60), 1))
        elif style < 0.7:
            line *= np.maximum(0.6 * shapes.cloud(rng, 14) + 1.2, 0)
        peak = log_uniform(rng, 1, 20) * (1 if rng.random() < 0.75 else -1)
        scene.light += peak * (line - rng.uniform(0, 0.4) * np.roll(line, (2, 2), (0, 1)))
        at = shapes.near(rng, at, 6)


def crosstalk(scene: Scene, at: Point) -> None:
    """The echo of a bleed trail in another amplifier: a soft upright block or spindle."""
    rng = scene.rng
    along, across = shapes.axes(shapes.near(rng, at, 6), int(rng.integers(4)) * math.pi / 2)
    half_length, half_width = rng.uniform(12, 70), rng.uniform(3.5, 14)
    along = along - rng.uniform(0, half_length)
    block = soft_edge(half_length - np.abs(along), log_uniform(rng, 1, 20))
    block *= soft_edge(half_width - np.abs(across), rng.uniform(0.7, 4))
    mottling = 1 + rng.uniform(0, 0.4) * shapes.cloud(rng, 24)
    scene.light += log_uniform(rng, 0.7, 7) * (1 if rng.random() < 0.85 else -1) * block * mottling


def hot_pixels(scene: Scene, at: Point) -> None:
    rng = scene.rng
    count = int(rng.integers(1, 12))
    x, y = rng.normal(at, log_uniform(rng, 2, 50), (count, 2)).T
    scene.light += shapes.path(x, y, rng.uniform(4, 25, count))
