"""Where catalogued objects were in a night's exposures, and which streaks are theirs."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicHermiteSpline
from scipy.spatial import KDTree

from skysieve_ml.contract import Progress
from skysieve_ml.orbits.elements import (
    AU_KM,
    KM_S,
    YEAR,
    Orbits,
    can_be_followed,
    is_simulated_impactor,
    mean_motion,
    semi_major_axis,
)
from skysieve_ml.progress import during
from skysieve_ml.tracks import sky, stations
from skysieve_ml.tracks.motion import as_seen
from skysieve_ml.tracks.sky import ARCSEC, Flags, Floats, Indices, Streaks
from skysieve_ml.tracks.stations import MJD_ZERO, Station

_OBLIQUITY = 84_381.448 * ARCSEC
TO_EQUATOR = np.array(
    [
        [1, 0, 0],
        [0, math.cos(_OBLIQUITY), math.sin(_OBLIQUITY)],
        [0, -math.sin(_OBLIQUITY), math.cos(_OBLIQUITY)],
    ]
)
# A catalogue's error is steady in distance, not in angle. This much is allowed beyond its rounding.
_LEAST_DOUBT_AU, _LEAST_DOUBT = 1500 / AU_KM, 10 * ARCSEC
# An orbit that is less certain than this could be matched with anything.
_MOST_DOUBT_AU, _MOST_DOUBT = 30_000 / AU_KM, math.radians(0.5)
_MOST_YEARS = 50
# Hardly any object passes the Earth faster.
_FASTEST = 40 * KM_S
_KNOT_DAYS = 0.02


class Passes(NamedTuple):
    """A row for each object in each exposure."""

    orbit: Indices
    exposure: Indices
    direction: Floats
    # Radians a day.
    velocity: Floats
    distance_au: Floats
    # How far from this direction the object may truly be, in radians.
    tolerance: Floats
    # The V magnitude, which is NaN where the catalogue has no H.
    magnitude: Floats


class Match(NamedTuple):
    streak: int
    orbit: int
    offset_arcsec: float
    length_arcsec: float
    distance_au: float
    magnitude: float


def reach_au(rate: float) -> float:
    """The greatest distance at which an object can move this many radians a day."""
    return _FASTEST / max(rate, 1e-6)


def doubt_au(orbits: Orbits, mjd: float) -> Floats:
    """How far the rounding of its elements may have moved each object by a date."""
    a = np.abs(semi_major_axis(orbits)).clip(0.3, 50)
    turned = np.radians(mean_motion(a)) * np.abs(orbits["epoch"] - MJD_ZERO - mjd)
    size, e, *angles, timing = orbits["rounding"].astype(float).T
    shifts = [size * a * (1 + 1.5 * turned), e * a, *np.radians(angles), timing * 35 * KM_S]
    return np.asarray(np.sqrt(np.square(shifts).sum(0)))


def can_identify(orbits: Orbits, mjd: float) -> Flags:
    """Whether each orbit is of a real object, and precise enough to say where it was on a date."""
    timely = np.abs(orbits["epoch"] - MJD_ZERO - mjd) < _MOST_YEARS * YEAR
    real = can_be_followed(orbits) & ~is_simulated_impactor(orbits)
    return np.asarray(real & timely & (doubt_au(orbits, mjd) < _MOST_DOUBT_AU))


def nights(mjd: Floats) -> list[Indices]:
    """Times in groups that each span less than a day, in order of time."""
    labels, start = np.zeros(len(mjd), np.intp), -np.inf
    times, inverse = np.unique(mjd, return_inverse=True)
    for index, time in enumerate(times.tolist()):
        if time - start > 0.7:
            labels[index], start = 1, time
    return sky.grouped(labels[: len(times)].cumsum()[inverse])


def identify(
    orbits: Orbits, streaks: Streaks, station: Station, slowest: float, progress: Progress
) -> list[Match]:
    """The streaks that lie where an object was, and point its way. `slowest` is in radians a day.

    Every orbit is carried to each night by the quick model, and the few that pass near a streak by the
    precise.
    """
    groups = nights(streaks["mjd"])
    if not groups:
        return []
    usable = np.flatnonzero(can_identify(orbits, float(np.median(streaks["mjd"]))))
    dates = [float(streaks["mjd"][night].min() + streaks["mjd"][night].max()) / 2 for night in groups]
    # Nights are taken from the catalogue's epoch outward, so that no stretch of time is flown twice.
    epoch = float(np.median(orbits["epoch"][usable])) - MJD_ZERO if len(usable) else 0.0
    order = np.argsort(dates)[:: -1 if epoch > np.mean(dates) else 1].tolist()
    quick, precise = _Swarm(orbits[usable], precise=False), _Swarm(orbits[usable], precise=True)
    matches = []
    for step, index in enumerate(order):
        night, share = groups[index], during(progress, step / len(order), (step + 1) / len(order))
        near = _near_streaks(
            quick.at(dates[index], np.arange(len(usable)), share), streaks[night], dates[index], slowest
        )
        times, exposure = sky.exposures(streaks[night])
        if len(near):
            passes = _passes(precise, near, times, station, during(share, 1, 1))
            for match in matches_of(passes, streaks[night], exposure):
                matches.append(
                    match._replace(streak=int(night[match.streak]), orbit=int(usable[match.orbit]))
                )
    return matches


class _Swarm:
    """Orbits whose states are each kept at the last date that was asked for."""

    def __init__(self, orbits: Orbits, *, precise: bool) -> None:
        # The integrator needs numba, which the web process must start without.
        from skysieve_ml.orbits.dynamics import kepler, planets

        self.orbits, self.model = orbits, planets.PRECISE if precise else planets.BULK
        self.states, self.epochs = kepler.to_states(orbits), np.array(orbits["epoch"])
        self.flying = np.ones(len(orbits), bool)

    def at(self, mjd: float, which: Indices, progress: Progress) -> Floats:
        """States from the Earth's centre in ICRS axes, which are NaN for an object that has hit something."""
        from skysieve_ml.orbits.dynamics.encounters import FLYING
        from skysieve_ml.orbits.dynamics.stepper import fly

        jd, alive = float(stations.terrestrial_time(mjd)) + MJD_ZERO, which[self.flying[which]]
        flight = fly(self.model, self.states[alive], self.epochs[alive], jd, progress)
        self.states[alive], self.epochs[alive], self.flying[alive] = flight.states, jd, flight.fate == FLYING
        states = (self.states[which].reshape(-1, 2, 3) @ TO_EQUATOR) - np.array(stations.earth(mjd))
        return np.where(self.flying[which, None, None], states, np.nan)


