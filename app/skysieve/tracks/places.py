"""Where and when the metadata says that a candidate was seen."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import sqlalchemy as sa

from skysieve.items.models import Item
from skysieve.streaks import ztf

ZTF_STATION = "I41"
ENDS, TIMES = ("ra1", "dec1", "ra2", "dec2"), ("start_mjd", "end_mjd")
PLACE_KEYS = (*ENDS, *TIMES)
HAS_A_PLACE = sa.and_(*(Item.meta[key].as_string().is_not(None) for key in ("ra1", "start_mjd")))
# The years 1900 and 2100, between which the Earth's place is known.
_FIRST_MJD, _LAST_MJD = 15_020, 88_069
_LONGEST_EXPOSURE_DAYS = 0.25
_LONGEST_STREAK_DEG = 20


class Place(NamedTuple):
    ends_deg: tuple[float, ...]
    start_mjd: float
    end_mjd: float
    station: str | None


def number_in(meta: Mapping[str, Any], key: str) -> float | None:
    """A finite number, which a table gives as text."""
    try:
        value = float(meta[key])
    except (KeyError, TypeError, ValueError):
        return None
    return value if math.isfinite(value) else None


def find_place(name: str, meta: Mapping[str, Any], project_station: str | None) -> Place | None:
    """A candidate's place, if it has one that makes sense. Its header's station outranks its project's."""
    try:
        ra1, dec1, ra2, dec2, start, end = (float(meta[key]) for key in PLACE_KEYS)
    except (KeyError, TypeError, ValueError):
        return None
    timed = _FIRST_MJD < start < end < min(start + _LONGEST_EXPOSURE_DAYS, _LAST_MJD)
    if not (timed and abs(dec1) <= 90 and abs(dec2) <= 90 and abs(ra1) + abs(ra2) <= 720):
        return None
    eastward = ((ra2 - ra1 + 180) % 360 - 180) * math.cos(math.radians(dec1))
    if not 0 < math.hypot(eastward, dec2 - dec1) < _LONGEST_STREAK_DEG:
        return None
    station = meta.get("station") or project_station or (ZTF_STATION if ztf.exposure_of(name) else None)
    return Place((ra1, dec1, ra2, dec2), start, end, str(station).strip().upper() if station else None)


def what_is_missing(meta: Mapping[str, Any]) -> str:
    """Why a candidate has no place, as the end of a sentence that starts with it."""
    lacking = [
        text
        for keys, text in ((ENDS, "coordinates"), (TIMES, "exposure times"))
        if any(number_in(meta, key) is None for key in keys)
    ]
    return f"no {' or '.join(lacking)}" if lacking else "coordinates or times that make no sense"
