"""The stamp that is scored and shown for an image of one candidate, other than a JPEG or an 8-bit PNG.

Most stamps need no fit and no search, so the modules for those are imported when they are wanted: they
bring in SciPy, which takes longer to import than a thousand stamps take to score.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from skysieve_ml.contract import Unreadable
from skysieve_ml.imaging import deep, files, images
from skysieve_ml.imaging.planes import Image, Pixels
from skysieve_ml.imaging.rendering import SIDE_PX, Grey, sky_level
from skysieve_ml.streaks import broad_streaks, cutout_cards, stamps
from skysieve_ml.streaks.optics import Optics, Seeing

if TYPE_CHECKING:
    from skysieve_ml.streaks.trails import Trail

# An image up to this side is a stamp of one candidate. With finer pixels, so is one that shows as much sky.
_WIDEST_STAMP_PX = 256
# Where the seeing is a guess, a streak that is this much wider or narrower shows it to be wrong.
_MISMATCH = 1.3
# A streak that is wider than the first is wider than any of ZTF's, and over the second it is no streak.
_WIDEST_ZTF_PX, _WIDEST_PX = 5.3, 11.5
_CLEAR_SNR = 12
# Noise alone gives a fainter line now and then, which must not draw the view away from the middle.
_SURE_SNR = 8


@dataclass(frozen=True)
class View:
    """The part of an image that the networks see, with rows in the file's order."""

    image: Image
    window: tuple[slice, slice]
    values: Pixels
    seeing_px: float
    # The seeing was a guess that the streak itself has corrected.
    is_own_width: bool

    def stamp(self) -> Grey:
        """What the networks are shown: of a candidate from a frame, the pixels without their clutter."""
        values = self.values if self.image.clutter is None else self.values - self.image.clutter[self.window]
        return stamps.prepare(self.image.upright(values), self.seeing_px)

    def sigmas(self) -> deep.Sigmas:
        """What a person is shown: the true pixels, after a triplet's science and reference images."""
        others = self.image.read()[:2, *self.window] if self.image.is_triplet else ()
        panels = (self.image.upright(plane) for plane in (*others, self.values))
        return deep.side_by_side([stamps.resampled(panel, self.seeing_px) for panel in panels])


def is_frame(image: Image, optics: Optics) -> bool:
    """Whether it shows more sky than a stamp does, and so is searched for its candidates."""
    if (side_px := max(image.shape)) <= _WIDEST_STAMP_PX:
        return False
    return side_px > _WIDEST_STAMP_PX * stamps.cutout_side_px(optics.seeing_in(image.header).px) / SIDE_PX


def view_of(image: Image, seeing: Seeing) -> View:
    values, seeing_px = deep.with_bright_sources(image.judged()), seeing.px
    if seeing.is_guess and (width_px := _other_width(values, seeing)):
        seeing_px = width_px
    side_px = stamps.cutout_side_px(seeing_px)
    middle = (np.array(values.shape) - 1) / 2
    if max(values.shape) > 1.05 * side_px and not _is_lit_in_the_middle(values, seeing_px):
        middle = _middle_of_streak(values, seeing_px, side_px, middle)
    top, left = (
        np.floor(middle + 1 - side_px / 2).clip(0, np.subtract(values.shape, side_px).clip(0)).astype(int)
    )
    window = slice(top, top + side_px), slice(left, left + side_px)
    return View(image, window, values[window], seeing_px, seeing_px != seeing.px)


def decode(image: Image, optics: Optics) -> Grey:
    if image.is_picture:
        return stamps.decode(files.standalone(image), optics.seeing_px)
    return view_of(image, optics.seeing_in(image.header)).stamp()


