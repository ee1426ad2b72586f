"""Motion near the Earth over hours or days, from its centre and in ICRS axes, for many orbits at once."""

import math

import numpy as np
from scipy.interpolate import CubicSpline

from skysieve_ml.orbits.elements import GM_SUN
from skysieve_ml.tracks import sky, stations
from skysieve_ml.tracks.sky import Floats
from skysieve_ml.tracks.stations import EQUATOR_AU, LIGHT_AU_PER_DAY

# These are in au^3/day^2, from DE440.
_GM_EARTH, _GM_MOON = 8.8876924467e-10, 1.0931894624e-11


class Forces:
    """The pull on an object near the Earth, less the pull on the Earth, over a span of days from a date."""

    def __init__(self, mjd: float, first: float, last: float) -> None:
        days = np.linspace(first - 0.01, last + 0.01, 4 + int(2 * (last - first)))
        self.bodies = CubicSpline(
            days, np.stack([-stations.earth(mjd + days)[0], stations.moon(mjd + days)], 1)
        )

    def pull(self, places: Floats, day: float) -> Floats:
        total = -_GM_EARTH * places / np.maximum(sky.norm(places), EQUATOR_AU)[:, None] ** 3
        for gm, body in zip((GM_SUN, _GM_MOON), self.bodies(day), strict=True):
            towards = body - places
            near = np.maximum(sky.norm(towards), EQUATOR_AU / 4)[:, None]
            total += gm * (towards / near**3 - body / math.hypot(*body) ** 3)
        return np.asarray(total)

    def carry(self, states: Floats, days: Floats) -> Floats:
        """States, as (orbits, 2, 3), at each of some days from the first, by Runge-Kutta steps."""
        table = [states]
        for day, step in zip(days[:-1].tolist(), np.diff(days).tolist(), strict=True):
            x, v = table[-1][:, 0], table[-1][:, 1]
            a = self.pull(x, day)
            b = self.pull(x + step / 2 * v + step**2 / 8 * a, day + step / 2)
            c = self.pull(x + step * v + step**2 / 2 * b, day + step)
            table.append(
                np.stack([x + step * v + step**2 / 6 * (a + 2 * b), v + step / 6 * (a + 4 * b + c)], 1)
            )
        return np.array(table)


def as_seen(places: Floats, velocities: Floats, station: Floats, earth_velocity: Floats) -> Floats:
    """From a station to where an object was when its light left it."""
    away = places - station
    return np.asarray(away - (velocities + earth_velocity) * sky.norm(away)[..., None] / LIGHT_AU_PER_DAY)
