"""Streaks on the sky, as arrays. Directions are ICRS unit vectors, so 0h and the poles are not special."""

import math
from datetime import datetime, timedelta
from typing import Any

import erfa
import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial import KDTree

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Flags = NDArray[np.bool_]
Streaks = NDArray[np.void]

ARCSEC = math.radians(1 / 3600)
DAY_S = 86_400.0
# How well the time of an exposure is known at any one place on the detector.
TIMING_S = 0.3
_MJD_ORIGIN = datetime(1858, 11, 17)

STREAK = np.dtype(
    [
        # Which end is the start is unknown until the streak is linked.
        ("ends", "<f8", (2, 3)),
        # The middle of the exposure, in UTC, and its length.
        ("mjd", "<f8"),
        ("days", "<f8"),
        # The standard error of an end, in radians, along the streak and across it.
        ("along_error", "<f8"),
        ("across_error", "<f8"),
        # The error that both ends share, on each axis.
        ("place_error", "<f8"),
        # An end is hidden, so the streak may be longer than it was measured to be.
        ("partial", "?"),
    ]
)


def make_streaks(
    ends_deg: ArrayLike,
    start_mjd: ArrayLike,
    end_mjd: ArrayLike,
    along_error_arcsec: ArrayLike = 1.0,
    across_error_arcsec: ArrayLike = 0.5,
    place_error_arcsec: ArrayLike = 1.0,
    partial: ArrayLike = False,
) -> Streaks:
    """Streaks from rows of ra1, dec1, ra2 and dec2."""
    corners = np.reshape(np.asarray(ends_deg, float), (-1, 2, 2))
    streaks = np.zeros(len(corners), STREAK)
    streaks["ends"] = direction(corners[..., 0], corners[..., 1])
    streaks["mjd"], streaks["days"] = np.add(start_mjd, end_mjd) / 2, np.subtract(end_mjd, start_mjd)
    streaks["along_error"] = np.multiply(along_error_arcsec, ARCSEC)
    streaks["across_error"] = np.multiply(across_error_arcsec, ARCSEC)
    streaks["place_error"] = np.multiply(place_error_arcsec, ARCSEC)
    streaks["partial"] = partial
    return streaks


def time_of(mjd: float) -> datetime:
    """The UTC time, to the millisecond."""
    return _MJD_ORIGIN + timedelta(milliseconds=round(float(mjd) * DAY_S * 1000))


def mjd_of(time: datetime) -> float:
    return (time - _MJD_ORIGIN) / timedelta(days=1)


def direction(ra_deg: ArrayLike, dec_deg: ArrayLike) -> Floats:
    return np.asarray(erfa.s2c(np.radians(ra_deg), np.radians(dec_deg)))


def ra_dec(vectors: Floats) -> Floats:
    """Right ascension, from 0 to 360, and declination, in degrees along the last axis."""
    ra, dec = erfa.c2s(vectors)
    return np.stack([np.degrees(ra) % 360, np.degrees(dec)], -1)


def dot(a: Floats, b: Floats) -> Floats:
    return np.asarray(np.einsum("...i,...i", a, b))


def norm(vectors: Floats) -> Floats:
    return np.sqrt(dot(vectors, vectors))


def unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.maximum(norm(vectors), 1e-300)[..., None])


def separation(a: Floats, b: Floats) -> Floats:
    """The angle between unit vectors, in radians."""
    return np.asarray(2 * np.arctan2(norm(a - b), norm(a + b)))


def east_north(at: Floats) -> tuple[Floats, Floats]:
    ra = np.arctan2(at[..., 1], at[..., 0])
    east = np.stack([-np.sin(ra), np.cos(ra), np.zeros_like(ra)], -1)
    return east, np.cross(at, east)


def position_angle_deg(at: Floats, towards: Floats) -> Floats:
    """The angle of a vector on the sky, from north through east."""
    east, north = east_north(at)
    return np.asarray(np.degrees(np.arctan2(dot(towards, east), dot(towards, north))) % 360)


