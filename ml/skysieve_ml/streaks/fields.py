"""Choosing the cutout to score in an image that shows more sky than one."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from skysieve_ml.contract import Unreadable
from skysieve_ml.imaging.rendering import SIDE_PX, sky_level

# A source is a patch of pixels above `_EDGE` that peaks above `_PEAK`, in sigmas of the smoothed sky.
_EDGE, _PEAK = 2.5, 5.0
_SMOOTHING_PX = 1.2
# The least length in pixels, and the least ratio of length to width, of a clear streak and of a doubtful one,
# which may be stubby or touch a star.
_CLEAR, _DOUBTFUL = (10, 2.4), (6, 1.5)
# A short streak's faintest point is at least this share of its brightest. Two stars that touch have a deeper
# dip between them, and together are no longer than the second figure.
_MIN_EVENNESS, _LONGEST_PAIR_PX = 0.35, 40
# A stamp that was cut around a candidate has it this near the middle.
_CENTRED_PX = 6


class _Source(NamedTuple):
    flux: float
    centre: NDArray[np.float64]  # row and column
    length_px: float
    elongation: float
    is_even: bool

    def reaches(self, length_px: float, elongation: float) -> bool:
        return self.length_px > length_px and self.elongation > elongation


def find_cutout(sigmas: NDArray[np.float32]) -> tuple[slice, slice]:
    """The part around the source in the middle, or else around the brightest streak, a short one if any.

    An item has one verdict, so an image is refused if that part leaves a short streak out.
    """
    shape, sources = np.array(sigmas.shape), sorted(_sources(sigmas), key=lambda source: -source.flux)
    streaks = [source for source in sources if source.reaches(*_CLEAR) and source.is_even]
    centred = any(np.hypot(*(source.centre - shape / 2)) < _CENTRED_PX for source in sources)
    if not streaks and not centred:
        streaks = [source for source in sources if source.reaches(*_DOUBTFUL)]
    short = [streak for streak in streaks if streak.length_px < SIDE_PX]
    centre = shape / 2 if centred or not streaks else (short or streaks)[0].centre
    top, left = low = (centre - SIDE_PX / 2).clip(0, (shape - SIDE_PX).clip(0)).astype(int)
    for streak in short:
        if (streak.centre < low).any() or (streak.centre >= low + SIDE_PX).any():
            row, column = streak.centre.round().astype(int)
            raise Unreadable(
                f"its {shape[1]}x{shape[0]} px hold several candidates, one of them {column} px from "
                f"the left and {row} from the top; send a {SIDE_PX} px cutout of each"
            )
    return slice(top, top + SIDE_PX), slice(left, left + SIDE_PX)


def _sources(sigmas: NDArray[np.float32]) -> list[_Source]:
    # Clipping keeps a hot pixel from outshining a faint streak.
    smooth = ndimage.gaussian_filter(np.nan_to_num(sigmas).clip(-10, 10), _SMOOTHING_PX)
    sky, noise = sky_level(smooth[np.isfinite(sigmas)])
    smooth -= sky
    numbers, _ = ndimage.label(smooth > _EDGE * noise, np.ones((3, 3)))
    sources = []
    for pixels in ndimage.value_indices(numbers, ignore_value=0).values():
        if (weights := smooth[pixels]).max() > _PEAK * noise and len(weights) > 2:
            places = np.array(pixels)
            centre = np.average(places, axis=1, weights=weights)
            (across, along), axes = np.linalg.eigh(np.cov(places, aweights=weights))
            length_px = np.sqrt(12 * (along - across))  # of an even line with these moments
            spine = centre[:, None] + axes[:, 1:] * np.linspace(-0.3, 0.3, 15) * length_px
            profile = ndimage.map_coordinates(smooth, spine, order=1)
            is_even = profile.min() > _MIN_EVENNESS * profile.max() or length_px > _LONGEST_PAIR_PX
            elongation = np.sqrt(along / max(across, 0.1))
            sources.append(_Source(weights.sum(), centre, length_px, elongation, is_even))
    return sources
