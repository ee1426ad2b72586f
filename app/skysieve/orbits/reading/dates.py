"""Calendar dates, as catalogues and spreadsheets write them, turned into Julian dates."""

import re
from collections.abc import Collection
from datetime import UTC, date, datetime, time, timedelta

from dateutil import parser

from skysieve_ml.orbits.elements import julian_date

_YEAR_FIRST = re.compile(r"([0-9]{4})[-/ ]?([0-9]{2})[-/ ]?([ 0-9][0-9])(\.[0-9]*)?")
_YEAR_LAST = re.compile(r"([0-9]{1,2})[-/. ]+([0-9]{1,2})[-/. ]+[0-9]{4}(?![0-9])")
# A whole year, with something other than a number's digits around it. A year of two digits has no century.
_SPELLED = re.compile(r"(?![-+0-9]*\.?[0-9]*([eE][-+]?[0-9]+)?$)(?=(.*[^0-9])?[0-9]{4}(?![0-9])).{8,40}")
# JPL writes 2023-Sep-13.25.
_DAY_FRACTION = re.compile(r"([0-9]{4}[- ][A-Za-z]{3}[- ][0-9]{1,2})(\.[0-9]+)")
_TIME_SCALE = re.compile(r" *(TDB|TT)$")
# A part that a text leaves out is taken from these, and so differs between the two readings.
_FILLERS = datetime(2000, 1, 1), datetime(2004, 3, 3)


def julian_text(calendar: str) -> str:
    """A date such as 20200531.25 or 2025-05-31.1 as a Julian date, to as many places; or the same text."""
    if not (found := _YEAR_FIRST.fullmatch(calendar)):
        return calendar
    year, month, day, fraction = found.groups(default=".")
    try:
        return _with_fraction(date(int(year), int(month), int(day)), fraction)
    except ValueError:
        return calendar


def julian_texts(column: Collection[str]) -> dict[str, str]:
    """Each cell as a Julian date, or as it is if it is none or is ambiguous.

    01/02/2024 is read only if other cells of its column show whether the day or the month comes first.
    """
    distinct = set(column)
    pairs = [(int(found[1]), int(found[2])) for text in distinct if (found := _YEAR_LAST.match(text))]
    shown = {first > 12 for first, second in pairs if max(first, second) > 12}
    orders = shown if len(shown) == 1 else {True, False}
    return {text: _read(text, orders) for text in distinct}


def is_ambiguous(text: str) -> bool:
    return bool((found := _YEAR_LAST.match(text)) and max(int(found[1]), int(found[2])) <= 12)


def _read(text: str, day_first: set[bool]) -> str:
    if _YEAR_FIRST.fullmatch(text) or not _SPELLED.fullmatch(text):
        return julian_text(text)
    spelled = _TIME_SCALE.sub("", text)
    spelled, fraction = found.groups() if (found := _DAY_FRACTION.fullmatch(spelled)) else (spelled, ".")
    try:
        readings = {
            parser.parse(spelled, default=filler, dayfirst=order, tzinfos=_zone)
            for filler in _FILLERS
            for order in (day_first if _YEAR_LAST.match(spelled) else {False})
        }
        (moment,) = readings
        moment = moment.astimezone(UTC) if moment.tzinfo else moment
    except (ValueError, OverflowError):
        return text
    of_day = (moment.replace(tzinfo=None) - datetime.combine(moment, time())) / timedelta(days=1)
    return f"{julian_date(moment) + of_day:.6f}" if of_day else _with_fraction(moment, fraction)


def _zone(name: str | None, offset_s: int | None) -> int | None:
    if name and offset_s is None:
        raise ValueError(f"{name} names several time zones")
    return offset_s


def _with_fraction(day: date, fraction: str) -> str:
    return f"{julian_date(day) + float(f'0{fraction}'):.{max(len(fraction) - 1, 1)}f}"
