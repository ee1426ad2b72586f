"""The stepper against REBOUND's TRACE: speed on impactors' orbits, and error against IAS15 on PHAs.

    python -m benchmarks.stepper CATALOGUE

All have the same planets, and the stepper and TRACE the same 4-day step, for both measurements.
"""

import argparse
import time
from functools import partial
from pathlib import Path

import numpy as np
import rebound

from skysieve.orbits.reading.catalogues import read_catalogue
from skysieve_ml.orbits.dynamics.kepler import to_states
from skysieve_ml.orbits.dynamics.planets import BULK, EPOCH, states_at
from skysieve_ml.orbits.dynamics.stepper import fly
from skysieve_ml.orbits.elements import AU_KM, GM_SUN, YEAR, Floats
from skysieve_ml.orbits.moid import is_pha, moid
from skysieve_ml.orbits.simulate import shipped_impactors

CENTURY = 36_524  # days, a whole number of steps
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("catalogue", type=Path, help="one with at least 100 PHAs, such as the MPC's NEA.txt")
    with parser.parse_args().catalogue.open("rb") as file:
        orbits = np.concatenate([block.orbits for block in read_catalogue(file)])
    rng = np.random.default_rng(0)
    phas = rng.choice(orbits[is_pha(orbits, moid(orbits))], 100, replace=False)
    start = fly(BULK, to_states(phas), np.array(phas["epoch"]), EPOCH, lambda *_: None).states

    impactors, rates = to_states(rng.permutation(shipped_impactors())), {}
    runs = {"stepper": (len(impactors), with_stepper), "TRACE": (1000, partial(with_rebound, "trace"))}
    truth = with_rebound("ias15", start, CENTURY)
    for name, (count, integrate) in runs.items():
        began = time.process_time()
        integrate(impactors[:count], CENTURY)
        rates[name] = count * CENTURY / YEAR / (time.process_time() - began)
        median, ninetieth = np.percentile(
            np.linalg.norm(integrate(start, CENTURY) - truth, axis=1) * AU_KM, [50, 90]
        )
        print(f"{name}: {rates[name]:,.0f} particle-years a core-second")
        print(f"  error after 100 years: median {median:,.0f} km, 90th percentile {ninetieth:,.0f} km")
    print(f"The stepper is {rates['stepper'] / rates['TRACE']:.0f} times as fast.")


if __name__ == "__main__":
    main()
