from datetime import datetime

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column

from skysieve.core.database import Base, now
from skysieve.labels.models import WordSet
from skysieve.projects.taxonomy import Words


class Snapshot(Base):
    """The frozen labels that a training run saw."""

    __tablename__ = "snapshots"

    id: Mapped[int] = mapped_column(primary_key=True)
    project_id: Mapped[int] = mapped_column(sa.ForeignKey("projects.id"))
    label_count: Mapped[int]
    # Equal for equal labels in equal splits.
    digest: Mapped[str]
    created_at: Mapped[datetime] = mapped_column(default=now)


class SnapshotItem(Base):
    """An item that a run saw: with its label, or with no words as part of the random sample."""

    __tablename__ = "snapshot_items"

    snapshot_id: Mapped[int] = mapped_column(sa.ForeignKey("snapshots.id"), primary_key=True)
    item_id: Mapped[int] = mapped_column(sa.ForeignKey("items.id"), primary_key=True, index=True)
    split: Mapped[str]
    words: Mapped[Words] = mapped_column(WordSet)
