"""What the ZTF streak pipeline's file names and metadata files say. The module is a `Survey`."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from xml.parsers.expat import ExpatError

import sqlalchemy as sa
import xmltodict

from skysieve.core.errors import Rejection
from skysieve.kinds.contract import File, Metadata, name_of

# pid = night since 2017-01-01 (3 digits or more), day fraction (5), readout channel (2), product code (2).
_CUTOUT = re.compile(r"strkid\d+_pid(?P<exposure>\d{8,10})\d{4}_", re.IGNORECASE)
_QUADRANT = re.compile(
    r"ztf_(?P<day>\d{8})\d{6}_(?P<field>\d{6})_(?P<filter>z[gri])_c(?P<ccd>\d\d)_o_q(?P<quadrant>[1-4])",
    re.IGNORECASE,
)
_FIRST_NIGHT, _FIRST_NIGHT_MJD = date(2017, 1, 1), 57754
# An exposure is numbered by its night, in three digits or four, and five digits of the day's fraction.
_DIGITS, _STEPS_PER_DAY = 9, 100_000
_PRODUCT_CODE = "15"
_OFFLINE, _PRODUCTION, _ADES = "_streaksqa.txt", "_streaks.txt", "_ades.xml"
# The production table spells the offline columns without their underscores.
_OFFLINE_SPELLING = {
    name.replace("_", ""): name
    for name in (
        *("start_mjd", "end_mjd", "ap_snr", "ap_mag_err", "fit_mag_err", "dmag_err", "length_err"),
        *("sigma_err", "pa_err", "bg_err", "ra1_err", "dec1_err", "ra2_err", "dec2_err"),
    )
}
_TEXT_COLUMNS = ("pid", "streakid", "pdiffimfilename", "programpi")  # the ids can exceed 2^53
_MAX_STRID_DIGITS = 18
_TABLE_FURNITURE = re.compile(r"\\.*|[-+|,\s]*|\(\d+ rows?\)\s*")


def exposure_of(name: str) -> str | None:
    """The exposure that a cutout's name gives, which all 64 quadrants share."""
    match = _CUTOUT.search(name)
    return match["exposure"] if match else None


def exposure_of_product(pid: str) -> str | None:
    """The exposure of a difference image's id, as an alert gives it."""
    return exposure_of(f"strkid0_pid{pid}_")


def night_of(name: str) -> date | None:
    """The UT date that the name of a cutout, a metadata file or a tarball gives."""
    if exposure := exposure_of(name):
        return _FIRST_NIGHT + timedelta(days=int(exposure[:-5]))
    with suppress(ValueError):
        if base := _QUADRANT.match(name):
            return date.fromisoformat(base["day"])
    return None


def time_of(exposure: str) -> datetime | None:
    if not exposure.isdecimal() or not _DIGITS - 1 <= len(exposure) <= _DIGITS:
        return None
    return datetime.combine(_FIRST_NIGHT, time()) + timedelta(days=int(exposure) / _STEPS_PER_DAY)


def is_dated(exposure: sa.SQLColumnExpression[str]) -> sa.ColumnElement[bool]:
    return sa.and_(
        sa.func.length(exposure).between(_DIGITS - 1, _DIGITS), sa.func.ltrim(exposure, "0123456789") == ""
    )


def taken_from(exposure: sa.SQLColumnExpression[str], day: date) -> sa.ColumnElement[bool]:
    # Text of one length compares as the number does, and cannot fail as a cast can.
    padded = sa.case((sa.func.length(exposure) < _DIGITS, "0" + exposure), else_=exposure)
    return padded >= f"{_first_exposure_on(day):0{_DIGITS}d}"


def exposures_between(first: date, last: date) -> tuple[str, str] | None:
    lowest, highest = (f"{_first_exposure_on(day):0{_DIGITS - 1}d}" for day in (first, last))
    return (lowest, f"{highest[:-5]}99999") if len(lowest) == len(highest) else None


def _first_exposure_on(day: date) -> int:
    highest: int = 10**_DIGITS - 1
    return min(max((day - _FIRST_NIGHT).days * _STEPS_PER_DAY, 0), highest)


def is_metadata(name: str) -> bool:
    return name.lower().endswith((_OFFLINE, _PRODUCTION, _ADES))


def read_metadata(file: File) -> Iterator[Metadata | Rejection]:
    """What a metadata file says, under the name of each cutout that it speaks of."""
    name = name_of(file.path)
    if name.lower().endswith(_ADES):
        try:
            yield Metadata(f"{name[: -len(_ADES)]}_scimref.jpg", {"ades": xmltodict.parse(file.content)})
        except (ExpatError, ValueError) as error:
            yield Rejection(file.path, f"is not well-formed XML: {error}")
        return
    base = _QUADRANT.match(name)
    shared = {"field": base["field"], "filter": base["filter"].lower()} if base else {}
    separator = "," if name.lower().endswith(_OFFLINE) else "|"
    columns: list[str] = []
    for number, line in enumerate(file.content.decode("utf-8-sig", "replace").splitlines(), 1):
        cells = [cell.strip() for cell in line.lstrip("\\").split(separator)]
        if not columns and "strid" in (lowered := [cell.lower() for cell in cells]):
            columns = [_OFFLINE_SPELLING.get(column, column) for column in lowered]
        elif not _TABLE_FURNITURE.fullmatch(line):
            try:
                row = {
                    column: _value(column, cell) for column, cell in zip(columns, cells, strict=True) if cell
                }
                stems = _stems(row, base)
            except (ValueError, KeyError, OverflowError):
                yield Rejection(file.path, f"line {number} does not match the header, or names no cutout")
                continue
            yield from (Metadata(f"{stem}_scimref.jpg", shared | row) for stem in stems)


def _value(column: str, cell: str) -> str | int | float:
    if "\0" in column + cell or (column == "strid" and len(cell) > _MAX_STRID_DIGITS):
        raise ValueError("a database could not hold it")
    return cell if column in _TEXT_COLUMNS else int(cell) if column == "strid" else float(cell)


def _stems(row: dict[str, Any], base: re.Match[str] | None) -> list[str]:
    if "streakid" in row:
        return [f"strkid{row['streakid']}_pid{row['pid']}"]
    if not base:
        raise ValueError("only the file's name says which quadrant an offline row is from")
    channel = 4 * (int(base["ccd"]) - 1) + int(base["quadrant"]) - 1
    # The file name's day fraction is up to a second early, so the start time gives the pid. The pipeline
    # truncates that in floating point: a start that falls exactly on a step may be on either side of it.
    steps = (Decimal(str(row["start_mjd"])) - _FIRST_NIGHT_MJD) * _STEPS_PER_DAY
    pids = {f"{step:08d}{channel:02d}{_PRODUCT_CODE}" for step in (math.floor(steps), math.ceil(steps) - 1)}
    return [f"strkid{pid}{row['strid']:04d}_pid{pid}" for pid in sorted(pids)]
