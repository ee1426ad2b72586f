"""Catalogues with named columns: JPL's CSV and JSON, the Minor Planet Center's JSON, and plain tables."""

import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import IO, Any

import numpy as np

from skysieve.core.batching import chunked
from skysieve.core.errors import Refused
from skysieve.core.spreadsheets import Row, Table, read_table
from skysieve.orbits.designations import from_spk_id, is_comet, keys_of
from skysieve.orbits.reading.columns import (
    BLOCK_ROWS,
    MAX_NAME_LENGTH,
    MAX_NUMBER_LENGTH,
    NEEDED,
    Columns,
    Texts,
    check_columns,
)
from skysieve.orbits.reading.dates import julian_texts
from skysieve.orbits.reading.fixed import arc_days
from skysieve.orbits.reading.json_entries import json_entries

# JPL's name for a column -> the names that it is read under, in lower case and best first.
_SYNONYMS = {
    "a": ("a", "a_au", "semi_major_axis", "semimajor_axis"),
    "q": ("q", "q_au", "perihelion_dist", "perihelion_distance"),
    "e": ("e", "ecc", "eccentricity"),
    "i": ("i", "i_deg", "inc", "incl", "inclination"),
    "om": ("om", "node", "node_deg", "ascending_node"),
    "w": ("w", "peri", "peri_deg", "argperi", "arg_peri", "argument_of_perihelion"),
    "ma": ("ma", "m", "m_deg", "mean_anomaly"),
    "tp": ("tp", "tp_cal"),
    "epoch": ("epoch", "epoch_jd", "epoch_mjd", "epoch_cal"),
    "H": ("h", "absolute_magnitude"),
    "data_arc": ("data_arc", "arc_days", "arc_length", "arc_years"),
} | {name: (name,) for name in ("ad", "n", "per", "per_y", "launch_km_s", "launch_year")}
NAME_COLUMNS = (
    "designation",
    "pdes",
    "des",
    "full_name",
    "fullname",
    "number",
    "principal_desig",
    "designation_and_name",
    "object_designation",
    "object",
    "name",
)
# As the Minor Planet Center's JSON of comets gives them.
_DATES_IN_PARTS = {
    "tp": ("year_of_perihelion", "month_of_perihelion", "day_of_perihelion"),
    "epoch": ("epoch_year", "epoch_month", "epoch_day"),
}
_SEPARATOR = "\n"  # between the designations of a JSON list
_DECIMAL_COMMA = re.compile(r"[-+]?[0-9]*,[0-9]+([eE][-+]?[0-9]+)?")
_USUAL_UNIT = re.compile(r" *[(\[](au|deg|degrees|d|days|jd|mag)[)\]]$")
# As R, pandas and databases write an empty cell.
_NOT_GIVEN = {"", "na", "n/a", "nan", "null", "none"}
# The first cell of a row that a spreadsheet works out from the others. Its numbers can pass for an orbit.
_SUMMARY = re.compile(r"((grand |sub-?)?totals?|sum|average|mean|median):?", re.IGNORECASE)


@lru_cache(maxsize=1024)
def _plain(column: str) -> str:
    """`semi_major_axis` for "Semi-major axis (au)", and `tp_cal` for JPL's `tp.cal`. An odd unit stays."""
    return re.sub("[ .-]+", "_", _USUAL_UNIT.sub("", column.lower()))


def read_with_plain_names(stream: IO[bytes], key_columns: Sequence[str]) -> Table:
    spellings = dict.fromkeys(name.replace("_", gap) for name in key_columns for gap in "_ ")
    columns, rows = read_table(stream, list(spellings))
    plain = {name: _plain(name) for name in columns}
    if list(plain.values()) == columns:
        return Table(columns, rows)
    renamed = (row._replace(cells={plain[name]: text for name, text in row.cells.items()}) for row in rows)
    return Table(list(plain.values()), renamed)


