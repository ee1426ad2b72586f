"""Stray light from bright stars: the wisps, caustics and horseshoes that scanners call dementors."""

import numpy as np

from skysieve_ml.streaks.simulate import shapes
from skysieve_ml.streaks.simulate.scene import Scene
from skysieve_ml.streaks.simulate.shapes import Point, any_angle, bell, log_uniform, soft_edge


def wisps(scene: Scene, at: Point) -> None:
    """A band of mottled, near-parallel fibres, whose outskirts are faint and few."""
    rng = scene.rng
    angle = any_angle(rng)
    centre = shapes.step(at, any_angle(rng), 105 * rng.random() ** 0.6)
    along, across = shapes.axes(centre, angle)
    envelope = bell(along, rng.uniform(35, 130)) * np.exp(-np.abs(across) / rng.uniform(10, 45))
    fibres = shapes.grain(rng, angle, (rng.uniform(7, 35), rng.uniform(1, 2.6)))
    knots = shapes.grain(rng, angle + rng.normal(0, 0.5), (rng.uniform(2.5, 6), rng.uniform(1.2, 2.2)))
    texture = np.maximum(fibres + rng.uniform(0, 1), 0) ** rng.uniform(1, 1.8)
    texture *= np.maximum(1 + rng.uniform(0.1, 0.7) * knots, 0)
    if rng.random() < 0.4:
        # The heart of the band breaks up into blotches.
        texture += rng.uniform(1, 4) * envelope * np.maximum(knots + 0.6, 0)
    scene.light += log_uniform(rng, 0.8, 8) * envelope * (texture + rng.uniform(0, 0.8))
    if rng.random() < 0.5:
        # Stray fibres reach well beyond the band.
        strays = np.maximum(shapes.grain(rng, angle, (rng.uniform(6, 16), rng.uniform(1.1, 2))), 0) ** 1.5
        scene.light += rng.uniform(0.3, 1.1) * envelope**0.3 * strays
        # The streak finder picks one that stands out.
        sigmas = (rng.uniform(5, 22), rng.uniform(1.2, 2.3))
        shapes.add_blob(scene.light, at, rng.uniform(0.5, 2.5), sigmas, angle + rng.normal(0, 0.12))


def tendrils(scene: Scene, at: Point) -> None:
    """A few faint, winding threads in a haze, like smoke."""
    rng = scene.rng
    threads, angle, count = shapes.blank(), any_angle(rng), 240
    for _ in range(rng.integers(2, 7)):
        heading = rng.normal(angle, 0.5) + np.cumsum(rng.normal(0, rng.uniform(0.02, 0.07), count))
        x, y = np.cumsum(np.cos(heading)) / 2, np.cumsum(np.sin(heading)) / 2
        taper = np.exp(-0.5 * ((np.arange(count) - count / 2) / rng.uniform(18, 70)) ** 2)
        middle = shapes.near(rng, at, 10)
        threads += shapes.path(
            x - x.mean() + middle[0], y - y.mean() + middle[1], taper * rng.uniform(0.4, 1)
        )
    threads = shapes.blur(threads, rng.uniform(1.1, 2.4)) + rng.uniform(0, 1.5) * shapes.blur(threads, 5)
    scene.light += log_uniform(rng, 1.5, 8) * threads / float(threads.max())


def smear(scene: Scene, at: Point) -> None:
    """A lone fibre or two: wider than a star, and fading out where a streak would end."""
    rng = scene.rng
    angle = any_angle(rng)
    for _ in range(rng.integers(1, 5)):
        width = rng.uniform(2.1, 5)
        sigmas = (width * rng.uniform(3, 14), width)
        shapes.add_blob(scene.light, at, log_uniform(rng, 0.6, 4), sigmas, angle + rng.normal(0, 0.06))
        at = shapes.near(rng, at, 14)


def caustics(scene: Scene, at: Point) -> None:
    """A bundle of curves that fan out or cross."""
    rng = scene.rng
    angle, fan, peak = any_angle(rng), log_uniform(rng, 0.04, 0.7), log_uniform(rng, 1, 9)
    bend = rng.normal(0, 0.006)
    for _ in range(rng.integers(3, 8)):
        along, across = shapes.axes(shapes.near(rng, at, 11), angle + rng.normal(0, fan))
        offset = across - rng.normal(bend, 0.002) * along**2
        ridge = bell(offset, rng.uniform(0.9, 2.5)) + rng.uniform(0, 0.5) * bell(offset - 4, 5)
        scene.light += peak * rng.uniform(0.3, 1) * ridge * bell(along, rng.uniform(18, 60))


