"""Reading and writing FITS images: plain or tile-compressed, with extensions, cubes and masks."""

import io
import math
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skysieve_ml.contract import Unreadable
from skysieve_ml.imaging import planes
from skysieve_ml.imaging.headers import CARD_BYTES, Header, Value, padded
from skysieve_ml.imaging.planes import Image, Pixels

_TYPES = {8: "u1", 16: ">i2", 32: ">i4", 64: ">i8", -32: ">f4", -64: ">f8"}
_END = b"END     "
# The cards that say how one unit's bytes are laid out, which are untrue of any other.
_LAYOUT = re.compile(
    r"SIMPLE|XTENSION|BITPIX|NAXIS\d*|EXTEND|NEXTEND|[PG]COUNT|BSCALE|BZERO|BLANK|EXTNAME|EXTVER|CHECKSUM|DATASUM"
    r"|TFIELDS|THEAP|T(TYPE|FORM)\d+|Z(IMAGE|SIMPLE|TENSION|EXTEND|BITPIX|[PG]COUNT|CMPTYPE|QUANTIZ|DITHER0)"
    r"|Z(BLANK|HECKSUM|DATASUM)|Z(NAXIS|TILE|NAME|VAL)\d*|ROWORDER"
)
# Rubin's software names the bits of its masks, and only these spoil a pixel. Others mark every source.
_SPOILING_BITS = ("MP_BAD", "MP_SAT", "MP_CR", "MP_EDGE", "MP_NO_DATA")


@dataclass(frozen=True)
class _Unit:
    """A header with its data, which is one extension of a file or its primary part."""

    file: bytes
    index: int
    header: Header
    offset: int
    # In NumPy's order, and without axes of one pixel. It is empty if the unit holds no image.
    shape: tuple[int, ...]

    @property
    def role(self) -> str:
        return planes.role_of(self.header.text("EXTNAME")) if "EXTNAME" in self.header else "SCIENCE"

    def values(self) -> NDArray[Any]:
        if "ZIMAGE" in self.header:
            return _decompress(self)
        stored = np.frombuffer(
            self.file, _TYPES[_count(self.header, "BITPIX")], math.prod(self.shape), self.offset
        )
        scale, zero = self.header.number("BSCALE") or 1.0, self.header.number("BZERO") or 0.0
        blank = self.header.number("BLANK") if stored.dtype.kind != "f" else None
        if (scale, zero, blank) == (1, 0, None):
            return stored.reshape(self.shape)
        with np.errstate(over="ignore", invalid="ignore"):
            # Single precision would lose the low bits of an unsigned 32-bit value, whose zero is 2^31.
            values: NDArray[Any] = stored.astype(np.float32 if stored.itemsize <= 2 else np.float64)
            values *= scale
            values += zero
        if blank is not None:
            values[stored == blank] = np.nan
        return values.reshape(self.shape)


def read(file: bytes) -> list[Image]:
    every_unit = list(_units(file))
    units = [unit for unit in every_unit if len(unit.shape) >= 2]
    skies = [unit for unit in units if unit.role in planes.TRIPLET]
    if not skies:
        raise Unreadable("the FITS file holds no two-dimensional image of the sky")
    if len(every_unit) == 1:
        return _images(skies[0], skies[0].header, [])
    masks = _masks_by_image(units)
    images = planes.joined_by_role(
        [
            (
                str(unit.index),
                unit.role,
                _images(unit, unit.header.over(every_unit[0].header), masks[unit.index]),
            )
            for unit in skies
        ]
    )
    if len(images) == 1 and units[-1].role == planes.CLUTTER and units[-1].shape == images[0].shape:
        return [replace(images[0], clutter=np.nan_to_num(planes.to_pixels(units[-1].values())))]
    return images


def masks_in(file: bytes, role: str) -> list[NDArray[np.bool_]]:
    """The spoilt pixels of each image in a file of masks or of weights."""
    units = [unit for unit in _units(file) if len(unit.shape) == 2]
    if role == "MASK" and not all(are_flags(unit.values()) for unit in units):
        raise Unreadable("it is not a mask")
    return [_spoilt(unit, role) for unit in units]


