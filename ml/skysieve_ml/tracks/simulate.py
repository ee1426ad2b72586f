"""Made-up nights of streaks, for the demo, the tests and the benchmarks."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from sgp4.api import WGS72, Satrec
from sgp4.exporter import export_tle

from skysieve_ml.orbits.elements import KM_S, Orbits, from_states
from skysieve_ml.tracks import satellites, sky, stations
from skysieve_ml.tracks.catalogues import TO_EQUATOR
from skysieve_ml.tracks.motion import Forces, as_seen
from skysieve_ml.tracks.satellites import Satellite
from skysieve_ml.tracks.sky import ARCSEC, DAY_S, Floats, Indices, Streaks
from skysieve_ml.tracks.stations import MJD_ZERO, Station

EXPOSURE_DAYS = 30 / DAY_S
_CADENCE_DAYS = 43 / DAY_S
# A field as wide as ZTF's, which covers 47 square degrees.
_FIELD_RADIUS = math.radians(3.9)


class Night(NamedTuple):
    streaks: Streaks
    # The object that made each streak, or -1 for a false candidate.
    objects: Indices


class Flyby(NamedTuple):
    """An object's state from the Earth's centre at a UTC time."""

    mjd: float
    state: Floats

    def directions(self, station: Station, mjd: Floats) -> Floats:
        days = np.ravel(mjd) - self.mjd
        forces, earth_velocity = (
            Forces(self.mjd, min(days.min(), 0), max(days.max(), 0)),
            stations.earth(self.mjd)[1],
        )
        steps = 3 + int(np.abs(days).max() / 0.05)
        states = np.array([forces.carry(self.state[None], np.linspace(0, day, steps))[-1, 0] for day in days])
        away = as_seen(states[:, 0], states[:, 1], station.position(np.ravel(mjd)), earth_velocity)
        return sky.unit(away).reshape(*np.shape(mjd), 3)

    def streaks(self, station: Station, starts: Floats) -> Streaks:
        """Its exact streaks, start first, in exposures that start at these times."""
        ends = self.directions(station, np.column_stack([starts, starts + EXPOSURE_DAYS]))
        return sky.make_streaks(sky.ra_dec(ends), starts, starts + EXPOSURE_DAYS, 0.7, 0.3, 0.35)

    def orbit(self) -> Orbits:
        state = (self.state + np.array(stations.earth(self.mjd))) @ TO_EQUATOR.T
        return from_states(state.reshape(1, 6), float(stations.terrestrial_time(self.mjd)) + MJD_ZERO)


def flyby(
    station: Station,
    mjd: float,
    at: Floats,
    rate_deg_per_day: float,
    angle_deg: float,
    speeds_km_s: tuple[float, float] = (7, 3),
) -> Flyby:
    """An object that is seen at a place, with speeds across the line of sight and along it."""
    east, north = sky.east_north(at)
    heading = math.sin(math.radians(angle_deg)) * east + math.cos(math.radians(angle_deg)) * north
    across, along = np.multiply(speeds_km_s, KM_S)
    place = station.position(mjd) + at * across / math.radians(rate_deg_per_day)
    return Flyby(mjd, np.array([place, across * heading + along * at]))


def zenith(station: Station, mjd: float) -> Floats:
    return sky.unit(station.position(mjd))


def high_satellite(station: Station, mjd: float) -> Satellite:
    """A spent rocket in a six-day orbit, which is overhead, and slow enough to pass for an asteroid."""
    ra, dec = np.radians(sky.ra_dec(zenith(station, mjd)))
    record = Satrec()
    # It is at its furthest from the equator, a quarter turn from its node. SGP4 counts days from 1949-12-31.
    angles = 0.0, abs(dec), math.copysign(math.pi / 2, dec) % math.tau
    node, turn_a_minute = (ra - angles[2]) % math.tau, math.tau / (6 * 1440)
    record.sgp4init(WGS72, "i", 99001, mjd - 33281, 0, 0, 0, 0.001, *angles, turn_a_minute, node)
    (satellite,) = satellites.read_elements("\n".join(["SIMULATED BOOSTER", *export_tle(record)]))
    return satellite


def satellite_streaks(satellite: Satellite, station: Station, starts: Floats) -> Streaks:
    ends = [
        satellites.seen_from([satellite.record], station, starts + days)[0] for days in (0, EXPOSURE_DAYS)
    ]
    return sky.make_streaks(sky.ra_dec(np.stack(ends, 1)), starts, starts + EXPOSURE_DAYS, 0.7, 0.3, 0.35)


def measured(streaks: Streaks, rng: Generator, short_share: float = 0.0) -> Streaks:
    """Streaks with their errors, with their ends in either order, and with some cut short."""
    streaks, count = streaks.copy(), len(streaks)
    ends, forward = streaks["ends"], sky.unit(sky.spans(streaks))
    ends[:, 1] -= (
        sky.spans(streaks) * ((rng.random(count) < short_share) * rng.uniform(0.2, 0.6, count))[:, None]
    )
    for axis, error in ((forward, "along_error"), (np.cross(ends[:, 0], forward), "across_error")):
        noise = streaks[error] * rng.normal(size=(2, count)) + streaks["place_error"] * rng.normal(size=count)
        ends += noise.T[..., None] * axis[:, None]
    streaks["ends"] = sky.unit(np.where(rng.random((count, 1, 1)) < 0.5, ends, ends[:, ::-1]))
    return streaks


def _near(rng: Generator, centres: Floats, radius: float) -> Floats:
    """Places spread evenly within a radius of each centre."""
    sideways = sky.unit(np.cross(centres, rng.normal(size=centres.shape)))
    angle = radius * np.sqrt(rng.random((*centres.shape[:-1], 1)))
    return np.asarray(centres * np.cos(angle) + sideways * np.sin(angle))


def _rates_deg_per_day(rng: Generator, count: int) -> Floats:
    """Streaks of 10 px or more, whose lengths follow those that ZTF finds."""
    return (10 + rng.gamma(1.6, 12, count)) / 1.235


def scattered(rng: Generator, centres: Floats, radius: float, starts: Floats) -> Streaks:
    """A false candidate near each centre, pointing any way, in the exposure that starts at each time."""
    middles = _near(rng, centres, radius)
    lengths = np.radians(_rates_deg_per_day(rng, len(starts))) * EXPOSURE_DAYS
    halves = sky.unit(np.cross(middles, rng.normal(size=middles.shape))) * lengths[:, None] / 2
    ends = sky.ra_dec(np.stack([middles - halves, middles + halves], 1))
    return sky.make_streaks(ends, starts, starts + EXPOSURE_DAYS, 0.7, 0.3, 0.35)


def night(
    rng: Generator,
    station: Station,
    *,
    exposures: int = 700,
    objects: int = 50,
    false: int = 5000,
    visits: int = 4,
    start_mjd: float = 58153.15,
) -> Night:
    """A survey's night, in which each field is visited several times, about 40 minutes apart.

    False candidates have the lengths of real ones, and are many times commoner in some exposures than others.
    """
    starts, batch = start_mjd + _CADENCE_DAYS * np.arange(exposures), max(min(56, exposures // visits), 1)
    fields = np.arange(exposures) // (batch * visits) * batch + np.arange(exposures) % batch
    overhead = np.array(
        [zenith(station, starts[fields == field].mean()) for field in range(fields.max() + 1)]
    )
    centres = _near(rng, overhead, math.radians(50))

    busy = rng.lognormal(0, 1, exposures)
    where = rng.choice(exposures, false, p=busy / busy.sum())
    streaks = [scattered(rng, centres[fields[where]], _FIELD_RADIUS, starts[where])]
    owners = [np.full(false, -1)]

    for number, rate in enumerate(_rates_deg_per_day(rng, objects).tolist()):
        field = rng.integers(len(centres))
        times = starts[fields == field]
        speeds = rng.lognormal(math.log(7), 0.5), rng.normal(0, 7)
        at = _near(rng, centres[field], _FIELD_RADIUS - 100 * ARCSEC)
        passing = flyby(station, times.mean(), at, rate, rng.uniform(0, 360), speeds).streaks(station, times)
        seen = passing[
            (sky.separation(sky.middles(passing), centres[field]) < _FIELD_RADIUS)
            & (rng.random(len(times)) < 0.9)
        ]
        streaks.append(measured(seen, rng, short_share=0.04))
        owners.append(np.full(len(seen), number))
    return Night(np.concatenate(streaks), np.concatenate(owners))


def linked(night: Night, track_of: Indices) -> tuple[int, int, int]:
    """Count the objects seen three times, those with three streaks in a pure track, and false tracks."""
    thrice = int(np.count_nonzero(np.bincount(night.objects[night.objects >= 0]) >= 3))
    tracks = [set(night.objects[members].tolist()) for members in sky.grouped(track_of) if len(members) >= 3]
    pure = [min(owners) for owners in tracks if len(owners) == 1 and min(owners) >= 0]
    return thrice, len(set(pure)), len(tracks) - len(pure)