def folds(scene: Scene, at: Point) -> None:
    """Rays from a rippled mirror, which pile up along folds and are brightest at the cusps between them."""
    rng = scene.rng
    x, y = shapes.axes((shapes.CENTRE, shapes.CENTRE))
    lit = np.hypot(x, y) < shapes.CENTRE
    # A ray lands where the slope of the wavefront sends it.
    down, across = np.array(np.gradient(shapes.cloud(rng, int(rng.integers(3, 7)))))
    length = log_uniform(rng, 16, 75)
    # A thinner fold would look just like a tumbling asteroid.
    spread = length * _standard(across[lit]) + 1j * log_uniform(rng, 4, length) * _standard(down[lit])
    rays = spread * np.exp(1j * any_angle(rng)) + shapes.CENTRE * (1 + 1j)
    weights = np.ones(len(rays))
    # The streak finder picks a bright stretch of a fold.
    glare = shapes.path(rays.real, rays.imag, weights).ravel().astype(np.float64) ** 4
    row, column = divmod(rng.choice(glare.size, p=glare / glare.sum()), len(x))
    rays += complex(at[0] - column, at[1] - row)
    light = shapes.blur(shapes.path(rays.real, rays.imag, weights), rng.uniform(1, 2.2))
    scene.light += log_uniform(rng, 2.2, 14) * light / max(float(light.max()), 1)


def _standard(values: shapes.Canvas) -> shapes.Canvas:
    standard: shapes.Canvas = (values - values.mean()) / values.std()
    return standard


def cusps(scene: Scene, at: Point) -> None:
    """Arrowheads: a bright point from which a ridge or two fade away, often with a haze between them."""
    rng = scene.rng
    angle, peak = any_angle(rng), log_uniform(rng, 2, 10)
    at = shapes.step(at, angle, -rng.uniform(0, 20))
    for _ in range(rng.integers(1, 4)):
        reach, sigma, opening = log_uniform(rng, 20, 80), rng.uniform(1.1, 2), log_uniform(rng, 0.2, 0.9)
        along, across = shapes.axes(at, angle)
        ahead = np.maximum(along, 0)
        across = across - rng.normal(0, 0.005) * ahead**2
        edge = opening * ahead**1.5 / 10
        width = sigma + rng.uniform(0.01, 0.07) * ahead
        ridges = bell(across - edge, width) + rng.uniform(0, 1) * bell(across + edge, width)
        haze = rng.uniform(0, 0.5) * soft_edge(edge - np.abs(across), 2)
        fading = soft_edge(along, rng.uniform(1.5, 8)) / (1 + (ahead / reach) ** 2) * np.sqrt(sigma / width)
        scene.light += peak * (ridges + haze) * fading
        at, angle = shapes.near(rng, at, 25), angle + rng.normal(0, 1) * (rng.random() < 0.5)
        peak *= rng.uniform(0.4, 1.1)


def horseshoe(scene: Scene, at: Point) -> None:
    """Out-of-focus images of the pupil: open or closed loops, often rimmed with white."""
    rng = scene.rng
    angle = int(rng.integers(4)) * np.pi / 2 if rng.random() < 0.6 else any_angle(rng)
    for _ in range(rng.integers(1, 3)):
        half_width = rng.uniform(3, 18)
        stretch = rng.uniform(1, 4)
        along, across = shapes.axes(shapes.near(rng, at, half_width / 2), angle)
        power = rng.uniform(2, 4)
        radius = (np.abs(along / stretch) ** power + np.abs(across) ** power) ** (1 / power)
        thickness = rng.uniform(0.8, 1 + half_width / 5)
        loop = bell(radius - half_width, thickness)
        loop += rng.uniform(0, 0.7) * soft_edge(half_width - radius, 1)
        loop -= rng.uniform(0, 0.7) * bell(radius - half_width - 2.2 * thickness, thickness)
        opening = soft_edge(along + rng.uniform(-0.3, 1.2) * half_width * stretch, log_uniform(rng, 1, 15))
        texture = 1 + rng.uniform(0, 0.5) * shapes.cloud(rng, 30)
        scene.light += log_uniform(rng, 1.5, 18) * loop * opening * texture
        at = shapes.near(rng, at, 35)


def arc(scene: Scene, at: Point) -> None:
    """The rim of a large ghost."""
    rng = scene.rng
    radius, angle = log_uniform(rng, 20, 250), any_angle(rng)
    along, across = shapes.axes(shapes.step(at, angle, -radius), angle)
    beyond = np.hypot(along, across) - radius
    rim = bell(beyond, log_uniform(rng, 1.2, 6)) + rng.uniform(0, 1) * soft_edge(-beyond, 2)
    scene.light += log_uniform(rng, 0.8, 6) * rim * bell(across, radius * rng.uniform(0.6, 2))


def fringes(scene: Scene, at: Point) -> None:
    """A small patch of stripes or blotches."""
    rng = scene.rng
    x, y = shapes.axes(shapes.near(rng, at, 5))
    texture = shapes.grain(rng, any_angle(rng), (log_uniform(rng, 1.2, 8), rng.uniform(0.8, 1.8)))
    envelope = bell(x, rng.uniform(5, 18)) * bell(y, rng.uniform(5, 18))
    scene.light += log_uniform(rng, 2, 12) * envelope * (texture + rng.uniform(0, 1))