def are_flags(values: NDArray[Any]) -> bool:
    """Whether most pixels equal their neighbours, as those of a noisy sky do not."""
    rows = np.nan_to_num(values[:: max(len(values) // 64, 1)])
    return bool(np.mean(rows[:, 1:] == rows[:, :-1]) > 0.5)


def write(units: Mapping[str, NDArray[Any]], header: Header, *, bottom_up: bool) -> bytes:
    """A file of these named arrays, which are floats or else a mask's bytes. The first has the header."""
    parts: list[bytes] = []
    for name, array in units.items():
        bits = 8 if array.dtype == np.uint8 else -32
        layout: dict[str, Value] = {"XTENSION": "IMAGE"} if parts else {"SIMPLE": True}
        layout |= {"BITPIX": bits, "NAXIS": array.ndim}
        layout |= {f"NAXIS{axis}": side for axis, side in enumerate(array.shape[::-1], 1)}
        layout |= {"PCOUNT": 0, "GCOUNT": 1} if parts else {"EXTEND": True}
        cards = Header().changed(layout | {"EXTNAME": name})
        if not parts:
            kept = header.without(set(filter(_LAYOUT.fullmatch, header)))
            cards = kept.changed({"ROWORDER": None if bottom_up else "TOP-DOWN"}).over(cards)
        data = array.astype(_TYPES[bits]).tobytes()
        parts += [cards.to_bytes(), data.ljust(padded(len(data)), b"\0")]
    return b"".join(parts)


def _units(file: bytes) -> Iterator[_Unit]:
    start = index = 0
    while not index or file.startswith(b"XTENSION", start):
        end = file.find(_END, start)
        while end > 0 and end % CARD_BYTES:
            end = file.find(_END, end + 1)
        if end < 0:
            raise _damaged()
        header, offset = Header.parse(file[start:end]), padded(end + CARD_BYTES)
        sides, bits, heap = _sides(header, "NAXIS"), _count(header, "BITPIX"), _count(header, "PCOUNT")
        size = abs(bits) // 8 * (math.prod(sides) + heap) if sides else 0
        if bits not in _TYPES or heap < 0 or (size and offset + size > len(file)):
            raise _damaged()
        if "ZIMAGE" in header:
            sides = _sides(header, "ZNAXIS")
        elif index and header.text("XTENSION") != "IMAGE":
            sides = []
        yield _Unit(file, index, header, offset, tuple(side for side in sides if side != 1 and all(sides)))
        start, index = offset + padded(size), index + 1
        planes.refuse_too_many(index)


def _sides(header: Header, keyword: str) -> list[int]:
    sides = [_count(header, f"{keyword}{axis}") for axis in range(min(_count(header, keyword), 999), 0, -1)]
    if any(side < 0 for side in sides):
        raise _damaged()
    return sides


def _count(header: Header, keyword: str) -> int:
    if not isinstance(count := header.get(keyword, 0), int):
        raise _damaged()
    return count


def _damaged() -> Unreadable:
    return Unreadable("the FITS file is damaged or truncated")


def _masks_by_image(units: Sequence[_Unit]) -> dict[int, list[_Unit]]:
    """Each image's masks and weight maps: in order if there is one for each, or else those after it."""
    skies = [unit for unit in units if unit.role in planes.TRIPLET]
    found: dict[int, list[_Unit]] = {sky.index: [] for sky in skies}
    for role in ("MASK", "WEIGHT"):
        masks = [unit for unit in units if unit.role == role]
        for place, mask in enumerate(masks):
            before = [sky for sky in skies if sky.index < mask.index] or skies[:1]
            owner = skies[place] if len(masks) == len(skies) else before[-1]
            differences = [sky for sky in skies if sky.role == "DIFFERENCE"]
            # What spoils a lone triplet's science image spoils its difference.
            for sky in (owner, *(differences if len(differences) == 1 else ())):
                if sky.shape == mask.shape:
                    found[sky.index].append(mask)
    return found


def _images(unit: _Unit, header: Header, masks: Sequence[_Unit]) -> list[Image]:
    bottom_up = "ROWORDER" not in header or header.text("ROWORDER") != "TOP-DOWN"
    if len(unit.shape) == 2:
        height, width = unit.shape
        return [Image((height, width), partial(_masked, unit, masks), header=header, bottom_up=bottom_up)]
    if 4 * math.prod(unit.shape) > 2 * planes.MAX_UNPACKED_BYTES:
        raise Unreadable("the cube is too large to read at once; send its planes as separate files")
    cube = planes.images_of(_masked(unit, masks)[0] if masks else unit.values(), header)
    return [replace(image, header=header, bottom_up=bottom_up) for image in cube]


def _masked(unit: _Unit, masks: Sequence[_Unit]) -> Pixels:
    pixels = planes.to_pixels(unit.values())
    for mask in masks:
        pixels[_spoilt(mask, mask.role)] = np.nan
    return pixels[None]


def _spoilt(mask: _Unit, role: str) -> NDArray[np.bool_]:
    values = mask.values()
    if role == "WEIGHT":
        return ~(values > 0)
    if bits := [_count(mask.header, name) for name in _SPOILING_BITS if name in mask.header]:
        values = np.nan_to_num(values).astype(np.int64) & sum({1 << bit % 63 for bit in bits})
    flagged: NDArray[np.bool_] = values != 0
    # Some programs flag the good pixels, which are the greater part.
    return ~flagged if flagged.mean() > 0.5 and values.max() == 1 else flagged


def _decompress(unit: _Unit) -> NDArray[Any]:
    # Importing astropy takes half a second, which only a compressed file should pay.
    from astropy.io import fits
    from astropy.utils.exceptions import AstropyWarning

    warnings.simplefilter("ignore", AstropyWarning)  # many real headers are not quite standard
    try:
        with fits.open(io.BytesIO(unit.file), ignore_missing_simple=True) as units:
            return np.asarray(units[unit.index].data).reshape(unit.shape)
    except Exception as error:  # astropy has no one error for a damaged file
        raise _damaged() from error
