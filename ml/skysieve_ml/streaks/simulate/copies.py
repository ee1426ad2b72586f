"""What happens to a cutout on its way here. None of it depends on the class."""

from contextlib import suppress

import numpy as np
import simplejpeg
from numpy.random import Generator
from PIL import Image

from skysieve_ml.contract import Unreadable
from skysieve_ml.imaging import images
from skysieve_ml.imaging.rendering import SKY, Grey, to_grey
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
    if rng.random() < 0.08:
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
    """Red end marks that an earlier conversion to grey has left as two dark pixels."""
    image, angle, reach = image.copy(), shapes.any_angle(rng), shapes.log_uniform(rng, 5, 40)
    for side in (-1, 1):
        x, y = shapes.step((shapes.CENTRE, shapes.CENTRE), angle, side * reach)
        image[min(round(y), image.shape[0] - 1), min(round(x), image.shape[1] - 1)] = _RED_AS_GREY
    return image
