"""Known impactors, by the paper's Algorithm 1: objects that reach the ground, traced back to the present."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from skysieve_ml.contract import Progress
from skysieve_ml.orbits.dynamics.encounters import FLYING
from skysieve_ml.orbits.dynamics.planets import BULK, EARTH, EARTH_RADIUS_AU, EPOCH, earth_at
from skysieve_ml.orbits.dynamics.stepper import fly
from skysieve_ml.orbits.elements import GM_SUN, KM_S, YEAR, Floats, Orbits, from_states

CHUNK = 15_000
_FASTEST_KM_S = 45.0
# An object beyond this has left the Solar System.
_EDGE_AU = 200.0
# About one launch in twenty-five is lost on the way. Launching spares is cheaper than integrating again.
_SPARES = 1.06


@dataclass(frozen=True)
class Plan:
    """Launches at even intervals. A chunk has its own dates and random numbers, so it can be made alone."""

    count: int
    seed: int
    floor_km_s: float
    first_year: float
    last_year: float

    @property
    def chunks(self) -> int:
        return math.ceil(self.count / CHUNK)

    def numbers(self, chunk: int) -> range:
        return range(chunk * CHUNK, min((chunk + 1) * CHUNK, self.count))

    def years_ahead(self, number: float) -> float:
        return self.first_year + (self.last_year - self.first_year) * number / max(self.count - 1, 1)

    def share_done(self, number: float) -> float:
        """The share of the work that the launches before this one take."""
        return (
            number
            * (self.first_year + self.years_ahead(number - 1))
            / (self.count * (self.first_year + self.years_ahead(self.count - 1)))
        )


def make_chunk(plan: Plan, chunk: int, progress: Progress) -> Orbits:
    rng, numbers = np.random.default_rng([plan.seed, chunk]), plan.numbers(chunk)
    made: list[Orbits] = []
    while missing := len(numbers) - sum(map(len, made)):
        launches = math.ceil(missing * _SPARES) + 8
        years = np.linspace(plan.years_ahead(numbers[0]), plan.years_ahead(numbers[-1]), launches)
        survivors = _trace_back(years, plan.floor_km_s, rng, progress)
        kept = np.linspace(0, len(survivors) - 1, min(missing, len(survivors)))
        made.append(survivors[kept.round().astype(int)])
    return np.concatenate(made)


def _trace_back(years: Floats, floor_km_s: float, rng: Generator, progress: Progress) -> Orbits:
    steps = np.ceil(years * YEAR / BULK.step_days).astype(np.int64)
    states = _arrivals(earth_at(BULK, steps), floor_km_s, rng)
    flight = fly(BULK, states, EPOCH + steps * BULK.step_days, EPOCH, progress, geocentric=True)
    distance, speed = np.linalg.norm(flight.states.reshape(-1, 2, 3), axis=2).T
    kept = (flight.fate == FLYING) & (distance < _EDGE_AU) & (speed**2 * distance < 2 * GM_SUN)
    orbits = from_states(flight.states[kept], EPOCH)
    orbits["launch_km_s"] = np.linalg.norm(states[kept, 3:], axis=1) / KM_S
    orbits["launch_year"] = 2026 + years[kept]
    return orbits


def _arrivals(earth: Floats, floor_km_s: float, rng: Generator) -> Floats:
    """Geocentric states just above the ground, falling straight down, of objects bound to the Sun.

    Going back in time from a fall is the paper's launch. Throwing the object upward and reversing its
    heliocentric velocity instead would make nearly every orbit retrograde.
    """
    height = EARTH_RADIUS_AU * 1.001
    states, pending = np.empty_like(earth), np.arange(len(earth))
    while len(pending):
        up = rng.normal(size=(len(pending), 3))
        up /= np.linalg.norm(up, axis=1, keepdims=True)
        speed = rng.uniform(floor_km_s, _FASTEST_KM_S, (len(pending), 1)) * KM_S
        states[pending] = np.hstack([up * height, -up * speed])
        far_off = earth[pending, 3:] - up * np.sqrt(speed**2 - 2 * BULK.bodies[EARTH, 0] / height)
        distance = np.linalg.norm(earth[pending, :3], axis=1)
        pending = pending[(far_off**2).sum(1) * distance >= 2 * GM_SUN]
    return states
