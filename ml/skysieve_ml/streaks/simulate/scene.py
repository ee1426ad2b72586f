"""A patch of difference image under construction, and its rendering as a cutout."""

from dataclasses import dataclass, field

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from skysieve_ml.imaging.rendering import SIDE_PX, Grey, render, sky_level
from skysieve_ml.streaks.simulate import shapes
from skysieve_ml.streaks.simulate.shapes import Canvas


@dataclass
class Scene:
    rng: Generator
    # The Gaussian sigma of a star.
    seeing_px: float
    light: Canvas = field(default_factory=shapes.blank)
    mask: NDArray[np.bool_] = field(default_factory=lambda: np.zeros((SIDE_PX, SIDE_PX), bool))


def draw_seeing(rng: Generator) -> float:
    """A sigma in px: mostly ZTF's usual 2.5 arcsec FWHM, and sometimes anything from 1.5 to 5."""
    if rng.random() < 0.25:
        return shapes.log_uniform(rng, 0.64, 2.1)
    return float(np.clip(rng.lognormal(0.05, 0.18), 0.68, 2.1))


def develop(scene: Scene) -> Grey:
    """Add the sky, crop at the detector's edge, and stretch as the pipeline does."""
    rng = scene.rng
    crop = _draw_crop(rng)
    pixels, mask = (scene.light + sky_noise(rng))[crop], scene.mask[crop]
    sample = pixels[::2, ::2][~mask[::2, ::2]]
    median, sigma = sky_level(sample if sample.size > 100 else pixels)
    sigmas = (pixels - median) / sigma
    # Masked pixels are zeroed before the stretch, so they show how far the sky is from zero.
    sigmas[mask] = rng.normal(-0.03, 0.08) if rng.random() < 0.6 else rng.uniform(-1.2, 0.1)
    return render(sigmas)


def sky_noise(rng: Generator) -> Canvas:
    noise = rng.standard_normal((SIDE_PX + 2, SIDE_PX + 2), np.float32)
    # Matching the two images' PSFs correlates neighbours, by up to 0.26 in poor subtractions.
    spread = rng.uniform(-0.05, 0.17) if rng.random() < 0.3 else rng.normal(0.01, 0.015)
    across, down = rng.normal(spread, 0.012), rng.normal(spread, 0.012)
    sky: Canvas = (
        noise[1:-1, 1:-1]
        + across * (noise[1:-1, 2:] + noise[1:-1, :-2])
        + down * (noise[2:, 1:-1] + noise[:-2, 1:-1])
    )
    if rng.random() < 0.5:
        sky += shapes.log_uniform(rng, 0.04, 0.7) * shapes.cloud(rng, int(rng.integers(2, 7)))
    if rng.random() < 0.06:
        sky += rng.uniform(0.05, 0.3) * rng.standard_normal((SIDE_PX, 1), np.float32)
    return sky


def _draw_crop(rng: Generator) -> tuple[slice, slice]:
    """14% of real cutouts lose a side to the quadrant's edge, down to 81 px."""

    def side() -> slice:
        if rng.random() > 0.08:
            return slice(None)
        lost = int(rng.integers(1, 77))
        return slice(lost, None) if rng.random() < 0.5 else slice(None, -lost)

    return side(), side()
