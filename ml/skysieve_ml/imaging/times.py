"""When an exposure began and ended, from the many ways in which real headers say it."""

import re
from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple

from skysieve_ml.imaging.headers import Header

MJD_ZERO = datetime(1858, 11, 17)

_DAY_S, _JD_AT_MJD_ZERO = 86_400, 2_400_000.5
# From 1858 to 2132.
_MJD_RANGE = (1, 100_000)
# How far through the exposure a time lies.
_START, _MIDDLE, _END = 0.0, 0.5, 1.0
# The keywords, best first, each with the moment that its name promises, if any.
_DATES = {"DATE-BEG": _START, "DATE-OBS": None, "DATE_OBS": None, "DATEOBS": None}
_DATES |= {"DATE-AVG": _MIDDLE, "DATE-MID": _MIDDLE, "DATE-END": _END}
_CLOCKS: dict[str, float | None] = {
    "TIME-BEG": _START,
    "UTSTART": _START,
    "UT-START": _START,
    "UT-STR": _START,
}
_CLOCKS |= dict.fromkeys(("TIME-OBS", "TIME_OBS", "UTC-OBS", "UT-OBS", "UTC", "UT", "UTIME", "UT-TIME"))
_DAY_COUNTS: dict[str, float | None] = {
    "MJD-BEG": _START,
    "MJD-STR": _START,
    "MJDSTART": _START,
    "EXPSTART": _START,
}
_DAY_COUNTS |= dict.fromkeys(("MJD-OBS", "MJD_OBS", "MJDOBS", "OBSMJD", "MJD", "JD-OBS", "OBSJD", "JD"))
_DAY_COUNTS |= {"MJD-AVG": _MIDDLE, "MJD-MID": _MIDDLE, "JD-AVG": _MIDDLE, "JD-MID": _MIDDLE, "MJD-END": _END}
_DURATIONS = ("EXPTIME", "EXPOSURE", "EXP_TIME", "XPOSURE", "EXPOS", "ITIME")
_MOMENT_WORDS = {_START: r"\b(start|begin)", _MIDDLE: r"\b(mid|cent(er|re|ral))", _END: r"\b(end|stop)\b"}
_NOT_THE_CAMERAS_CLOCK = re.compile(r"helio|bary|local")
# Seconds ahead of TAI. UTC's own offset changes with each leap second.
_AHEAD_OF_TAI_S = {"TAI": 0.0, "IAT": 0.0, "TT": 32.184, "TDT": 32.184, "TDB": 32.184, "GPS": -19.0}
_UNIVERSAL = ("UTC", "UT", "UT1", "GMT", "")
# Cards may differ by this much more than the exposure, as when one is in TAI, before they contradict.
_TOLERANCE_S = 70


class Times(NamedTuple):
    """Modified Julian dates in UTC. Whichever is unclear is None, and `doubt` says why."""

    start_mjd: float | None = None
    end_mjd: float | None = None
    doubt: str = ""


class _Reading(NamedTuple):
    keyword: str
    mjd: float
    moment: float | None


def times_of(header: Header) -> Times:
    system = header.text("TIMESYS").upper()
    if system not in (*_UNIVERSAL, *_AHEAD_OF_TAI_S):
        return Times(doubt=f"its time system, {system}, is not one that SkySieve knows")
    # A card that says which moment it gives outranks one that does not, which is taken for the start.
    readings = sorted(_readings(header, system), key=lambda reading: reading.moment is None)
    if not readings:
        if dated := next((keyword for keyword in (*_DATES, *_DAY_COUNTS) if header.text(keyword)), None):
            return Times(doubt=f"{dated} does not give a clear date with a time of day")
        return Times(doubt="the file gives none")
    length = (exposure_s(header) or 0) / _DAY_S
    best = readings[0]
    ends = [reading.mjd for reading in readings if reading.moment == _END]
    starts = [reading.mjd for reading in readings if not reading.moment]
    if not length and starts and ends and 0 < ends[0] - starts[0] < 0.5:
        return Times(starts[0], ends[0])
    for other in readings:
        if abs(other.mjd - best.mjd) > length + _TOLERANCE_S / _DAY_S and (length or not other.moment):
            return Times(doubt=f"{best.keyword} and {other.keyword} disagree")
    if not length:
        return Times(None if best.moment else best.mjd, None, "the file gives no length of exposure")
    # An end is often stamped after the readout, so a start that is plainly earlier is the better guide.
    if best.moment == _END and starts and best.mjd - starts[0] > 0.9 * length:
        return Times(starts[0], starts[0] + length)
    start = best.mjd - (best.moment or 0) * length
    return Times(start, start + length)


