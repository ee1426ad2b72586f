"""Cutouts as the files that a survey delivers."""

import io

import numpy as np
import simplejpeg
from astropy.io import fits

from skysieve_ml.imaging.images import decode
from skysieve_ml.imaging.rendering import SKY, Grey
from skysieve_ml.streaks.simulate.copies import to_jpeg


def as_delivered(image: Grey, number: int) -> bytes:
    """Every other one is in ZTF's later form: three channels, with a red pixel at each end of the fit."""
    if number % 2 == 0:
        return to_jpeg(image)
    rgb, rng = image[..., None].repeat(3, axis=-1), np.random.default_rng(number)
    reach = rng.integers(-20, 21, 2)
    for end in (78 - reach, 78 + reach):
        rgb[tuple(np.minimum(end, np.subtract(image.shape, 1)))] = (255, 0, 0)
    return simplejpeg.encode_jpeg(rgb, 100, colorspace="RGB", colorsubsampling="444")


def half_in_colour(jpegs: list[bytes]) -> list[bytes]:
    return [as_delivered(decode(jpeg), number) for number, jpeg in enumerate(jpegs)]


def as_fits(values: np.ndarray) -> bytes:
    """From pixels with the top row first."""
    content = io.BytesIO()
    fits.writeto(content, values[::-1].astype(np.float32))
    return content.getvalue()


def counts(cutout: Grey) -> np.ndarray:
    """A rendered cutout turned back into a detector's counts."""
    return (SKY - cutout.astype(np.float32)) * 3 + 1000
