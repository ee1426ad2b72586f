"""Stamps from other telescopes: any seeing and size, cut from differences or from plain star fields.

Each is drawn at its camera's own sampling, and then goes through `stamps.prepare` as a real one would.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from skysieve_ml.imaging.rendering import SIDE_PX, Grey
from skysieve_ml.streaks import stamps
from skysieve_ml.streaks.categories import Category
from skysieve_ml.streaks.simulate import cutouts, detector, shapes, sources, stars, streaks
from skysieve_ml.streaks.simulate.scene import Scene, sky_noise
from skysieve_ml.streaks.simulate.shapes import CENTRE, Canvas, Point, any_angle, log_uniform
from skysieve_ml.streaks.simulate.sources import FWHM_PER_SIGMA, Psf, at_snr

_SOURCES = {
    "star": sources.star,
    "stars_in_a_row": sources.stars_in_a_row,
    "dipole": sources.dipole,
    "galaxy": sources.galaxy,
}
CATEGORIES = {**cutouts.CATEGORIES, **dict.fromkeys(_SOURCES, Category.NO_STREAK)}

# A wider seeing would leave too few of the networks' pixels on the canvas, and looks the same once prepared.
_WIDEST_SEEING_PX = 10.0
# The least signal-to-noise, and the least length in seeings, of any streak and of a typical one. Typical ones
# set a retrain's threshold, and a threshold that kept the others too would pass three times the junk.
_FAINTEST, _TYPICAL = (8.0, 2.8), (15.0, 3.5)


@dataclass(frozen=True)
class _Camera:
    # The seeing that its owner states. That of an exposure is the PSF's, which is only near it.
    seeing_px: float
    psf: Psf
    # The stamp's rows and columns, in the middle of the canvas.
    crop: tuple[slice, slice]

    @property
    def side_px(self) -> int:
        return int(min(part.stop - part.start for part in self.crop))

    def anywhere(self, rng: Generator) -> Point:
        y, x = (rng.uniform(part.start - 3, part.stop + 3) for part in self.crop)
        return x, y

    def room(self, at: Point, angle: float) -> float:
        """The length of the longest streak about this point whose ends are both seen to end."""
        margin = 0.5 + self.psf.sigma_px
        return float(
            min(
                2 * (min(middle - part.start, part.stop - 1 - middle) + 0.5 - margin) / max(abs(share), 1e-3)
                for middle, part, share in zip(
                    at, self.crop[::-1], (math.cos(angle), math.sin(angle)), strict=True
                )
            )
        )


def stamp(kind: str, rng: Generator, seeing_px: float | None = None, *, typical: bool = True) -> Grey:
    """A prepared stamp of one of `CATEGORIES`, in this seeing or else in any.

    Unless `typical`, streaks go down to the faintest that can be seen.
    """
    while True:
        camera = _draw_camera(rng, seeing_px)
        scene = _surroundings(camera, rng)
        if _add_candidate(kind, scene, camera, typical):
            return stamps.prepare(_expose(scene, camera), camera.seeing_px)


def _draw_camera(rng: Generator, seeing_px: float | None) -> _Camera:
    if seeing_px is None:
        low, high = ((1.25, 1.7), (1.7, 2.0), (2.0, 3.2), (3.2, 10))[rng.choice(4, p=(0.1, 0.2, 0.38, 0.32))]
        seeing_px = log_uniform(rng, low, high)
    seeing_px = min(seeing_px, _WIDEST_SEEING_PX)
    change = rng.lognormal(0, 0.1) if rng.random() < 0.88 else log_uniform(rng, 0.65, 1.6)
    sigma = max(seeing_px * change, min(0.8 * seeing_px, 1.6)) / FWHM_PER_SIGMA
    psf = Psf(sigma, rng.uniform(0, 0.25) if rng.random() < 0.55 else 0)
    least = max(stamps.MIN_SIDE_PX, stamps.MIN_SIDE_SEEINGS * seeing_px)
    height, width = (min(math.ceil(log_uniform(rng, least, 1.6 * SIDE_PX)), SIDE_PX) for _ in range(2))
    sides = (height, height if rng.random() < 0.9 else width)
    rows, columns = (slice((SIDE_PX - side) // 2, (SIDE_PX + side) // 2) for side in sides)
    return _Camera(seeing_px, psf, (rows, columns))


def _surroundings(camera: _Camera, rng: Generator) -> Scene:
    """A plain star field, what a subtraction leaves of one, or empty sky."""
    scene, psf, style = Scene(rng, camera.psf.sigma_px), camera.psf, rng.random()
    resolution_elements = (camera.side_px / psf.fwhm_px) ** 2
    if style < 0.35:
        count = min(rng.poisson(resolution_elements * log_uniform(rng, 0.001, 0.035)), 90)
        stretch, angle = 1 + 0.35 * rng.random() ** 3, any_angle(rng)
        for _ in range(count):
            # Faint stars are far commoner than bright ones.
            snr = 3 / max(rng.random(), 1e-3) ** 1.25
            psf.add_star(scene.light, camera.anywhere(rng), psf.peak_at(snr), stretch, angle)
        for source in (sources.galaxy, sources.star):
            if rng.random() < min(resolution_elements / 4000, 0.3):
                source(scene.light, camera.anywhere(rng), psf, rng)
    elif style < 0.5:
        for _ in range(min(rng.poisson(resolution_elements * log_uniform(rng, 0.0005, 0.005)), 20)):
            sources.dipole(scene.light, camera.anywhere(rng), psf, rng)
    elif style < 0.68:
        stars.star_field(scene, int(log_uniform(rng, 1, 25)))
    for flaw in (detector.square_masks, detector.edge_mask, detector.hot_pixels):
        if rng.random() < 0.06:
            flaw(scene, (CENTRE, CENTRE))
    return scene


def _add_candidate(kind: str, scene: Scene, camera: _Camera, typical: bool) -> bool:
    """Add what the stamp was cut around, and say whether it can be seen."""
    rng, psf = scene.rng, camera.psf
    at = shapes.near(rng, (CENTRE, CENTRE), 0.4 * psf.fwhm_px if rng.random() < 0.75 else camera.side_px / 9)
    if kind != "cosmic_ray" and rng.random() < 0.03:
        scene.light += _cosmic_ray(camera.anywhere(rng), camera, rng)
    match kind:
        case "asteroid":
            return _add_asteroid(scene, at, camera, typical)
        case "satellite":
            scene.light += _satellite(at, camera, rng)
        case "cosmic_ray":
            scene.light += _cosmic_ray(at, camera, rng)
        case "blank":
            # A search of a whole frame finds lines in the noise, which are as faint as these.
            length = psf.fwhm_px * log_uniform(rng, 3, 20)
            scene.light += at_snr(psf.trail(at, any_angle(rng), length), max(rng.uniform(-4, 4.5), 0))
        case _ if kind in _SOURCES:
            _SOURCES[kind](scene.light, at, psf, rng)
        case _:
            cutouts.draw_artefact(kind, rng)(scene, at)
    return bool(scene.mask[camera.crop].mean() < 0.6)


def _add_asteroid(scene: Scene, at: Point, camera: _Camera, typical: bool) -> bool:
    rng, psf, angle = scene.rng, camera.psf, any_angle(scene.rng)
    least_snr, least_seeings = _TYPICAL if typical else _FAINTEST
    shortest = max(least_seeings * psf.fwhm_px, 5)
    # An image in very sharp seeing is enlarged, and loses its rim.
    room = min(camera.room(at, angle), stamps.cutout_side_px(camera.seeing_px) - 8)
    if room < shortest:
        return False
    length = log_uniform(rng, shortest, room) if rng.random() < 0.8 else rng.uniform(shortest, room)
    streak = psf.trail(at, angle, length, streaks.tumbling(rng, length) if rng.random() < 0.12 else None)
    footprint = streak > 0.25
    if scene.mask[footprint].mean() > 0.2:
        return False
    # It must stand out from any star that it crosses.
    glare = float(np.linalg.norm(scene.light[footprint].clip(-10, 10)))
    faintest = math.hypot(least_snr, 0.6 * glare)
    snr = faintest * 30 ** rng.random() ** 1.7 if rng.random() < 0.96 else log_uniform(rng, 300, 5000)
    scene.light += at_snr(streak * ~scene.mask, snr)
    return True


def _satellite(at: Point, camera: _Camera, rng: Generator) -> Canvas:
    """A trail that leaves the stamp at both ends, or in a roomy stamp sometimes at one."""
    angle, length, curve = any_angle(rng), 4.0 * SIDE_PX, None
    roomy = camera.side_px > 25 * camera.psf.fwhm_px
    if roomy and rng.random() < 0.12:
        at = shapes.step(at, angle, length / 2 - camera.side_px * rng.uniform(0.1, 0.4))
    elif rng.random() < 0.2:
        curve = streaks.glinting(rng) if roomy else streaks.tumbling(rng, 2 * camera.side_px)
    elif rng.random() < 0.25 and camera.side_px > 12 * camera.psf.fwhm_px:
        curve = streaks.gaps(rng)
    psf = Psf(camera.psf.sigma_px * rng.uniform(1, 3), 0) if rng.random() < 0.12 else camera.psf
    trail = psf.trail(at, angle, length, curve)
    trail *= 10 * 60 ** rng.random() ** 1.5 / max(float(np.linalg.norm(trail[camera.crop])), 1)
    return trail


def _cosmic_ray(at: Point, camera: _Camera, rng: Generator) -> Canvas:
    """A jagged track as on ZTF's detectors, or a short even one as on a thinner detector."""
    if rng.random() < 0.5:
        track = streaks.cosmic_track(at, rng)
    else:
        width = rng.uniform(0.22, max(min(0.62 * camera.psf.sigma_px, 0.6), 0.25))
        track = shapes.trail(at, any_angle(rng), log_uniform(rng, 4, 50), width)
    return track * log_uniform(rng, 4.5, 120) * math.sqrt(max(camera.seeing_px / stamps.USUAL_SEEING_PX, 1))


def _expose(scene: Scene, camera: _Camera) -> Canvas:
    """The stamp's pixels with their noise, and NaN where they are masked."""
    rng, light = scene.rng, scene.light[camera.crop]
    noise = (
        sky_noise(rng)[camera.crop] if rng.random() < 0.4 else rng.standard_normal(light.shape, np.float32)
    )
    if rng.random() < 0.3:
        noise = noise * np.sqrt(1 + np.abs(light) / log_uniform(rng, 3, 100))
    if rng.random() < 0.2:
        # A pipeline that warps its images leaves neighbouring pixels alike.
        noise = shapes.blur(noise, camera.psf.sigma_px * rng.uniform(0.25, 0.55))
    pixels: Canvas = light + noise
    if rng.random() < 0.25:
        # The stamp was saved with 8 bits a pixel.
        pixels = pixels.clip(-2.5 * noise.std(), 10 * noise.std())
    return np.where(scene.mask[camera.crop], np.nan, pixels)
