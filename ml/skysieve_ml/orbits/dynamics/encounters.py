"""One particle's step, done with care: beside a planet, close to the Sun, or at either end of its run.

Far from a planet, its pull is a kick at each step (Wisdom and Holman 1991). Near it, the pull is integrated
in short sub-steps. The set of planets so treated is the particle's `near` mask. A particle's state under
kicks differs from its true one by a term in the step's square; converting whenever a planet enters or leaves
the mask removes the error of switching, which is what lets the refined zones be small.
"""

import math
from typing import NamedTuple

from skysieve_ml.orbits.dynamics.compiling import Vector, add, compiled, dot, mix
from skysieve_ml.orbits.dynamics.kepler import drift, perihelion, relativity, row
from skysieve_ml.orbits.dynamics.planets import EARTH
from skysieve_ml.orbits.elements import Floats

# A particle's fate is the number of the body that it hit, or one of these.
FLYING, SUN = -1, -2
EVERY_BODY = -1

_GM, _RADIUS, _REACH = range(3)
_SUN_RADIUS_AU = 0.00465
_ZERO = (0.0, 0.0, 0.0)


class Span(NamedTuple):
    """A step: the bodies' states before and after it, and the model's settings."""

    before: Floats
    after: Floats
    bodies: Floats
    days: float
    fineness: float
    relativistic: bool


class Stepped(NamedTuple):
    x: Vector
    v: Vector
    near: int
    fate: int
    # The least squared distance from the Earth that was seen, and how far through the step that was.
    closest: float
    when: float


@compiled
def place(span: Span, body: int, share: float) -> tuple[Vector, Vector]:
    """A body's position and velocity part of the way through the step, by a cubic Hermite spline."""
    (x0, v0), (x1, v1), rest = row(span.before, body), row(span.after, body), 1 - share
    chord, weight = add(x1, -1.0, x0), span.days * share * rest
    x = add(add(x0, share * share * (3 - 2 * share), chord), weight, mix(rest, v0, -share, v1))
    v = add(mix(rest * (1 - 3 * share), v0, share * (3 * share - 2), v1), 6 * share * rest / span.days, chord)
    return x, v


@compiled
def _pull(gm: float, planet: Vector, x: Vector) -> Vector:
    """A planet's pull on the particle, less its pull on the Sun."""
    gap = add(planet, -1.0, x)
    gap2, far2 = dot(gap, gap), dot(planet, planet)
    return mix(gm / (gap2 * math.sqrt(gap2)), gap, -gm / (far2 * math.sqrt(far2)), planet)


@compiled
def _pull_rate(gm: float, gap: Vector, speed: Vector) -> Vector:
    gap2 = dot(gap, gap)
    scale = gm / (gap2 * math.sqrt(gap2))
    return mix(scale, speed, -3 * scale * dot(gap, speed) / gap2, gap)


@compiled
def _switch(
    span: Span, states: Floats, body: int, x: Vector, v: Vector, sign: float
) -> tuple[Vector, Vector]:
    """From the state just after a body's kick to the true one (sign 1), or back (sign -1)."""
    gm, (planet, motion) = span.bodies[body, _GM], row(states, body)
    pull, twelfth = _pull(gm, planet, x), sign * span.days**2 / 12
    rate = add(
        _pull_rate(gm, add(planet, -1.0, x), add(motion, -1.0, v)), -1.0, _pull_rate(gm, planet, motion)
    )
    return add(x, twelfth, pull), add(add(v, -sign * span.days / 2, pull), -twelfth, rate)


@compiled
def _within_reach(span: Span, body: int, x: Vector) -> bool:
    gap = add(row(span.after, body)[0], -1.0, x)
    return bool(dot(gap, gap) < span.bodies[body, _REACH] ** 2)


