from datetime import datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column, relationship

from skysieve.accounts.models import User
from skysieve.core.database import IDS_NEVER_REUSED, WATCHED, Base, now
from skysieve.core.errors import Rejection
from skysieve.items.models import Dataset


class Import(Base):
    """One upload, or several under one key: what a lead can review and withdraw as a whole."""

    __tablename__ = "imports"
    # Entries and submissions carry its id, so the id of a deleted row must never be given out again.
    __table_args__ = (IDS_NEVER_REUSED | WATCHED,)

    id: Mapped[int] = mapped_column(primary_key=True)
    project_id: Mapped[int] = mapped_column(sa.ForeignKey("projects.id"))
    # None for a table of labels about the whole project.
    dataset_id: Mapped[int | None] = mapped_column(sa.ForeignKey("datasets.id", ondelete="CASCADE"))
    author_id: Mapped[int] = mapped_column(sa.ForeignKey("users.id"))
    key: Mapped[str] = mapped_column(index=True)
    # The paths that it added to the dataset, the votes that it changed, and the files and rows left out.
    added: Mapped[int] = mapped_column(default=0)
    labelled: Mapped[int] = mapped_column(default=0)
    rejected: Mapped[int] = mapped_column(default=0)
    # Name -> reason, for the first of the files and of the rows that were left out.
    rejected_files: Mapped[dict[str, Any]] = mapped_column(default=dict)
    rejected_rows: Mapped[dict[str, Any]] = mapped_column(default=dict)
    # By a table's fingerprint, how many more of its rows were left out than are named above.
    unnamed_rows: Mapped[dict[str, Any]] = mapped_column(default=dict, server_default="{}")
    created_at: Mapped[datetime] = mapped_column(default=now)
    withdrawn_at: Mapped[datetime | None]

    author: Mapped[User] = relationship(lazy="joined")
    dataset: Mapped[Dataset | None] = relationship(lazy="joined")

    @property
    def rejections(self) -> list[Rejection]:
        return [Rejection(*each) for each in (*self.rejected_files.items(), *self.rejected_rows.items())]

    @property
    def submission_prefix(self) -> str:
        return f"import:{self.id}:"
