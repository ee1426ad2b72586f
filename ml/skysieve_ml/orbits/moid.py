"""The minimum orbit intersection distance with the Earth, and the flag that is defined by it."""

import numpy as np
from numpy.typing import NDArray

from skysieve_ml.orbits.elements import Flags, Floats, Orbits, axes, is_oriented, is_simulated_impactor

PHA_MOID_AU = 0.05
PHA_H = 22.0

# The Earth's mean orbit in the 2020s. Its tilt to the J2000 ecliptic, 0.003 degrees, is left out.
EARTH_A, EARTH_E, EARTH_PERIHELION_DEG = 1.000003, 0.0167, 103.02

_SAMPLES = 96
_SCAN = np.linspace(-np.pi, np.pi, _SAMPLES, endpoint=False)
_GOLDEN = (5**0.5 - 1) / 2
_NARROWINGS = 24
_ROWS_IN_CACHE = 512


def moid(orbits: Orbits) -> Floats:
    """The least distance between each orbit and the Earth's, in au; NaN without a node or perihelion.

    Each orbit is scanned in true anomaly, and every dip is narrowed by golden section.
    """
    result, oriented = np.full(len(orbits), np.nan), is_oriented(orbits)
    known = orbits[oriented]
    along, across = axes(known["i"], known["node"] - EARTH_PERIHELION_DEG, known["peri"])
    semi_latus = known["q"] * (1 + known["e"])
    conics = np.vstack([along * semi_latus, across * semi_latus, known["e"]])
    least = np.full(len(known), np.inf)
    for first in range(0, len(known), 16 * _ROWS_IN_CACHE):
        rows, samples = _dips(conics[:, first : first + 16 * _ROWS_IN_CACHE])
        np.minimum.at(
            least, first + rows, _narrow(np.ascontiguousarray(conics[:, first + rows]), _SCAN[samples])
        )
    result[oriented] = np.sqrt(least)
    return result


def is_pha(orbits: Orbits, moid_au: Floats) -> Flags:
    """Whether each is a PHA by the definition or by its catalogue's flag, which settles close cases."""
    defined = (moid_au <= PHA_MOID_AU) & (orbits["H"] <= PHA_H) & ~orbits["comet"]
    return np.asarray((defined | orbits["listed_pha"]) & ~is_simulated_impactor(orbits))


def _gap2(conics: NDArray[np.floating], cos: NDArray[np.floating], sin: NDArray[np.floating]) -> Floats:
    """The squared distance from the Earth's orbit, measured along a radius since it is nearly a circle."""
    scale = 1 / np.maximum(1 + conics[6] * cos, 1e-9)  # beyond a hyperbola's asymptote is very far away
    x, y, z = ((conics[axis] * cos + conics[3 + axis] * sin) * scale for axis in range(3))
    y2 = y * y
    from_centre2 = (x + EARTH_A * EARTH_E) ** 2 + y2
    radius = EARTH_A - EARTH_A * EARTH_E**2 / 2 * y2 / (from_centre2 + 1e-12)
    return np.asarray((np.sqrt(from_centre2) - radius) ** 2 + z * z)


def _dips(conics: Floats) -> tuple[NDArray[np.intp], ...]:
    cos, sin = np.cos(_SCAN).astype(np.float32), np.sin(_SCAN).astype(np.float32)
    columns = conics.astype(np.float32)[:, :, None]
    firsts = range(0, conics.shape[1], _ROWS_IN_CACHE)
    gaps = np.vstack([_gap2(columns[:, first : first + _ROWS_IN_CACHE], cos, sin) for first in firsts])
    dips = (gaps <= np.roll(gaps, 1, axis=1)) & (gaps < np.roll(gaps, -1, axis=1))
    dips[np.arange(len(gaps)), gaps.argmin(1)] = True
    return np.nonzero(dips)


def _narrow(conics: Floats, middle: Floats) -> Floats:
    cos, sin, reach = np.cos(middle), np.sin(middle), np.tan(np.pi / _SAMPLES)

    def gap2(turn: Floats) -> Floats:
        """At an angle from the middle, given as the tangent of its half, which needs no trigonometry."""
        scale = 2 / (1 + turn * turn)
        turn_cos, turn_sin = scale - 1, scale * turn
        return _gap2(conics, cos * turn_cos - sin * turn_sin, sin * turn_cos + cos * turn_sin)

    # The best point so far, and the bracket's two ends: the further one first.
    far, near = np.full(len(middle), -reach), np.full(len(middle), reach)
    best = far + _GOLDEN * (near - far)
    least = gap2(best)
    for _ in range(_NARROWINGS):
        trial = near + _GOLDEN * (far - near)
        found = gap2(trial)
        better = found < least
        far, near = np.where(better, far, near), np.where(better, best, trial)
        best, least = np.where(better, trial, best), np.minimum(found, least)
    return least
