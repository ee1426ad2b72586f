from datetime import datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column

from skysieve.accounts.audit.services import actor
from skysieve.core.database import IDS_NEVER_REUSED, Base, now

ACTIVE = ("queued", "running")


class Job(Base):
    """What users see of a piece of work. Queueing one is an insert, so it commits with what called for it."""

    __tablename__ = "jobs"
    __table_args__ = (
        sa.CheckConstraint("state IN ('queued', 'running', 'done', 'failed', 'cancelled')", name="state"),
        IDS_NEVER_REUSED,
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    project_id: Mapped[int] = mapped_column(sa.ForeignKey("projects.id"))
    task: Mapped[str]
    title: Mapped[str]
    # As the audit trail names them. Null for a job from before this was recorded.
    started_by: Mapped[str | None] = mapped_column(default=lambda: actor.get())
    arguments: Mapped[dict[str, Any]]
    state: Mapped[str] = mapped_column(default="queued", index=True)
    # A command is running it in its own process, so no worker may.
    in_command: Mapped[bool] = mapped_column(default=False)
    progress: Mapped[float] = mapped_column(default=0.0)
    # What is under way, and at the end the outcome.
    message: Mapped[str] = mapped_column(default="Waiting for a worker")
    # The outcome as data, once it is done.
    result: Mapped[dict[str, Any] | None]
    # Each step with its time, and the traceback of a failure.
    log: Mapped[str] = mapped_column(default="", deferred=True)
    cancel_requested: Mapped[bool] = mapped_column(default=False)
    created_at: Mapped[datetime] = mapped_column(default=now)
    # While it runs, this is by the database's clock, as is a worker's `seen_at`.
    updated_at: Mapped[datetime] = mapped_column(default=now)

    @property
    def active(self) -> bool:
        return self.state in ACTIVE

    @property
    def stopping(self) -> bool:
        return self.active and self.cancel_requested


class Worker(Base):
    """A worker's heartbeat."""

    __tablename__ = "workers"

    name: Mapped[str] = mapped_column(primary_key=True)
    seen_at: Mapped[datetime]
