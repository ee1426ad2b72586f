"""Bringing any telescope's image of a candidate to the sampling and the stretch that the networks know.

Seeing is always a star's full width at half maximum, in the image's own pixels.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from skysieve_ml.contract import Unreadable
from skysieve_ml.imaging import images
from skysieve_ml.imaging.rendering import SIDE_PX, Grey, masked, render, sky_level

MIN_SIDE_PX = 30
# A stamp that is narrower than this many seeings has no room for a streak with sky beyond its ends.
MIN_SIDE_SEEINGS = 4
# Seeing within this range is left alone, and any other is brought to the usual one, which is ZTF's.
_KNOWN_SEEING_PX, USUAL_SEEING_PX = (2.0, 3.2), 2.6
# Under this seeing a streak is as thin as a cosmic ray, so the image is enlarged even if its rim is lost.
_SHARPEST_SEEING_PX = 1.7
# Enlarging by more than the first makes blotches of the noise, in which a short streak looks like a galaxy.
_USUAL_MOST_ZOOM, _MAX_ZOOM = 1.5, 2.2
# Resampling rings around a sharp source, in proportion to its height in sky sigmas.
_BRIGHTEST = 300


class TooSmall(Unreadable):
    """The stamp has no room for a streak in its seeing."""


def prepare(values: NDArray[Any], seeing_px: float | None) -> Grey:
    """The stamp to score, from pixels in any units, with bright sources and NaN where they are blank.

    Without a seeing, the sampling is taken to be ZTF's. Of a wide image, only the middle is kept.
    """
    return render(_with_blanks_apart(values, seeing_px)[0])


def resampled(values: NDArray[Any], seeing_px: float | None) -> NDArray[np.float32]:
    """The same stamp before it is rendered: brightness in sky sigmas, with NaN where it is blank."""
    sigmas, finite = _with_blanks_apart(values, seeing_px)
    sigmas[~finite] = np.nan
    return sigmas


def _with_blanks_apart(
    values: NDArray[Any], seeing_px: float | None
) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
    """The stamp in sky sigmas, with 0 where it is blank, and the pixels that are not."""
    seeing_px = seeing_px or USUAL_SEEING_PX
    _refuse_small(values.shape, seeing_px)
    zoom = _zoom(seeing_px, max(values.shape))
    values = np.ascontiguousarray(_middle(values, round(SIDE_PX / zoom)))
    finite = np.isfinite(values)
    if not finite.any():
        raise Unreadable("every pixel of the image is blank")
    sky = finite & ~masked(values)
    sigmas = _above_sky(values, sky, finite)
    if zoom != 1:
        sky, finite = (_resample(flags, zoom, Image.Resampling.BOX) > 0.5 for flags in (sky, finite))
        sigmas = _resample(sigmas.clip(-_BRIGHTEST, _BRIGHTEST), zoom, Image.Resampling.LANCZOS)
        sigmas = _above_sky(sigmas, sky, finite)
    return sigmas, finite


def decode(data: bytes, seeing_px: float | None) -> Grey:
    """The stamp in a JPEG or an 8-bit PNG. Without a seeing, it is one of ZTF's cutouts or a copy of one."""
    if seeing_px is None:
        image = images.decode_with_marks(data)
        _refuse_small(image.shape, USUAL_SEEING_PX)
        return image
    return prepare(images.brightness(images.read_grey(data)), seeing_px)


def cutout_side_px(seeing_px: float | None) -> int:
    """The side of the widest image that the networks see whole."""
    return round(SIDE_PX / _zoom(seeing_px or USUAL_SEEING_PX, SIDE_PX))


def _refuse_small(shape: tuple[int, ...], seeing_px: float) -> None:
    least = max(MIN_SIDE_PX, int(MIN_SIDE_SEEINGS * seeing_px))
    if min(shape) < least:
        raise TooSmall(
            f"{shape[1]}x{shape[0]} px is too small to judge; in a seeing of {seeing_px:.1f} px "
            f"a stamp needs at least {least} px a side"
        )


def _zoom(seeing_px: float, side_px: int) -> float:
    """How many of the networks' pixels one of the image's becomes."""
    if seeing_px > _KNOWN_SEEING_PX[1]:
        return USUAL_SEEING_PX / seeing_px
    if seeing_px >= _KNOWN_SEEING_PX[0]:
        return 1
    fitting = min(USUAL_SEEING_PX / seeing_px, SIDE_PX / side_px, _USUAL_MOST_ZOOM)
    return min(max(fitting, _SHARPEST_SEEING_PX / seeing_px, 1), _MAX_ZOOM)


def _middle(values: NDArray[Any], side_px: int) -> NDArray[Any]:
    top, left = (max(side - side_px, 0) // 2 for side in values.shape)
    return values[top : top + side_px, left : left + side_px]


def _above_sky(
    values: NDArray[Any], sky: NDArray[np.bool_], finite: NDArray[np.bool_]
) -> NDArray[np.float32]:
    """Brightness in sky sigmas, and 0 where it is blank. Flat patches are not sky, unless nearly all is."""
    sky_count, finite_count = np.count_nonzero(sky), np.count_nonzero(finite)
    sample = values if sky_count == sky.size else values[sky if sky_count > 0.1 * finite_count else finite]
    median, sigma = sky_level(sample) if sample.size else (0.0, 1.0)
    with np.errstate(over="ignore"):
        sigmas = values - median
        sigmas /= sigma or (sample.std() if sample.size else 0) or 1.0
    if finite_count < finite.size:
        sigmas[~finite] = 0
    return np.asarray(sigmas.clip(-1e30, 1e30, out=sigmas), np.float32)


def _resample(pixels: NDArray[Any], zoom: float, kernel: Image.Resampling) -> NDArray[np.float32]:
    height, width = (min(max(round(side * zoom), 1), SIDE_PX) for side in pixels.shape)
    return np.asarray(Image.fromarray(pixels.astype(np.float32)).resize((width, height), kernel))
