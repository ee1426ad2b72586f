"""What the networks are shown of an orbit."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from skysieve_ml.orbits.elements import AU_KM, GM_SUN, Floats, Orbits, mean_motion
from skysieve_ml.orbits.moid import EARTH_E, EARTH_PERIHELION_DEG

Inputs = NDArray[np.float32]

# An unbound orbit has no mean motion, so it is shown as the bound one of this size with the same perihelion.
_LARGEST_A_AU = 200.0
# Most near-Earth orbits' perihelia advance by somewhere in this range in 1,000 years.
_ADVANCES_DEG = (0, 1, 2, 4, 8, 16, 32)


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


def crossing(orbits: Orbits, moid_au: Floats) -> Inputs:
    """`geometry`, and what decides a very close pass: whether the turning orbit will cut the Earth's."""
    a, e = _bound(orbits)
    semi_latus, i = a * (1 - e * e), np.radians(orbits["i"])
    speed = np.sqrt(np.maximum(3 - 1 / a - 2 * np.sqrt(semi_latus) * np.cos(i), 1e-3))  # the Earth's is 1
    # The axes are the advance, the node and the orbit. Each gap is between two straight lines at the node.
    side = np.array([[1.0], [-1.0]], np.float32)
    peri = np.radians(np.add.outer(_ADVANCES_DEG, orbits["peri"]), dtype=np.float32)[:, None]
    tilt, signed_e = np.sin(i, dtype=np.float32), side * e.astype(np.float32)
    nearness = np.maximum(1 + signed_e * np.cos(peri), 1e-3)
    earth = 1 - side * EARTH_E * np.cos(np.radians(orbits["node"] - EARTH_PERIHELION_DEG), dtype=np.float32)
    slope = signed_e * np.sin(peri) / nearness
    gaps = (semi_latus.astype(np.float32) / nearness - earth) * tilt / np.sqrt(tilt**2 + slope**2 + 1e-9)
    # The least gap up to each advance, which is 0 once a node has gone from one side to the other.
    least = np.maximum(np.minimum.accumulate(gaps), -np.maximum.accumulate(gaps)).clip(0).min(1)[1:]
    now, soon = np.where(abs(gaps[0, 0]) < abs(gaps[0, 1]), gaps[:2, 0], gaps[:2, 1])
    columns = [np.log(moid_au + 5e-4) / 2 + 1.5, np.log(speed) + 0.7, *(np.log(least + 0.004) / 2 + 1.5)]
    columns += [np.tanh(now * 30), np.tanh((soon - now) * np.sign(now) * 200)]
    return np.hstack([geometry(orbits, moid_au), np.column_stack(columns)], dtype=np.float32)


HOI_INPUTS: dict[str, Callable[[Orbits], Inputs]] = {"paper": paper, "risk": shape}
