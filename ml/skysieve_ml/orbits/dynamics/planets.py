"""The planets, integrated from DE440's values at one date, in one model for speed and one for precision."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from skysieve_ml.orbits.dynamics.compiling import Vector, add, compiled, dot
from skysieve_ml.orbits.dynamics.kepler import relativity, row, set_row
from skysieve_ml.orbits.elements import AU_KM, GM_SUN, Floats

EARTH = 2
EARTH_RADIUS_AU = 6371.0 / AU_KM

# Mercury to Neptune, then the Moon, from JPL's DE440 at 2026-01-01 TDB: heliocentric, J2000 ecliptic.
EPOCH = 2461041.5
_POSITIONS = [
    (-0.21520130437767, -0.40920761570027, -0.013703269591924),
    (0.088877249616357, -0.72176238231708, -0.015044056575062),
    (-0.17428148092077, 0.96775892025468, -5.9445110174114e-05),
    (0.34057967686209, -1.3870020159459, -0.037417226787682),
    (-1.6940030301858, 4.9288827146362, 0.017426239903324),
    (9.5073433652219, 0.25773845780215, -0.38293552850775),
    (9.8803179751943, 16.800015409818, -0.065719799137314),
    (29.872120040889, 0.51893946324113, -0.69906717520363),
    (-0.17331672300625, 0.96996079537769, 0.00015281042648652),
]
_VELOCITIES = [
    (0.019231852282812, -0.011737626277576, -0.0027231559251677),
    (0.019938560187968, 0.0024003658927386, -0.0011174717964653),
    (-0.017204547368701, -0.0031166070225883, 2.3717827392101e-07),
    (0.01411941197013, 0.0045402031901346, -0.00025108536765334),
    (-0.0072306158993228, -0.0021015398603785, 0.00017050092685771),
    (-0.00046308454961069, 0.0055646721518635, -7.8489259087879e-05),
    (-0.0034264010522872, 0.0018103776143018, 5.1154063334465e-05),
    (-8.1797229085048e-05, 0.0031571073514127, -6.316332857409e-05),
    (-0.017784587317439, -0.0028735370215942, 3.4629080666296e-06),
]
_GM = [
    4.9125001948893182e-11,
    7.2434523326441187e-10,
    8.8876924467071022e-10,
    9.5495488297258119e-11,
    2.8253458252257917e-07,
    8.4597059933762903e-08,
    1.2920265649682399e-08,
    1.5243573478851939e-08,
    1.0931894624024351e-11,
]
_RADII_KM = [2440, 6052, 6371, 3390, 69911, 58232, 25362, 24622, 1737]

# Leapfrog steps that add up to one of sixth order (Yoshida 1990, solution A).
_W1, _W2, _W3 = -1.17767998417887, 0.235573213359357, 0.784513610477560
_WEIGHTS = (_W3, _W2, _W1, 1 - 2 * (_W1 + _W2 + _W3), _W1, _W2, _W3)
_MARK_STEPS = 2048


@dataclass(frozen=True)
class Model:
    # A row per body: its GM, its radius, and the distance within which steps are refined for it.
    bodies: Floats
    # Their states at the epoch, and every `_MARK_STEPS` steps from it as far as they have been needed.
    marks: dict[int, Floats]
    step_days: float
    # The planets' own steps in each of those.
    planet_steps: int
    # A refined step's length, as a share of the time that it takes to pass the nearest body.
    fineness: float
    relativistic: bool


def _bulk() -> Model:
    gm, states = np.array(_GM), np.hstack([_POSITIONS, _VELOCITIES])
    states[EARTH] = np.average(states[[EARTH, -1]], axis=0, weights=gm[[EARTH, -1]])
    gm[EARTH] += gm[-1]
    reach = [0.04, 0.07, 0.085, 0.04, 0.35, 0.25, 0.15, 0.15]
    return Model(
        np.column_stack([gm[:-1], np.divide(_RADII_KM[:-1], AU_KM), reach]),
        {0: states[:-1]},
        4.0,
        2,
        0.6,
        False,
    )


def _precise() -> Model:
    bodies = np.column_stack([_GM, np.divide(_RADII_KM, AU_KM), np.full(len(_GM), np.inf)])
    return Model(bodies, {0: np.hstack([_POSITIONS, _VELOCITIES])}, 1.0, 8, 0.02, True)


# The Earth and the Moon as one body, which moves a close approach by about 3e-5 au.
BULK = _bulk()
PRECISE = _precise()


def tabulate(model: Model, states: Floats, step_days: float, steps: int) -> Floats:
    """The bodies' states now and after each step, as (steps + 1, bodies, 6)."""
    table = np.empty((steps + 1, *states.shape))
    table[0] = states
    _integrate(table, model.bodies, step_days, model.planet_steps, model.relativistic)
    return table


