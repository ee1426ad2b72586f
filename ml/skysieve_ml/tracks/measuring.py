"""A streak's ends on the sky, from the pipeline's fit and our own fit to its cutout.

A ZTF cutout has no WCS, but its centre is the middle of the pipeline's streak, to the nearest pixel. The
streak itself is often a pixel from there, and now and then five, so our fit gives the better place. It also
says whether there is a streak at all, and whether it runs on past the pipeline's ends or stops before them.
"""

import math
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy import ndimage
from scipy.sparse import coo_array, csgraph
from scipy.spatial import KDTree

from skysieve_ml.imaging.rendering import GREY_PER_SIGMA, SIDE_PX, SKY, Grey, masked
from skysieve_ml.streaks import trails
from skysieve_ml.tracks import sky
from skysieve_ml.tracks.sky import ARCSEC, Floats, Indices, Streaks

ZTF_PIXEL_ARCSEC = 1.012
# Where the pipeline puts a candidate in a whole cutout, as (x, y), and how far off it can be.
CENTRE, _CENTRE_SLACK_PX = (79.0, 77.7), 6
_BLACK = SKY / GREY_PER_SIGMA - 0.1
# Noise and the sky's own unevenness reach these, as a signal-to-noise and as a peak in sky sigmas.
_MIN_SNR, _MIN_PEAK = 6.0, 0.8
_MAX_WIDTH_PX = 9.0
# Two fits whose lengths are this close agree, and the pipeline's stands, since it saw the unclipped pixels.
_AGREEMENT_PX = 3.0
# What a fit's own errors leave out, such as changes in seeing and brightness during the exposure.
_ALONG_FLOOR_ARCSEC, _ACROSS_FLOOR_ARCSEC = 0.5, 0.22
# The error of a frame's astrometry, and that of a cutout's centre, which is rounded to a pixel.
_FRAME_ARCSEC, _CUTOUT_ARCSEC = 0.2, 0.35
# Two candidates of one exposure are pieces of one streak if they lie this close to one line.
_SAME_LINE = 3.5 * ARCSEC
# The gap between two such pieces is no longer than this.
_MAX_GAP = 25 * ARCSEC


@dataclass(frozen=True)
class Measurement:
    # These are ra1, dec1, ra2 and dec2.
    ends_deg: tuple[float, ...]
    along_error_arcsec: float = 1.0
    across_error_arcsec: float = 0.5
    place_error_arcsec: float = 1.0
    partial: bool = False
    snr: float | None = None
    width_arcsec: float | None = None


def with_errors(ends_deg: tuple[float, ...], along_arcsec: float, across_arcsec: float) -> Measurement:
    """A measurement whose errors are a fit's own, with what any fit leaves out."""
    along, across = (
        math.hypot(along_arcsec, _ALONG_FLOOR_ARCSEC),
        math.hypot(across_arcsec, _ACROSS_FLOOR_ARCSEC),
    )
    return Measurement(ends_deg, along, across, _FRAME_ARCSEC)


