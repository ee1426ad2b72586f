"""Closest approaches to the Earth, with the range that the elements leave open."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import hadamard

from skysieve_ml.contract import Progress
from skysieve_ml.orbits.dynamics.encounters import FLYING
from skysieve_ml.orbits.dynamics.kepler import to_states
from skysieve_ml.orbits.dynamics.planets import BULK, EARTH, EARTH_RADIUS_AU, EPOCH, Model
from skysieve_ml.orbits.dynamics.stepper import fly
from skysieve_ml.orbits.elements import YEAR, Flags, Floats, Orbits
from skysieve_ml.progress import during

# A clone has each element at one end or the other of its rounding. With these signs, any two elements
# meet in every combination.
_SIGNS = hadamard(8)[:, 1:7]
# The least that a clone differs by in a long run, as a share of the orbit's size: about 150 km in 1 au.
LONG_RUN_DOUBT = 1e-6
# The least that a clone differs by in any run. The forces that the model leaves out change an orbit by about
# this much in a few years.
_MODEL_DOUBT = 1e-9


class Approaches(NamedTuple):
    """NaN for an object that met the Sun or a planet between its epoch and the dates asked about."""

    distance_au: Floats
    jd: Floats
    hits_earth: Flags


class Ranges(NamedTuple):
    """An object's own approach, and the extremes among it and its clones."""

    nominal: Approaches
    low_au: Floats
    high_au: Floats
    first_jd: Floats
    last_jd: Floats

    def with_what_lies_between(self) -> "Ranges":
        """Clones can pass on either side of the Earth, and the true orbit closer than any of them.

        Distance is convex in small shifts, so it cannot fall by more than the opposite shift makes it rise.
        """
        mirrored = np.maximum(2 * self.nominal.distance_au - self.high_au, EARTH_RADIUS_AU)
        return self._replace(low_au=np.fmin(self.low_au, mirrored))


def closest(model: Model, orbits: Orbits, begin: float, end: float, progress: Progress) -> Approaches:
    """The closest approach between two dates, which may lie on either side of an orbit's epoch."""
    states, epochs = to_states(orbits), np.array(orbits["epoch"])
    alive, starts = np.ones(len(orbits), bool), epochs.clip(begin, end)
    for edge in (begin, end):
        outside = (starts == edge) & (epochs != edge)
        flight = fly(model, states[outside], epochs[outside], edge, during(progress, 0, 0))
        states[outside], alive[outside] = flight.states, flight.fate == FLYING

    found = Approaches(
        np.full(len(orbits), np.nan), np.full(len(orbits), np.nan), np.zeros(len(orbits), bool)
    )
    for edge in (begin, end):
        flight = fly(model, states[alive], starts[alive], edge, progress)
        closer = ~(found.distance_au[alive] <= flight.closest_au)
        rows = np.flatnonzero(alive)[closer]
        found.distance_au[rows], found.jd[rows] = flight.closest_au[closer], flight.closest_jd[closer]
        found.hits_earth[rows] = flight.fate[closer] == EARTH
    return found


def with_ranges(
    model: Model, orbits: Orbits, begin: float, end: float, progress: Progress, doubt: float = _MODEL_DOUBT
) -> Ranges:
    # For elements at full precision, two clones are enough to show what an encounter has magnified.
    counts = np.where(orbits["rounding"].max(1, initial=doubt) > 2 * _MODEL_DOUBT, len(_SIGNS), 2)
    owners, variants = np.nonzero(np.arange(len(_SIGNS)) < counts[:, None])
    everyone = np.concatenate([orbits, _shifted(orbits[owners], _SIGNS[variants], doubt)])
    found = closest(model, everyone, begin, end, progress)
    extremes = []
    for column in found[:2]:
        for pick in (np.fmin, np.fmax):
            extremes.append(column[: len(orbits)].copy())
            pick.at(extremes[-1], owners, column[len(orbits) :])
    return Ranges(Approaches._make(column[: len(orbits)] for column in found), *extremes)


def _shifted(orbits: Orbits, signs: Floats, doubt: float) -> Orbits:
    copies, shifts = orbits.copy(), orbits["rounding"].astype(float)
    shifts[:, :2] = np.maximum(shifts[:, :2], doubt)
    size, e, i, node, peri, timing = (shifts * signs).T
    size, new_e = 1 + size.clip(-0.5, 0.5), np.abs(copies["e"] + e)
    by_axis = copies["by_axis"] & ((new_e - 1) * (copies["e"] - 1) > 0)
    copies["q"] *= size * np.divide(1 - new_e, 1 - copies["e"], out=np.ones(len(copies)), where=by_axis)
    copies["since_perihelion"] = (copies["since_perihelion"] + timing) * np.where(by_axis, size**1.5, 1)
    copies["e"] = new_e
    for name, shift in (("i", i), ("node", node), ("peri", peri)):
        copies[name] += shift
    return copies


def closest_ahead(orbits: Orbits, years: float, progress: Progress) -> Floats:
    """The closest approach, in au, in the years that follow the latest epoch.

    An earlier start would take in the approaches at which the objects were discovered.
    """
    begin = orbits["epoch"].max(initial=EPOCH)
    return closest(BULK, orbits, begin, begin + years * YEAR, progress).distance_au
