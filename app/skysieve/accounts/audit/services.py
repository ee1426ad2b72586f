from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.accounts.audit.models import AuditEvent

# Set for each request and each job, so that services need not pass it along.
actor: ContextVar[str] = ContextVar("actor", default="the command line")
_job: ContextVar[str] = ContextVar("job", default="")


@contextmanager
def acting_for(person: str | None, job: str = "") -> Iterator[None]:
    """What a job does, and any job that it queues, goes under the name of whoever started it."""
    person_before, job_before = actor.set(person or "someone unrecorded"), _job.set(job and f", in {job}")
    try:
        yield
    finally:
        actor.reset(person_before)
        _job.reset(job_before)


def audit(session: Session, deed: str) -> None:
    """Note a deed in the transaction that does it, such as "made version 3 of streaks current"."""
    session.add(AuditEvent(actor=actor.get(), deed=deed + _job.get()))


def list_events(session: Session, count: int, before: int | None) -> Sequence[AuditEvent]:
    query = sa.select(AuditEvent).where(AuditEvent.id < before if before else sa.true())
    return session.scalars(query.order_by(AuditEvent.id.desc()).limit(count)).all()
