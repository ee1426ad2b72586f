"""Whether an upload could be stored and scored now."""

import os
from datetime import datetime, timedelta

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.core.database import now
from skysieve.core.errors import Damaged
from skysieve.core.home import Home
from skysieve.ensembles.models import IMPORTED_SCORES, Ensemble, ScoringCounts
from skysieve.ensembles.services import HAS_UNSCORED
from skysieve.items.models import Dataset
from skysieve.jobs.models import ACTIVE, Job
from skysieve.jobs.services import count_workers
from skysieve.projects.models import IS_IN_USE, Project
from skysieve.upkeep.health.services import free_bytes

# Room for a pack, an ensemble and the database's journal.
MIN_FREE_BYTES = 256 << 20
# Long enough for the deep networks of the `paper` recipe to score a chunk on a processor.
STANDSTILL = timedelta(minutes=5)


def readiness(home: Home) -> dict[str, bool]:
    with home.db.read() as session:
        workers, moving = count_workers(session), _backlog_is_moving(session)
        current = sa.select(Ensemble.folder).join(Project, Project.ensemble_id == Ensemble.id)
        ensembles = session.scalars(current.where(IS_IN_USE)).all()
    storage = _storage_answers(home)
    return {
        "worker": workers > 0,
        "storage": storage,
        "ensembles": storage and all(_is_whole(home, name) for name in ensembles),
        "backlog": moving,
        "disk": min(free_bytes(home).values()) >= MIN_FREE_BYTES,
    }


def _storage_answers(home: Home) -> bool:
    try:
        home.storage.check_mounted()
    except OSError:
        return False
    return not home.storage.folder or os.access(home.storage.folder, os.W_OK)


def _is_whole(home: Home, ensemble: str) -> bool:
    try:
        home.storage.check_ensemble(ensemble)
    except (Damaged, OSError):
        return False
    return True


def _backlog_is_moving(session: Session) -> bool:
    """False once items wait and their scoring has failed, or nothing has been scored for some minutes."""
    jobs = sa.select(Job).where(Job.task == "score")
    waiting_since = session.scalar(
        jobs.where(Job.state.in_(ACTIVE)).with_only_columns(sa.func.min(Job.created_at))
    )
    if not waiting_since:
        waiting_since = session.scalar(_unscored_since())
        if not waiting_since:
            return True
        latest = session.scalar(jobs.order_by(Job.id.desc()).limit(1))
        if latest and latest.state == "failed" and latest.updated_at > waiting_since:
            return False
    scored_at = session.scalar(sa.select(sa.func.max(ScoringCounts.scored_at)))
    return max(waiting_since, scored_at or waiting_since) > now() - STANDSTILL


def _unscored_since() -> sa.Select[datetime]:
    """Of the datasets that should have been scored. A new version leaves older ones until they are wanted."""
    query = sa.select(sa.func.min(Dataset.grown_at)).join(Project, Project.id == Dataset.project_id)
    return query.join(Ensemble, Ensemble.id == Project.ensemble_id).where(
        Dataset.deleted_at.is_(None),
        Ensemble.recipe != IMPORTED_SCORES,
        Ensemble.job_id.is_(None) | (Dataset.grown_at > Ensemble.created_at),
        HAS_UNSCORED,
    )
