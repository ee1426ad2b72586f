"""Laying out a report's chart, so that a template has only to write it as SVG."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

# The plotting area, in SVG units.
WIDTH, HEIGHT = 300, 200
_MAX_TICKS = 6
_MAX_NAME = 16


class Layout(NamedTuple):
    # A position along the axis, and its label.
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    lines: dict[str, list[tuple[float, float]]]


def lay_out(chart: Mapping[str, Any]) -> Layout:
    """From `lines` of [x, y] points by name, whose extent is the default `x_range` and `y_range`.

    With `x_names`, the x of a point is its place in that list, and the names take the place of numbers.
    """
    points = [point for line in chart["lines"].values() for point in line if math.isfinite(point[1])]
    names = chart.get("x_names")
    across = _Names(names) if names else _Axis(chart.get("x_range"), [x for x, _ in points], 0, WIDTH)
    up = _Axis(chart.get("y_range"), [y for _, y in points], HEIGHT, 0)
    lines = {
        name: [(across.place(x), up.place(y)) for x, y in line if math.isfinite(y)]
        for name, line in chart["lines"].items()
    }
    return Layout(across.ticks(), up.ticks(), lines)


class _Names:
    def __init__(self, names: Sequence[str]) -> None:
        self._names = names

    def place(self, value: float) -> float:
        return round((value + 0.5) / len(self._names) * WIDTH, 1)

    def ticks(self) -> list[tuple[float, str]]:
        """A long name keeps its end, which is where nights' names differ."""
        short = (name if len(name) <= _MAX_NAME else f"…{name[1 - _MAX_NAME :]}" for name in self._names)
        return [(self.place(number), name) for number, name in enumerate(short)]


class _Axis:
    def __init__(self, limits: Sequence[float] | None, values: Sequence[float], start: int, end: int) -> None:
        low, high = limits or (min(values, default=0), max(values, default=1))
        if low == high:
            low, high = low - 1, high + 1
        least = (high - low) / (_MAX_TICKS - 1)
        steps = (factor * 10 ** math.floor(math.log10(least)) for factor in (1, 2, 5, 10))
        self._step = step = next(step for step in steps if step >= least * (1 - 1e-9))
        self._first, self._last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
        self._start, self._end = start, end

    def place(self, value: float) -> float:
        share = (value / self._step - self._first) / (self._last - self._first)
        return round(float(self._start + share * (self._end - self._start)), 1)

    def ticks(self) -> list[tuple[float, str]]:
        values = (number * self._step for number in range(self._first, self._last + 1))
        return [(self.place(value), f"{value:,.10g}") for value in values]
