"""The stepper and REBOUND behind one signature, with the same planets and the same 4-day step."""

import numpy as np
import rebound

from skysieve_ml.orbits.dynamics.planets import BULK, EPOCH, states_at
from skysieve_ml.orbits.dynamics.stepper import fly
from skysieve_ml.orbits.elements import GM_SUN, Floats

# The particles per simulation at which each integrator is fastest.
BATCH = {"trace": 100, "ias15": 10}


def with_rebound(integrator: str, states: Floats, days: float) -> Floats:
    """Heliocentric positions, so many days after the planets' epoch."""
    positions = []
    for first in range(0, len(states), BATCH[integrator]):
        simulation = rebound.Simulation()
        simulation.add(m=GM_SUN)
        planets = list(zip(BULK.bodies[:, 0], states_at(BULK, EPOCH), strict=True))
        for gm, state in [*planets, *((0, state) for state in states[first : first + BATCH[integrator]])]:
            simulation.add(m=gm, **dict(zip(("x", "y", "z", "vx", "vy", "vz"), state, strict=True)))
        simulation.N_active = 1 + len(planets)
        simulation.move_to_com()
        simulation.integrator, simulation.dt = integrator, BULK.step_days
        simulation.integrate(days)
        sun, *others = (particle.xyz for particle in simulation.particles)
        positions.append(np.subtract(others[len(planets) :], sun))
    return np.vstack(positions)


def with_stepper(states: Floats, days: float) -> Floats:
    return fly(BULK, states, np.full(len(states), EPOCH), EPOCH + days, lambda *_: None).states[:, :3]
