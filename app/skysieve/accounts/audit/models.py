from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from skysieve.core.database import Base, now


class AuditEvent(Base):
    """Plain text with no foreign keys, so that it outlives what it speaks of."""

    __tablename__ = "audit_events"

    id: Mapped[int] = mapped_column(primary_key=True)
    at: Mapped[datetime] = mapped_column(default=now)
    actor: Mapped[str]
    deed: Mapped[str]