@compiled
def _survey(span: Span, near: int, share: float, x: Vector, v: Vector) -> tuple[Vector, float, int]:
    """The near bodies' pull, the shortest time in which it changes, and the body that the particle is in."""
    pull, shortest2, fate = relativity(x, v) if span.relativistic else _ZERO, math.inf, FLYING
    for body in range(len(span.bodies)):
        if near >> body & 1:
            gm, (planet, motion) = span.bodies[body, _GM], place(span, body, share)
            gap, speed = add(x, -1.0, planet), add(v, -1.0, motion)
            gap2 = dot(gap, gap)
            pull = add(pull, 1.0, _pull(gm, planet, x))
            shortest2 = min(shortest2, gap2 / (dot(speed, speed) + 4 * gm / math.sqrt(gap2)))
            if gap2 < span.bodies[body, _RADIUS] ** 2:
                fate = body
    return pull, math.sqrt(shortest2), fate


@compiled
def _from_earth(span: Span, share: float, x: Vector, v: Vector) -> tuple[float, float]:
    """The squared distance from the Earth, and half its rate of change per step."""
    earth, motion = place(span, EARTH, share)
    gap = add(x, -1.0, earth)
    return dot(gap, gap), dot(gap, add(v, -1.0, motion)) * span.days


@compiled
def _least(before: float, closing: float, after: float, opening: float, floor: float) -> tuple[float, float]:
    """Estimate a sub-step's least squared distance, and its time, from the ends' values and slopes."""
    if after < floor:
        return floor, (before - floor) / (before - after)
    if closing < 0 < opening:
        turn = closing / (closing - opening)
        return max(before + closing * turn, floor), turn
    return after, 1.0


@compiled
def _refine(span: Span, near: int, share: float, x: Vector, v: Vector) -> Stepped:
    """Finish the step in sub-steps of fourth order (Chin 1997, with Omelyan's displaced middle kick)."""
    pull, timescale, fate = _survey(span, near, share, x, v)
    gap2, closing = _from_earth(span, share, x, v)
    closest, when, surface2 = gap2, share, span.bodies[EARTH, _RADIUS] ** 2
    while share < 1 and fate == FLYING:
        parts = (1 - share) * abs(span.days) / (span.fineness * timescale)
        width = (1 - share) / math.ceil(parts) if parts > 1 else 1 - share
        days, last_share, last_gap2, last_closing = width * span.days, share, gap2, closing
        x, v = drift(x, add(v, days / 6, pull), days / 2)
        pull = _survey(span, near, share + width / 2, x, v)[0]
        pull = _survey(span, near, share + width / 2, add(x, days * days / 24, pull), v)[0]
        x, v = drift(x, add(v, 2 * days / 3, pull), days / 2)
        share = share + width if parts > 1 else 1.0
        pull, timescale, fate = _survey(span, near, share, x, v)
        v = add(v, days / 6, pull)

        gap2, closing = _from_earth(span, share, x, v)
        least, turn = _least(last_gap2, last_closing * width, gap2, closing * width, surface2)
        if least < closest:
            closest, when = least, last_share + turn * width
    return Stepped(x, v, near, fate, closest, when)


@compiled
def step(span: Span, was_near: int, share: float, x: Vector, v: Vector, last: bool) -> Stepped:
    """Go from a share of the step to its end. After the `last` step, the state is the true one."""
    ahead, speed = drift(x, v, span.days * (1 - share))
    near, closest, when, fate = EVERY_BODY if last else was_near, math.inf, 1.0, FLYING
    for body in range(len(span.bodies)):
        near |= _within_reach(span, body, ahead) << body
    if dot(x, v) * span.days < 0 < dot(ahead, speed) * span.days and perihelion(x, v) < _SUN_RADIUS_AU:
        return Stepped(x, v, near, SUN, closest, when)
    if near:
        for body in range(len(span.bodies)):
            if (near & ~was_near) >> body & 1:
                x, v = _switch(span, span.before, body, x, v, 1.0)
        ahead, speed, _, fate, closest, when = _refine(span, near, share, x, v)
    else:
        gap = add(ahead, -1.0, row(span.after, EARTH)[0])
        closest = dot(gap, gap)
    still_near = 0
    for body in range(len(span.bodies)):
        if not near >> body & 1:
            speed = add(speed, span.days, _pull(span.bodies[body, _GM], row(span.after, body)[0], ahead))
        elif last or _within_reach(span, body, ahead):
            still_near |= 1 << body
        else:
            ahead, speed = _switch(span, span.after, body, ahead, speed, -1.0)
    return Stepped(ahead, speed, still_near, fate, closest, when)