def measure_ztf(cutout: Grey, ends_deg: tuple[float, ...]) -> Measurement | None:
    """The streak at a candidate's own place, or None if there is none, whatever else the cutout shows."""
    sigmas = (SKY - cutout.astype(float)) / GREY_PER_SIGMA
    sigmas[masked(cutout) & (cutout > 0)] = np.nan
    sigmas -= np.nanmedian(sigmas) if np.isfinite(sigmas).any() else 0
    given = sky.direction(ends_deg[::2], ends_deg[1::2])
    middle = sky.unit(given.sum(0))
    east, north = sky.east_north(middle)
    # Right ascension grows to the left, and declination downward.
    axes = np.array([-east, north]) * ZTF_PIXEL_ARCSEC * ARCSEC
    span = np.linalg.lstsq(axes.T, given[1] - given[0])[0]
    # North leans in a quadrant that lies east or west of the camera's axis, more so near the pole.
    lean = math.radians(0.3 + 2 * min(abs(math.tan(math.radians(ends_deg[1]))), 10))
    centre, guess = _locate(sigmas, span, lean)
    trail = trails.fit(sigmas, ((guess[0, 0], guess[0, 1]), (guess[1, 0], guess[1, 1])), ceiling=_BLACK)
    if trail is None or not _is_streak_at(trail, centre) or _turn(trail, span) > 0.25 + 2 * lean:
        # The pipeline's angle may not be the cutout's, and then nothing can be added to its fit.
        trail = trails.fit(sigmas, ceiling=_BLACK)
        there = trail is not None and trail.snr > 1.5 * _MIN_SNR and _is_streak_at(trail, centre)
        return Measurement(ends_deg) if there else None

    given_length, length, offset = float(sky.norm(span)), trail.length_px, np.array(trail.middle) - centre
    partial, heading = not all(trail.ends_seen), sky.unit(np.subtract(*trail.ends[::-1]))
    if abs(length - given_length) < max(_AGREEMENT_PX, 2 * math.hypot(*trail.along_errors_px)):
        length = given_length
    elif not _overrules(trail, sigmas, centre, given_length):
        length, offset = given_length, offset - (offset @ heading) * heading
    # Our angle is the better one, as far as the cutout's own orientation is known.
    trust = 1 / (1 + (lean * given_length / 0.7) ** 2)
    heading = sky.unit(trust * heading * np.sign(heading @ span) + (1 - trust) * sky.unit(span))
    ends = sky.ra_dec(middle + (offset + np.outer([-length / 2, length / 2], heading)) @ axes)
    errors = (
        ZTF_PIXEL_ARCSEC * min(max(each), 5) for each in (trail.along_errors_px, trail.across_errors_px)
    )
    return replace(
        with_errors(tuple(ends.ravel().tolist()), *errors),
        place_error_arcsec=_CUTOUT_ARCSEC,
        partial=partial,
        snr=trail.snr,
        width_arcsec=trail.width_px * ZTF_PIXEL_ARCSEC,
    )


def _overrules(trail: trails.Trail, sigmas: Floats, centre: Floats, given_length: float) -> bool:
    """Whether the stretches that the two fits dispute bear ours out.

    What ours adds must be lit from end to end, which a star on the line is not. What ours leaves out must be
    dark, which the faint part of a tumbling asteroid's streak is not.
    """
    heading = sky.unit(np.subtract(*trail.ends[::-1]))
    steps = np.arange(-SIDE_PX, SIDE_PX, 0.5)
    places = trail.middle + steps[:, None] * heading
    band = places + np.multiply.outer([-0.3, 0, 0.3], trail.width_px * heading[::-1] * [-1, 1])[:, None]
    light = ndimage.map_coordinates(sigmas, band.T[::-1], order=1, cval=np.nan).mean(1)
    ours, theirs = np.abs(steps) < trail.length_px / 2, np.abs((places - centre) @ heading) < given_length / 2
    longer, shown = trail.length_px > given_length, np.isfinite(light)
    disputed, agreed = light[shown & (ours ^ theirs) & (ours == longer)], light[shown & ours & theirs]
    if min(len(disputed), len(agreed)) < 4:
        return False
    level = np.median(agreed)
    if longer:
        return bool(np.quantile(disputed, 0.35) > 0.3 * level - 0.2 and np.median(disputed) < 2.5 * level + 1)
    return all(trail.ends_seen) and disputed.mean() + 5 / math.sqrt(len(disputed)) < 0.15 * level


