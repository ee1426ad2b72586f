"""What the networks are shown of an orbit."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from skysieve_ml.orbits.elements import AU_KM, GM_SUN, Floats, Orbits, mean_motion
from skysieve_ml.orbits.moid import EARTH_E, EARTH_PERIHELION_DEG

Inputs = NDArray[np.float32]

# An unbound orbit has no mean motion, so it is shown as the bound one of this size with the same perihelion.
_LARGEST_A_AU = 200.0


def _bound(orbits: Orbits) -> tuple[Floats, Floats]:
    q = np.minimum(orbits["q"], _LARGEST_A_AU)
    e = np.minimum(orbits["e"], 1 - q / _LARGEST_A_AU)
    return q / (1 - e), e


def paper(orbits: Orbits) -> Inputs:
    """a, e, i, mean motion and angular momentum, scaled as in the authors' repository."""
    a, e = _bound(orbits)
    folded = np.radians(np.minimum(orbits["i"], 180 - orbits["i"]))
    radians_a_second = np.radians(mean_motion(a)) / 86_400
    spin_m2_s = np.sqrt(GM_SUN * a * (1 - e * e)) * (AU_KM * 1e3) ** 2 / 86_400
    return np.column_stack([a / 10, e, folded, radians_a_second * 1e7, spin_m2_s * 1e-16]).astype(np.float32)


def shape(orbits: Orbits) -> Inputs:
    """The orbit's size, shape and tilt, expressed so that crossing the Earth's orbit is a simple boundary."""
    a, e = _bound(orbits)
    inward, outward, i = np.log(orbits["q"]), np.log(a * (1 + e)), np.radians(orbits["i"])
    columns = [np.tanh(3 * inward) * 3, np.tanh(3 * outward) * 3, e, np.sin(i), np.log(a).clip(-1, 3)]
    return np.column_stack(columns).astype(np.float32)


def geometry(orbits: Orbits, moid_au: Floats) -> Inputs:
    """Where the orbit lies against the Earth's now, and what sets how it turns over the centuries."""
    a, e = _bound(orbits)
    q, aphelion = a * (1 - e), a * (1 + e)
    i, peri = np.radians(orbits["i"]), np.radians(orbits["peri"])
    node = np.radians(orbits["node"] - EARTH_PERIHELION_DEG)
    columns = [np.log(a).clip(-1, 3), 2 * e - 1, np.cos(i), np.log(np.sin(i) + 0.02) / 2 + 1]
    columns += [
        np.log(moid_au + 0.005) / 2 + 1,
        np.tanh((moid_au - 0.05) * 30),
        np.tanh((moid_au - 0.05) * 5),
    ]
    columns += [
        np.tanh((q - 1.05) * 15),
        np.tanh((q - 1) * 2),
        np.tanh((aphelion - 1) * 4),
        np.tanh(aphelion - 4.5),
    ]
    # A faint object was discovered because it passed close, and is likelier than a bright one to do so again.
    columns.append(np.nan_to_num(np.tanh((orbits["H"] - 22) / 2), nan=0.5))
    for angle in (2 * peri, node, node + peri):
        columns += [np.cos(angle), np.sin(angle)]
    # How far each node lies outside the Earth's orbit, and how that changes as the perihelion advances.
    sides = np.where(np.cos(peri) > 0, 1, -1)
    for side in (sides, -sides):
        nearness = 1 + side * e * np.cos(peri)
        distance = q * (1 + e) / nearness
        outside = distance - 1 + side * EARTH_E * np.cos(node)
        moving = distance * side * e * np.sin(peri) / nearness
        columns += [np.tanh(outside * 2), np.tanh(outside * 8), np.tanh(moving)]
    return np.column_stack(columns).astype(np.float32)


HOI_INPUTS: dict[str, Callable[[Orbits], Inputs]] = {"paper": paper, "risk": shape}
