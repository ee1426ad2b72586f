"""From columns of text to orbits, a block of rows at a time, with a reason for each row that is left out."""

import hashlib
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from skysieve.core.errors import Refused, Rejection
from skysieve.orbits.designations import is_comet
from skysieve.orbits.reading.dates import is_ambiguous
from skysieve_ml.orbits.elements import YEAR, Flags, Floats, Orbits, make_orbits, mean_motion

Texts = NDArray[np.bytes_]

BLOCK_ROWS = 40_000
MAX_NAME_LENGTH = 100
MAX_NUMBER_LENGTH = 40
NEEDED = "A catalogue needs the columns a (or q), e and i, and for its MOID om (node) and w (peri)."

_ONE_AU_A_DAY = float(mean_motion(np.ones(1))[0])
# What gives an orbit's size, best first: the semi-major axis from it and e.
_SIZES: dict[str, Callable[[Floats, Floats], Floats]] = {
    "a": lambda a, _: a,
    "q": lambda q, e: q / (1 - e),
    "ad": lambda aphelion, e: aphelion / (1 + e),
    "n": lambda n, _: (_ONE_AU_A_DAY / n) ** (2 / 3),
    "per": lambda days, _: (days * _ONE_AU_A_DAY / 360) ** (2 / 3),
    "per_y": lambda years, _: (years * YEAR * _ONE_AU_A_DAY / 360) ** (2 / 3),
}
_JULIAN_DATES = (1.6e6, 2.9e6)  # about 330 BC to AD 3200
_LIMITS: dict[str, tuple[float, float]] = {"e": (0, 1e3)}
_LIMITS |= {"i": (0, 180), "om": (-360, 360), "w": (-360, 360), "H": (-10, 100)}
_LIMITS |= {"ma": (-1e6, 1e6), "epoch": _JULIAN_DATES, "tp": (-1e8, 1e8), "data_arc": (0, 1e7)}
_LIMITS |= {"launch_km_s": (0, 1e3), "launch_year": (0, 1e6)}


@dataclass
class Columns:
    """Rows as text, under JPL's names for the columns."""

    # Each row's line in the file, or its place in a JSON list.
    places: Sequence[int]
    names: list[str]
    texts: dict[str, Texts]
    listed_pha: Flags
    # Each row's other designations, where the format has any.
    other_names: list[tuple[str, ...]] | None = None
    # Rows that the format finds fault with, whatever their numbers.
    flaws: list[tuple[Flags, str]] = field(default_factory=list)
    unit: str = "line"


@dataclass
class Block:
    orbits: Orbits
    names: list[str]
    other_names: list[tuple[str, ...]]
    # Each row that was left out, as "line 7", and why.
    rejected: list[tuple[str, str]]

    def rejections(self, file_name: str) -> list[Rejection]:
        return [Rejection(f"{file_name}, {place}", reason) for place, reason in self.rejected]


def check_columns(present: Collection[str]) -> None:
    missing = [name for name in ("e", "i") if name not in present]
    if _SIZES.keys().isdisjoint(present):
        missing.insert(0, "a (or q)")
    if missing:
        raise Refused(f"The table has no column {', '.join(missing)}. {NEEDED}")


class _Numbers:
    """A block's columns as numbers, noting the first fault of each row."""

    def __init__(self, columns: Columns) -> None:
        self._texts = {name: np.strings.strip(texts) for name, texts in columns.texts.items()}
        self._count = len(columns.names)
        self.faults: dict[int, str] = {}

    def fault(self, rows: Flags, reason: str, column: str | None = None) -> None:
        for row in np.flatnonzero(rows).tolist():
            text = f"{column} is {self._texts[column][row].decode(errors='replace')!r}, " if column else ""
            self.faults.setdefault(row, text + reason)

    def read(self, column: str, required: bool = False) -> Floats:
        """NaN where a cell is empty, or the column is absent."""
        values = np.full(self._count, np.nan)
        if (texts := self._texts.get(column)) is None:
            return values
        given = texts != b""
        try:
            values[given] = texts[given].astype(np.float64)
        except ValueError:
            values[given] = [_number(text) for text in texts[given].tolist()]
        low, high = _LIMITS.get(column, (-1e15, 1e15))
        unreadable = ~np.isfinite(values) | (np.strings.str_len(texts) > MAX_NUMBER_LENGTH)
        dated = "neither a Julian date nor a date with its year in full" if column in ("epoch", "tp") else ""
        if dated and (given & unreadable).any():
            either_way = np.array([is_ambiguous(text.decode(errors="replace")) for text in texts.tolist()])
            self.fault(either_way, "in which the day or the month could come first: write YYYY-MM-DD", column)
        self.fault(given & unreadable, f"which is {dated or 'not a number'}", column)
        self.fault(
            (values < low) | (values > high), f"which is {dated or f'outside {low:g} to {high:g}'}", column
        )
        self.fault(~given & required, f"{column} is missing")
        return values

    def rounding(self, column: str) -> Floats:
        """Half a unit of the last digit that was written."""
        if (texts := self._texts.get(column)) is None:
            return np.zeros(self._count)
        point = np.strings.find(texts, b".")
        places = np.where(point < 0, 0, np.strings.str_len(texts) - point - 1).astype(float)
        for row in np.flatnonzero((texts.view(np.uint8).reshape(len(texts), -1) | 32 == ord("e")).any(1)):
            digits, _, exponent = texts[row].lower().partition(b"e")
            places[row] = len(digits.partition(b".")[2]) - _number(exponent)
        return np.asarray(0.5 * 10.0**-places)


