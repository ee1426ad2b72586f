"""What happens to a cutout on its way here. None of it depends on the class."""

import math
from contextlib import suppress

import numpy as np
import simplejpeg
from numpy.random import Generator
from PIL import Image
from scipy import ndimage

from skysieve_ml.contract import Unreadable
from skysieve_ml.imaging import images
from skysieve_ml.imaging.rendering import GREY_PER_SIGMA, SKY, Grey, to_grey
from skysieve_ml.streaks.simulate import shapes

_RED_AS_GREY = 76
_FILTERS = (Image.Resampling.BILINEAR, Image.Resampling.BICUBIC, Image.Resampling.LANCZOS)


def to_jpeg(image: Grey, quality: int = 100) -> bytes:
    pixels = np.ascontiguousarray(image)[..., None]
    jpeg: bytes = simplejpeg.encode_jpeg(pixels, quality, colorspace="GRAY", colorsubsampling="Gray")
    return jpeg


def sometimes_copied(image: Grey, rng: Generator) -> Grey:
    """Usually return the cutout unchanged, and sometimes as `images.decode` would read a degraded copy."""
    with suppress(Unreadable):
        return _copy(image, rng)
    return image


def _copy(image: Grey, rng: Generator) -> Grey:
    if rng.random() < 0.3:
        image = _with_grey_marks(image, rng)
    if rng.random() < 0.08:
        side = 144 if rng.random() < 0.6 else int(rng.integers(120, 230))
        resized = Image.fromarray(image).resize((side, side), _FILTERS[rng.integers(len(_FILTERS))])
        image = images.restore(np.asarray(resized))
    if rng.random() < 0.07:
        image = images.decode(to_jpeg(image, int(rng.integers(45, 96))))
    if rng.random() < 0.06:
        contrast = shapes.log_uniform(rng, 0.6, 1.25)
        image = to_grey((image.astype(np.float32) - SKY) * contrast + SKY + rng.uniform(-20, 15))
    return image


def _with_grey_marks(image: Grey, rng: Generator) -> Grey:
    """The pipeline's red end marks, which are two dark pixels once only the brightness is decoded."""
    image = image.copy()
    fit = _fitted_line(image) if rng.random() < 0.7 else None
    at, angle, length = fit or ((shapes.CENTRE,) * 2, shapes.any_angle(rng), shapes.log_uniform(rng, 10, 80))
    for side in (-1, 1):
        x, y = shapes.near(rng, shapes.step(at, angle, side * length / 2), 0.7)
        row, column = np.clip([round(y), round(x)], 0, np.subtract(image.shape, 1))
        image[row, column] = _RED_AS_GREY
    return image


def _fitted_line(image: Grey) -> tuple[shapes.Point, float, float] | None:
    """The middle, angle and length of the source in the middle of a cutout, whatever it is, if any."""
    parts, _ = ndimage.label(ndimage.uniform_filter(image, 3) < SKY - GREY_PER_SIGMA)
    around = slice(int(shapes.CENTRE) - 4, int(shapes.CENTRE) + 5)
    if not (middle := parts[around, around]).any():
        return None
    rows, columns = np.nonzero(parts == np.bincount(middle[middle > 0]).argmax())
    if len(rows) < 8:
        return None
    (across, along), axes = np.linalg.eigh(np.cov(columns, rows))
    length = max(math.sqrt(12 * (along - across)), 10)
    return (columns.mean(), rows.mean()), math.atan2(axes[1, 1], axes[0, 1]), length
