"""What a follow-up found, as a table: every orbit that it followed, or those within some limits."""

import math
from collections.abc import Iterator
from typing import Self

import sqlalchemy as sa
from pydantic import BaseModel, Field, model_validator
from sqlalchemy.orm import Session

from skysieve.orbits.follow_up.services import results_of
from skysieve.orbits.models import Approach, FollowUp
from skysieve.orbits.writing import write_models
from skysieve_ml.orbits.elements import calendar_date
from skysieve_ml.orbits.ensemble import CLOSE_AU
from skysieve_ml.orbits.moid import PHA_H

_PAPERS_DISTANCE_AU = 0.02


class Limits(BaseModel):
    """The default distance, H and arc are those of the paper's Table 1."""

    distance_au: float | None = Field(
        default=None, gt=0, le=1e6, description="The furthest approach: 0.02, unless `beyond_au` is given."
    )
    beyond_au: float = Field(default=0, ge=0, le=1e6, description="Only what comes no closer than this.")
    h: float = Field(default=PHA_H, ge=-10, le=100)
    arc_days: float = Field(default=31, ge=0, le=1e7)
    unknown: bool = Field(default=False, description="Let an H or an arc that is not known pass its limit.")
    no_phas: bool = False
    paper: bool = Field(default=False, description="As in the paper: only flagged objects that are not PHAs.")

    @model_validator(mode="after")
    def _has_a_range(self) -> Self:
        if self.distance_au is None and not self.beyond_au:
            self.distance_au = _PAPERS_DISTANCE_AU
        if self.distance_au and self.distance_au <= self.beyond_au:
            raise ValueError(f"nothing is both within {self.distance_au:g} au and beyond {self.beyond_au:g}")
        return self

    def conditions(self) -> Iterator[sa.SQLColumnExpression[bool]]:
        yield Approach.distance_au >= self.beyond_au
        if self.distance_au:
            yield Approach.distance_au <= self.distance_au
        for column, limit in ((Approach.h, self.h), (Approach.arc_days, self.arc_days)):
            yield (column <= limit) | column.is_(None) if self.unknown else column <= limit
        if self.no_phas or self.paper:
            yield ~Approach.pha
        if self.paper:
            yield Approach.flagged


class Shortlisted(BaseModel):
    item_id: str
    designation: str
    h: float | None
    arc_days: int | None
    pha: bool
    flagged: bool
    distance_au: float
    month: str
    low_au: float | None = Field(
        default=None, description="The least among it and its clones, which it has if it came within 0.05 au."
    )
    high_au: float | None = None
    first_year: int | None = None
    last_year: int | None = None
    control: bool


def shortlist(
    session: Session, follow_up: FollowUp, limits: Limits | None, most: int | None = None
) -> list[Shortlisted]:
    """The closest first. With no limits, it is every orbit that was followed."""
    query = sa.select(Approach).where(results_of(session, follow_up))
    query = query.where(*limits.conditions()) if limits else query
    return list(
        map(_row, session.scalars(query.order_by(Approach.distance_au, Approach.item_id).limit(most)))
    )


def count_shortlisted(session: Session, follow_up: FollowUp, limits: Limits) -> int:
    query = sa.select(sa.func.count()).where(results_of(session, follow_up), *limits.conditions())
    return session.scalars(query).one()


def count_unknown(session: Session, follow_up: FollowUp, limits: Limits) -> int:
    """The objects that are left out only because their H or arc is not known."""
    lenient = limits.model_copy(update={"unknown": True})
    return count_shortlisted(session, follow_up, lenient) - count_shortlisted(session, follow_up, limits)


def shortlist_table(rows: list[Shortlisted]) -> Iterator[str]:
    return write_models([name for name in Shortlisted.model_fields if name != "item_id"], rows)


def _row(found: Approach) -> Shortlisted:
    """Centuries ahead, even three places and a month say more than is known. A graze needs five."""
    places = 3 if found.distance_au >= 0.001 else 5
    row = Shortlisted(
        item_id=str(found.item_id),
        designation=found.designation,
        h=found.h,
        arc_days=None if found.arc_days is None else round(found.arc_days),
        pha=found.pha,
        flagged=found.flagged,
        control=found.control,
        distance_au=round(found.distance_au, places),
        month=calendar_date(found.jd)[:7],
    )
    if found.distance_au < CLOSE_AU:
        scale = 10 ** (places if found.low_au >= 0.001 else 5)
        row.low_au = math.floor(found.low_au * scale) / scale
        row.high_au = math.ceil(found.high_au * 10**places) / 10**places
        row.first_year, row.last_year = (int(calendar_date(jd)[:4]) for jd in (found.first_jd, found.last_jd))
    return row
