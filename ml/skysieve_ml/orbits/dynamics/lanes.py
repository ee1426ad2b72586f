"""The stepper's inner loops: a batch of particles, one to each lane of the processor's vector registers.

Every lane takes the ordinary step, in loops with no branches. The few that prove to be near a planet, or
too near the Sun for the quick solution, take it again in `encounters.step`. Each quantity is a run of
`LANES` numbers at a constant offset in one flat array, which is the form that the compiler vectorises.
Single precision serves for the kicks, which are tiny, and for how far along its conic a particle gets;
the conic itself is kept in double precision.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy import float32 as single
from numpy.typing import NDArray

from skysieve_ml.orbits.dynamics import encounters
from skysieve_ml.orbits.dynamics.compiling import Vector, add, compiled
from skysieve_ml.orbits.dynamics.encounters import EVERY_BODY, FLYING, Span
from skysieve_ml.orbits.dynamics.kepler import row, set_row, stumpff_series
from skysieve_ml.orbits.dynamics.planets import EARTH
from skysieve_ml.orbits.elements import GM_SUN, Floats

LANES = 256
PLANETS = 8

Singles = NDArray[np.float32]

# Offsets into `Scratch.wide`: the state, the state before this step, and r, r.v and 2 GM / r - v.v.
_X, _V, _OLD_X, _OLD_V, _R, _ETA, _BETA, _WIDE = (LANES * n for n in (0, 3, 6, 9, 12, 13, 14, 15))
# Offsets into `Scratch.narrow`. A lane whose doubt is above 0 takes the step again.
_AT, _KICK, _R1, _ETA1, _BETA1, _S, _DOUBT, _CLOSEST, _WHEN, _NARROW = (
    LANES * n for n in (0, 3, 6, 7, 8, 9, 10, 11, 12, 13)
)
# Where a lane with no particle circles, out of every planet's way.
_PARKED = (0.0, 0.0, 1e4), (math.sqrt(GM_SUN / 1e4), 0.0, 0.0)


class Batch(NamedTuple):
    """Up to `LANES` particles, in order of `start`. Times are in steps since the run began."""

    states: Floats
    start: Floats
    near: NDArray[np.int64]
    fate: NDArray[np.int64]
    # The least squared distance from the Earth, and its time.
    closest: Floats
    when: Floats


class Stretch(NamedTuple):
    """Some thousands of steps of a run."""

    table: Floats
    # A row per step: x, y, z, GM and squared reach for each planet, then the Sun's acceleration.
    sources: Singles
    bodies: Floats
    step_days: float
    fineness: float
    relativistic: bool
    first_step: int
    is_last: bool
    # Particles start from states that are relative to the Earth's.
    geocentric: bool


class Scratch(NamedTuple):
    wide: Floats
    narrow: Singles
    again: NDArray[np.uint8]
    # The same bytes, to be searched eight at a time.
    again_by_eight: NDArray[np.uint64]


def new_scratch() -> Scratch:
    # Aligned to a cache line, or every 512-bit load would straddle two.
    space = np.zeros(8 * _WIDE + 4 * _NARROW + LANES + 64, np.uint8)
    space = space[-space.ctypes.data % 64 :]
    wide, narrow, again = np.split(space, np.cumsum([8 * _WIDE, 4 * _NARROW, LANES]))[:3]
    return Scratch(wide.view(np.float64), narrow.view(np.float32), again, again.view(np.uint64))


def sources_of(table: Floats, bodies: Floats) -> Singles:
    places, (gm, _, reach) = table[:, :PLANETS, :3], bodies[:PLANETS].T
    constants = np.broadcast_to(np.column_stack([gm, reach**2]), (len(table), PLANETS, 2))
    sun = np.einsum("spk,sp->sk", places, gm * np.einsum("spk,spk->sp", places, places) ** -1.5)
    return np.hstack([np.dstack([places, constants]).reshape(len(table), -1), sun]).astype(np.float32)


@compiled
def _apply_kicks(wide: Floats, narrow: Singles) -> None:
    for lane in range(LANES):
        r2 = eta = v2 = 0.0
        for axis in range(0, 3 * LANES, LANES):
            x, v = wide[_X + axis + lane], wide[_V + axis + lane] + narrow[_KICK + axis + lane]
            wide[_OLD_X + axis + lane], wide[_OLD_V + axis + lane] = x, v
            r2, eta, v2 = r2 + x * x, eta + x * v, v2 + v * v
        r = math.sqrt(r2)
        beta = 2 * GM_SUN / r - v2
        wide[_R + lane], wide[_ETA + lane], wide[_BETA + lane] = r, eta, beta
        narrow[_R1 + lane], narrow[_ETA1 + lane], narrow[_BETA1 + lane] = r, eta, beta


@compiled
def _solve_kepler(narrow: Singles, days: single) -> None:
    """Kepler's equation, in units of r and of days / r, by a series and two of Halley's passes."""
    one, half = single(1), single(1 / 2)
    for lane in range(LANES):
        per_r = one / narrow[_R1 + lane]
        unit = days * per_r
        radial, bound = narrow[_ETA1 + lane] * unit * per_r, narrow[_BETA1 + lane] * unit * unit
        bending = single(GM_SUN) * unit * unit * per_r - bound
        s = one + half * radial * (radial - one) - single(1 / 6) * bending
        change = single(0)
        for _ in range(2):
            z = bound * s * s
            g2 = s * s * (half - z * (single(1 / 24) - z * (single(1 / 720) - z * single(1 / 40320))))
            g3 = s * s * s * (single(1 / 6) - z * (single(1 / 120) - z * single(1 / 5040)))
            g1 = s - bound * g3
            late, slope = s - one + radial * g2 + bending * g3, one + radial * g1 + bending * g2
            curve = radial * (one - bound * g2) + bending * g1
            change = late * slope / (slope * slope - half * late * curve)
            s -= change
        narrow[_S + lane] = s * unit
        solved = (abs(change) < single(5e-3)) & (abs(bound) * s * s < single(0.4))
        narrow[_DOUBT + lane] = -one if solved & (abs(radial) + abs(bending) < single(2.5)) else one


@compiled
def _drift(wide: Floats, narrow: Singles) -> None:
    for lane in range(LANES):
        s, r, eta, beta = (
            np.float64(narrow[_S + lane]),
            wide[_R + lane],
            wide[_ETA + lane],
            wide[_BETA + lane],
        )
        z = beta * s * s
        c2, c3 = stumpff_series(z)
        g1, g2 = s * (1 - z * c3), s * s * c2
        new_r = r + eta * g1 + (GM_SUN - beta * r) * g2
        shared = GM_SUN / (r * new_r)
        f, g, f_rate, g_rate = 1 - shared * new_r * g2, r * g1 + eta * g2, -shared * g1, 1 - shared * r * g2
        for axis in range(0, 3 * LANES, LANES):
            x, v = wide[_OLD_X + axis + lane], wide[_OLD_V + axis + lane]
            narrow[_AT + axis + lane] = wide[_X + axis + lane] = f * x + g * v
            wide[_V + axis + lane] = f_rate * x + g_rate * v


@compiled
def _find_kicks(narrow: Singles, sources: Singles, days: single, now: single) -> None:
    for lane in range(LANES):
        x, y, z = narrow[_AT + lane], narrow[_AT + LANES + lane], narrow[_AT + 2 * LANES + lane]
        ax, ay, az = -sources[5 * PLANETS], -sources[5 * PLANETS + 1], -sources[5 * PLANETS + 2]
        doubt, from_earth = narrow[_DOUBT + lane], single(0)
        for at in range(0, 5 * PLANETS, 5):
            dx, dy, dz = sources[at] - x, sources[at + 1] - y, sources[at + 2] - z
            gap2 = dx * dx + dy * dy + dz * dz
            pull = sources[at + 3] / (gap2 * np.sqrt(gap2))
            ax, ay, az = ax + pull * dx, ay + pull * dy, az + pull * dz
            doubt = single(1) if gap2 < sources[at + 4] else doubt
            from_earth = gap2 if at == 5 * EARTH else from_earth
        narrow[_KICK + lane], narrow[_KICK + LANES + lane] = days * ax, days * ay
        narrow[_KICK + 2 * LANES + lane], narrow[_DOUBT + lane] = days * az, doubt
        closest, when = narrow[_CLOSEST + lane], narrow[_WHEN + lane]
        closer = (from_earth < closest) & (doubt < single(0))
        narrow[_CLOSEST + lane] = from_earth if closer else closest
        narrow[_WHEN + lane] = now if closer else when


@compiled
def _mark_doubts(narrow: Singles, again: NDArray[np.uint8]) -> None:
    for lane in range(LANES):
        again[lane] |= narrow[_DOUBT + lane] > single(0)


@compiled
def _get(values: Floats, at: int) -> Vector:
    return values[at], values[at + LANES], values[at + 2 * LANES]


@compiled
def _put(scratch: Scratch, lane: int, x: Vector, v: Vector) -> None:
    for axis in range(3):
        at = axis * LANES + lane
        scratch.wide[_X + at], scratch.wide[_V + at], scratch.narrow[_KICK + at] = x[axis], v[axis], 0


@compiled
def _note(batch: Batch, lane: int, gap2: float, when: float) -> None:
    if gap2 < batch.closest[lane]:
        batch.closest[lane], batch.when[lane] = gap2, when


@compiled
def _step_again(batch: Batch, lane: int, stretch: Stretch, index: int, scratch: Scratch) -> None:
    now = stretch.first_step + index
    scratch.again[lane] = 0
    if lane >= len(batch.start) or batch.start[lane] >= now + 1 or batch.fate[lane] != FLYING:
        _put(scratch, lane, _PARKED[0], _PARKED[1])
        return
    before, after = stretch.table[index], stretch.table[index + 1]
    span = Span(before, after, stretch.bodies, stretch.step_days, stretch.fineness, stretch.relativistic)
    x, v, share = _get(scratch.wide, _OLD_X + lane), _get(scratch.wide, _OLD_V + lane), 0.0
    if batch.start[lane] >= now:
        (x, v), share, batch.near[lane] = row(batch.states, lane), batch.start[lane] - now, EVERY_BODY
        scratch.narrow[_CLOSEST + lane] = math.inf
        if stretch.geocentric:
            earth, motion = encounters.place(span, EARTH, share)
            x, v = add(x, 1.0, earth), add(v, 1.0, motion)
    last = stretch.is_last and index == len(stretch.table) - 2
    x, v, near, fate, gap2, when = encounters.step(span, batch.near[lane], share, x, v, last)
    _note(batch, lane, gap2, now + when)
    batch.near[lane], batch.fate[lane] = near, fate
    scratch.again[lane] = near != 0 or fate != FLYING
    _put(scratch, lane, x, v)


@compiled
def carry(batch: Batch, stretch: Stretch, scratch: Scratch) -> None:
    """Take a batch through a stretch, in place."""
    wide, narrow, again, again_by_eight = scratch
    count, steps, days = len(batch.start), len(stretch.table) - 1, single(stretch.step_days)
    started = 0
    for lane in range(LANES):
        narrow[_CLOSEST + lane], again[lane] = math.inf, 1
        _put(scratch, lane, _PARKED[0], _PARKED[1])
        if lane < count and batch.start[lane] < stretch.first_step:
            x, v = row(batch.states, lane)
            _put(scratch, lane, x, v)
            started, again[lane] = lane + 1, batch.near[lane] != 0 or batch.fate[lane] != FLYING

    for index in range(steps):
        _apply_kicks(wide, narrow)
        _solve_kepler(narrow, days)
        _drift(wide, narrow)
        _find_kicks(narrow, stretch.sources[index + 1], days, single(index + 1))
        _mark_doubts(narrow, again)
        while started < count and batch.start[started] < stretch.first_step + index + 1:
            again[started], started = 1, started + 1
        if stretch.is_last and index == steps - 1:
            for lane in range(count):
                again[lane] = 1
        for eight in range(LANES // 8):
            if again_by_eight[eight]:
                for lane in range(8 * eight, 8 * eight + 8):
                    if again[lane]:
                        _step_again(batch, lane, stretch, index, scratch)

    _apply_kicks(wide, narrow)
    for lane in range(started):
        set_row(batch.states, lane, _get(wide, _OLD_X + lane), _get(wide, _OLD_V + lane))
        _note(batch, lane, np.float64(narrow[_CLOSEST + lane]), stretch.first_step + narrow[_WHEN + lane])
