"""From a file or an array to the pixels that are framed: blanks filled, and large pictures made smaller."""

import math
from collections.abc import Iterable

import numpy as np
from PIL import Image

from skysieve_ml.contract import Unreadable
from skysieve_ml.imaging import files, images, planes
from skysieve_ml.pictures.framing import SIDE_PX, Pixels

MAX_SIDE_PX = 4096
# A thousand decoded pictures are held at once, so each is binned to about this size. That still leaves the
# tightest crop of a grey picture as many pixels as its frame.
_MOST_BYTES = 300_000
_DECODED_AS = {"Gray": "GRAY", "YCbCr": "RGB"}


def decode(content: bytes) -> Pixels:
    # Every upload waits for this. So pictures stay in 8 bits, and a plain JPEG takes the cutouts' decoder,
    # which is four times as fast as Pillow but knows neither CMYK nor the orientation in Exif.
    if content.startswith(images.JPEG_START) and b"Exif" not in content:
        *size, colours = images.jpeg_header(content)
        if colours in _DECODED_AS:
            _refuse_oversize(size)
            return _binned(images.jpeg_pixels(content, _DECODED_AS[colours]))
    if files.format_of(content) in files.MEDIA_TYPES:
        return _binned(files.picture_levels(content, _refuse_oversize))
    return decode_image(files.first_image(content))


def decode_image(image: planes.Image) -> Pixels:
    _refuse_oversize(image.shape)
    pixels = np.moveaxis(image.pixels(), 0, 2)
    return _binned(pixels.astype(np.uint8) if image.is_picture else _filled(pixels))


def _refuse_oversize(sides_px: Iterable[int]) -> None:
    if max(sides_px) > MAX_SIDE_PX:
        raise Unreadable(f"the image is over the limit of {MAX_SIDE_PX} px a side")


def _binned(pixels: Pixels) -> Pixels:
    factor = math.ceil(math.sqrt(pixels.nbytes / _MOST_BYTES))
    if factor == 1:
        return pixels
    down, across = (max(min(factor, side // SIDE_PX), 1) for side in pixels.shape[:2])
    reduced = (Image.fromarray(plane).reduce((across, down)) for plane in np.moveaxis(pixels, 2, 0))
    return np.dstack([np.asarray(plane) for plane in reduced])


def _filled(pixels: Pixels) -> Pixels:
    """With each plane's blank pixels at its median, and none so large that its square would overflow."""
    pixels = pixels.clip(-1e15, 1e15)
    blank = np.isnan(pixels)
    if blank.all():
        raise Unreadable("every pixel of the image is blank")
    for plane in np.flatnonzero(blank.any(axis=(0, 1))):
        values, missing = pixels[..., plane], blank[..., plane]
        values[missing] = 0 if missing.all() else np.median(values[~missing])
    return pixels