def ends_in_picture(image: Image, optics: Optics) -> list[tuple[float, float]]:
    """The streak's ends, if it has any, as shares of its picture's width and height from the top left."""
    try:
        if image.is_picture:
            # A picture is shown whole, so the ends are right only if its stamp is the whole of it too.
            is_whole = not optics.seeing_px or max(image.shape) <= stamps.cutout_side_px(optics.seeing_px)
            sigmas = deep.above_sky(-images.unmarked(decode(image, optics)).astype(np.float32))
            trail = central_streak(sigmas, stamps.USUAL_SEEING_PX) if is_whole else None
            return _as_shares(trail.ends if trail else (), sigmas.shape)
        view = view_of(image, optics.seeing_in(image.header))
        ends = cutout_cards.ends_in(image.header)
        if not ends and (trail := central_streak(deep.above_sky(view.values), view.seeing_px)):
            ends = list(trail.ends)
        shares = [(x, 1 - y if image.bottom_up else y) for x, y in _as_shares(ends, view.values.shape)]
        # Of a triplet's three panels, the difference is the last.
        last = stamps.resampled(view.values, view.seeing_px).shape[1] / view.sigmas().shape[1]
    except Unreadable:
        return []
    return [(1 - last + last * x, y) for x, y in shares]


def _as_shares(points: Iterable[tuple[float, float]], shape: tuple[int, ...]) -> list[tuple[float, float]]:
    shares = [((x + 0.5) / shape[1], (y + 0.5) / shape[0]) for x, y in points]
    return [(x, y) for x, y in shares if 0 <= x <= 1 and 0 <= y <= 1]


def central_streak(sigmas: Pixels, seeing_px: float) -> "Trail | None":
    """The streak through the middle of a stamp, if there is a clear one."""
    from skysieve_ml.streaks import trails
    from skysieve_ml.streaks.finding.checks import MIN_SNR

    trail = trails.fit(sigmas, None, seeing_px)
    return trail if trail and trail.snr > MIN_SNR and trail.length_px > 2 * trail.width_px else None


def _other_width(values: Pixels, seeing: Seeing) -> float | None:
    """The width of the stamp's streak, if it is a clean one that does not fit the guessed seeing."""
    is_like_ztf = seeing.px < _WIDEST_ZTF_PX / _MISMATCH
    if min(values.shape) < stamps.MIN_SIDE_PX or (is_like_ztf and not broad_streaks.may_be_in(values)):
        return None
    trail = central_streak(deep.above_sky(values), max(min(seeing.px, 8), 5))
    if not trail or not all(trail.ends_seen) or trail.length_px < 3 * trail.width_px:
        return None
    # A fit that is too good has had structure counted as noise, and no model fits a bright streak well.
    if trail.snr < _CLEAR_SNR or not 0.85 < trail.chi2 < 1.2 + (trail.snr / 120) ** 2:
        return None
    if is_like_ztf:
        return trail.width_px if _WIDEST_ZTF_PX < trail.width_px < _WIDEST_PX else None
    # Anything under 2 px may be a cosmic ray, which must not be enlarged into a streak.
    fits_the_guess = 1 / _MISMATCH < trail.width_px / seeing.px < _MISMATCH
    return None if fits_the_guess or trail.width_px < 2 else trail.width_px


def _is_lit_in_the_middle(values: Pixels, seeing_px: float) -> bool:
    """Whether the stamp was plainly cut around a source, which spares a search for one."""
    median, sigma = sky_level(values[::3, ::3])
    reach = round(1.5 * seeing_px)
    box = values[*(slice(max(side // 2 - reach, 0), side // 2 + reach) for side in values.shape)]
    return bool(box.mean(dtype=np.float64) - median > 4.5 * sigma / box.size**0.5)


def _middle_of_streak(
    values: Pixels, seeing_px: float, side_px: int, middle: np.typing.NDArray[np.float64]
) -> np.typing.NDArray[np.float64]:
    """Where to centre the view of a stamp that is wider than it, as (row, column)."""
    from skysieve_ml.streaks.finding import search, sky

    with suppress(Unreadable):
        sky.flatten(sigmas := values.copy())
        streaks = search.search(sigmas, seeing_px, is_guess=False).streaks
        places = [
            np.array(streak.middle[::-1])
            for streak in streaks
            if streak.length_px < side_px and streak.snr > _SURE_SNR
        ]
        if places and all(np.hypot(*(place - middle)) > 0.1 * side_px for place in places):
            return places[0]
    return middle
