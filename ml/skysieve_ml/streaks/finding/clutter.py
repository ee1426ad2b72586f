"""What a cutout holds besides its candidate. The networks would miss a faint streak among stars."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from skysieve_ml.imaging.planes import Pixels
from skysieve_ml.imaging.rendering import sky_level
from skysieve_ml.streaks import trails
from skysieve_ml.streaks.finding import geometry, glow
from skysieve_ml.streaks.finding.search import OTHER_LIGHT, STARS
from skysieve_ml.streaks.trails import Trail

# Beside the search's own flags, for where a brighter streak crosses the candidate.
CROSSING = 3
# A star's spikes and bleeding are far fainter than it is. A source so many times brighter may cause a trail.
_CAUSE = 100
_GLOW_BLOCK_SEEINGS = 3


def of(
    sigmas: Pixels, trail: Trail, blanked: NDArray[np.uint8], seeing_px: float, *, has_stars: bool
) -> Pixels:
    """What to subtract from a cutout: its glow, and whatever the search hid from the trail's fit.

    Plain sky is left in the place of a hidden source, with the fitted trail where that crosses it.
    """
    own, is_shown = np.zeros(sigmas.shape, bool), np.isfinite(sigmas)
    geometry.paint(own, trail, True)
    hidden = (blanked > 0) & is_shown
    is_sky = is_shown & ~hidden & ~own
    if not is_sky.any():
        return np.zeros_like(sigmas)
    alone = sigmas - glow.of_sky(sigmas, is_sky, round(_GLOW_BLOCK_SEEINGS * seeing_px))
    # In a difference image, a "star" is a fault of the subtraction, and the trail may be a part of it.
    kept = _touching(is_shown & np.isin(blanked, [OTHER_LIGHT] if has_stars else [OTHER_LIGHT, STARS]), own)
    y, x = np.nonzero(hidden & ~kept & ~_possible_causes(sigmas, trail, is_shown & (blanked == STARS), own))
    noise = np.random.default_rng(0).normal(*sky_level(alone[is_sky]), len(x))
    alone[y, x] = noise + trail.flux * trails.model(
        x.astype(float), y.astype(float), trail.ends, trail.width_px
    )
    return np.nan_to_num(sigmas - alone)


def _touching(flags: NDArray[np.bool_], own: NDArray[np.bool_]) -> NDArray[np.bool_]:
    patches, _ = ndimage.label(flags | own)
    return flags & np.isin(patches, patches[own])


def _possible_causes(
    sigmas: Pixels, trail: Trail, hidden: NDArray[np.bool_], own: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """The very bright sources that the trail touches and points at, as a spike or a bleeding column does."""
    patches, _ = ndimage.label(hidden)
    y, x = np.nonzero(hidden & (sigmas > _CAUSE * max(trail.peak, 1)))
    _, across = geometry.offsets(np.stack([x, y], axis=-1), trail.ends)
    in_line = patches[y, x][np.abs(across) < trail.width_px]
    return np.isin(patches, np.intersect1d(in_line, patches[own]))
