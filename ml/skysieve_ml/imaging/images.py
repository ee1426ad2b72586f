"""Reading a cutout, or a copy of one, back into ZTF's own size and stretch."""

import io
import struct
from contextlib import suppress

import numpy as np
import simplejpeg
from numpy.typing import NDArray
from PIL import Image

from skysieve_ml.contract import Unreadable
from skysieve_ml.imaging.rendering import GREY_PER_SIGMA, SIDE_PX, SKY, Grey, masked, render, sky_level

# Enlarged copies are taken up to this side. It is checked on the header, before any decoding.
MAX_SIDE_PX = 1024
# The side of ZTF's alert stamps. The detector's edge never crops a cutout to less.
MIN_SIDE_PX = 63

JPEG_START = b"\xff\xd8\xff"
_PNG_START = b"\x89PNG\r\n\x1a\n"
# Red minus green, in grey levels. A mark has 255, or about 60 once its colour has been subsampled.
_MARK_REDNESS = 24
_MAX_MARK_PIXELS = 100
# How far the sky may lie from ZTF's, in grey levels, before it counts as another stretch.
_SKY_TOLERANCE = 20
# Sky noise, in grey levels, so faint that stretching it would make any drawn line a saturated streak.
_FAINT_NOISE = 4
_MAX_SATURATED_PIXELS = 8
# A sky within this many grey levels of the middle does not tell which way round the picture is.
_MID_GREY = 24


class Marked(np.ndarray[tuple[int, ...], np.dtype[np.uint8]]):
    """The brightness of a colour cutout, in which any red end marks remain as dark pixels."""

    jpeg: bytes | None = None


def decode(data: bytes) -> Grey:
    """A JPEG or PNG as grey pixels in ZTF's rendering, at most 157 px a side, without red end marks."""
    return restore(read_grey(data))


def decode_with_marks(data: bytes) -> Grey:
    """Like `decode`, but an original in colour keeps its marks, which saves a third of the time."""
    if not data.startswith(JPEG_START):
        return decode(data)
    in_colour = _is_in_colour(data)
    luma = jpeg_pixels(data, "GRAY")[..., 0]
    image = restore(luma)
    if not in_colour:
        return image
    if image is not luma:
        # Resampling or stretching a copy would make something else of the marks.
        return decode(data)
    marked = image.view(Marked)
    marked.jpeg = data
    return marked


def unmarked(image: Grey) -> Grey:
    """What `decode` gives for the file that `decode_with_marks` read."""
    return decode(image.jpeg) if isinstance(image, Marked) and image.jpeg else image


def read_grey(data: bytes) -> Grey:
    """A JPEG or PNG as grey pixels at its own size and stretch, without red end marks."""
    if data.startswith(JPEG_START):
        if _is_in_colour(data):
            return _without_marks(jpeg_pixels(data, "RGB"))
        return jpeg_pixels(data, "GRAY")[..., 0]
    if data.startswith(_PNG_START):
        return _decode_png(data)
    raise Unreadable("not a JPEG or PNG image" if data else "the file is empty")


def brightness(image: Grey) -> NDArray[np.float32]:
    """The pixels with their sources bright, whichever way round the picture shows them.

    A stretch leaves more room on the sources' side of the sky. If the sky is mid-grey, they are on the side
    that strays further from it.
    """
    median, _ = sky_level(image)
    excess = image.astype(np.float32) - np.float32(median)
    is_inverted = (excess**3).sum() < 0 if abs(median - 128) < _MID_GREY else median > 128
    return -excess if is_inverted else excess


def restore(image: Grey) -> Grey:
    """Undo what copying did to a grey cutout's size and stretch. Originals pass unchanged."""
    height, width = image.shape
    if max(height, width) > SIDE_PX:
        _refuse_wide_field(image)
        image = _rescale(image)
    elif MIN_SIDE_PX <= height == width < SIDE_PX and not has_pipeline_noise(image):
        image = _rescale(image)
    if abs(int(image[::8, ::8].sum()) / image[::8, ::8].size - SKY) > _SKY_TOLERANCE:
        image = _restretch(image)
    return image


def jpeg_header(jpeg: bytes) -> tuple[int, int, str]:
    """Its width, its height and the name of its colour space."""
    try:
        height, width, colours, _ = simplejpeg.decode_jpeg_header(jpeg, strict=False)
    except (ValueError, KeyError) as error:
        raise Unreadable("the JPEG's header is damaged or cut short") from error
    return width, height, colours