def read_delimited(stream: IO[bytes]) -> Iterator[Columns]:
    try:
        table = read_with_plain_names(stream, _SYNONYMS["e"])
    except Refused as error:
        raise Refused(f"{error} {NEEDED}") from None
    for rows in chunked(table.rows, BLOCK_ROWS // 4):
        yield _columns(table.columns, rows, "line")


def read_json(stream: IO[bytes]) -> Iterator[Columns]:
    entries = json_entries(io.TextIOWrapper(stream, encoding="utf-8"))
    numbered = (Row(place, _cells(entry), False) for place, entry in enumerate(entries, 1))
    for rows in chunked(numbered, BLOCK_ROWS // 4):
        yield _columns({name for row in rows for name in row.cells}, rows, "entry")


def _cells(entry: Any) -> dict[str, str]:
    fields = entry.items() if isinstance(entry, dict) else ()
    cells = {
        _plain(str(name)): _SEPARATOR.join(map(str, value)) if isinstance(value, list) else str(value).strip()
        for name, value in fields
        if value is not None
    }
    for column, parts in _DATES_IN_PARTS.items():
        if parts[0] in cells:
            year, month, day = (cells.get(part, "") for part in parts)
            whole, point, fraction = day.partition(".")
            cells[column] = f"{year}-{month:0>2}-{whole:0>2}{point}{fraction}"
    return cells


def names_in(cells: Mapping[str, str]) -> list[str]:
    """An object's names, the one to show first."""
    given = {column: " ".join(cells[column].split()) for column in NAME_COLUMNS if cells.get(column)}
    if cells.get("prefix") and "pdes" in given and not is_comet(given["pdes"]):
        given["pdes"] = f"{cells['prefix']}/{given['pdes']}"  # JPL lists C/1995 O1 as 1995 O1
    proper = given.pop("name", "")
    names = sorted(given.values(), key=is_comet, reverse=True) or [from_spk_id(cells.get("spkid", ""))]
    # Only a numbered asteroid has its name to itself: hundreds of comets are called LINEAR.
    if proper and (not names[0] or keys_of(names[0])[0].isdigit()):
        names.append(proper)
    elif proper and is_comet(names[0]):
        names.append(f"{names[0]} ({proper})" if "/" in names[0] else f"{names[0]}/{proper}")
    names = [name[1:-1] if re.fullmatch(r"\([^()]*\)", name) else name for name in names]
    return [name for name in (*names, *cells.get("other_desigs", "").split(_SEPARATOR)) if name]


def _columns(present: Iterable[str], rows: Sequence[Row], unit: str) -> Columns:
    sources = {name: [each for each in synonyms if each in present] for name, synonyms in _SYNONYMS.items()}
    check_columns([name for name, found in sources.items() if found])
    texts = {name: _texts(rows, found) for name, found in sources.items() if found}
    names = [names_in(row.cells) or [""] for row in rows]
    pha = [row.cells.get("pha", row.cells.get("pha_flag", "")).lower() in ("y", "1", "true") for row in rows]
    summaries = [bool(_SUMMARY.fullmatch(next(iter(row.cells.values()), ""))) for row in rows]
    return Columns(
        [row.line for row in rows],
        [each[0] for each in names],
        texts,
        np.array(pha),
        [tuple(n for n in each[1:] if n.isprintable() and len(n) <= MAX_NAME_LENGTH) for each in names],
        [
            (np.array(summaries), "the row is a total or an average, and not an orbit"),
            (np.array([row.overflows for row in rows]), "the row has more cells than the header"),
        ],
        unit,
    )


def _texts(rows: Sequence[Row], columns: Sequence[str]) -> Texts:
    texts = [_text(row.cells, columns) for row in rows]
    if columns[0].startswith(("epoch", "tp")):
        texts = list(map(julian_texts(texts).__getitem__, texts))
    return np.array([text.encode(errors="replace") for text in texts], f"S{MAX_NUMBER_LENGTH + 1}")


def _text(cells: Mapping[str, str], columns: Sequence[str]) -> str:
    for column in columns:
        if (text := cells.get(column, "")).lower() not in _NOT_GIVEN:
            if "," in text and column not in _SYNONYMS["data_arc"] and _DECIMAL_COMMA.fullmatch(text):
                text = text.replace(",", ".")
            if column == "epoch_mjd" and re.fullmatch(r"[0-9]+(\.[0-9]*)?", text):
                text = str(float(text) + 2_400_000.5)
            elif column == "arc_years":
                text = arc_days(text)
            return text
    return ""
