"""Orbits as arrays of heliocentric elements: J2000 ecliptic, in au, days and degrees."""

from collections.abc import Iterable
from datetime import date
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Orbits = NDArray[np.void]

GM_SUN = 2.9591220828411956e-4  # au^3/day^2, DE440
AU_KM = 149_597_870.7
YEAR = 365.25
KM_S = 86_400 / AU_KM  # in au/day
NEAR_EARTH_Q_AU = 1.3

# Perihelion distance and time stand in for a and M, since unbound orbits have them too. NaN is "not given".
ORBIT = np.dtype(
    [
        ("q", "<f8"),
        ("e", "<f8"),
        ("i", "<f8"),
        ("node", "<f8"),
        ("peri", "<f8"),
        ("since_perihelion", "<f8"),
        ("epoch", "<f8"),  # Julian date, TDB
        ("H", "<f4"),
        ("arc_days", "<f4"),
        # How far rounding may have moved each of the first six; the first is a share of the orbit's size.
        ("rounding", "<f4", (6,)),
        # The source gave a, not q, so rounding e moves q.
        ("by_axis", "?"),
        # The source lists it as a potentially hazardous asteroid.
        ("listed_pha", "?"),
        ("comet", "?"),
        # Only a simulated impactor has these.
        ("launch_km_s", "<f4"),
        ("launch_year", "<f4"),
    ]
)

_JD_OF_DAY_ZERO = 1_721_424.5  # the day before 0001-01-01


def make_orbits(count: int, **fields: ArrayLike) -> Orbits:
    orbits = np.zeros(count, ORBIT)
    for name in ("node", "peri", "since_perihelion", "epoch", "H", "arc_days", "launch_km_s", "launch_year"):
        orbits[name] = np.nan
    for name, values in fields.items():
        orbits[name] = values
    return orbits


def to_store(orbit: np.void, name: str) -> bytes:
    return orbit.tobytes() + name.encode()


def stored_orbits(contents: Iterable[bytes]) -> Orbits:
    return np.frombuffer(b"".join(content[: ORBIT.itemsize] for content in contents), ORBIT)


def stored_name(content: bytes) -> str:
    return content[ORBIT.itemsize :].decode()


def semi_major_axis(orbits: Orbits) -> Floats:
    """The semi-major axis in au, which is negative for a hyperbola and infinite for a parabola."""
    with np.errstate(divide="ignore"):
        return np.asarray(orbits["q"] / (1 - orbits["e"]))


def mean_motion(a: Floats) -> Floats:
    """The mean motion, in degrees a day."""
    return np.asarray(np.degrees(np.sqrt(GM_SUN / np.abs(a) ** 3)))


def mean_anomaly(orbits: Orbits) -> Floats:
    anomaly = orbits["since_perihelion"] * mean_motion(semi_major_axis(orbits))
    return np.asarray(np.where(orbits["e"] < 1, anomaly % 360, anomaly))


def diameter_m(h: ArrayLike) -> Floats:
    """From the absolute magnitude, for the albedo of 0.14 that makes a PHA's H of 22 into 140 m."""
    return np.asarray(1_329_000 / 0.14**0.5 * 10 ** (-np.asarray(h, float) / 5))


def is_simulated_impactor(orbits: Orbits) -> Flags:
    return np.asarray(~np.isnan(orbits["launch_km_s"]))


def is_oriented(orbits: Orbits) -> Flags:
    return np.asarray(~np.isnan(orbits["node"] + orbits["peri"]))


def can_be_followed(orbits: Orbits) -> Flags:
    return np.asarray(is_oriented(orbits) & ~np.isnan(orbits["since_perihelion"] + orbits["epoch"]))


def axes(inclination: Any, node: Any, peri: Any) -> tuple[Floats, Floats]:
    """Unit vectors, as (3, n), to perihelion and to a quarter turn beyond it."""
    (ci, si), (cn, sn), (cw, sw) = (
        (np.cos(a), np.sin(a)) for a in map(np.radians, (inclination, node, peri))
    )
    return (
        np.array([cn * cw - sn * sw * ci, sn * cw + cn * sw * ci, sw * si]),
        np.array([-cn * sw - sn * cw * ci, -sn * sw + cn * cw * ci, cw * si]),
    )


def trace(orbit: Any, points: int, within_au: float) -> Floats:
    """Positions, as (3, points), along the part of one orbit that lies within a distance of the Sun."""
    e, semi_latus = orbit["e"], orbit["q"] * (1 + orbit["e"])
    widest = np.arccos(np.clip((semi_latus / within_au - 1) / max(e, 1e-9), -1, 1))
    anomaly = np.linspace(-widest, widest, points)
    along, across = axes(orbit["i"], np.nan_to_num(orbit["node"]), np.nan_to_num(orbit["peri"]))
    directions = np.outer(along, np.cos(anomaly)) + np.outer(across, np.sin(anomaly))
    return np.asarray(directions * semi_latus / (1 + e * np.cos(anomaly)))


def from_states(states: Floats, epoch: float) -> Orbits:
    """The elements of bound orbits, from rows of position and velocity."""
    position, velocity = states[:, :3], states[:, 3:]
    distance, spin = np.linalg.norm(position, axis=1), np.cross(position, velocity)
    a = 1 / (2 / distance - (velocity**2).sum(1) / GM_SUN)
    e_cos, e_sin = 1 - distance / a, (position * velocity).sum(1) / np.sqrt(GM_SUN * a)
    e = np.hypot(e_cos, e_sin)
    i = np.degrees(np.arctan2(np.hypot(spin[:, 0], spin[:, 1]), spin[:, 2]))
    node = np.degrees(np.arctan2(spin[:, 0], -spin[:, 1])) % 360
    to_node, beyond = axes(i, node, np.zeros(len(i)))
    to_perihelion = (np.cross(velocity, spin) / GM_SUN - position / distance[:, None]).T
    peri = np.degrees(np.arctan2((to_perihelion * beyond).sum(0), (to_perihelion * to_node).sum(0))) % 360
    since = np.degrees(np.arctan2(e_sin, e_cos) - e_sin) / mean_motion(a)
    return make_orbits(
        len(a),
        q=a * (1 - e),
        e=e,
        i=i,
        node=node,
        peri=peri,
        since_perihelion=since,
        epoch=epoch,
        by_axis=True,
    )


def julian_date(day: date) -> float:
    return day.toordinal() + _JD_OF_DAY_ZERO


def calendar_date(jd: float) -> str:
    """As YYYY-MM-DD, in the Gregorian calendar, for any year."""
    return str(_days(jd))


def calendar_year(jd: Floats) -> NDArray[np.int64]:
    return np.asarray(_days(jd).astype("datetime64[Y]").astype(np.int64) + 1970)


def _days(jd: float | Floats) -> Any:
    return np.datetime64("0001-01-01") + np.floor(jd - _JD_OF_DAY_ZERO - 1).astype(np.int64)
