"""Stars, galaxies and trails as any camera records them, with every size following the seeing."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from skysieve_ml.streaks.simulate import shapes
from skysieve_ml.streaks.simulate.shapes import Canvas, LightCurve, Point, any_angle, bell, log_uniform

FWHM_PER_SIGMA = 2.355
_WING_WIDTH = 2.2


@dataclass(frozen=True)
class Psf:
    """A Gaussian core with a wider one for wings, which together stand in for a Moffat profile."""

    sigma_px: float
    # The share of the peak that is in the wings.
    wings: float

    @property
    def fwhm_px(self) -> float:
        return FWHM_PER_SIGMA * self.sigma_px

    @property
    def parts(self) -> list[tuple[float, float]]:
        """Each Gaussian's peak and sigma. The core narrows as the wings grow, to keep the width."""
        core = self.sigma_px * (1 - 0.6 * self.wings)
        return [(1 - self.wings, core), (self.wings, _WING_WIDTH * core)] if self.wings else [(1, core)]

    def add_star(self, canvas: Canvas, at: Point, peak: float, stretch: float = 1, angle: float = 0) -> None:
        for share, sigma in self.parts:
            shapes.add_blob(canvas, at, peak * share, (sigma * stretch, sigma), angle)

    def trail(self, at: Point, angle: float, length_px: float, curve: LightCurve | None = None) -> Canvas:
        return np.asarray(sum(s * shapes.trail(at, angle, length_px, px, curve) for s, px in self.parts))

    def peak_at(self, snr: float) -> float:
        """The peak, in sky sigmas, of a star with this signal-to-noise."""
        return snr / (self.sigma_px * math.sqrt(math.pi))


def at_snr(source: Canvas, snr: float) -> Canvas:
    """The source scaled to a signal-to-noise, through a matched filter in white noise."""
    return source * (snr / max(float(np.linalg.norm(source)), 1e-6))


def star(canvas: Canvas, at: Point, psf: Psf, rng: Generator) -> None:
    """One star. The brightest may bleed along a column, or have diffraction spikes."""
    peak = psf.peak_at(log_uniform(rng, 6, 300) if rng.random() < 0.7 else log_uniform(rng, 300, 20_000))
    psf.add_star(canvas, at, peak, 1 + 0.5 * rng.random() ** 2, any_angle(rng))
    if peak > 100 and rng.random() < 0.5:
        tilt = rng.choice([0, math.pi / 4, any_angle(rng)])
        reach, height = psf.fwhm_px * log_uniform(rng, 1, 8), log_uniform(rng, 3, 40)
        for angle in (tilt, tilt + math.pi / 2):
            along, across = shapes.axes(at, angle)
            canvas += height * bell(across, psf.sigma_px) * np.exp(-np.abs(along) / reach)
    if peak > 300 and rng.random() < 0.4:
        angle = int(rng.integers(2)) * math.pi / 2
        canvas += 300 * shapes.trail(at, angle, psf.fwhm_px * rng.uniform(4, 14), rng.uniform(0.3, 0.6))


def stars_in_a_row(canvas: Canvas, at: Point, psf: Psf, rng: Generator) -> None:
    """Two to four neighbours, which is what a search for lines finds in a star field."""
    count, angle, snr = rng.choice([2, 2, 2, 3, 3, 4]), any_angle(rng), log_uniform(rng, 10, 200)
    gaps = psf.fwhm_px * rng.uniform(1.1 if count == 2 else 1.6, 4, count)
    for distance in np.cumsum(gaps) - np.cumsum(gaps).mean():
        place = shapes.near(rng, shapes.step(at, angle, distance), 0.3 * psf.fwhm_px)
        psf.add_star(canvas, place, psf.peak_at(snr * log_uniform(rng, 0.5, 2.5)))


def dipole(canvas: Canvas, at: Point, psf: Psf, rng: Generator) -> None:
    """A star less its image in a reference that is out of register, and perhaps of another width."""
    angle, gap = any_angle(rng), psf.fwhm_px * log_uniform(rng, 0.15, 2)
    peak, stretch = psf.peak_at(log_uniform(rng, 12, 1500)), 1 + 0.4 * rng.random() ** 3
    width = rng.lognormal(0, 0.15) if rng.random() < 0.4 else 1
    psf.add_star(canvas, shapes.step(at, angle, gap / 2), peak, stretch, any_angle(rng))
    reference = Psf(psf.sigma_px * width, psf.wings)
    reference.add_star(canvas, shapes.step(at, angle, -gap / 2), -peak * rng.lognormal(0, 0.15) / width**2)


def galaxy(canvas: Canvas, at: Point, psf: Psf, rng: Generator) -> None:
    """A Sersic ellipse, usually seen edge-on. It fades away from its middle, where a streak has ends."""
    radius = psf.fwhm_px * log_uniform(rng, 0.8, 8)
    flatness = log_uniform(rng, 0.07, 0.35) if rng.random() < 0.7 else rng.uniform(0.35, 1)
    index = rng.choice([0.5, 1, 1, rng.uniform(0.5, 1), rng.uniform(1, 4)])
    patch, along, across = shapes.window(canvas, at, 4 * radius + 4 * psf.sigma_px, any_angle(rng))
    if not patch.size:
        return
    # A disc that is thinner than a pixel would break into beads, so a little of the blur is applied here.
    distance = np.hypot(along / radius, across / math.hypot(flatness * radius, 0.5))
    light = shapes.blur(np.exp(-np.minimum((2 * index - 1 / 3) * distance ** (1 / index), 30)), psf.sigma_px)
    if rng.random() < 0.25:
        light += rng.uniform(0.2, 1.5) * light.max() * bell(np.hypot(along, across), 1.3 * psf.sigma_px)
    patch += at_snr(light, log_uniform(rng, 14, 500))
