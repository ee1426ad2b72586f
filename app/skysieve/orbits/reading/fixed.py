"""Catalogues in fixed columns: the Minor Planet Center's asteroids and comets, and Lowell's astorb."""

import re
from collections.abc import Callable, Iterator
from typing import IO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from skysieve.orbits.designations import base_62, unpack
from skysieve.orbits.reading.columns import BLOCK_ROWS, Columns, Texts
from skysieve.orbits.reading.dates import julian_text
from skysieve_ml.orbits.elements import YEAR, Flags

_WIDTH = 202
# A longer line is two rows that have run together.
_LONGEST = 300
# The extended MPCORB.DAT goes on with the time of perihelion, and then any number of other designations.
_DESIGNATION = re.compile(rb"[12A][0-9]{3} [A-Z]{2}[0-9]*|[0-9]{4} (?:P-L|T-[123])")
_EXTENSION = re.compile(rb"( *[0-9]{7}\.[0-9]*)?[^.]*")
# MPCORB.DAT's introduction ends with a row of dashes.
_RULE = re.compile(rb"^-{20,}\s*$", re.MULTILINE)


class Rows:
    """Lines as a grid of characters. Columns count from 1 and include both ends, as in the manuals."""

    def __init__(self, lines: list[bytes]) -> None:
        self.grid: NDArray[np.uint8] = np.array(lines, f"S{_WIDTH}").view(np.uint8).reshape(-1, _WIDTH)
        self.lengths = np.fromiter(map(len, lines), int, len(lines))
        self.extensions = {row: lines[row][_WIDTH:] for row in np.flatnonzero(self.lengths > _WIDTH).tolist()}

    def cut(self, first: int, last: int) -> Texts:
        return np.ascontiguousarray(self.grid[:, first - 1 : last]).view(f"S{last - first + 1}").ravel()

    def words(self, first: int, last: int) -> list[str]:
        return [text.decode(errors="replace") for text in np.strings.strip(self.cut(first, last)).tolist()]

    def converted(self, first: int, last: int, convert: Callable[[str], str]) -> Texts:
        """A column with few distinct values, each converted once."""
        distinct, places = np.unique(self.cut(first, last), return_inverse=True)
        texts = [convert(text.decode(errors="replace").strip()).encode() for text in distinct.tolist()]
        return np.array(texts, np.bytes_)[places]


class Layout(NamedTuple):
    title: str
    numbers: dict[str, tuple[int, int]]
    # Where every row has a decimal point, and the last column that it must reach.
    points: tuple[int, ...]
    length: int
    # The rows' names, and the columns that need converting.
    rest: Callable[[Rows], tuple[list[str], dict[str, Texts]]]
    # The first digit of the hexadecimal flags, whose top bit marks a potentially hazardous asteroid.
    flags: int | None = None

    def fits(self, rows: Rows) -> Flags:
        points = rows.grid[:, np.subtract(self.points, 1)] == ord(".")
        alone = rows.lengths <= _LONGEST
        alone[[row for row, rest in rows.extensions.items() if _EXTENSION.fullmatch(rest)]] = True
        return np.asarray(points.all(1) & (rows.lengths >= self.length) & alone)


def _packed_date(text: str) -> str:
    if not re.fullmatch(r"[I-L][0-9]{2}[1-9A-C][1-9A-V]", text):
        return text
    return julian_text(f"{base_62(text[0])}{text[1:3]}{base_62(text[3]):02}{base_62(text[4]):02}")


def arc_days(text: str) -> str:
    """From "31 days" or "2005-2018". Two oppositions in one calendar year count as half a year."""
    if years := re.fullmatch(r"([0-9]{4})-([0-9]{4})", text):
        return str(round(max(int(years[2]) - int(years[1]), 0.5) * YEAR))
    return text.removesuffix("days") if text.endswith("days") else ""


def _names(rows: Rows, readable: tuple[int, int], packed: tuple[int, int]) -> list[str]:
    """A row can end before its readable name."""
    if all(names := rows.words(*readable)):
        return names
    return [name or unpack(short) for name, short in zip(names, rows.words(*packed), strict=True)]


def _mpc(rows: Rows) -> tuple[list[str], dict[str, Texts]]:
    names = _names(rows, (167, 194), (1, 7))
    return names, {
        "epoch": rows.converted(21, 25, _packed_date),
        "data_arc": rows.converted(128, 136, arc_days),
    }


def _astorb(rows: Rows) -> tuple[list[str], dict[str, Texts]]:
    both = zip(rows.words(1, 6), rows.words(8, 25), strict=True)
    names = [f"({number}) {name}" if number else name for number, name in both]
    return names, {"epoch": rows.converted(107, 114, julian_text)}


def _comets(rows: Rows) -> tuple[list[str], dict[str, Texts]]:
    dates = {"tp": rows.converted(15, 29, julian_text), "epoch": rows.converted(82, 89, julian_text)}
    return _names(rows, (103, 158), (1, 12)), dates


# A comet's magnitude is its coma's, not a measure of size, so it is not read as H.
_LAYOUTS = (
    Layout(
        "MPCORB.DAT",
        {"H": (9, 13), "ma": (27, 35), "w": (38, 46), "om": (49, 57), "i": (60, 68), "e": (71, 79)}
        | {"n": (81, 91), "a": (92, 103)},  # a is left blank beyond 1,000 au
        (30, 41, 52, 63, 72),
        103,
        _mpc,
        flags=162,
    ),
    Layout(
        "astorb.dat",
        {"H": (43, 47), "data_arc": (96, 100), "ma": (116, 125), "w": (127, 136), "om": (138, 147)}
        | {"i": (148, 157), "e": (159, 168), "a": (169, 181)},
        (119, 130, 141, 151, 160),
        181,
        _astorb,
    ),
    Layout(
        "CometEls.txt",
        {"q": (31, 39), "e": (42, 49), "w": (52, 59), "om": (62, 69), "i": (72, 79)},
        (25, 33, 43, 55, 65, 75),
        79,
        _comets,
    ),
)


def find_layout(head: bytes) -> Layout | None:
    rows = Rows([line for line in head.splitlines() if b"," not in line[:100]])
    return next((layout for layout in _LAYOUTS if layout.fits(rows).any()), None)


def read_fixed(stream: IO[bytes], head: bytes, layout: Layout) -> Iterator[Columns]:
    above, rule = 0, _RULE.search(head)
    if rule and not find_layout(head[: rule.start()]):
        above = stream.read(rule.end()).count(b"\n")
    while lines := stream.readlines(BLOCK_ROWS * _WIDTH):
        lines = [line.rstrip() for line in b"".join(lines).splitlines()]  # a lone CR ends a line too
        places = [above + place for place, line in enumerate(lines, 1) if line and line[:1] != b"#"]
        if places:
            yield _columns(Rows([lines[place - above - 1] for place in places]), places, layout)
        above += len(lines)


def _columns(rows: Rows, places: list[int], layout: Layout) -> Columns:
    names, converted = layout.rest(rows)
    texts = {name: rows.cut(*span) for name, span in layout.numbers.items()} | converted
    pha = rows.grid[:, layout.flags - 1] >= ord("8") if layout.flags else np.zeros(len(names), bool)
    flaw = ~layout.fits(rows), f"the row does not fit the columns of {layout.title}"
    others: list[tuple[str, ...]] = [()] * len(names)
    for row, rest in rows.extensions.items() if layout.flags else ():
        others[row] = tuple(name.decode() for name in _DESIGNATION.findall(rest))
    return Columns(places, names, texts, pha, others, [flaw])
