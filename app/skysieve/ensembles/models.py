from datetime import datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column

from skysieve.core.database import IDS_NEVER_REUSED, WATCHED, Base, now

# The recipe of a version that holds scores which were made elsewhere.
IMPORTED_SCORES = "imported scores"


class Ensemble(Base):
    """An immutable version. The starter has no parent, snapshot or job."""

    __tablename__ = "ensembles"
    __table_args__ = (sa.UniqueConstraint("project_id", "version"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    project_id: Mapped[int] = mapped_column(sa.ForeignKey("projects.id"))
    version: Mapped[int]
    folder: Mapped[str]
    recipe: Mapped[str]
    thresholds: Mapped[dict[str, Any]]
    parent_id: Mapped[int | None] = mapped_column(sa.ForeignKey("ensembles.id"))
    snapshot_id: Mapped[int | None] = mapped_column(sa.ForeignKey("snapshots.id"))
    job_id: Mapped[int | None] = mapped_column(sa.ForeignKey("jobs.id"), unique=True)
    settings: Mapped[dict[str, Any]] = mapped_column(default=dict)
    # Whether it was promoted when it was trained, and why, in a sentence.
    outcome: Mapped[str]
    report: Mapped[dict[str, Any]] = mapped_column(default=dict)
    created_at: Mapped[datetime] = mapped_column(default=now)

    @property
    def holds_only_scores(self) -> bool:
        """Then its parent is the last version with networks, if any, and its folder is a copy of those."""
        return self.recipe == IMPORTED_SCORES


class Score(Base):
    __tablename__ = "scores"
    __table_args__ = ({"sqlite_with_rowid": False, **WATCHED},)

    ensemble_id: Mapped[int] = mapped_column(sa.ForeignKey("ensembles.id"), primary_key=True)
    item_id: Mapped[int] = mapped_column(sa.ForeignKey("items.id"), primary_key=True)
    # The final verdict as one number: the item is plausible at 0.5 or more.
    verdict: Mapped[float]
    questions: Mapped[dict[str, Any]]
    # The networks that ran, by name. One that the cascade skipped is absent.
    members: Mapped[dict[str, Any]]


class Embeddings(Base):
    """The look-alike vectors of one scored chunk, kept together so that a night is read in a few rows."""

    __tablename__ = "embeddings"
    __table_args__ = (IDS_NEVER_REUSED,)

    id: Mapped[int] = mapped_column(primary_key=True)
    ensemble_id: Mapped[int] = mapped_column(sa.ForeignKey("ensembles.id"), index=True)
    # Little-endian int64, and one row of int8 for each.
    item_ids: Mapped[bytes]
    vectors: Mapped[bytes]


class ScoringCounts(Base):
    """Counts that are kept as a dataset is scored, because a page has no time to count a night."""

    __tablename__ = "tallies"

    dataset_id: Mapped[int] = mapped_column(sa.ForeignKey("datasets.id"), primary_key=True)
    # The ensemble that scored it last. The counts start again with each.
    ensemble_id: Mapped[int] = mapped_column(sa.ForeignKey("ensembles.id"))
    scored: Mapped[int]
    # Those on which more than the first network ran.
    screened: Mapped[int]
    # The sum of the verdicts' log-odds, each held within 12 of the threshold.
    margin_sum: Mapped[float]
    # When a chunk was last scored, by which `/readyz` tells whether a backlog is moving.
    scored_at: Mapped[datetime | None] = mapped_column(default=now, onupdate=now)
