"""Compiles the stepper into numba's cache by taking one orbit a few steps, so that no later run waits."""

import fcntl

from skysieve_ml.orbits.dynamics.approaches import closest_ahead
from skysieve_ml.orbits.simulate import shipped_impactors

if __name__ == "__main__":
    with open(__file__) as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)  # of several that start together, only the first has to compile
        closest_ahead(shipped_impactors()[:1], 0.1, lambda *_: None)