def _near_streaks(states: Floats, streaks: Streaks, mjd: float, slowest: float) -> Indices:
    """The objects that move fast enough to streak, and pass within reach of some streak during the night."""
    distance, speed = sky.norm(states[:, 0]), sky.norm(states[:, 1]) + 0.5 * KM_S
    # The quick model can be this far out after a close approach, which is well over the parallax.
    slack_au = 5e-4
    travel = speed * np.abs(streaks["mjd"] - mjd).max() + slack_au
    fast = np.flatnonzero(speed > slowest * (distance - travel))
    if not len(fast):
        return fast
    nearest, _ = KDTree(sky.middles(streaks), balanced_tree=False).query(sky.unit(states[fast, 0]))
    reach = travel[fast] / distance[fast]
    return np.asarray(fast[(nearest < 1.5 * reach) | (reach > 1)])


def _passes(swarm: _Swarm, which: Indices, times: Floats, station: Station, progress: Progress) -> Passes:
    knots = np.linspace(times[0] - 1e-3, times[-1] + 1e-3, 2 + int(np.ptp(times) / _KNOT_DAYS))
    # Each flight first works out where the planets are, which is slow, so only close objects get every knot.
    states = swarm.at(knots[0], which, progress)
    if not np.any(sky.norm(states[:, 0]) < 0.002 + sky.norm(states[:, 1]) * np.ptp(knots)):
        knots = knots[[0, -1]]
    table = np.array([states, *(swarm.at(knot, which, progress) for knot in knots[1:].tolist())])
    alive = np.isfinite(table).all((0, 2, 3))
    which, table = which[alive], table[:, alive]
    path = CubicHermiteSpline(knots - knots[0], table[:, :, 0], table[:, :, 1])
    earth, earth_velocity = stations.earth(times.mean())
    step = 1e-5

    def seen(mjd: Floats) -> Floats:
        days = mjd - knots[0]
        return as_seen(path(days), path(days, 1), station.position(mjd)[:, None], earth_velocity)

    away = seen(times)
    distance, velocity = (
        sky.norm(away),
        (sky.unit(seen(times + step)) - sky.unit(seen(times - step))) / (2 * step),
    )
    doubt = _LEAST_DOUBT_AU + 2 * doubt_au(swarm.orbits[which], float(times.mean()))
    columns = (
        *np.broadcast_arrays(which, np.arange(len(times))[:, None]),
        sky.unit(away),
        velocity,
        distance,
        np.minimum(_LEAST_DOUBT + doubt / distance, _MOST_DOUBT),
        _magnitude(swarm.orbits["H"][which].astype(float), away + earth, away),
    )
    return Passes._make(column.reshape(-1, *column.shape[2:]) for column in columns)


def ephemeris(orbits: Orbits, times: Floats, station: Station) -> Passes:
    """Where some objects are at times, in order, that lie within one night."""
    return _passes(_Swarm(orbits, precise=True), np.arange(len(orbits)), times, station, lambda *_: None)


def _magnitude(h: Floats, from_sun: Floats, from_earth: Floats) -> Floats:
    """The H, G law of Bowell et al. (1989), with the usual slope of 0.15."""
    half_phase = np.tan(sky.separation(sky.unit(from_sun), sky.unit(from_earth)) / 2)
    lit = 0.85 * np.exp(-3.33 * half_phase**0.63) + 0.15 * np.exp(-1.87 * half_phase**1.22)
    return np.asarray(
        h + 5 * np.log10(sky.norm(from_sun) * sky.norm(from_earth)) - 2.5 * np.log10(lit + 1e-12)
    )


def matches_of(passes: Passes, streaks: Streaks, exposure: Indices) -> Iterator[Match]:
    """Every streak that could be a passing object's, or a piece of it."""
    days = np.zeros(exposure.max() + 1)
    days[exposure] = streaks["days"]
    lengths = sky.norm(passes.velocity) * days[passes.exposure]
    rows, found = sky.within(
        streaks, exposure, passes.direction, passes.exposure, passes.tolerance + lengths / 2
    )
    near, expected = streaks[found], lengths[rows]
    measured, slack = sky.lengths(near), 4 * math.sqrt(2) * near["along_error"] + 0.1 * expected
    fits = (
        sky.points_along(near, passes.velocity[rows], 0.1)
        & (measured < 1.3 * expected + slack)
        & (measured > 0.2 * expected)
    )
    offsets = sky.separation(sky.middles(near), passes.direction[rows])
    for at in np.flatnonzero(fits).tolist():
        row = rows[at]
        facts = offsets[at] / ARCSEC, expected[at] / ARCSEC, passes.distance_au[row], passes.magnitude[row]
        yield Match(int(found[at]), int(passes.orbit[row]), *map(float, facts))
