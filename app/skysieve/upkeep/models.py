from datetime import datetime

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column

from skysieve.core.database import Base, now
from skysieve.items.models import Item, Revision

# Verification and retention work a pack at a time.
sa.Index("ix_items_pack", Item.pack)
sa.Index("ix_revisions_pack", Revision.pack)


class RetiredPack(Base):
    """A pack that no row points at any more. Its file stays a while, for whoever is still reading it."""

    __tablename__ = "retired_packs"

    name: Mapped[str] = mapped_column(primary_key=True)
    project_id: Mapped[int] = mapped_column(sa.ForeignKey("projects.id"))
    retired_at: Mapped[datetime] = mapped_column(default=now)