def states_at(model: Model, jd: float) -> Floats:
    marks = int((jd - EPOCH) / (_MARK_STEPS * model.step_days))
    days = jd - EPOCH - marks * _MARK_STEPS * model.step_days
    steps = max(math.ceil(abs(days) / model.step_days), 1)
    return np.array(tabulate(model, _marked(model, marks), days / steps, steps)[-1])


def earth_at(model: Model, steps: NDArray[np.int64]) -> Floats:
    """The Earth's state after each of these numbers of steps from the epoch."""
    earth, (marks, rest) = np.empty((len(steps), 6)), np.divmod(steps, _MARK_STEPS)
    for mark in np.unique(marks).tolist():
        table = tabulate(model, _marked(model, mark), model.step_days, _MARK_STEPS)
        earth[marks == mark] = table[rest[marks == mark], EARTH]
    return earth


def _marked(model: Model, marks: int) -> Floats:
    """The states at a whole number of marks from the epoch. Those on the way are remembered."""
    direction = -1 if marks < 0 else 1
    for mark in range(0, marks, direction):
        if mark + direction not in model.marks:
            table = tabulate(model, model.marks[mark], direction * model.step_days, _MARK_STEPS)
            model.marks[mark + direction] = table[-1].copy()
    return model.marks[marks]


@compiled
def _integrate(table: Floats, bodies: Floats, step_days: float, parts: int, relativistic: bool) -> None:
    for step in range(1, len(table)):
        states = table[step]
        for body in range(len(states)):
            x, v = row(table[step - 1], body)
            set_row(states, body, x, v)
        owed = 0.0
        for _ in range(parts):
            for weight in _WEIGHTS:
                days = weight * step_days / parts
                _coast(states, owed + days / 2)
                _kick(states, bodies, days, relativistic)
                owed = days / 2
        _coast(states, owed)


@compiled
def _coast(states: Floats, days: float) -> None:
    for body in range(len(states)):
        for axis in range(3):
            states[body, axis] += days * states[body, 3 + axis]


@compiled
def _kick(states: Floats, bodies: Floats, days: float, relativistic: bool) -> None:
    suns_recoil: Vector = (0.0, 0.0, 0.0)
    for body in range(len(states)):
        x, v = row(states, body)
        falling = days / (dot(x, x) * math.sqrt(dot(x, x)))
        suns_recoil = add(suns_recoil, bodies[body, 0] * falling, x)
        if relativistic:
            v = add(v, days, relativity(x, add(v, -GM_SUN * falling / 2, x)))
        v = add(v, -GM_SUN * falling, x)
        for other in range(body):
            gap = add(row(states, other)[0], -1.0, x)
            pull = days / (dot(gap, gap) * math.sqrt(dot(gap, gap)))
            v = add(v, bodies[other, 0] * pull, gap)
            for axis in range(3):
                states[other, 3 + axis] -= bodies[body, 0] * pull * gap[axis]
        set_row(states, body, x, v)
    for body in range(len(states)):
        for axis in range(3):
            states[body, 3 + axis] -= suns_recoil[axis]
