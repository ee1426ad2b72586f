"""FITS, TIFF and 16-bit PNG: pixel values that still have to be rendered as ZTF would."""

import gzip
import io
import re
import warnings
import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from skysieve_ml.contract import Unreadable
from skysieve_ml.imaging import images
from skysieve_ml.imaging.rendering import GREY_PER_SIGMA, SKY, Grey, masked, render, sky_level

Sigmas = NDArray[np.float32]

_GZIP_START = b"\x1f\x8b"
_MAX_FITS_BYTES = 64 << 20
# The names of extensions that pipelines store beside an image, and sometimes before it.
_NOT_SKY = re.compile("MASK|MSK|FLAG|BPM|^DQ|QUAL|ERR|UNC|VAR|RMS|WEIGHT|WHT|PSF")
_TIFF_BITS_PER_SAMPLE = 258
# One grey level of an 8-bit picture that was saved with 16 bits.
_WIDENED = 257


def format_of(data: bytes) -> str | None:
    """The name of the file's format if it is one that this module reads, and otherwise None."""
    if data.startswith((b"SIMPLE  =", _GZIP_START)):
        return "FITS"
    if data.startswith((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")):
        return "TIFF"
    return "16-bit PNG" if data.startswith(b"\x89PNG") and data[24:25] == b"\x10" else None


def sigmas(data: bytes) -> Sigmas:
    """The whole image's brightness above the sky in sky sigmas, top row first, with NaN where it is blank."""
    return above_sky(pixel_values(data))


def rendered(sigmas: Sigmas) -> Grey:
    """The image in ZTF's rendering, with blank pixels as sky."""
    return render(np.nan_to_num(sigmas))


def pixel_values(data: bytes) -> NDArray[np.float64]:
    """The image in the file's own units, top row first."""
    return (_read_fits(data) if format_of(data) == "FITS" else _read_picture(data)).astype(np.float64)


def above_sky(values: NDArray[Any]) -> Sigmas:
    """Measure the sky's level and noise in these pixels, and express each pixel in those terms."""
    finite = np.isfinite(values)
    if not finite.any():
        raise Unreadable("every pixel of the image is blank")
    noisy = finite & ~masked(values)
    sky = values[noisy if noisy.sum() > 0.1 * finite.sum() else finite]
    median, sigma = sky_level(sky)
    for step in (1, _WIDENED):
        if _is_rendering(median / step, sigma / step, sky.max() / step):
            median, sigma = SKY * step, -GREY_PER_SIGMA * step
            break
    with np.errstate(over="ignore"):
        scaled = (values - median) / (sigma or values[finite].std() or 1.0)
        return np.where(finite, scaled.clip(-1e30, 1e30), np.nan).astype(np.float32)


def to_png(grey: Grey) -> bytes:
    content = io.BytesIO()
    Image.fromarray(grey).save(content, "PNG", compress_level=1)
    return content.getvalue()


def _is_rendering(median: float, sigma: float, highest: float) -> bool:
    """Whether the pixels are already a ZTF rendering, with dark sources on a bright sky.

    A rendering is clipped just above its sky level, which measured pixel values never are.
    """
    return abs(median - SKY) < 10 and sigma > GREY_PER_SIGMA / 2 and highest <= 255


def _read_fits(data: bytes) -> NDArray[Any]:
    # Importing astropy takes half a second, which a night of JPEGs should not pay.
    from astropy.io import fits
    from astropy.utils.exceptions import AstropyWarning

    warnings.simplefilter("ignore", AstropyWarning)  # ZTF's own stamps have headers that it frowns on
    if data.startswith(_GZIP_START):
        data = _gunzip(data)
    try:
        with fits.open(io.BytesIO(data), ignore_missing_simple=True) as file:
            for unit in file:
                shape = [side for side in unit.shape if side != 1] if unit.is_image else []
                if len(shape) == 2 and all(shape) and not _NOT_SKY.search(unit.name):
                    _refuse_oversize(*shape[::-1])
                    return np.array(unit.data).reshape(shape)[::-1]  # FITS counts rows from the bottom
    except Unreadable:
        raise
    except Exception as error:  # astropy has no one error for a damaged file
        raise Unreadable("the FITS file is damaged or truncated") from error
    raise Unreadable("the FITS file holds no two-dimensional image of the sky")


def _gunzip(data: bytes) -> bytes:
    try:
        with gzip.open(io.BytesIO(data)) as file:
            content = file.read(_MAX_FITS_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise Unreadable("the gzip file is damaged or cut short") from error
    if not content.startswith(b"SIMPLE  ="):
        raise Unreadable("the gzip file does not hold a FITS image")
    if len(content) > _MAX_FITS_BYTES:
        raise Unreadable(f"the gzip file unpacks to over the limit of {_MAX_FITS_BYTES >> 20} MiB")
    return content


def _read_picture(data: bytes) -> NDArray[Any]:
    try:
        with Image.open(io.BytesIO(data), formats=["PNG", "TIFF"]) as picture:
            _refuse_oversize(*picture.size)
            if picture.mode.startswith(("I", "F")):
                return np.array(picture)
            # Pillow would keep only the high byte of each colour, and with it nothing of a faint sky.
            if max(getattr(picture, "tag_v2", {}).get(_TIFF_BITS_PER_SAMPLE, [16])) > 8:
                raise Unreadable("a 16-bit image must be grey, with no colour or transparency")
            return images.decode(to_png(np.array(picture.convert("RGB"))))
    except Unreadable:
        raise
    except Image.DecompressionBombError as error:
        raise Unreadable(f"the image is over the limit of {images.MAX_SIDE_PX} px a side") from error
    except (OSError, SyntaxError, ValueError, TypeError) as error:
        raise Unreadable(f"the {format_of(data)} file is damaged or truncated") from error


def _refuse_oversize(width: int, height: int) -> None:
    if max(width, height) > images.MAX_SIDE_PX:
        raise Unreadable(f"{width}x{height} px is over the limit of {images.MAX_SIDE_PX} px a side")
