from datetime import datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column

from skysieve.core.database import Base, now


class LabelSet(Base):
    """What a dataset has as a label set. Its word is not a vote, so it never ties with a scanner's."""

    __tablename__ = "label_sets"

    dataset_id: Mapped[int] = mapped_column(sa.ForeignKey("datasets.id"), primary_key=True)
    # None: the set labels nothing.
    word: Mapped[str | None]
    # When the word was chosen; None while it is only what the kind presumes.
    chosen_at: Mapped[datetime | None]
    # A frozen set keeps its word, and has only the entries up to this one.
    last_entry_id: Mapped[int | None]
    # Release 0.1.0 did not record it.
    frozen_at: Mapped[datetime | None]
    # How it was made.
    settings: Mapped[dict[str, Any]] = mapped_column(default=dict)
    created_at: Mapped[datetime] = mapped_column(default=now)

    @property
    def frozen(self) -> bool:
        return self.last_entry_id is not None
