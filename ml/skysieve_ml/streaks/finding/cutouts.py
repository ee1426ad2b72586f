"""A frame's candidates as cutouts: small FITS files that keep the frame's header and their measurements."""

import hashlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from skysieve_ml.contract import Unreadable
from skysieve_ml.imaging import fits_files, images, planes
from skysieve_ml.imaging.headers import Header
from skysieve_ml.imaging.planes import Image, Pixels
from skysieve_ml.streaks import cutout_cards, stamps
from skysieve_ml.streaks.finding import geometry, measurements, search, sky
from skysieve_ml.streaks.optics import SEEING_CARD, Seeing
from skysieve_ml.streaks.trails import Point, Trail

# Any value but 1, which some programs use for the good pixels.
_OTHER_CANDIDATE = 2


class Cutout(NamedTuple):
    # In the frame's pixels.
    middle: Point
    file: bytes


class Searched(NamedTuple):
    # Brightest first.
    cutouts: list[Cutout]
    # None if the frame has too few stars to tell.
    measured_seeing_px: float | None


def search_frame(frame: Image, seeing: Seeing) -> Searched:
    if min(frame.shape) < max(stamps.MIN_SIDE_PX, stamps.MIN_SIDE_SEEINGS * seeing.px):
        raise Unreadable(f"{frame.shape[1]}x{frame.shape[0]} px is too small to search for streaks")
    sigmas = frame.judged()
    if frame.is_picture:
        sigmas = images.brightness(sigmas.astype(np.uint8))
    mark = hashlib.sha256(sigmas[:: max(len(sigmas) // 64, 1)].tobytes()).hexdigest()[:12]
    noise = sky.flatten(sigmas)
    found = search.search(sigmas, seeing.px, is_guess=seeing.is_guess)
    noises = [noise.at(*trail.middle) for trail in found.streaks]
    measured = measurements.measure(found.streaks, noises, frame.header)
    companions = frame.read()[:2] if frame.is_triplet and found.streaks else ()
    cutouts = []
    for trail, its_noise, values in zip(found.streaks, noises, measured, strict=True):
        seeing_px = _seeing_for(trail, found.seeing_px, seeing.is_guess and not found.seeing_is_measured)
        seeing_px = round(min(seeing_px, min(frame.shape) / stamps.MIN_SIDE_SEEINGS - 0.01), 2)
        window = _window(trail.middle, stamps.cutout_side_px(seeing_px))
        panels = [*(plane[window] for plane in companions), sigmas[window] * np.float32(its_noise)]
        units: dict[str, NDArray[Any]] = dict(zip(planes.TRIPLET, panels, strict=False))
        if (mask := _others(trail, found.streaks, window, panels[-1].shape)).any():
            units["MASK"] = mask
        if (clutter := _clutter(trail, found, window, panels[-1])).any():
            units[planes.CLUTTER] = clutter
        header = _moved(frame.header, window).changed({SEEING_CARD: seeing_px, cutout_cards.FRAME: mark})
        header = cutout_cards.with_measurements(header, values)
        cutouts.append(Cutout(trail.middle, fits_files.write(units, header, bottom_up=frame.bottom_up)))
    return Searched(cutouts, found.seeing_px if found.seeing_is_measured else None)


def _seeing_for(trail: Trail, seeing_px: float, is_guess: bool) -> float:
    """A streak that is far from a guessed seeing knows better, unless it is as thin as a cosmic ray."""
    if is_guess and not 0.7 < trail.width_px / seeing_px < 1.6:
        return max(trail.width_px, 2.0)
    return seeing_px


def _window(middle: Point, side_px: int) -> tuple[slice, slice]:
    """Centred on the streak, and cropped by the frame's edge, as ZTF's cutouts are."""
    left, top = (round(place - (side_px - 1) / 2) for place in middle)
    return slice(max(top, 0), top + side_px), slice(max(left, 0), left + side_px)


def _others(
    trail: Trail, trails: Sequence[Trail], window: tuple[slice, slice], shape: tuple[int, ...]
) -> NDArray[np.uint8]:
    """A mask over the frame's other streaks, so that each is judged once, and for itself."""
    mask, corner = np.zeros(shape, np.uint8), (window[1].start, window[0].start)
    for other in trails:
        if other is not trail and geometry.gap_px(trail, other) < max(shape):
            geometry.paint(mask, other, _OTHER_CANDIDATE, corner)
    geometry.paint(mask, trail, 0, corner)
    return mask


def _clutter(
    trail: Trail, found: search.Search, window: tuple[slice, slice], pixels: Pixels
) -> NDArray[np.uint8]:
    """The stars and the like that stand apart from a streak. One that it touches may be its cause."""
    rows, columns = (
        np.minimum((part.start + np.arange(side)) // found.binning, most - 1)
        for part, side, most in zip(window, pixels.shape, found.blanked.shape, strict=True)
    )
    own = np.zeros(pixels.shape, bool)
    geometry.paint(own, trail, True, (window[1].start, window[0].start))
    blanked = found.blanked[np.ix_(rows, columns)] & np.isfinite(pixels)
    patches, _ = ndimage.label(blanked | own)
    return np.asarray(blanked & ~np.isin(patches, patches[own]), np.uint8)


def _moved(header: Header, window: tuple[slice, slice]) -> Header:
    """The frame's header, with its WCS true of the cutout."""
    top, left = window[0].start, window[1].start
    references = {"CRPIX1": left, "CRPIX2": top}
    moved = {
        card: pixel - by for card, by in references.items() if (pixel := header.number(card)) is not None
    }
    return header.changed(moved | {cutout_cards.LEFT: left, cutout_cards.TOP: top})
