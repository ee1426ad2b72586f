"""When an item was observed, as far as its exposure's number says."""

from datetime import date, datetime, time, timedelta

import sqlalchemy as sa

from skysieve.browsing.models import NAMES_AN_EXPOSURE
from skysieve.items.models import Item
from skysieve.kinds.ztf import FIRST_NIGHT_MJD

_MJD_ZERO = datetime(1858, 11, 17)
_FIRST_NIGHT = _MJD_ZERO + timedelta(days=FIRST_NIGHT_MJD)
# ZTF numbers an exposure by its night, in three digits or four, and five digits of the day's fraction.
_DIGITS, _STEPS_PER_DAY = 9, 100_000

IS_DATED = sa.and_(
    NAMES_AN_EXPOSURE,
    sa.func.length(Item.group).between(_DIGITS - 1, _DIGITS),
    sa.func.ltrim(Item.group, "0123456789") == "",
)
# As text of one length, which compares as the number does and cannot fail as a cast can.
EXPOSURE_NUMBER = sa.case((sa.func.length(Item.group) < _DIGITS, "0" + Item.group), else_=Item.group)


def first_exposure_on(day: date) -> str:
    """The lowest `EXPOSURE_NUMBER` of a UTC date."""
    steps = (datetime.combine(day, time()) - _FIRST_NIGHT).days * _STEPS_PER_DAY
    return f"{min(max(steps, 0), 10**_DIGITS - 1):0{_DIGITS}d}"


def time_of_exposure(exposure: str | None) -> datetime | None:
    if not exposure or not exposure.isdecimal() or not _DIGITS - 1 <= len(exposure) <= _DIGITS:
        return None
    return _FIRST_NIGHT + timedelta(days=int(exposure) / _STEPS_PER_DAY)


def time_of_mjd(mjd: object) -> datetime | None:
    try:
        return _MJD_ZERO + timedelta(days=float(str(mjd)))
    except (ValueError, OverflowError):
        return None
