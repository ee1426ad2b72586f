"""A job as a DBOS workflow, and each part of a large one as a child workflow.

DBOS queues them, limits how many run at once, tries a step again after an outage, reruns what a dead worker
had in hand, and carries a part's progress and its cancellation between machines.
"""

import logging
import time
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any, get_args

from dbos import DBOS, SetEnqueueOptions

from skysieve.core.database import is_passing
from skysieve.core.home import Home
from skysieve.jobs.models import Job
from skysieve.jobs.registry import Part, Queue, task_named
from skysieve.jobs.running import Cancelled, acting_as, run_job
from skysieve.jobs.services import count_workers
from skysieve.projects.models import Project
from skysieve_ml.contract import Progress

POLL_S = 0.2
_MAX_RECOVERIES = 3
# Only an outage gets out of a step, which records any other failure itself. It gets six minutes to end.
_RETRIES: dict[str, Any] = {
    "retries_allowed": True,
    "interval_seconds": 2,
    "backoff_rate": 1.5,
    "max_attempts": 12,
}
_REPORT_EVERY_S = 0.5
# Parts have queues of their own, so that jobs that wait for their parts cannot take all the room for them.
_PARTS_OF = {"live": "live-parts", "cpu": "cpu-parts", "gpu": "cpu-parts"}

log = logging.getLogger(__name__)


def workflow_id_of(job: Job) -> str:
    """It has the job's time in it, since a restored database gives out the same ids again."""
    return f"job-{job.id}-{job.created_at:%Y%m%d%H%M%S%f}"


def launch(home: Home, queues: Collection[str]) -> Callable[[int], None]:
    """Start taking work from these queues, or from all, and return the workflow that runs a job."""

    @DBOS.step(name="plan", **_RETRIES)
    def plan(job_id: int) -> dict[str, Any]:
        return _plan(home, job_id)

    @DBOS.step(name="run", **_RETRIES)
    def run(job_id: int, part_ids: list[str]) -> None:
        job = run_job(home, job_id, first=partial(_await_parts, part_ids))
        log.info("Job %d (%s) is %s: %s", job.id, job.title, job.state, job.message)

    @DBOS.step(name="do", **_RETRIES)
    def do(job_id: int, part: Part) -> str | None:
        return _do_part(home, job_id, part)

    @DBOS.workflow(name="part", max_recovery_attempts=_MAX_RECOVERIES)
    def part_workflow(job_id: int, part: Part) -> str | None:
        return do(job_id, part)

    @DBOS.workflow(name="job", max_recovery_attempts=_MAX_RECOVERIES)
    def job_workflow(job_id: int) -> None:
        if not (planned := plan(job_id)):
            return
        part_ids = []
        for part in planned["parts"]:
            # A job with fewer parts goes first, so that an upload need not wait for a night's rescoring.
            with SetEnqueueOptions(priority=len(planned["parts"])):
                part_ids.append(
                    DBOS.enqueue_workflow(planned["queue"], part_workflow, job_id, part).workflow_id
                )
        run(job_id, part_ids)
        if part_ids:
            DBOS.cancel_workflows(part_ids)  # those that a cancelled job has left

    taken = set(queues or get_args(Queue))
    helps_with = {_PARTS_OF[name] for name in taken - {"gpu"}} | ({"live-parts"} if "cpu" in taken else set())
    DBOS.listen_queues([*taken, *helps_with])
    DBOS.launch()
    # One training run at a time. The other limits leave room for a short job beside a long one.
    DBOS.register_queue("gpu", global_concurrency=1, polling_interval_sec=POLL_S)
    for name in ("live", "cpu", "live-parts", "cpu-parts"):
        DBOS.register_queue(name, worker_concurrency=2, polling_interval_sec=POLL_S)
    return job_workflow


def _plan(home: Home, job_id: int) -> dict[str, Any]:
    """The job's parts and their queue, or nothing if the job has ended or gone."""
    with home.db.read() as session:
        job = session.get(Job, job_id)
        if not (job and job.active and workflow_id_of(job) == DBOS.workflow_id):
            return {}
        project, has_help = session.get_one(Project, job.project_id), count_workers(session) > 1
    task = task_named(job.task)
    try:
        parts = task.parts.plan(home, project, job) if task.parts and has_help else []
    except Exception as error:
        if is_passing(error):
            raise
        parts = []  # the task will meet the same trouble, and report it
    return {"queue": _PARTS_OF[task.queue], "parts": parts}


def _do_part(home: Home, job_id: int, part: Part) -> str | None:
    """Return what went wrong, if anything did."""
    with home.db.read() as session:
        job = session.get_one(Job, job_id)
        project = session.get_one(Project, job.project_id)
    parts, report_at = task_named(job.task).parts, 0.0

    def progress(share: float, _message: str) -> None:
        nonlocal report_at
        if time.monotonic() >= report_at:
            if DBOS.list_workflows(workflow_ids=[str(DBOS.workflow_id)], status="CANCELLED"):
                raise Cancelled
            DBOS.set_event("progress", float(share))
            report_at = time.monotonic() + _REPORT_EVERY_S

    try:
        if parts and job.active:
            with acting_as(job):
                parts.do(home, project, part, progress)
    except Cancelled:
        pass
    except Exception as error:
        if is_passing(error):
            raise
        log.exception("A part of job %d failed", job_id)
        return f"{type(error).__name__}: {error}"
    return None


def _await_parts(part_ids: Sequence[str], progress: Progress) -> None:
    """The task then does whatever they have left, so a part that fails is done again there."""
    left = list(part_ids)
    while left:
        parts = DBOS.list_workflows(workflow_ids=left, load_input=False)
        left = [part.workflow_id for part in parts if part.status in ("ENQUEUED", "PENDING")]
        events = (DBOS.get_all_events(part.workflow_id) for part in parts if part.status == "PENDING")
        share = 1 - (len(left) - sum(each.get("progress", 0) for each in events)) / len(part_ids)
        for part in parts:
            if part.workflow_id not in left and (part.output or part.status != "SUCCESS"):
                progress(share, f"A part failed, and will be done again here. {part.output or part.status}")
        progress(share, f"{len(left):,} of {len(part_ids):,} parts are left")
        time.sleep(_REPORT_EVERY_S if left else 0)