def offsets(vectors: Floats, centre: Floats) -> Floats:
    """Places east and north of a centre, in radians, on a map that keeps distances from it true."""
    flat = np.stack([vectors @ axis for axis in east_north(centre)], -1)
    return np.asarray(unit(flat) * separation(vectors, centre)[..., None])


def middles(streaks: Any) -> Floats:
    return unit(streaks["ends"].sum(-2))


def spans(streaks: Any) -> Floats:
    """The vector from each streak's first end to its second."""
    return np.asarray(streaks["ends"][..., 1, :] - streaks["ends"][..., 0, :])


def lengths(streaks: Any) -> Floats:
    return norm(spans(streaks))


def rates(streaks: Any) -> Floats:
    """Radians a day."""
    return np.asarray(lengths(streaks) / streaks["days"])


def errors(streaks: Streaks) -> tuple[Floats, Floats]:
    """The errors of the streaks' middles and of their spans, each with a row for along and one for across."""
    ends = np.array([streaks["along_error"], streaks["across_error"]])
    shared = np.hypot(streaks["place_error"], np.outer([TIMING_S / DAY_S, 0], rates(streaks)))
    return np.hypot(ends / math.sqrt(2), shared), ends * math.sqrt(2)


def exposures(streaks: Streaks) -> tuple[Floats, Indices]:
    """The exposures' times in order, and the exposure of each streak. Times within 0.1 s are one."""
    order = np.argsort(streaks["mjd"], kind="stable")
    times = streaks["mjd"][order]
    first = np.diff(times, prepend=-np.inf) > 0.1 / DAY_S
    numbers = np.empty(len(order), np.intp)
    numbers[order] = first.cumsum() - 1
    return times[first], numbers


def grouped(labels: NDArray[np.integer]) -> list[Indices]:
    """The indices that share each label, in the order of the labels."""
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1) if len(labels) else []


def headings(track: Streaks) -> Floats:
    """The direction in which a track, in order of time, was moving at each of its streaks."""
    places = middles(track)
    steps = np.vstack([places[1:], places[-1:]]) - np.vstack([places[:1], places[:-1]])
    return unit(steps - dot(steps, places)[:, None] * places)


def track_rates(track: Streaks) -> Floats:
    """A track's rate at each of its streaks, in order of time, from the places of those before and after."""
    before, after = (np.arange(len(track)) + np.array([[-1], [1]])).clip(0, len(track) - 1)
    places = middles(track)
    return np.asarray(
        separation(places[before], places[after]) / (track["mjd"][after] - track["mjd"][before])
    )


def is_whole(track: Streaks) -> Flags:
    """Whether each streak of a directed track shows both its ends, and fits the track's motion."""
    expected = headings(track) * (track_rates(track) * track["days"])[:, None]
    allowed = 4 * errors(track)[1][0] + 0.12 * norm(expected)
    return np.asarray(~track["partial"] & (norm(spans(track) - expected) < allowed))


def directed(track: Streaks) -> Streaks:
    """A track of two or more exposures in order of time, with each streak's start as its first end."""
    track = track[np.argsort(track["mjd"], kind="stable")]
    backwards = dot(spans(track), headings(track)) < 0
    track["ends"][backwards] = track["ends"][backwards, ::-1]
    return track


def within(
    streaks: Streaks, exposure: Indices, at: Floats, when: Indices, radii: Floats
) -> tuple[Indices, Indices]:
    """Each place that has a streak of its own exposure within its radius, and that streak."""
    # Exposures are set far apart on a fourth axis.
    tree = KDTree(np.column_stack([middles(streaks), 3 * exposure]), balanced_tree=False)
    found = tree.query_ball_point(np.column_stack([at, 3 * when]), np.minimum(radii, 2))
    places = np.repeat(np.arange(len(at)), [len(each) for each in found])
    return places, np.array([index for each in found for index in each], np.intp)


def points_along(streaks: Streaks, velocity: Floats, slack: float) -> Flags:
    """Whether each streak lies along a velocity, to within its errors and `slack` radians."""
    sideways = norm(np.cross(spans(streaks), unit(velocity)))
    return np.asarray(sideways < 4 * math.sqrt(2) * streaks["across_error"] + slack * lengths(streaks))
