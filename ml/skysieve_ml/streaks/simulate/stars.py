"""What stars and galaxies leave behind in a difference image."""

import math

import numpy as np

from skysieve_ml.streaks.simulate import shapes
from skysieve_ml.streaks.simulate.scene import Scene
from skysieve_ml.streaks.simulate.shapes import Point, add_blob, any_angle, bell, log_uniform, window


def point_source(scene: Scene, at: Point) -> None:
    """A variable star, a slow asteroid or a galaxy's core: round, or nearly."""
    rng = scene.rng
    sigma = scene.seeing_px * (log_uniform(rng, 1, 3.5) if rng.random() < 0.3 else 1)
    add_blob(scene.light, at, log_uniform(rng, 2, 80), (sigma * rng.uniform(1, 1.45), sigma), any_angle(rng))


def galaxy(scene: Scene, at: Point) -> None:
    """A soft ellipse, which unlike a streak has no ends."""
    rng = scene.rng
    minor = rng.uniform(2.0, 5)
    sigmas = (minor * rng.uniform(1.2, 3), minor)
    angle, peak = any_angle(rng), log_uniform(rng, 0.8, 8)
    add_blob(scene.light, at, peak, sigmas, angle)
    if rng.random() < 0.5:
        add_blob(scene.light, at, peak * rng.uniform(-3, 2), (scene.seeing_px * 1.3,) * 2)


def _dipole(scene: Scene, at: Point, strength: float, angle: float) -> None:
    rng, sigma = scene.rng, scene.seeing_px * scene.rng.uniform(0.9, 1.4)
    patch, along, across = window(scene.light, at, 7 * sigma, angle + rng.normal(0, 0.3))
    # The dark lobe often wraps around the white one as a crescent.
    tilt = along / sigma + rng.normal(-0.1, 0.4) + rng.uniform(0, 0.25) * (across / sigma) ** 2
    patch += 1.6 * strength * tilt * bell(along, sigma) * bell(across, sigma * rng.uniform(0.9, 1.9))


def _ring(scene: Scene, at: Point, strength: float, angle: float) -> None:
    """Mismatched PSFs: a white core in a dark rim, or the reverse."""
    rng, core = scene.rng, scene.seeing_px * scene.rng.uniform(0.9, 1.4)
    rim, sign = core * rng.uniform(1.3, 2), 1 if rng.random() < 0.75 else -1
    add_blob(scene.light, at, sign * strength, (rim * rng.uniform(1, 1.3), rim), angle)
    add_blob(scene.light, shapes.near(rng, at, 0.5), -sign * strength * rng.uniform(1.3, 3), (core, core))


def _halo(scene: Scene, at: Point, strength: float, angle: float) -> None:
    """Thin cloud or dew: a wide dark glow around an oversubtracted core."""
    rng, core = scene.rng, scene.seeing_px * scene.rng.uniform(1, 1.5)
    width = rng.uniform(2.5, 5)
    patch, along, across = window(scene.light, at, 7 * width)
    patch += strength * rng.uniform(0.2, 0.8) / (1 + (along**2 + across**2) / width**2) ** 2
    add_blob(scene.light, at, -3 * strength, (core * rng.uniform(1, 1.4), core), angle)


def _white(scene: Scene, at: Point, strength: float, angle: float) -> None:
    sigma = min(scene.seeing_px * scene.rng.uniform(1, 1.8), 2.2)
    add_blob(scene.light, at, -strength, (sigma * scene.rng.uniform(1, 1.6), sigma), angle)


def _ringing(scene: Scene, at: Point, strength: float, angle: float) -> None:
    """An undersampled star: speckles or a chequerboard, sometimes with tails along a detector axis."""
    rng = scene.rng
    patch, x, y = window(scene.light, at, 24)
    size = rng.uniform(1.2, 3.2)
    chequer = np.cos(x * rng.uniform(1.2, 3.1) + angle) * np.cos(y * rng.uniform(1.2, 3.1))
    speckle = rng.standard_normal(patch.shape, np.float32) * rng.uniform(0.2, 0.8)
    patch += strength * bell(x, size) * bell(y, size) * (chequer + speckle + rng.uniform(-0.2, 0.7))
    if rng.random() < 0.3:
        along, across = (y, x) if rng.random() < 0.8 else (x, y)
        ripple = np.cos(across * rng.uniform(1, 2.5) + rng.normal(0, 0.8)) * bell(across, rng.uniform(1, 2.5))
        patch += min(strength * 0.5, 10) * ripple * np.exp(-np.abs(along) / rng.uniform(3, 10))


_RESIDUALS = (_dipole, _ring, _halo, _white, _ringing)


def star_field(scene: Scene, count: int) -> None:
    """Residuals all over the frame. Those of one exposure tend to look alike."""
    rng = scene.rng
    usual, angle, brightest = rng.integers(len(_RESIDUALS)), any_angle(rng), log_uniform(rng, 8, 120)
    for _ in range(count):
        at = shapes.anywhere(rng)
        if rng.random() < 0.08:
            point_source(scene, at)
        else:
            residual = _RESIDUALS[usual if rng.random() < 0.75 else rng.integers(len(_RESIDUALS))]
            residual(scene, at, 2.5 * (brightest / 2.5) ** rng.random() ** 2, angle)


