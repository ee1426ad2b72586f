"""Motion about the Sun alone, in universal variables, which serve for any conic."""

import math

import numpy as np

from skysieve_ml.orbits.dynamics.compiling import Vector, add, compiled, dot, mix
from skysieve_ml.orbits.elements import GM_SUN, Floats, Orbits, axes

_LIGHT_SPEED = 173.1446326742403  # au/day


@compiled
def stumpff_series(z: float) -> tuple[float, float]:
    """Stumpff's c2 and c3, to 1e-13 for |z| < 0.4."""
    c2 = 1 / 2 - z * (1 / 24 - z * (1 / 720 - z * (1 / 40320 - z * (1 / 3628800 - z * (1 / 479001600)))))
    c3 = 1 / 6 - z * (1 / 120 - z * (1 / 5040 - z * (1 / 362880 - z * (1 / 39916800 - z * (1 / 6227020800)))))
    return c2, c3


@compiled
def _g_functions(s: float, beta: float) -> Vector:
    z, quarterings = beta * s * s, 0
    while abs(z) > 0.2 and quarterings < 30:
        z, quarterings = z / 4, quarterings + 1
    c2, c3 = stumpff_series(z)
    for _ in range(quarterings):
        c1 = 1 - z * c3
        c2, c3, z = c1 * c1 / 2, (c2 + (1 - z * c2) * c3) / 4, 4 * z
    return s * (1 - z * c3), s * s * c2, s * s * s * c3


@compiled
def drift(x: Vector, v: Vector, days: float) -> tuple[Vector, Vector]:
    r = math.sqrt(dot(x, x))
    eta, beta = dot(x, v), 2 * GM_SUN / r - dot(v, v)
    zeta, s = GM_SUN - beta * r, days / r
    radial, bending = eta * s / r, zeta * s * s / r
    if abs(radial) + abs(bending) < 1:
        s *= 1 - radial / 2 + radial * radial / 2 - bending / 6
    else:
        s = math.copysign(min(abs(s), (6 * abs(days) / GM_SUN) ** (1 / 3)), days)
        if beta < 0:  # from too far along a hyperbola, each pass gains only a little
            s = math.copysign(min(abs(s), 10 / math.sqrt(-beta)), days)
    g1 = g2 = 0.0
    for _ in range(100):  # Laguerre's method converges from nearly anywhere (Conway 1986)
        g1, g2, g3 = _g_functions(s, beta)
        g0 = 1 - beta * g2
        late, slope = r * s + eta * g2 + zeta * g3 - days, r + eta * g1 + zeta * g2
        step = -5 * late / (slope + math.sqrt(abs(16 * slope * slope - 20 * late * (eta * g0 + zeta * g1))))
        if abs(step) <= 1e-5 * abs(s) and step * step * abs(beta) < 1e-9:
            g1, g2 = g1 + step * (g0 - step * beta * g1 / 2), g2 + step * (g1 + step * g0 / 2)
            break
        s += step
    pull = GM_SUN / (r + eta * g1 + zeta * g2)
    return mix(1 - GM_SUN * g2 / r, x, r * g1 + eta * g2, v), mix(-pull * g1 / r, x, 1 - pull * g2, v)


@compiled
def relativity(x: Vector, v: Vector) -> Vector:
    """The first post-Newtonian correction to the Sun's pull."""
    r = math.sqrt(dot(x, x))
    scale = GM_SUN / (_LIGHT_SPEED**2 * r**3)
    return mix(scale * (4 * GM_SUN / r - dot(v, v)), x, scale * 4 * dot(x, v), v)


@compiled
def perihelion(x: Vector, v: Vector) -> float:
    to_perihelion = mix(dot(v, v) / GM_SUN - 1 / math.sqrt(dot(x, x)), x, -dot(x, v) / GM_SUN, v)
    sideways = add(v, -dot(x, v) / dot(x, x), x)
    return dot(x, x) * dot(sideways, sideways) / GM_SUN / (1 + math.sqrt(dot(to_perihelion, to_perihelion)))


@compiled
def row(states: Floats, index: int) -> tuple[Vector, Vector]:
    return (
        (states[index, 0], states[index, 1], states[index, 2]),
        (states[index, 3], states[index, 4], states[index, 5]),
    )


@compiled
def set_row(states: Floats, index: int, x: Vector, v: Vector) -> None:
    for axis in range(3):
        states[index, axis], states[index, 3 + axis] = x[axis], v[axis]


@compiled
def _drift_rows(states: Floats, days: Floats) -> None:
    for index in range(len(states)):
        x, v = row(states, index)
        x, v = drift(x, v, days[index])
        set_row(states, index, x, v)


def to_states(orbits: Orbits) -> Floats:
    """Each orbit's position and velocity at its epoch."""
    along, across = axes(orbits["i"], orbits["node"], orbits["peri"])
    speed = np.sqrt(GM_SUN * (1 + orbits["e"]) / orbits["q"])
    states = np.ascontiguousarray(np.vstack([along * orbits["q"], across * speed]).T)
    _drift_rows(states, np.array(orbits["since_perihelion"]))
    return states
