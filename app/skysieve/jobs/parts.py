"""Sharing one job's chunks among the workers."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.core.database import now
from skysieve.core.home import Home
from skysieve.jobs.models import ACTIVE, Job
from skysieve.jobs.registry import task_named
from skysieve.jobs.services import SILENCE, count_workers, stop
from skysieve_ml.contract import Progress

_POLL_S = 0.2


def share(
    home: Home,
    job: Job,
    task: str,
    parts: Sequence[dict[str, Any]],
    do: Callable[[dict[str, Any]], object],
    progress: Progress,
) -> None:
    """See every part done: here by `do`, or by another worker as a job of `task` with the part as arguments.

    A part must be safe to do twice. One that fails elsewhere stays failed in the table, is named in this
    job's log, and is done again here.
    """
    task_named(task)  # fail here, rather than in a worker
    fields = {"project_id": job.project_id, "parent_id": job.id, "task": task, "title": job.title}
    left = [Job(**fields, arguments=part) for part in parts]
    with home.db.write() as session:
        _stop_parts(session, job)  # from before a crash
        alone = count_workers(session) <= (0 if job.in_command else 1)
        if not alone:
            session.add_all(left)
    try:
        while left:
            done = 1 - len(left) / len(parts)
            progress(done, f"{job.title}: {len(left):,} of {len(parts):,} parts left")
            mine, left = (left[0], left[1:]) if alone else _take_one(home, job, left)
            if mine:
                if mine.state == "failed":
                    progress(done, f"A part failed elsewhere, and is done again here. {mine.message}")
                do(mine.arguments)
            elif left:
                time.sleep(_POLL_S)
    finally:
        with home.db.write() as session:
            _stop_parts(session, job)


def _take_one(home: Home, job: Job, left: Sequence[Job]) -> tuple[Job | None, list[Job]]:
    """The last part that no living worker has in hand, if any, and those still to wait for."""
    query = sa.select(Job).where(Job.parent_id == job.id, Job.state != "done")
    with home.db.write() as session:
        undone = {part.id: part for part in session.scalars(query)}
        unfinished = [undone[part.id] for part in left if part.id in undone]
        # Waiting for a takeover could be for ever: this job may hold the only place where a part can run.
        idle = [part for part in unfinished if part.state != "running" or part.updated_at < now() - SILENCE]
        if not idle:
            return None, unfinished
        stop(session, idle[-1])
    return idle[-1], [part for part in unfinished if part is not idle[-1]]


def _stop_parts(session: Session, job: Job) -> None:
    for part in session.scalars(sa.select(Job).where(Job.parent_id == job.id, Job.state.in_(ACTIVE))).all():
        stop(session, part)
