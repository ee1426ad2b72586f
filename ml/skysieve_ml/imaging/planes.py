"""One image of a file, and how an array of any shape divides into images and their bands."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skysieve_ml.contract import Unreadable
from skysieve_ml.imaging.headers import Header
from skysieve_ml.imaging.rendering import sky_level

Pixels = NDArray[np.float32]

MAX_SIDE_PX = 16_384
MAX_IMAGES = 200_000
MAX_UNPACKED_BYTES = 2 << 30
TRIPLET = ("SCIENCE", "REFERENCE", "DIFFERENCE")
# The extension in which a cutout from a frame keeps the light that has nothing to do with its candidate.
CLUTTER = "CLUTTER"

# A last axis this short holds bands, since no image is so narrow.
_MAX_BANDS = 8
_BAND_AXES = re.compile("RGB|BAND|FILT|COLO|FREQ|WAVE|STOKES")
_ROLES = {
    "MASK": re.compile("MASK|MSK|FLAG|BPM|^DQ|QUAL"),
    CLUTTER: re.compile(f"^{CLUTTER}$"),
    "WEIGHT": re.compile("WEIGHT|WHT|IVAR|INVVAR"),
    "OTHER": re.compile("ERR|UNC|VAR|RMS|SIGMA|PSF|^LABEL|BKG|BACKGROUND|^CON$|^CTX$"),
    "DIFFERENCE": re.compile("DIFF|SUB$|SUBTRACT|SCIMREF"),
    "REFERENCE": re.compile("TEMPL|TMPL|^REF|REFERENCE"),
}


@dataclass(frozen=True)
class Image:
    """An image whose pixels are read only when they are wanted, so that a mosaic need not fit in memory."""

    # Height and width.
    shape: tuple[int, int]
    # Gives a new array of (bands, height, width), with rows in the file's order, and NaN where it is blank.
    read: Callable[[], Pixels]
    bands: int = 1
    # What tells it from the file's other images, if there are any.
    part: str = ""
    header: Header = field(default_factory=Header)
    # Its values are 8-bit levels for a screen, and not measurements.
    is_picture: bool = False
    # Its bands are those of `TRIPLET`.
    is_triplet: bool = False
    # Its first row is the lowest, as in FITS.
    bottom_up: bool = False
    # With rows in the file's order, if it has an extension for `CLUTTER`.
    clutter: Pixels | None = None

    def __post_init__(self) -> None:
        height, width = self.shape
        if min(*self.shape, self.bands) < 1:
            raise Unreadable("the image has no pixels")
        if max(self.shape) > MAX_SIDE_PX:
            raise Unreadable(f"{width}x{height} px is over the limit of {MAX_SIDE_PX:,} px a side")
        if 4 * self.bands * height * width > 2 * MAX_UNPACKED_BYTES:
            raise Unreadable(f"{self.bands} bands of {width}x{height} px are too much for one image")

    def pixels(self) -> Pixels:
        """Every band, top row first."""
        return self.upright(self.read())

    def grey(self) -> Pixels:
        """The plane that is judged, top row first."""
        return self.upright(self.judged())

    def judged(self) -> Pixels:
        """A triplet's difference, or else the mean of the bands, with rows in the file's order."""
        planes = self.read()
        plane: Pixels = planes[-1] if self.is_triplet or self.bands == 1 else planes.mean(axis=0)
        return plane

    def upright(self, planes: Pixels) -> Pixels:
        return planes[..., ::-1, :] if self.bottom_up else planes


def role_of(name: str) -> str:
    """What an extension or an array of this name holds: a key of `_ROLES`, or else SCIENCE."""
    return next((role for role, names in _ROLES.items() if names.search(name.upper())), "SCIENCE")


def to_pixels(values: NDArray[Any]) -> Pixels:
    """A copy in single precision, in which whatever is infinite is blank."""
    with np.errstate(over="ignore", invalid="ignore"):
        pixels = values.astype(np.float32, order="C")
    if values.dtype.kind == "f":
        pixels[np.isinf(pixels)] = np.nan
    return pixels


def images_of(array: NDArray[Any], header: Header | None = None) -> list[Image]:
    """The images in an array of (height, width), with or without bands, or in a stack of such.

    Only a FITS cube has a `header`.
    """
    if array.dtype.kind not in "biuf":
        raise Unreadable(f"an array of {array.dtype} is not an image")
    shape, array = array.shape, array.squeeze()
    if not 2 <= array.ndim <= 4 or not array.size:
        raise Unreadable(f"an array of shape {shape} is neither an image nor a stack of images")
    if array.ndim == 2:
        stack = array[None, None]
    elif array.shape[-1] <= _MAX_BANDS:
        stack = np.moveaxis(array if array.ndim == 4 else array[None], -1, 1)
    elif array.ndim == 3:
        stack = array[None] if _are_bands(array, header) else array[:, None]
    else:
        stack = array
    count, bands, height, width = stack.shape
    refuse_too_many(count)
    is_picture = array.dtype == np.uint8 and header is None and bands in (1, 3)
    is_triplet = bands == 3 and not is_picture and _are_triplets(stack)
    return [
        Image(
            (height, width),
            partial(to_pixels, planes),
            bands,
            part=str(index) if count > 1 else "",
            is_picture=is_picture,
            is_triplet=is_triplet,
        )
        for index, planes in enumerate(stack)
    ]


def refuse_too_many(count: int) -> None:
    if count > MAX_IMAGES:
        raise Unreadable(f"it holds over the limit of {MAX_IMAGES:,} images; send it in parts")


def named_parts(named: Sequence[tuple[str, Sequence[Image]]]) -> list[Image]:
    """The images of several extensions or arrays. Where more than one has any, each part says which."""
    refuse_too_many(sum(len(images) for _, images in named))
    if len(named) == 1:
        return list(named[0][1])
    return [
        replace(image, part=f"{name},{image.part}".rstrip(",")) for name, images in named for image in images
    ]


def joined_by_role(named: Sequence[tuple[str, str, Sequence[Image]]]) -> list[Image]:
    """The images of a file whose arrays each have a name and a role.

    Differences take their science and reference images as bands. Without them, science images stand alone.
    """
    science, reference, difference = (
        named_parts([(name, images) for name, its_role, images in named if its_role == role])
        for role in TRIPLET
    )
    if not difference:
        return science or reference
    if len(science) == len(reference) == len(difference):
        return [triplet(*three) for three in zip(science, reference, difference, strict=True)]
    return difference


def triplet(science: Image, reference: Image, difference: Image) -> Image:
    header, three = difference.header.over(science.header), (science, reference, difference)
    if any(each.shape != difference.shape or each.bands != 1 for each in three):
        return replace(difference, header=header)
    return replace(
        difference,
        read=lambda: np.concatenate([each.read() for each in three]),
        bands=3,
        header=header,
        is_picture=False,
        is_triplet=True,
    )


def _are_bands(cube: NDArray[Any], header: Header | None) -> bool:
    """Whether the planes are one image's bands, as opposed to a stack of images."""
    if header is not None and ("BANDS" in header or _BAND_AXES.search(header.text("CTYPE3").upper())):
        return len(cube) <= _MAX_BANDS
    if len(cube) != 3 or (header is not None and re.search("TIME|UTC|MJD", header.text("CTYPE3").upper())):
        return False
    if _are_triplets(cube[None]):
        return True
    lit = [plane for plane in map(_sources_in, cube) if plane.any()]
    alike = all(_cosine(first, second) > 0.5 for first, second in combinations(lit, 2))
    # Three planes are usually bands in FITS and a stack elsewhere, so the pixels must show otherwise.
    return alike and (header is not None or len(lit) == 3)


