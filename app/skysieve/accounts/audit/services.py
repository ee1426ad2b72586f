from collections.abc import Sequence
from contextvars import ContextVar

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.accounts.audit.models import AuditEvent

# Set for each request and each job, so that services need not pass it along.
actor: ContextVar[str] = ContextVar("actor", default="the command line")


def audit(session: Session, deed: str) -> None:
    """Note a deed in the transaction that does it, such as "made version 3 of streaks current"."""
    session.add(AuditEvent(actor=actor.get(), deed=deed))


def list_events(session: Session, count: int, before: int | None) -> Sequence[AuditEvent]:
    query = sa.select(AuditEvent).where(AuditEvent.id < before if before else sa.true())
    return session.scalars(query.order_by(AuditEvent.id.desc()).limit(count)).all()
