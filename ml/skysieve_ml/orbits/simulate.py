"""Simulated orbits, which stand in where an installation has too few of its own, and fill the demo."""

from enum import IntEnum
from pathlib import Path

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from skysieve_ml.orbits.elements import NEAR_EARTH_Q_AU, Orbits, make_orbits, mean_motion

SHIPPED_IMPACTORS = Path(__file__).parent / "impactors.npy"
IMPACTOR_FIELDS = ("q", "e", "i", "node", "peri", "since_perihelion", "epoch", "launch_km_s", "launch_year")
_EPOCH = 2461041.5


class Family(IntEnum):
    NEAR_EARTH = 0
    BELT = 1
    DISTANT = 2
    COMET = 3


# Each family's share of the catalogue of the paper's time. Training and rates are weighted to this mix, so
# that they mean the same whichever part of the catalogue an installation holds.
MIX = np.array([0.0225, 0.971, 0.004, 0.0025])


def family_of(orbits: Orbits) -> NDArray[np.int64]:
    q, e = orbits["q"], orbits["e"]
    tests = [orbits["comet"] | (e >= 1), q < NEAR_EARTH_Q_AU, q > 5.5 * (1 - e)]
    return np.select(tests, [Family.COMET, Family.NEAR_EARTH, Family.DISTANT], Family.BELT)


def shipped_impactors() -> Orbits:
    """Algorithm 1's impactors at the default settings, made once by the starter's command."""
    table = np.load(SHIPPED_IMPACTORS)
    return make_orbits(len(table), by_axis=True, **dict(zip(IMPACTOR_FIELDS, table.T, strict=True)))


def ship_impactors(orbits: Orbits) -> None:
    np.save(SHIPPED_IMPACTORS, np.column_stack([orbits[name] for name in IMPACTOR_FIELDS]).astype(np.float32))


def observed(family: Family, count: int, rng: Generator) -> Orbits:
    """Orbits with roughly the spread of a family's known members."""
    if family == Family.NEAR_EARTH:
        q = np.where(rng.random(count) < 0.6, rng.normal(1.03, 0.13, count), 1.3 * rng.beta(2.6, 1.7, count))
        q = np.where(q < NEAR_EARTH_Q_AU, q, 1.25).clip(0.08)
        e = np.maximum(rng.beta(3.5, 4.5, count) * 0.9, (1 - q) / (1 + q) + rng.uniform(0, 0.25, count)).clip(
            0, 0.96
        )
        i, size = rng.gamma(1.4, 8.8, count), rng.normal(22.8, 2.9, count)
    elif family == Family.BELT:
        e, a = rng.beta(3.2, 19, count), rng.normal(2.68, 0.36, count).clip(1.8, 4)
        q = np.maximum(a * (1 - e), rng.uniform(NEAR_EARTH_Q_AU, 1.6, count))
        i, size = rng.gamma(1.9, 4.5, count), rng.normal(16.7, 1.4, count)
    elif family == Family.DISTANT:
        q, e = rng.uniform(6, 46, count), rng.beta(1, 3.5, count)
        i, size = rng.gamma(1.1, 11, count), rng.normal(7.5, 1.5, count)
    else:
        q, e = rng.lognormal(0.75, 0.6, count), rng.uniform(0.15, 0.999, count)
        i, size = (
            np.where(e > 0.9, rng.uniform(0, 180, count), rng.gamma(2, 6, count)),
            np.full(count, np.nan),
        )
    orbits = make_orbits(count, q=q, e=e, i=i.clip(0, 180), H=size.round(1), comet=family == Family.COMET)
    orbits["arc_days"] = np.ceil(rng.lognormal(4, 2, count).clip(0, 20_000))
    return turned(orbits, rng)


def turned(orbits: Orbits, rng: Generator) -> Orbits:
    """Bound orbits of the same shapes and tilts, facing at random, all at one epoch."""
    copies = orbits.copy()
    copies["node"], copies["peri"], anomaly = rng.uniform(0, 360, (3, len(orbits)))
    copies["since_perihelion"] = (anomaly - 180) / mean_motion(orbits["q"] / (1 - orbits["e"]))
    copies["epoch"], copies["by_axis"] = _EPOCH, True
    return copies
