"""Images that hold measurements, which have to be stretched before a person can see them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skysieve_ml.contract import Unreadable
from skysieve_ml.imaging.planes import Image
from skysieve_ml.imaging.rendering import GREY_PER_SIGMA, SKY, Grey, masked, render, sky_level, to_grey

Sigmas = NDArray[np.float32]

# One grey level of an 8-bit picture that was saved with 16 bits.
_WIDENED = 257
# In sigmas. The strip between a triplet's panels is white.
_GUTTER = -10
# A colour image is stretched so that this share of its pixels is not saturated.
_UNSATURATED = 0.998


def is_stretched_grey(image: Image) -> bool:
    """Whether it is shown in ZTF's rendering, as all but pictures and colour images are."""
    return not image.is_picture and (image.bands != 3 or image.is_triplet)


def shown(image: Image) -> Grey:
    """What a person is shown, as (height, width), or as (height, width, bands)."""
    if is_stretched_grey(image):
        return rendered(sigmas(image))
    bands = image.pixels()
    if not image.is_picture:
        light = np.nan_to_num(bands).reshape(3, -1)
        light = np.nan_to_num(bands) - np.quantile(light, 0.05, axis=1)[:, None, None]
        bands = 255 * np.arcsinh(10 * light / (np.quantile(light, _UNSATURATED) or 1)) / np.arcsinh(10)
    return np.moveaxis(to_grey(bands), 0, -1)


def sigmas(image: Image) -> Sigmas:
    """The image's brightness above the sky in sky sigmas, top row first, with NaN where it is blank."""
    if image.is_triplet:
        return side_by_side([above_sky(plane) for plane in image.pixels()])
    return above_sky(with_bright_sources(image.grey()))


def side_by_side(panels: Sequence[Sigmas]) -> Sigmas:
    gutter = np.full((len(panels[0]), max(panels[0].shape[1] // 30, 1)), _GUTTER, np.float32)
    return np.hstack([part for panel in panels for part in (gutter, panel)][1:])


def rendered(sigmas: Sigmas) -> Grey:
    """The image in ZTF's rendering, with blank pixels as sky."""
    return render(np.nan_to_num(sigmas))


def above_sky(values: NDArray[Any]) -> Sigmas:
    """Measure the sky's level and noise in these pixels, and express each pixel in those terms."""
    median, sigma = sky_of(values)
    return np.asarray(((values.astype(np.float64) - median) / sigma).clip(-1e30, 1e30), np.float32)


def sky_of(values: NDArray[Any]) -> tuple[float, float]:
    """The sky's level and its noise, which is never zero."""
    finite = np.isfinite(values)
    if not finite.any():
        raise Unreadable("every pixel of the image is blank")
    noisy = finite & ~masked(values)
    median, sigma = sky_level(values[noisy if noisy.sum() > 0.1 * finite.sum() else finite])
    return median, sigma or float(values[finite].std(dtype=np.float64)) or 1.0


def with_bright_sources(values: Sigmas) -> Sigmas:
    """The values, turned over if they are a ZTF rendering that was saved with more bits.

    A rendering has ZTF's sky and noise in whole grey levels, and is clipped just above its sky.
    """
    if (highest := values.max()) not in (255, 255 * _WIDENED):
        return values
    levels = values / (highest / 255)
    median, sigma = sky_level(levels[~masked(levels)] if not masked(levels).all() else levels)
    is_rendering = abs(median - SKY) < 4 and abs(sigma / GREY_PER_SIGMA - 1) < 0.4 and not (levels % 1).any()
    return -values if is_rendering else values