def _number(text: bytes) -> float:
    try:
        return float(text)
    except ValueError:
        return np.nan


@np.errstate(all="ignore")
def assemble(columns: Columns) -> Block:
    numbers, count = _Numbers(columns), len(columns.names)
    for rows, reason in columns.flaws:  # first, since they cause faults in the numbers
        numbers.fault(rows, reason)
    e, i, node, peri = (numbers.read(name, required=True) for name in ("e", "i", "om", "w"))

    a, q, size_rounding = np.full((3, count), np.nan)
    by_axis = np.zeros(count, bool)
    for name in _SIZES:
        if name not in columns.texts or (name != "q" and not np.isnan(q).any()):
            continue
        size = numbers.read(name)
        # Near a parabola, a rounded e leaves little of q in a (1 - e).
        chosen = ~np.isnan(size) & (np.isnan(q) | ((name == "q") & (e > 0.98)))
        axis = _SIZES[name](size, e)
        a, q = np.where(chosen, axis, a), np.where(chosen, size if name == "q" else axis * (1 - e), q)
        size_rounding = np.where(chosen, numbers.rounding(name) / np.abs(size), size_rounding)
        by_axis = np.where(chosen, name != "q", by_axis)
    numbers.fault(np.isnan(q), "a (or q) is missing")
    numbers.fault(
        by_axis & (q <= 0), "a and e describe no orbit: a is above 0 where e < 1, and below where e > 1"
    )
    numbers.fault((q < 1e-4) | (q > 1e5), "the perihelion distance is outside 0.0001 to 100,000 au")

    anomaly, passage, epoch, motion = (
        numbers.read("ma"),
        numbers.read("tp"),
        numbers.read("epoch"),
        mean_motion(a),
    )
    by_anomaly = ~np.isnan(anomaly) & (e != 1) & (np.isnan(passage) | (by_axis & ~np.isnan(epoch)))
    anomaly = np.where(e < 1, (anomaly + 180) % 360 - 180, anomaly)
    epoch = np.where(np.isnan(epoch) & ~by_anomaly, passage, epoch)
    undated = (epoch < _JULIAN_DATES[0]) | (epoch > _JULIAN_DATES[1]) | ((passage < 1e5) & ~by_anomaly)
    numbers.fault(undated, "tp is not a Julian date")
    timing = np.where(by_anomaly, numbers.rounding("ma") / motion, numbers.rounding("tp"))
    orbits = make_orbits(
        count,
        q=q,
        e=e,
        i=i,
        node=node,
        peri=peri,
        since_perihelion=np.where(by_anomaly, anomaly / motion, epoch - passage),
        epoch=epoch,
        H=numbers.read("H"),
        arc_days=numbers.read("data_arc"),
        rounding=np.column_stack([size_rounding, *map(numbers.rounding, ("e", "i", "om", "w")), timing]),
        by_axis=by_axis,
        listed_pha=columns.listed_pha,
        comet=[name[:1] != "(" and is_comet(name) for name in columns.names],
        launch_km_s=numbers.read("launch_km_s"),
        launch_year=numbers.read("launch_year"),
    )
    unfit = [len(name) > MAX_NAME_LENGTH or not name.isprintable() for name in columns.names]
    numbers.fault(np.array(unfit), f"the name must be at most {MAX_NAME_LENGTH} printable characters")
    return _without(numbers.faults, orbits, columns)


def _without(faults: dict[int, str], orbits: Orbits, columns: Columns) -> Block:
    kept = np.ones(len(orbits), bool)
    kept[list(faults)] = False
    names = [name or _name_for(orbits[row]) for row, name in enumerate(columns.names)]
    others = columns.other_names or [()] * len(names)
    rejected = [(f"{columns.unit} {columns.places[row]}", faults[row]) for row in sorted(faults)]
    return Block(orbits[kept], list(compress(names, kept)), list(compress(others, kept)), rejected)


def _name_for(orbit: np.void) -> str:
    """A row with no name is known by its elements, so that it is one item however often it is sent."""
    return f"unnamed-{hashlib.sha256(orbit.tobytes()).hexdigest()[:12]}"
