"""Telling a streak from what else a filter for lines finds: rows of stars, galaxies and cosmic rays."""

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from skysieve_ml.imaging.planes import Pixels
from skysieve_ml.streaks import trails
from skysieve_ml.streaks.finding import geometry, stars
from skysieve_ml.streaks.trails import Floats, Trail

MIN_SNR = 7.0
# In seeings: the width of the widest streak, and the length of a trail that is too long for one cutout.
WIDEST, LONG = 3.0, 70
# Stars seldom line up evenly for more seeings than this.
_LONGEST_BLEND = 9
# Faint stars blend into short lines. One that shows for this many seeings must be this much stronger for
# each 1% of crowding, and a longer one less so.
_BLEND, _SNR_PER_CROWDING = 4, 0.4
# Where less of a trail shows than this, what does is the rim of whatever hides the rest.
_LEAST_SHOWN = 0.35
# What the rough measure in `is_worth_a_fit` must give, as a share of the signal-to-noise that is wanted.
_ROUGH_SHARE = 0.42


class Pass(NamedTuple):
    """The frame at one resolution, and what is looked for in it."""

    sigmas: Pixels
    binning: int
    seeing_px: float
    has_stars: bool = False
    least_snr: float = MIN_SNR
    # In seeings, or in its own widths if it is wider.
    shortest: float = 2.4
    # As `sweeps.Swept` gives them.
    noise_excess: float = 1.0
    crowding: float = 0.0


def is_worth_a_fit(at: Pass, line: Floats) -> bool:
    """Whether a line still stands out, now that more has been blanked, and is narrow enough for a streak."""
    length_px = math.dist(*line)
    if length_px < 0.5 * at.shortest * at.seeing_px:
        return False
    # Half a seeing apart, out to where the widest streak has fallen to a tenth.
    samples = _samples(at, line, at.seeing_px * np.linspace(-WIDEST, WIDEST, 13))
    spine = _spine(samples[:, 5:8])
    rough_snr = spine.mean() * at.seeing_px * math.sqrt(len(spine) / 3) / at.noise_excess
    if rough_snr < _ROUGH_SHARE * _least_snr(at, spine):
        return False
    across = np.nan_to_num(samples).clip(None, 10 * spine.max()).mean(axis=0)
    is_wide = np.count_nonzero(across > across[5:8].max() / 2) > 2 * WIDEST + 1
    return not (is_wide and rough_snr > MIN_SNR)


def is_streak(at: Pass, trail: Trail) -> bool:
    """Whether it has a streak's shape and is lit all along, as a row of stars is not."""
    if trail.snr < at.least_snr or not _thinnest_px(at) < trail.width_px < WIDEST * at.seeing_px:
        return False
    if trail.length_px < at.shortest * max(at.seeing_px, 0.9 * trail.width_px):
        return False
    spine = _spine(_samples(at, np.array(trail.ends), trail.width_px * np.linspace(-0.6, 0.6, 5)))
    level, noise = np.median(spine), 0.9 * at.noise_excess / at.seeing_px
    if trail.snr < _least_snr(at, spine) or level < 0.4 * trail.flux / trail.length_px / trail.width_px:
        return False
    if trail.length_px > LONG * at.seeing_px:
        return True
    if _shown_seeings(spine) < _LEAST_SHOWN * trail.length_px / at.seeing_px:
        return False
    is_even = np.mean(spine < 0.5 * level - 1.7 * noise) < 0.15
    if not is_even or not at.has_stars:
        return bool(is_even)
    is_lumpy = spine.std() > math.hypot(1.6 * noise, 0.3 * level)
    return not is_lumpy and not _has_a_bulge(at, trail, spine, noise) and _is_unlike_stars(at, trail)


def is_clutter(at: Pass, trail: Trail) -> bool:
    """Whether what is no streak is plainly a cosmic ray, a bad column or a blend of stars."""
    is_thin, is_stubby = trail.width_px < _thinnest_px(at), trail.length_px < 4 * trail.width_px
    return trail.snr > 2 * MIN_SNR and (is_thin or is_stubby)


def is_galaxy(at: Pass, trail: Trail) -> bool:
    is_wide, is_stubby = trail.width_px >= WIDEST * at.seeing_px, trail.length_px < 4 * trail.width_px
    return trail.snr > 2 * MIN_SNR and is_wide and is_stubby


def _least_snr(at: Pass, spine: Floats) -> float:
    likeness: float = min(_BLEND / _shown_seeings(spine), 1.25) ** 1.5
    return at.least_snr * (1 + at.has_stars * likeness * _SNR_PER_CROWDING * 100 * at.crowding)


def _shown_seeings(spine: Floats) -> float:
    """How much of a line is not blank. Its spine leaves out the slopes of its ends."""
    return len(spine) / 3 + 1


def _thinnest_px(at: Pass) -> float:
    """Whatever comes through the telescope is as wide as a star, and a cosmic ray is far thinner."""
    return min(0.55 * at.seeing_px, 1.3)


def _has_a_bulge(at: Pass, trail: Trail, spine: Floats, noise: float) -> bool:
    """Whether it is wider than the stars and fades towards both ends, as an edge-on galaxy does."""
    if trail.width_px < 1.15 * at.seeing_px or len(spine) < 4:
        return False
    first, *middle, last = (quarter.mean() for quarter in np.array_split(spine, 4))
    # A quarter holds an independent sample of the noise for about every three of its steps.
    return bool(0.85 * np.mean(middle) - max(first, last) > noise * math.sqrt(12 / len(spine)))


def _is_unlike_stars(at: Pass, trail: Trail) -> bool:
    """Whether a short trail fits its pixels better than a few stars along it do, which blend into one."""
    if trail.length_px > _LONGEST_BLEND * at.seeing_px:
        return True
    ends = np.array(trail.ends)
    left, top = (ends.min(axis=0) - 1.5 * at.seeing_px).clip(0).astype(int)
    right, bottom = (ends.max(axis=0) + 1.5 * at.seeing_px + 1).astype(int)
    y, x = np.nonzero(np.isfinite(patch := at.sigmas[top:bottom, left:right]))
    values, x, y = patch[y, x].astype(float), (x + left).astype(float), (y + top).astype(float)
    along, across = geometry.offsets(np.stack([x, y], axis=-1), trail.ends)
    near = np.abs(across) < 1.5 * at.seeing_px
    if near.sum() < 10:
        return False
    as_trail = trails.model(x[near], y[near], trail.ends, trail.width_px)
    return stars.fits_better_than_stars(as_trail, along[near], across[near], values[near], at.seeing_px)


def _samples(at: Pass, ends: Floats, across: Floats) -> Floats:
    """The pixels at some distances across a line, at each third of a seeing between its ends' slopes."""
    (first, last), length_px = ends, math.dist(*ends)
    direction = (last - first) / length_px
    along = np.arange(0.4 * at.seeing_px, max(length_px - 0.3 * at.seeing_px, at.seeing_px), at.seeing_px / 3)
    places = first + along[:, None, None] * direction + across[:, None] * direction[::-1] * [-1, 1]
    return np.asarray(
        ndimage.map_coordinates(at.sigmas, [places[..., 1], places[..., 0]], order=1, mode="nearest"), float
    )


def _spine(samples: Floats) -> Floats:
    """The brightness along a line wherever it is not blank, averaged over about one square seeing."""
    spine = samples.mean(axis=1)
    spine = spine[np.isfinite(spine)]
    return np.convolve(spine, np.ones(2) / 2, "valid") if len(spine) > 1 else np.zeros(1)
