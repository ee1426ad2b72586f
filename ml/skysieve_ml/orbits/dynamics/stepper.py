"""Carrying test particles among the planets, forward or back, on every core."""

import math
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skysieve_ml.contract import Progress
from skysieve_ml.machine import usable_cores
from skysieve_ml.orbits.dynamics import planets
from skysieve_ml.orbits.dynamics.encounters import EVERY_BODY, FLYING
from skysieve_ml.orbits.dynamics.lanes import LANES, Batch, Stretch, carry, new_scratch, sources_of
from skysieve_ml.orbits.dynamics.planets import Model
from skysieve_ml.orbits.elements import Floats

# The planets are tabulated this many steps at a time, so memory does not grow with the length of a run.
_STRETCH_STEPS = 2048


class Flight(NamedTuple):
    # At the end of the run; meaningless for a particle that is no longer flying.
    states: Floats
    fate: NDArray[np.int64]
    # The closest approach to the Earth's centre. One that hits stops at the surface.
    closest_au: Floats
    closest_jd: Floats


def fly(
    model: Model,
    states: Floats,
    epochs: Floats,
    until: float,
    progress: Progress,
    *,
    geocentric: bool = False,
) -> Flight:
    """Carry each particle from its own epoch to one date. Its path does not depend on its batch."""
    count = len(states)
    flight = Flight(states.copy(), np.full(count, FLYING), np.full(count, np.inf), np.array(epochs))
    for direction in (1, -1):
        days_left = direction * (until - epochs)
        chosen = np.argsort(-days_left, kind="stable")[: np.count_nonzero(days_left > 0)]
        if not len(chosen):
            continue
        step_days = direction * float(model.step_days)
        steps = math.ceil(days_left.max() / model.step_days)
        begin = until - steps * step_days
        swarm = Batch(
            np.ascontiguousarray(states[chosen]),
            (epochs[chosen] - begin) / step_days,
            np.full(len(chosen), EVERY_BODY),
            np.full(len(chosen), FLYING),
            np.full(len(chosen), np.inf),
            np.zeros(len(chosen)),
        )
        _run(model, swarm, begin, step_days, steps, geocentric, progress)
        flight.states[chosen], flight.fate[chosen] = swarm.states, swarm.fate
        flight.closest_au[chosen] = np.sqrt(swarm.closest)
        flight.closest_jd[chosen] = begin + swarm.when * step_days
    return flight


def _run(
    model: Model,
    swarm: Batch,
    begin: float,
    step_days: float,
    steps: int,
    geocentric: bool,
    progress: Progress,
) -> None:
    firsts = range(0, len(swarm.start), LANES)
    batches = [Batch._make(column[first : first + LANES] for column in swarm) for first in firsts]
    bodies, work = planets.states_at(model, begin), float((steps - swarm.start).sum())
    with ThreadPoolExecutor(usable_cores()) as threads:
        for first in range(0, steps, _STRETCH_STEPS):
            progress(float(np.maximum(first - swarm.start, 0).sum()) / work, "Integrating")
            end = min(first + _STRETCH_STEPS, steps)
            table = planets.tabulate(model, bodies, step_days, end - first)
            settings = model.bodies, step_days, model.fineness, model.relativistic
            stretch = Stretch(
                table, sources_of(table, model.bodies), *settings, first, end == steps, geocentric
            )
            list(threads.map(_carry, (batch for batch in batches if batch.start[0] < end), repeat(stretch)))
            bodies = table[-1]


def _carry(batch: Batch, stretch: Stretch) -> None:
    carry(batch, stretch, new_scratch())
