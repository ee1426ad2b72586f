"""The names of exposures that come from a file's header, and not from a survey's file names."""

import re
from datetime import date, datetime, timedelta

import sqlalchemy as sa

from skysieve_ml.imaging.times import to_datetime

_TIMED, _UNTIMED = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d"), "frame-"


def named_by_start(start_mjd: float) -> str:
    """The UTC time to a tenth of a second, which the detectors of a mosaic share."""
    return (to_datetime(start_mjd) + timedelta(seconds=0.05)).isoformat(timespec="milliseconds")[:-2]


def named_by_pixels(digest: str) -> str:
    return _UNTIMED + digest


def start_of(exposure: str) -> datetime | None:
    return datetime.fromisoformat(exposure) if _TIMED.fullmatch(exposure) else None


def is_timed(exposure: sa.SQLColumnExpression[str]) -> sa.ColumnElement[bool]:
    return exposure.like("____-__-__T%")


def timed_between(exposure: sa.SQLColumnExpression[str], first: date, last: date) -> sa.ColumnElement[bool]:
    return sa.and_(exposure.between(f"{first}T00", f"{last}T99"), is_timed(exposure))


def split_key(key: str, group: str) -> str:
    """What decides whether an item trains, validates or tests.

    A survey's exposure goes whole into one split. An observer may have only a few exposures, which would
    leave a split empty, so their items go one by one.
    """
    return key if group == key or start_of(group) or group.startswith(_UNTIMED) else group
