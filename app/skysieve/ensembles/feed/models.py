from datetime import datetime

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column

from skysieve.core.database import Base, now


class Find(Base):
    """The first time that an item was plausible. It is added in the turn, so no lower id can commit later."""

    __tablename__ = "finds"

    id: Mapped[int] = mapped_column(primary_key=True)
    project_id: Mapped[int] = mapped_column(sa.ForeignKey("projects.id"))
    item_id: Mapped[int] = mapped_column(sa.ForeignKey("items.id"), unique=True)
    ensemble_id: Mapped[int] = mapped_column(sa.ForeignKey("ensembles.id"))
    verdict: Mapped[float]
    found_at: Mapped[datetime] = mapped_column(default=now)


class WithheldFind(Base):
    """A find that one person's feed passed over, because they had yet to judge its item blind."""

    __tablename__ = "withheld_finds"

    item_id: Mapped[int] = mapped_column(sa.ForeignKey("finds.item_id"), primary_key=True)
    user_id: Mapped[int] = mapped_column(sa.ForeignKey("users.id"), primary_key=True)
    # Its new place in their feed, from when they may see it.
    position: Mapped[int | None] = mapped_column(index=True)
