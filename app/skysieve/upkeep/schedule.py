from collections.abc import Iterator
from datetime import timedelta

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.accounts.audit.services import acting_for
from skysieve.core.database import now
from skysieve.core.home import Home
from skysieve.items.models import Dataset
from skysieve.jobs.models import Job
from skysieve.jobs.services import queue
from skysieve.projects.models import Project
from skysieve.upkeep.models import RetiredPack


def queue_daily_upkeep(home: Home, session: Session) -> None:
    for project in due_for_upkeep(home, session):
        with acting_for("the daily schedule"):
            queue(session, project, "tidy", "Tidy up")


def due_for_upkeep(home: Home, session: Session) -> Iterator[Project]:
    """The projects that may have something to let go of, and have had no tidy-up for a day."""
    is_old = Dataset.created_at < now() - timedelta(days=1)
    wanted = sa.or_(
        sa.literal(bool(home.settings.keep_days)),
        Project.id.in_(sa.select(Dataset.project_id).where(Dataset.deleted_at.is_not(None) | is_old)),
        Project.id.in_(sa.select(RetiredPack.project_id)),
    )
    for project in session.scalars(sa.select(Project).where(wanted)).all():
        latest = sa.select(Job.created_at).where(Job.project_id == project.id, Job.task == "tidy")
        last = session.scalar(latest.order_by(Job.id.desc()).limit(1))
        if not last or last < now() - timedelta(days=1):
            yield project