def exposure_s(header: Header) -> float | None:
    for keyword in _DURATIONS:
        if (length := header.number(keyword)) and length > 0:
            remarks = header.remarks(keyword)
            length *= 1e-3 if re.search(r"\b(ms|msec|millisec\w*)\b", remarks) else 1
            length *= 60 if re.search(r"\b(min|minutes?)\b", remarks) else 1
            return length if length < _DAY_S else None
    return None


def to_datetime(mjd: float) -> datetime:
    return MJD_ZERO + timedelta(days=mjd)


def _readings(header: Header, system: str) -> Iterator[_Reading]:
    for keyword, mjd, moment in (*_calendar_readings(header), *_day_counts(header)):
        remarks = header.remarks(keyword)
        if _NOT_THE_CAMERAS_CLOCK.search(remarks) or not _MJD_RANGE[0] < mjd < _MJD_RANGE[1]:
            continue
        said = [each for each, words in _MOMENT_WORDS.items() if re.search(words, remarks)]
        named = re.search(r"\b(utc|tai|tt)\b", remarks)
        its_system = named[1].upper() if named else "UTC" if keyword.startswith("UT") else system
        yield _Reading(
            keyword, _in_utc(mjd, its_system), said[0] if moment is None and len(said) == 1 else moment
        )


def _calendar_readings(header: Header) -> Iterator[_Reading]:
    for keyword, moment in _DATES.items():
        day_text, _, clock_text = header.text(keyword).replace(" ", "T", 1).partition("T")
        if not (day := _date(day_text)):
            continue
        # Some programs write midnight after a date whose time is on another card.
        if moment is None and not clock_text.strip("0:.Z"):
            apart = [(name, mjd) for name in _CLOCKS if (mjd := _mjd(day, header.text(name))) is not None]
            if apart:
                yield _Reading(*apart[0], _CLOCKS[apart[0][0]])
                continue
        if (mjd := _mjd(day, clock_text)) is not None:
            yield _Reading(keyword, mjd, moment)


def _day_counts(header: Header) -> Iterator[_Reading]:
    for keyword, moment in _DAY_COUNTS.items():
        if days := header.number(keyword):
            mjd = days - _JD_AT_MJD_ZERO if days > _JD_AT_MJD_ZERO else days
            # A whole day is a date with no time. A short Julian date would be half a day out.
            if days % 1 and mjd % 1 and ("JD" not in keyword or "MJD" in keyword or mjd != days):
                yield _Reading(keyword, mjd, moment)


def _date(text: str) -> date | None:
    try:
        if old := re.fullmatch(r"(\d\d)/(\d\d)/(\d{2,3})", text):
            # FITS's first form is day/month/years since 1900. Programs that outlived it wrapped round.
            year = 1900 + int(old[3])
            return date(year + 100 * (year < 1950), int(old[2]), int(old[1]))
        return date.fromisoformat(text.replace("/", "-"))
    except ValueError:
        return None


def _mjd(day: date, clock: str) -> float | None:
    if not re.match(r"\d\d?:\d\d", clock := clock.strip().removesuffix("UTC").strip()):
        return None
    try:
        moment = datetime.fromisoformat(f"{day}T{'0' * (clock[1] == ':')}{clock}")
        moment = moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    except (ValueError, OverflowError):
        return None
    return (moment - MJD_ZERO) / timedelta(days=1)


def _in_utc(mjd: float, system: str) -> float:
    if system in _UNIVERSAL:
        return mjd
    import erfa

    # The bare function returns its doubt about a future year, where the wrapper would warn of it.
    whole, part, _ = erfa.ufunc.taiutc(_JD_AT_MJD_ZERO, mjd - _AHEAD_OF_TAI_S[system] / _DAY_S)
    return float(whole - _JD_AT_MJD_ZERO + part)
