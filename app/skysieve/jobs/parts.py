"""Sharing one job's chunks among the workers."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import sqlalchemy as sa

from skysieve.home import Home
from skysieve.jobs.models import ACTIVE, Job
from skysieve.jobs.services import count_workers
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

    A part must be safe to do twice. One that fails elsewhere is done again here, to raise its error.
    """
    with home.db.write() as session:
        session.execute(
            sa.delete(Job).where(Job.parent_id == job.id, Job.state == "queued")
        )  # from before a crash
        alone = count_workers(session) <= (0 if job.in_command else 1)
        fields = {"project_id": job.project_id, "parent_id": job.id, "task": task, "title": job.title}
        left = [Job(**fields, arguments=part) for part in parts]
        if not alone:
            session.add_all(left)
    try:
        while left:
            progress(1 - len(left) / len(parts), f"{job.title}: {len(left):,} of {len(parts):,} parts left")
            mine, left = (left[0], left[1:]) if alone else _take_one(home, job, left)
            if mine:
                do(mine.arguments)
            elif left:
                time.sleep(_POLL_S)
    finally:
        with home.db.write() as session:
            ours = sa.update(Job).where(Job.parent_id == job.id, Job.state.in_(ACTIVE))
            session.execute(ours.values(cancel_requested=True))


def _take_one(home: Home, job: Job, left: Sequence[Job]) -> tuple[Job | None, list[Job]]:
    """The last part that no worker has in hand, if any, and those still to wait for."""
    with home.db.write() as session:
        parts = {part.id: part for part in session.scalars(sa.select(Job).where(Job.parent_id == job.id))}
        unfinished = [parts[part.id] for part in left if parts[part.id].state != "done"]
        mine = next((part for part in reversed(unfinished) if part.state != "running"), None)
        if mine:
            mine.state, mine.message = "done", "Taken back by its job."
            unfinished.remove(mine)
    return mine, unfinished
