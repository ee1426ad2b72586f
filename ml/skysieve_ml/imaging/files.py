"""The images in a file of any format that SkySieve reads. The format is told by the content, not the name."""

import io
import logging
import math
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import PIL.ExifTags
import PIL.Image
import PIL.ImageOps
from numpy.typing import NDArray

from skysieve_ml.contract import Unreadable
from skysieve_ml.imaging import alerts, fits_files, planes, unpacking
from skysieve_ml.imaging.planes import Image, Pixels

_FITS_START = b"SIMPLE  ="
_STARTS = {
    "JPEG": (b"\xff\xd8\xff",),
    "PNG": (b"\x89PNG",),
    "FITS": (_FITS_START, unpacking.GZIP_START),
    "TIFF": (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"),
    "NumPy": (b"\x93NUMPY",),
    "NumPy archive": (b"PK\x03\x04",),
    "Avro": (b"Obj\x01",),
}
# The formats that a browser shows as they are.
MEDIA_TYPES = {"JPEG": "image/jpeg", "PNG": "image/png"}
_GREY_MODES = ("1", "L", "LA")
PICTURE_STARTS = tuple(start for name in MEDIA_TYPES for start in _STARTS[name])


def format_of(file: bytes) -> str:
    for name, starts in _STARTS.items():
        if file.startswith(starts):
            return "16-bit PNG" if name == "PNG" and file[24:25] == b"\x10" else name
    raise Unreadable(
        "not a JPEG, PNG, TIFF or FITS image, nor a NumPy array or an alert" if file else "the file is empty"
    )


def images_in(file: bytes) -> list[Image]:
    """Every image of the sky in the file, in its order, without masks and the like."""
    name = format_of(file)
    with _refusing_damage(name):
        images = _READERS[name](file)
    if not images:
        raise Unreadable(f"the {name} file holds no image")
    return images


def first_image(file: bytes) -> Image:
    return images_in(file)[0]


def picture_levels(
    file: bytes, check_size: Callable[[tuple[int, int]], None] | None = None
) -> NDArray[np.uint8]:
    """A JPEG or an 8-bit PNG as (height, width, 1 or 3), upright and still in 8 bits."""
    with (
        _refusing_damage(format_of(file)),
        PIL.Image.open(io.BytesIO(file), formats=["JPEG", "PNG"]) as picture,
    ):
        if check_size:
            check_size(picture.size)
        if picture.format != "PNG":
            PIL.ImageOps.exif_transpose(picture, in_place=True)
        return np.atleast_3d(np.asarray(picture.convert("L" if picture.mode in _GREY_MODES else "RGB")))


def standalone(image: Image) -> bytes:
    """One of a file's several images as a file of its own: PNG for a picture, and otherwise FITS."""
    bands = image.read()
    if image.is_picture:
        return to_png(np.moveaxis(bands, 0, -1).astype(np.uint8))
    if image.is_triplet:
        units = dict(zip(planes.TRIPLET, bands, strict=True))
        return fits_files.write(units, image.header, bottom_up=image.bottom_up)
    header = image.header.changed({"CTYPE3": "BAND" if image.bands > 1 else None})
    return fits_files.write(
        {"SCIENCE": bands if image.bands > 1 else bands[0]}, header, bottom_up=image.bottom_up
    )


def to_png(levels: NDArray[np.uint8]) -> bytes:
    """A PNG of (height, width), or of (height, width, 1 or 3)."""
    content = io.BytesIO()
    PIL.Image.fromarray(levels[..., 0] if levels.shape[2:] == (1,) else levels).save(
        content, "PNG", compress_level=1
    )
    return content.getvalue()


@contextmanager
def _refusing_damage(format_name: str) -> Iterator[None]:
    try:
        yield
    except Unreadable:
        raise
    except PIL.Image.DecompressionBombError as error:
        raise Unreadable(f"the {format_name} is over the limit on a picture's pixels") from error
    except Exception as error:  # none of the libraries has one error for a damaged file
        raise Unreadable(f"the {format_name} file is damaged or truncated") from error


def _read_fits(file: bytes) -> list[Image]:
    if not (file := unpacking.gunzipped(file)).startswith(_FITS_START):
        raise Unreadable("the gzip file does not hold a FITS image")
    return fits_files.read(file)


def _read_picture(file: bytes) -> list[Image]:
    """A JPEG or an 8-bit PNG, turned as a browser turns it."""
    with PIL.Image.open(io.BytesIO(file), formats=["JPEG", "PNG"]) as picture:
        is_grey, (width, height) = picture.mode in _GREY_MODES, picture.size
        # Asking a PNG for its orientation would decode it, before its size is checked.
        turned = picture.format != "PNG" and picture.getexif().get(PIL.ExifTags.Base.Orientation, 1) > 4

    shape = (width, height) if turned else (height, width)
    return [Image(shape, lambda: _bands_first(picture_levels(file)), 1 if is_grey else 3, is_picture=True)]


def _read_deep_png(file: bytes) -> list[Image]:
    # Pillow would keep only the high byte of each colour, and with it nothing of a faint sky.
    import imagecodecs

    def read() -> Pixels:
        with _refusing_damage("16-bit PNG"):
            return _bands_first(imagecodecs.png_decode(file))

    with PIL.Image.open(io.BytesIO(file), formats=["PNG"]) as picture:
        has_colour = bool(file[25] & 2)  # a bit of the header's colour type
        return [Image((picture.height, picture.width), read, 3 if has_colour else 1)]


def _bands_first(levels: NDArray[Any]) -> Pixels:
    """Grey or RGB from (height, width) or (height, width, samples), without any transparency."""
    levels = np.atleast_3d(levels)
    return planes.to_pixels(np.moveaxis(levels[..., : 3 if levels.shape[2] > 2 else 1], -1, 0))


def _read_tiff(file: bytes) -> list[Image]:
    import tifffile

    logging.getLogger("tifffile").disabled = True  # a damaged file is refused, with one reason
    pages = [page.aspage() for page in tifffile.TiffFile(io.BytesIO(file)).pages]
    images = [_tiff_image(page) for page in pages if not (page.is_reduced or page.is_mask)]
    return planes.named_parts([(str(index), [image]) for index, image in enumerate(images)])


def _tiff_image(page: Any) -> Image:
    look, is_whole = page.photometric.name, page.dtype.kind in "bu"
    if look not in ("MINISBLACK", "MINISWHITE", "RGB", "PALETTE", "YCBCR") or page.dtype.kind not in "biuf":
        raise Unreadable(f"the TIFF's pixels are {look} {page.dtype}; save it as grey or RGB")
    has_alpha = any(page.extrasamples)  # an extra sample of type 0 is a further band
    bands = 3 if look == "PALETTE" else page.samplesperpixel - has_alpha
    is_picture = is_whole and page.bitspersample <= 8 and bands in (1, 3)

    def read() -> Pixels:
        with _refusing_damage("TIFF"):
            values = page.asarray()
            if look == "PALETTE":
                return planes.to_pixels(page.colormap[:, values] >> 8 * is_picture)
            values = np.moveaxis(values, page.axes.index("S"), 0) if "S" in page.axes else values[None]
            pixels = planes.to_pixels(values[:bands]).reshape(bands, page.imagelength, page.imagewidth)
        white = 2**page.bitspersample - 1 if is_whole else 0
        if look == "MINISWHITE":
            np.subtract(white, pixels, out=pixels)
        if is_picture:
            pixels *= 255 / white
        return pixels

    return Image((page.imagelength, page.imagewidth), read, bands, is_picture=is_picture)


def _array_in(file: bytes) -> NDArray[Any]:
    """A view of the file's bytes, so that a false shape allocates nothing. Pickles are never loaded."""
    stream, npy = io.BytesIO(file), np.lib.format
    read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
    shape, by_columns, dtype = read_header(stream)
    if dtype.hasobject:
        return np.empty(0, object)
    values = np.frombuffer(file, dtype, math.prod(shape), stream.tell())
    return values.reshape(shape, order="F" if by_columns else "C")


def _read_arrays(file: bytes) -> list[Image]:
    """An .npz, whose arrays of names, labels and the like are passed over."""
    with zipfile.ZipFile(io.BytesIO(file)) as archive:
        members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
        if not members:
            raise Unreadable("it is a zip file, but not NumPy's; an archive cannot be inside another")
        unpacking.refuse_expansion(len(file), sum(member.file_size for member in members))
        arrays = {member.filename.removesuffix(".npy"): _array_in(archive.read(member)) for member in members}
    skies = {
        "".join(each if each.isalnum() else "_" for each in name[:100]): array
        for name, array in arrays.items()
        if array.dtype.kind in "biuf" and sum(side > 8 for side in array.shape) >= 2
    }
    roles = {name: planes.role_of(name) for name in skies}
    masks = [skies[name] for name, role in roles.items() if role == "MASK"]
    named = []
    for name, array in skies.items():
        if roles[name] in planes.TRIPLET:
            for mask in masks:
                array = np.where(mask, np.float32("nan"), array) if mask.shape == array.shape else array
            named.append((name, roles[name], planes.images_of(array)))
    return planes.joined_by_role(named)


_READERS: dict[str, Callable[[bytes], list[Image]]] = {
    "JPEG": _read_picture,
    "PNG": _read_picture,
    "16-bit PNG": _read_deep_png,
    "FITS": _read_fits,
    "TIFF": _read_tiff,
    "NumPy": lambda file: planes.images_of(_array_in(file)),
    "NumPy archive": _read_arrays,
    "Avro": alerts.read,
}