def _is_in_colour(jpeg: bytes) -> bool:
    """Read the JPEG's header, and refuse it if it is too large to decode."""
    width, height, colours = jpeg_header(jpeg)
    _refuse_oversize(width, height)
    return colours != "Gray"


def jpeg_pixels(jpeg: bytes, colours: str) -> Grey:
    try:
        pixels: Grey = simplejpeg.decode_jpeg(jpeg, colorspace=colours)
    except ValueError as error:
        if "extraneous bytes" in str(error):
            # Some encoders leave stray bytes in a file. Pillow passes over them, but refuses a truncated one.
            with suppress(OSError), Image.open(io.BytesIO(jpeg), formats=["JPEG"]) as picture:
                return np.atleast_3d(np.array(picture.convert("L" if colours == "GRAY" else colours)))
        raise Unreadable("the JPEG is damaged or truncated") from error
    return pixels


def _decode_png(data: bytes) -> Grey:
    try:
        width, height, bits = struct.unpack_from(">IIB", data, 16)
    except struct.error as error:
        raise Unreadable("the PNG's header is cut short") from error
    _refuse_oversize(width, height)
    if bits > 8:
        raise Unreadable("16-bit images are not supported; save the cutout with 8 bits a pixel")
    try:
        with Image.open(io.BytesIO(data), formats=["PNG"]) as picture:
            if picture.mode == "L":
                return np.array(picture)
            return _without_marks(np.asarray(picture.convert("RGBA"))[..., :3])
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise Unreadable("the PNG is damaged or truncated") from error


def _refuse_oversize(width: int, height: int) -> None:
    if max(width, height) > MAX_SIDE_PX:
        raise Unreadable(f"{width}x{height} px is too large for a cutout, which is {SIDE_PX}x{SIDE_PX} px")


def _without_marks(rgb: Grey) -> Grey:
    """Grey pixels, with each red one replaced by the median of its neighbours."""
    grey = np.array(Image.fromarray(rgb).convert("L"))
    marks = np.flatnonzero(np.subtract(rgb[..., 0], rgb[..., 1], dtype=np.int16) > _MARK_REDNESS)
    if len(marks) <= _MAX_MARK_PIXELS:
        for mark in marks:
            row, column = divmod(int(mark), grey.shape[1])
            around = np.sort(grey[max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2], axis=None)
            grey[row, column] = around[len(around) // 2]
    return grey


def _roughness(image: Grey, lag_px: int) -> float:
    return float(np.abs(np.subtract(image[:, lag_px:], image[:, :-lag_px], dtype=np.int16)).mean())


def _refuse_wide_field(image: Grey) -> None:
    """Refuse a large image that shows more sky than a cutout, as opposed to an enlarged cutout.

    Enlarging makes neighbouring pixels alike, which tells the two apart.
    """
    height, width = image.shape
    shape = f"{width}x{height} px"
    if min(height, width) / max(height, width) < MIN_SIDE_PX / SIDE_PX:
        raise Unreadable(f"{shape} is too narrow for a cutout, which is {SIDE_PX}x{SIDE_PX} px")
    if max(height, width) > 1.5 * SIDE_PX and _roughness(image, 1) > 0.9 * _roughness(image, 8):
        raise Unreadable(f"{shape} at full detail is a wider field than a {SIDE_PX}x{SIDE_PX} px cutout")


def has_pipeline_noise(image: Grey) -> bool:
    """Whether the sky noise is that of an original cutout. Resampling a copy lowers its noise."""
    sky = image[~masked(image)]
    return sky.size > 0 and abs(sky_level(sky)[1] - GREY_PER_SIGMA) < 1.5


def _rescale(image: Grey) -> Grey:
    height, width = (round(side * SIDE_PX / max(image.shape)) for side in image.shape)
    return np.array(Image.fromarray(image).resize((width, height), Image.Resampling.LANCZOS))


def _restretch(image: Grey) -> Grey:
    mask = masked(image)
    if mask.mean() > 0.9:
        return image
    median, sigma = sky_level(image[~mask])
    if abs(median - SKY) <= _SKY_TOLERANCE or sigma == 0:
        return image
    sigmas = (image.astype(np.float32) - median) / sigma
    # Sources are taken to be bright if the sky is dark, and dark if the sky is bright.
    stretched = render(sigmas if median < 128 else -sigmas)
    if sigma < _FAINT_NOISE and np.count_nonzero(stretched == 0) > _MAX_SATURATED_PIXELS:
        raise Unreadable(
            f"its sky noise is under {_FAINT_NOISE} grey levels, too faint to tell a streak from a drawn "
            f"line; a cutout's is {GREY_PER_SIGMA:.0f}"
        )
    return stretched