def _sources_in(plane: NDArray[Any]) -> NDArray[np.float64]:
    """The plane at low resolution, and zero wherever nothing stands out from its sky."""
    side = max(min(plane.shape) // 128, 2)
    height, width = (length // side for length in plane.shape)
    blocks = to_pixels(plane[: height * side, : width * side]).reshape(height, side, width, side)
    coarse = np.nan_to_num(blocks.mean(axis=(1, 3), dtype=np.float64))
    median, sigma = sky_level(coarse)
    lit: NDArray[np.float64] = np.where(coarse - median > 5 * sigma, coarse - median, 0)
    return lit


def _are_triplets(stack: NDArray[Any]) -> bool:
    """Whether in most of the first images the third band is one of the others less the other."""
    step, votes = max(min(stack.shape[2:]) // 128, 1), []
    for planes in stack[:15, :, ::step, ::step]:
        values = np.nan_to_num(to_pixels(planes)).reshape(3, -1).astype(np.float64)
        values -= values.mean(axis=1, keepdims=True)
        weights = np.linalg.lstsq(values[:2].T, values[2])[0]
        # Colours can also be fitted so, but then the third resembles both of the others.
        unlike_reference = _cosine(values[weights.argmin()], values[2]) < 0.3
        votes.append(
            weights.prod() < 0 and unlike_reference and _cosine(weights @ values[:2], values[2]) > 0.6
        )
    return bool(2 * sum(votes) > len(votes))


def _cosine(first: NDArray[np.float64], second: NDArray[np.float64]) -> float:
    return float(np.vdot(first, second) / (np.linalg.norm(first) * np.linalg.norm(second) or 1))