def bad_subtraction(scene: Scene, at: Point) -> None:
    """One residual, or a few in a row, which is what the streak finder takes for a streak."""
    rng = scene.rng
    residual, angle, row = _RESIDUALS[rng.integers(len(_RESIDUALS))], any_angle(rng), any_angle(rng)
    count, spacing, strength = int(rng.integers(1, 5)), log_uniform(rng, 3.5, 12), log_uniform(rng, 3, 60)
    if rng.random() < 0.35:
        # Side by side, dipoles' dark lobes join into a line.
        residual, row = _dipole, angle + rng.normal(math.pi / 2, 0.4)
    if rng.random() < 0.4:
        for _ in range(rng.integers(3, 25)):
            residual(scene, shapes.anywhere(rng), strength * log_uniform(rng, 0.15, 1.5), angle)
    for place in range(count):
        star = shapes.near(rng, shapes.step(at, row, (place - (count - 1) / 2) * spacing), 1.2)
        residual(scene, star, strength * log_uniform(rng, 0.4, 2), angle)


def close_pair(scene: Scene, at: Point) -> None:
    """Two point sources with sky between them."""
    rng, sigma = scene.rng, scene.seeing_px
    angle, peak = any_angle(rng), log_uniform(rng, 4, 30)
    for side in (-1, 1):
        star = shapes.step(at, angle, side * sigma * rng.uniform(3, 7))
        add_blob(scene.light, star, peak * log_uniform(rng, 0.6, 1.6), (sigma, sigma))


def saturated_star(scene: Scene, at: Point) -> None:
    """A masked core or bleed trail, with the glow, fringes and spikes that the mask misses."""
    rng = scene.rng
    if rng.random() < 0.7:
        at = shapes.step(at, int(rng.integers(4)) * math.pi / 2 + rng.normal(0, 0.2), rng.uniform(8, 45))
    x, y = shapes.axes(at)
    half_width = rng.uniform(5, 11) if rng.random() < 0.8 else rng.uniform(15, 21)
    half_height = half_width if rng.random() < 0.4 else half_width * log_uniform(rng, 1.3, 9)
    edge = np.full_like(y[:, :1], half_width)
    if half_height > half_width:
        edge *= 1 - rng.uniform(0.2, 0.7) * np.minimum(np.abs(y[:, :1]) / half_height, 1)
        edge += rng.uniform(0, 1.2) * shapes.wave(rng, 30)[:, None]
    scene.mask |= (np.abs(x) < edge) & (np.abs(y) < half_height)
    if rng.random() < 0.7:
        glow = log_uniform(rng, 2, 150) * (1 if rng.random() < 0.75 else -0.3)
        scene.light += glow / (1 + (x**2 + y**2) / (half_width * rng.uniform(0.6, 1.3)) ** 2) ** 2
    for side in (-1, 1):
        if rng.random() < 0.5:
            fringe = bell(side * x - edge - rng.uniform(-1, 2.5), rng.uniform(0.6, 2))
            extent = bell(y - rng.normal(0, half_height / 3), half_height * rng.uniform(0.3, 0.9))
            scene.light += log_uniform(rng, 2, 20) * (1 if rng.random() < 0.8 else -1) * fringe * extent
    if rng.random() < 0.7:
        _spikes(scene, at, half_width)


def _spikes(scene: Scene, at: Point, core_px: float) -> None:
    """Diffraction spikes, which fade away from their star, with white where the reference has its own."""
    rng = scene.rng
    tilt = rng.normal(0, 0.03) if rng.random() < 0.75 else any_angle(rng)
    angles = [tilt, tilt + math.pi / 2][: rng.integers(1, 3)]
    if rng.random() < 0.1:
        angles += list(rng.uniform(0, math.pi, 4))
    for angle in angles:
        along, across = shapes.axes(shapes.near(rng, at, 1), angle)
        sigma = scene.seeing_px * rng.uniform(0.8, 2)
        profile = bell(across, sigma)
        if rng.random() < 0.4:
            profile -= rng.uniform(0.3, 1) * bell(across - rng.uniform(-3, 3), sigma * rng.uniform(1, 2))
        fade = np.exp(-np.maximum(np.abs(along) - core_px, 0) / log_uniform(rng, 3, 30))
        scene.light += log_uniform(rng, 3, 40) * profile * fade


def distant_spike(scene: Scene, at: Point) -> None:
    """The tip of a spike whose star lies outside the frame."""
    rng = scene.rng
    angle = int(rng.integers(4)) * math.pi / 2 + rng.normal(0, 0.03)
    along, across = shapes.axes(at, angle)
    fade = np.exp(np.minimum(along / rng.uniform(20, 70), 3)) * shapes.soft_edge(along + 25, 15)
    scene.light += log_uniform(rng, 0.7, 3) * fade * bell(across, scene.seeing_px * rng.uniform(0.9, 2.5))