def _locate(sigmas: Floats, span: Floats, lean: float) -> tuple[Floats, Floats]:
    """The candidate's place in its cutout, and the ends of the brightest line like the pipeline's near it.

    A cutout that the detector's edge has cropped does not say on which side, so both are tried.
    """
    sides = zip(CENTRE, sigmas.shape[::-1], strict=True)
    centres = np.array(list(product(*({place, place - (SIDE_PX - side)} for place, side in sides))))
    length = min(max(float(sky.norm(span)), 6), SIDE_PX)
    angles = math.atan2(span[1], span[0]) + np.linspace(-2, 2, 9) * (lean + 0.02)
    along = np.stack([np.cos(angles), np.sin(angles)], -1)[:, None, None]
    aside = np.arange(-_CENTRE_SLACK_PX, _CENTRE_SLACK_PX + 0.1, 0.75)
    steps = np.linspace(-length / 2, length / 2, math.ceil(length))
    lines = (
        centres[:, None, None, None]
        + aside[:, None, None] * along[..., ::-1] * [-1, 1]
        + steps[:, None] * along
    )
    values = ndimage.map_coordinates(np.nan_to_num(sigmas).clip(-4, 4), lines.T[::-1], order=1).T
    snr = values.sum(-1) / math.sqrt(len(steps)) - np.abs(aside) / 2
    best = np.unravel_index(snr.argmax(), snr.shape)
    return centres[best[0]], lines[best][[0, -1]]


def _is_streak_at(trail: trails.Trail, centre: Floats) -> bool:
    first, second = np.array(trail.ends) - centre
    nearest = first + (second - first) * np.clip(
        -first @ (second - first) / max(trail.length_px, 1) ** 2, 0, 1
    )
    shaped = trail.width_px < min(_MAX_WIDTH_PX, trail.length_px) and trail.peak >= _MIN_PEAK
    return bool(trail.snr >= _MIN_SNR and shaped and sky.norm(nearest) <= _CENTRE_SLACK_PX + 1)


def _turn(trail: trails.Trail, span: Floats) -> float:
    return math.acos(min(abs(float(sky.unit(np.subtract(*trail.ends)) @ sky.unit(span))), 1))


def merge(candidates: Streaks) -> tuple[Streaks, Indices]:
    """The distinct streaks among some candidates, and the one that each candidate is or is a piece of."""
    if not len(candidates):
        return candidates, np.zeros(0, np.intp)
    _, exposure = sky.exposures(candidates)
    middles, lengths = sky.middles(candidates), sky.lengths(candidates)
    tree = KDTree(np.column_stack([middles, exposure]))
    pairs = tree.query_pairs(min(lengths.max(), 0.01) + _MAX_GAP, output_type="ndarray")
    long, short = np.where((lengths[pairs[:, 0]] >= lengths[pairs[:, 1]])[:, None], pairs, pairs[:, ::-1]).T
    heading = sky.unit(sky.spans(candidates))[long]
    away = candidates["ends"][short] - middles[long, None]
    along = sky.dot(away, heading[:, None])
    aside = np.abs(sky.dot(away, np.cross(middles[long], heading)[:, None]))
    near = np.abs(along.mean(1)) < (lengths[long] + lengths[short]) / 2 + _MAX_GAP
    same = near & (aside < _SAME_LINE + 0.04 * np.abs(along)).all(1)
    links = coo_array((np.ones(same.sum()), (long[same], short[same])), (len(candidates),) * 2)
    _, labels = csgraph.connected_components(links, directed=False)
    streaks = np.concatenate([_joined(candidates[pieces]) for pieces in sky.grouped(labels)])
    return streaks, labels.astype(np.intp)


def _joined(pieces: Streaks) -> Streaks:
    """The best measured of some pieces that covers them all, or else a streak between their furthest ends."""
    if len(pieces) == 1:
        return pieces
    ends, lengths = pieces["ends"].reshape(-1, 3), sky.lengths(pieces)
    along = ends @ sky.unit(sky.spans(pieces)[lengths.argmax()])
    covering = pieces[lengths > np.ptp(along) - _SAME_LINE]
    if len(covering):
        return np.asarray(covering[[covering["along_error"].argmin()]])
    whole = pieces[[pieces["along_error"].argmax()]]
    whole["ends"] = ends[[along.argmin(), along.argmax()]]
    return whole
