"""A frame's candidates as cutouts: small FITS files that keep the frame's header and their measurements."""

import hashlib
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from skysieve_ml.contract import Unreadable
from skysieve_ml.imaging import fits_files, images, planes
from skysieve_ml.imaging.headers import Header
from skysieve_ml.imaging.planes import Image, Pixels
from skysieve_ml.streaks import cutout_cards, stamps
from skysieve_ml.streaks.finding import checks, clutter, geometry, measurements, search, sky
from skysieve_ml.streaks.optics import SEEING_CARD, Seeing
from skysieve_ml.streaks.trails import Point, Trail

# Any value but 1, which some programs use for the good pixels.
_OTHER_CANDIDATE = 2
_TANGLED_SEEINGS = 8
# In sigmas. Less makes no difference to the networks, and is not worth doubling the cutout's size.
_LEAST_CLUTTER = 0.3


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
        mask, its_clutter = _surroundings(trail, found, window, sigmas[window])
        if mask.any():
            units["MASK"] = mask
        if np.abs(its_clutter).max() > _LEAST_CLUTTER:
            units[planes.CLUTTER] = its_clutter * np.float32(its_noise)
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


def _surroundings(
    trail: Trail, found: search.Search, window: tuple[slice, slice], sigmas: Pixels
) -> tuple[NDArray[np.uint8], Pixels]:
    """A mask over the frame's other streaks, so that each is judged once and for itself, and the clutter."""
    rows, columns = (
        np.minimum((part.start + np.arange(side)) // found.binning, most - 1)
        for part, side, most in zip(window, sigmas.shape, found.blanked.shape, strict=True)
    )
    blanked, mask = found.blanked[np.ix_(rows, columns)], np.zeros(sigmas.shape, np.uint8)
    corner = (window[1].start, window[0].start)
    others = [
        other
        for other in found.streaks
        if other is not trail and geometry.gap_px(trail, other) < max(sigmas.shape)
    ]
    tangle = _tangle(trail, others, found.seeing_px)
    for other in others:
        if other not in tangle:
            geometry.paint(mask, other, _OTHER_CANDIDATE, corner)
            if other.snr > trail.snr:
                geometry.paint(blanked, other, clutter.CROSSING, corner)
    geometry.paint(mask, trail, 0, corner)
    if tangle:
        return mask, np.zeros_like(sigmas)
    in_cutout = replace(trail, ends=geometry.as_ends(np.subtract(trail.ends, corner)))
    shown = np.where(mask, np.float32("nan"), sigmas)
    return mask, clutter.of(shown, in_cutout, blanked, found.seeing_px, has_stars=found.seeing_is_measured)


def _tangle(trail: Trail, others: list[Trail], seeing_px: float) -> list[Trail]:
    """The short streaks around a trail, if there are several. A ghost's strand would pass alone."""
    short = [other for other in others if other.length_px < checks.LONG * seeing_px]
    near = [other for other in short if _are_near(trail, other, seeing_px)]
    if len(near) == 1:
        near = [other for other in short if _are_near(near[0], other, seeing_px)]
    return short if len(near) > 1 else []


def _are_near(trail: Trail, other: Trail, seeing_px: float) -> bool:
    return bool(geometry.distances(np.linspace(*trail.ends, 20), other).min() < _TANGLED_SEEINGS * seeing_px)


def _moved(header: Header, window: tuple[slice, slice]) -> Header:
    """The frame's header, with its WCS true of the cutout."""
    top, left = window[0].start, window[1].start
    references = {"CRPIX1": left, "CRPIX2": top}
    moved = {
        card: pixel - by for card, by in references.items() if (pixel := header.number(card)) is not None
    }
    return header.changed(moved | {cutout_cards.LEFT: left, cutout_cards.TOP: top})
