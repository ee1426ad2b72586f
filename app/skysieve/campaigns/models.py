from datetime import datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column, relationship

from skysieve.accounts.audit.services import actor
from skysieve.core.database import IDS_NEVER_REUSED, Base, now
from skysieve.items.models import Dataset

MAX_VOTES = 20

campaign_datasets = sa.Table(
    "campaign_datasets",
    Base.metadata,
    sa.Column("campaign_id", sa.ForeignKey("campaigns.id"), primary_key=True),
    sa.Column("dataset_id", sa.ForeignKey("datasets.id"), primary_key=True),
)


class Campaign(Base):
    __tablename__ = "campaigns"
    __table_args__ = (IDS_NEVER_REUSED,)

    id: Mapped[int] = mapped_column(primary_key=True)
    project_id: Mapped[int] = mapped_column(sa.ForeignKey("projects.id"))
    # Whose scores the bands were cut from. None before a project has an ensemble.
    ensemble_id: Mapped[int | None] = mapped_column(sa.ForeignKey("ensembles.id"))
    # The request, seed included: enough to draw the same sample again.
    settings: Mapped[dict[str, Any]]
    size: Mapped[int]
    # How many people label each item.
    votes: Mapped[int] = mapped_column(server_default="1")
    # For a review of labelled items: the newest label's id at the draw. Only later answers count.
    after_label: Mapped[int] = mapped_column(server_default="0")
    # How many items it was drawn from, and how many of those were plausible. None where the sample does not
    # give every plausible item a known chance, and so cannot measure rates.
    pool: Mapped[int | None]
    pool_plausible: Mapped[int | None]
    # Until the retrain that was asked for on completion has been queued.
    retrain_due: Mapped[bool] = mapped_column(default=False)
    # If it retrains as answers arrive: how many items must be done before it next does.
    retrain_at: Mapped[int | None]
    closed: Mapped[bool] = mapped_column(default=False)
    # It was open when one of its datasets was deleted, so restoring that opens it again.
    closed_by_deletion: Mapped[bool] = mapped_column(server_default=sa.false())
    # Who drew it, and so asked for any retrain on its completion.
    started_by: Mapped[str | None] = mapped_column(default=lambda: actor.get())
    created_at: Mapped[datetime] = mapped_column(default=now)

    datasets: Mapped[list[Dataset]] = relationship(secondary=campaign_datasets, lazy="selectin")


class Draw(Base):
    """An item in a campaign. Positions are shuffled, so the order says nothing about the band."""

    __tablename__ = "draws"
    __table_args__ = (
        sa.UniqueConstraint("item_id", "campaign_id"),
        sa.CheckConstraint("band IN ('low', 'mid', 'high', 'random', 'uncertain', 'review')", name="band"),
        # What is left to do, so that the queue never walks through finished work.
        sa.Index(
            "ix_draws_wanted",
            *("campaign_id", "position", "item_id", "wanted"),
            sqlite_where=sa.text("wanted > 0"),
            postgresql_where=sa.text("wanted > 0"),
        ),
    )

    campaign_id: Mapped[int] = mapped_column(sa.ForeignKey("campaigns.id"), primary_key=True)
    position: Mapped[int] = mapped_column(primary_key=True)
    item_id: Mapped[int] = mapped_column(sa.ForeignKey("items.id"))
    name: Mapped[str]
    band: Mapped[str]
    # None for an item that was chosen rather than drawn by chance.
    chance: Mapped[float | None]
    # The votes that it still lacks, kept by `progress.recount`. At 0 or below, it is done.
    wanted: Mapped[int] = mapped_column(server_default="1")


# With a literal 0: a parameter would keep the databases from using the partial index.
IS_WANTED = Draw.wanted > sa.literal_column("0")


class Lease(Base):
    """An item that a scanner has been handed. Until it expires, it counts as one of the item's votes."""

    __tablename__ = "leases"
    __table_args__ = (sa.UniqueConstraint("item_id", "user_id", "campaign_id"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    campaign_id: Mapped[int] = mapped_column(sa.ForeignKey("campaigns.id"))
    user_id: Mapped[int] = mapped_column(sa.ForeignKey("users.id"))
    item_id: Mapped[int] = mapped_column(sa.ForeignKey("items.id"))
    name: Mapped[str]
    expires_at: Mapped[datetime]


class Skip(Base):
    """A scanner passed on an item. It is not a label, and others still get the item."""

    __tablename__ = "skips"

    campaign_id: Mapped[int] = mapped_column(sa.ForeignKey("campaigns.id"), primary_key=True)
    user_id: Mapped[int] = mapped_column(sa.ForeignKey("users.id"), primary_key=True)
    item_id: Mapped[int] = mapped_column(sa.ForeignKey("items.id"), primary_key=True)
