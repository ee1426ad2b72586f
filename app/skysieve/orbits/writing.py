"""Orbits as the cells of a table that reads back the same, with no more digits than they came with."""

import math
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal

import numpy as np
from pydantic import BaseModel

from skysieve.core.spreadsheets import write_table
from skysieve_ml.orbits.elements import Floats, Orbits, mean_anomaly, mean_motion, semi_major_axis

COLUMNS = ("a", "e", "i", "node", "peri", "M", "epoch", "q", "tp", "H", "arc_days", "pha")
COLUMNS_OF_IMPACTORS = (*COLUMNS[:7], "launch_km_s", "launch_year")
_FINEST = 12


def places_for(doubt: float, most: int) -> int:
    """The decimal places that mean something in a number that may be this far out either way."""
    return min(max(math.ceil(-math.log10(2 * doubt) - 0.01), 0), most) if doubt > 0 else most


def to_places(value: float, places: int) -> Decimal | str:
    """A number that keeps its trailing zeros, and that is not taken for a formula if it is negative."""
    return "" if math.isnan(value) else Decimal(f"{value:.{places}f}")


@np.errstate(all="ignore")
def cells(orbits: Orbits, columns: Sequence[str]) -> Iterator[tuple[object, ...]]:
    size, e, i, node, peri, timing = orbits["rounding"].astype(float).T
    a, by_axis = semi_major_axis(orbits), orbits["by_axis"]
    values: dict[str, tuple[Floats, Floats | float]] = {
        "a": (np.where(by_axis, a, np.nan), size * abs(a)),
        "e": (orbits["e"], e),
        "i": (orbits["i"], i),
        "node": (orbits["node"], node),
        "peri": (orbits["peri"], peri),
        "M": (np.where(by_axis, mean_anomaly(orbits), np.nan), timing * mean_motion(a)),
        "epoch": (orbits["epoch"], 5e-7),
        "q": (np.where(by_axis, np.nan, orbits["q"]), size * orbits["q"]),
        "tp": (np.where(by_axis, np.nan, orbits["epoch"] - orbits["since_perihelion"]), timing),
        "H": (orbits["H"], 0.005),
        "arc_days": (orbits["arc_days"], 0.5),
        "pha": (orbits["listed_pha"], 0.5),
        "launch_km_s": (orbits["launch_km_s"], 5e-4),
        "launch_year": (orbits["launch_year"], 0.05),
    }

    def column(numbers: Floats, doubts: Floats | float) -> list[Decimal | str]:
        both = zip(numbers.tolist(), np.broadcast_to(doubts, numbers.shape).tolist(), strict=True)
        return [to_places(number, places_for(doubt, _FINEST)) for number, doubt in both]

    return zip(*(column(*values[name]) for name in columns), strict=True)


def write_models(columns: Sequence[str], models: Iterable[BaseModel]) -> Iterator[str]:
    """Some fields of each as a table, with flags as 1 or 0, and a mapping's pairs in one cell."""

    def cell(value: object) -> object:
        if isinstance(value, dict):
            return "; ".join(f"{name} {each}" for name, each in value.items())
        return int(value) if isinstance(value, bool) else value

    return write_table(columns, ([cell(getattr(model, name)) for name in columns] for model in models))


def write_catalogue(names: Sequence[str], orbits: Orbits, columns: Sequence[str] = COLUMNS) -> bytes:
    rows = ((*row, name) for row, name in zip(cells(orbits, columns), names, strict=True))
    return "".join(write_table([*columns, "designation"], rows)).encode()
