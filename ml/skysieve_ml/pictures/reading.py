"""From a file or an array to the pixels that are framed: blanks filled, and large pictures made smaller."""

import io
import math

import numpy as np
from PIL import Image, ImageOps

from skysieve_ml.contract import Unreadable
from skysieve_ml.imaging import files, images, planes
from skysieve_ml.pictures.framing import SIDE_PX, Pixels

MAX_SIDE_PX = 4096
_TOO_LARGE = f"the image is over the limit of {MAX_SIDE_PX} px a side"
# A thousand decoded pictures are held at once, so each is binned to about this size. That still leaves the
# tightest crop of a grey picture as many pixels as its frame.
_MOST_BYTES = 300_000
_DECODED_AS = {"Gray": "GRAY", "YCbCr": "RGB"}


def decode(content: bytes) -> Pixels:
    if files.format_of(content) in files.MEDIA_TYPES:
        return _binned(_levels_of(content))
    return decode_image(files.first_image(content))


def decode_image(image: planes.Image) -> Pixels:
    if max(image.shape) > MAX_SIDE_PX:
        raise Unreadable(_TOO_LARGE)
    pixels = np.moveaxis(image.pixels(), 0, 2)
    return _binned(pixels.astype(np.uint8) if image.is_picture else _filled(pixels))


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


def _levels_of(content: bytes) -> Pixels:
    """A JPEG or an 8-bit PNG, in one pass and still in 8 bits, since every upload waits for this."""
    # Only Pillow reads the orientation in Exif, but it takes four times as long over a small JPEG.
    if content.startswith(images.JPEG_START) and b"Exif" not in content:
        *size, colours = images.jpeg_header(content)
        if max(size) > MAX_SIDE_PX:
            raise Unreadable(_TOO_LARGE)
        if colours in _DECODED_AS:
            return images.jpeg_pixels(content, _DECODED_AS[colours])
    try:
        with Image.open(io.BytesIO(content), formats=["JPEG", "PNG"]) as picture:
            if max(picture.size) > MAX_SIDE_PX:
                raise Image.DecompressionBombError
            upright = ImageOps.exif_transpose(picture) if "exif" in picture.info else picture
            mode = "L" if picture.mode in ("1", "L", "LA") else "RGB"
            return np.atleast_3d(np.asarray(upright if upright.mode == mode else upright.convert(mode)))
    except Image.DecompressionBombError:
        raise Unreadable(_TOO_LARGE) from None
    except (OSError, SyntaxError, ValueError) as error:
        raise Unreadable("the image is empty, damaged or truncated") from error
