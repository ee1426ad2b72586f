from datetime import datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column

from skysieve.core.database import IDS_NEVER_REUSED, Base, now


class FollowUp(Base):
    """A long integration of a dataset's flagged objects, its PHAs and a control sample."""

    __tablename__ = "follow_ups"
    __table_args__ = (IDS_NEVER_REUSED,)

    id: Mapped[int] = mapped_column(primary_key=True)
    dataset_id: Mapped[int] = mapped_column(sa.ForeignKey("datasets.id"), index=True)
    # Whose flags were followed.
    version: Mapped[int]
    settings: Mapped[dict[str, Any]]
    # Group -> how many came closest in each bin of distance. Empty until every approach is stored.
    counts: Mapped[dict[str, Any]] = mapped_column(default=dict)
    finished_at: Mapped[datetime | None]
    created_at: Mapped[datetime] = mapped_column(default=now)


class Approach(Base):
    """How close an object came in a follow-up, as it was known then."""

    __tablename__ = "approaches"

    follow_up_id: Mapped[int] = mapped_column(sa.ForeignKey("follow_ups.id"), primary_key=True)
    item_id: Mapped[int] = mapped_column(sa.ForeignKey("items.id"), primary_key=True)
    designation: Mapped[str]
    h: Mapped[float | None]
    arc_days: Mapped[float | None]
    pha: Mapped[bool]
    flagged: Mapped[bool]
    control: Mapped[bool] = mapped_column(server_default=sa.false())
    distance_au: Mapped[float]
    jd: Mapped[float]
    # The extremes among it and its clones, of which it has none unless it came within 0.05 au.
    low_au: Mapped[float]
    high_au: Mapped[float]
    first_jd: Mapped[float]
    last_jd: Mapped[float]
