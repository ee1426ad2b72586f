"""The stamp that is scored and shown for an image of one candidate, other than a JPEG or an 8-bit PNG.

Most stamps need no fit and no search, so the modules for those are imported when they are wanted: they
bring in SciPy, which takes longer to import than a thousand stamps take to score.
"""

from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from skysieve_ml.contract import Unreadable
from skysieve_ml.imaging import deep, files
from skysieve_ml.imaging.planes import Image, Pixels
from skysieve_ml.imaging.rendering import Grey, sky_level
from skysieve_ml.streaks import stamps
from skysieve_ml.streaks.optics import Optics, Seeing

if TYPE_CHECKING:
    from skysieve_ml.streaks.trails import Trail

# An image up to this side is a stamp of one candidate, in any seeing.
_ALWAYS_A_STAMP_PX = 256
# Where the seeing is a guess, a streak that is this much wider or narrower shows it to be wrong.
_MISMATCH = 1.6
# A streak that is wider than this is wider than any of ZTF's.
_WIDEST_ZTF_PX = 5.3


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
        return stamps.prepare(self.image.upright(self.values), self.seeing_px)

    def sigmas(self) -> deep.Sigmas:
        """What a person is shown: the stamp, which for a triplet follows the science and the reference."""
        others = self.image.read()[:2, *self.window] if self.image.is_triplet else ()
        panels = (self.image.upright(plane) for plane in (*others, self.values))
        return deep.side_by_side([stamps.resampled(panel, self.seeing_px) for panel in panels])


def is_frame(image: Image, optics: Optics) -> bool:
    """Whether it shows more sky than a stamp does, and so is searched for its candidates."""
    side_px = max(image.shape)
    return side_px > _ALWAYS_A_STAMP_PX and side_px > stamps.cutout_side_px(optics.seeing_in(image.header).px)


def view_of(image: Image, seeing: Seeing) -> View:
    values, seeing_px = deep.with_bright_sources(image.judged()), seeing.px
    if seeing.is_guess and (width_px := _other_width(values, seeing)):
        seeing_px = width_px
    side_px = stamps.cutout_side_px(seeing_px)
    middle = (np.array(values.shape) - 1) / 2
    if max(values.shape) > 1.05 * side_px:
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


def refuse_unknown_scale(view: View, seeing: Seeing) -> None:
    """With no scale at all, a wide streak may be an asteroid in small pixels, or a galaxy in large ones."""
    if seeing.scale_is_guess and view.is_own_width and view.seeing_px > _WIDEST_ZTF_PX:
        raise Unreadable(
            f"its streak is {view.seeing_px:.0f} px wide, which cannot be judged without the telescope's "
            "pixel scale and seeing; give them to the project, or in the header"
        )


def central_streak(sigmas: Pixels, seeing_px: float) -> "Trail | None":
    """The streak through the middle of a stamp, if there is a clear one."""
    from skysieve_ml.streaks import trails
    from skysieve_ml.streaks.finding.search import MIN_SNR

    trail = trails.fit(sigmas, None, seeing_px)
    return trail if trail and trail.snr > MIN_SNR and trail.length_px > 2 * trail.width_px else None


def _other_width(values: Pixels, seeing: Seeing) -> float | None:
    """The width of the stamp's streak, if it is a clean one that does not fit the guessed seeing."""
    if min(values.shape) < stamps.MIN_SIDE_PX or not (seeing.px > 3.2 or _is_broad_in_the_middle(values)):
        return None
    trail = central_streak(deep.above_sky(values), max(min(seeing.px, 8), 5))
    if not trail or trail.chi2 > 2 or not all(trail.ends_seen) or trail.length_px < 3 * trail.width_px:
        return None
    # Anything under 2 px may be a cosmic ray, which must not be enlarged into a streak.
    fits_the_guess = 1 / 1.2 < trail.width_px / seeing.px < (1.2 if seeing.px > 3.2 else _MISMATCH)
    return None if fits_the_guess or trail.width_px < 2 else trail.width_px


def _is_broad_in_the_middle(values: Pixels) -> bool:
    """A test that is quick enough for every stamp: the middle 8 px are nearly as bright as any 4 of them."""
    median, sigma = sky_level(values[::3, ::3])
    top, left = (side // 2 - 4 for side in values.shape)
    pairs = (values[top : top + 8, left : left + 8] - np.float64(median)).reshape(4, 2, 4, 2).sum(axis=(1, 3))
    squares = pairs[1:, 1:] + pairs[1:, :-1] + pairs[:-1, 1:] + pairs[:-1, :-1]
    return bool(pairs.sum() / 64 > max(0.5 * sigma, 0.65 * squares.max() / 16))


def _middle_of_streak(
    values: Pixels, seeing_px: float, side_px: int, middle: np.typing.NDArray[np.float64]
) -> np.typing.NDArray[np.float64]:
    """Where to centre the view of a stamp that is wider than it, as (row, column)."""
    from skysieve_ml.streaks.finding import search, sky

    with suppress(Unreadable):
        sky.flatten(sigmas := values.copy())
        streaks = search.search(sigmas, seeing_px, is_guess=False).streaks
        places = [np.array(streak.middle[::-1]) for streak in streaks if streak.length_px < side_px]
        if places and all(np.hypot(*(place - middle)) > 0.1 * side_px for place in places):
            return places[0]
    return middle
