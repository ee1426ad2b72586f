"""A simulator of ZTF streak cutouts: asteroids, and everything that the streak finder takes for one."""

from skysieve_ml.streaks.simulate.cutouts import KINDS
from skysieve_ml.streaks.simulate.nights import Simulated, example, night

__all__ = ["KINDS", "Simulated", "example", "night"]
