"""Queueing, finding and cancelling jobs."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Session, object_session

from skysieve.core.database import clock
from skysieve.core.errors import NotFound
from skysieve.jobs.models import ACTIVE, Job, Worker
from skysieve.jobs.registry import task_named
from skysieve.projects.models import Project

# Workers and commands report in every few seconds. After this long they are taken for dead.
SILENCE = timedelta(seconds=30)


def queue(session: Session, project: Project, task: str, title: str, **arguments: Any) -> Job:
    """Leave a job for a worker, unless the same one is already waiting."""
    task_named(task)  # fail here, rather than in a worker
    waiting = sa.select(Job).where(Job.state == "queued", Job.project_id == project.id, Job.task == task)
    job = next((job for job in session.scalars(waiting) if job.arguments == arguments), None)
    if not job:
        job = Job(project_id=project.id, task=task, title=title, arguments=arguments)
        session.add(job)
        session.flush()
    return job


def claim_for_command(job: Job) -> None:
    session = object_session(job)
    assert session
    job.state, job.in_command, job.updated_at = "running", True, clock(session)


def get_job(session: Session, project: Project, job_id: int) -> Job:
    job = session.get(Job, job_id)
    if not job or job.project_id != project.id:
        raise NotFound(f"{project.name} has no job {job_id}.")
    return job


def active_jobs(session: Session, project: Project, task: str) -> Sequence[Job]:
    query = sa.select(Job).where(Job.state.in_(ACTIVE), Job.project_id == project.id, Job.task == task)
    return session.scalars(query.order_by(Job.id)).all()


def recent_jobs(session: Session, project: Project, count: int, task: str | None = None) -> Sequence[Job]:
    query = sa.select(Job).where(Job.project_id == project.id, Job.task == task if task else sa.true())
    return session.scalars(query.order_by(Job.id.desc()).limit(count)).all()


def jobs_in(session: Session, project: Project, states: Sequence[str], count: int) -> Sequence[Job]:
    """The latest jobs in these states."""
    query = sa.select(Job).where(Job.project_id == project.id, Job.state.in_(states))
    return session.scalars(query.order_by(Job.id.desc()).limit(count)).all()


def cancel(session: Session, project: Project, job_id: int) -> Job:
    job = get_job(session, project, job_id)
    stop(session, job)
    return job


def stop(session: Session, job: Job) -> None:
    """A running job ends when it next reports progress; one that waits, or has gone silent, at once."""
    job.cancel_requested = True
    if job.state == "queued" or (job.active and is_silent(session, job)):
        finish(session, job.id, "cancelled", "Cancelled.")


def is_silent(session: Session, job: Job) -> bool:
    return job.updated_at < clock(session) - SILENCE


def finish(session: Session, job_id: int, state: str, message: str) -> None:
    job = session.get_one(Job, job_id)
    job.state, job.message, job.updated_at = state, message, clock(session)
    if state == "done":
        job.progress = 1.0


def count_workers(session: Session) -> int:
    return session.scalars(sa.select(sa.func.count()).where(Worker.seen_at > clock(session) - SILENCE)).one()
