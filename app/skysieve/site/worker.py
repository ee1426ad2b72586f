"""The worker: the one module that knows DBOS.

It hands each waiting job to DBOS, which limits how many run at once and runs a job again after a crash.
"""

import fcntl
import itertools
import logging
import os
import socket
import threading
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import IO

import sqlalchemy as sa
from dbos import DBOS, DBOSPortableJSONSerializer, SetWorkflowID

from skysieve.core.database import OUTAGES, POSTGRESQL_OPTIONS, now
from skysieve.core.home import Home
from skysieve.jobs.models import ACTIVE, Job, Worker
from skysieve.jobs.registry import task_named
from skysieve.jobs.running import run_job
from skysieve.jobs.services import SILENCE, finish
from skysieve.training.automatic import queue_due_retrains
from skysieve.upkeep.schedule import queue_daily_upkeep

# DBOS runs only the jobs of its own application version, so changing this strands those that wait.
_APPLICATION_VERSION = "1"
_MAX_RECOVERIES = 3
_POLL_S = 0.2
_HEARTBEAT_S = 3.0
_GIVEN_UP = ["ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]

log = logging.getLogger(__name__)


def work(home: Home, stop: threading.Event, queues: Collection[str] = (), parent: int | None = None) -> None:
    """Run jobs until `stop` is set or the process `parent` ends. Unfinished jobs resume at the next start."""
    name, slot = _take_slot(home)
    url = home.db.url.set(database=str(home.path / "jobs.db")) if home.db.is_sqlite else home.db.url
    DBOS(
        config={
            "name": "skysieve",
            "system_database_url": url.render_as_string(hide_password=False),
            "db_engine_kwargs": {} if home.db.is_sqlite else {"connect_args": dict(POSTGRESQL_OPTIONS)},
            "application_version": _APPLICATION_VERSION,
            "executor_id": name,
            "serializer": DBOSPortableJSONSerializer(),
            "log_level": "WARNING",
        }
    )

    # Only an outage gets past `run_job`, which records any other failure itself. It gets six minutes to end.
    @DBOS.step(name="run", retries_allowed=True, interval_seconds=2, backoff_rate=1.5, max_attempts=12)
    def step(job_id: int) -> None:
        job = run_job(home, job_id)
        log.info("Job %d (%s) is %s: %s", job.id, job.title, job.state, job.message)

    @DBOS.workflow(name="job", max_recovery_attempts=_MAX_RECOVERIES)
    def workflow(job_id: int) -> None:
        step(job_id)

    if queues:
        DBOS.listen_queues(list(queues))
    DBOS.launch()
    # One training run at a time. The other limits leave room for a short job beside a long one.
    DBOS.register_queue("gpu", global_concurrency=1, polling_interval_sec=_POLL_S)
    DBOS.register_queue("cpu", worker_concurrency=2, polling_interval_sec=_POLL_S)
    DBOS.register_queue("live", worker_concurrency=2, polling_interval_sec=_POLL_S)
    log.info("Worker %s is ready", name)

    handed_over: dict[int, str] = {}
    next_beat = 0.0
    with slot:
        while not stop.wait(_POLL_S) and parent in (None, os.getppid()):
            try:
                handed_over = _hand_over(home, workflow, handed_over)
                if time.monotonic() > next_beat:
                    _beat(home, name, handed_over)
                    next_beat = time.monotonic() + _HEARTBEAT_S
            except OUTAGES as error:
                log.error("Waiting for the database: %s", error)
                stop.wait(_HEARTBEAT_S)
        log.info("Worker %s is stopping", name)
        with suppress(*OUTAGES), home.db.write() as session:
            session.merge(Worker(name=name, seen_at=now() - SILENCE))


def _hand_over(home: Home, workflow: Callable[[int], None], earlier: dict[int, str]) -> dict[int, str]:
    """Give DBOS the active jobs that it was not given earlier, and return every active job's workflow id."""
    query = sa.select(Job).where(Job.state.in_(ACTIVE), ~Job.in_command).order_by(Job.id)
    oldest: dict[str, Job] = {}
    with home.db.read() as session:
        for job in session.scalars(query):  # a job waits for an earlier one that does the same
            oldest.setdefault(f"{job.project_id} {job.task} {job.arguments}", job)
    jobs = {job: f"job-{job.id}-{job.created_at:%Y%m%d%H%M%S%f}" for job in oldest.values()}
    for job, workflow_id in jobs.items():
        if earlier.get(job.id) != workflow_id:
            with SetWorkflowID(workflow_id):  # DBOS ignores an id that it already has
                DBOS.enqueue_workflow(task_named(job.task).queue, workflow, job.id)
    return {job.id: workflow_id for job, workflow_id in jobs.items()}


def _take_slot(home: Home) -> tuple[str, IO[str]]:
    """The lowest free worker name on this host, held while the file is open. A restart gets it back."""
    for number in itertools.count(1):
        name = f"{socket.gethostname()}-{number}"
        slot = (home.path / f"worker-{name}.lock").open("w")
        try:
            fcntl.flock(slot, fcntl.LOCK_EX | fcntl.LOCK_NB)
            break
        except BlockingIOError:
            slot.close()
    return name, slot


def _beat(home: Home, name: str, workflow_ids: dict[int, str]) -> None:
    """Report in, take over from dead workers, and fail visibly whatever nothing will finish."""
    ended = (
        DBOS.list_workflows(workflow_ids=list(workflow_ids.values()), status=_GIVEN_UP)
        if workflow_ids
        else []
    )
    lost = {workflow.workflow_id for workflow in ended}
    given_up = [job_id for job_id, workflow_id in workflow_ids.items() if workflow_id in lost]
    with home.db.write() as session:
        last = session.get(Worker, name)
        heard_lately = last and last.seen_at > now() - SILENCE / 2
        session.merge(Worker(name=name, seen_at=now()))
        abandoned = sa.and_(Job.in_command, Job.updated_at < now() - SILENCE)
        for job in session.scalars(
            sa.select(Job).where(Job.state.in_(ACTIVE), abandoned | Job.id.in_(given_up))
        ):
            finish(session, job.id, "failed", f"Interrupted and given up. Its last report: {job.message}")
        queue_daily_upkeep(home, session)
        queue_due_retrains(session)
        # After an outage everyone looks silent, so only a worker that has itself been heard passes judgement.
        silent = sa.select(Worker.name).where(Worker.seen_at <= now() - SILENCE)
        dead = list(session.scalars(silent)) if heard_lately else []
    if dead:
        log.warning("Taking over from %s", ", ".join(dead))
        DBOS.recover_workflows(dead)
        with home.db.write() as session:
            session.execute(sa.delete(Worker).where(Worker.name.in_(silent), Worker.name.in_(dead)))
