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
from typing import IO

import sqlalchemy as sa
from dbos import DBOS, DBOSPortableJSONSerializer, SetWorkflowID

from skysieve.database import now
from skysieve.home import Home
from skysieve.jobs.models import ACTIVE, Job, Worker
from skysieve.jobs.running import run_job
from skysieve.jobs.services import SILENCE, finish

# DBOS runs only the jobs of its own application version, so changing this strands those that wait.
_APPLICATION_VERSION = "1"
_MAX_RECOVERIES = 3
# Someone is waiting for these, so they have a queue to themselves.
_URGENT = ("score", "draw")
_POLL_S = 0.2
_HEARTBEAT_S = 3.0
_GIVEN_UP = ("ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED")

log = logging.getLogger(__name__)


def work(home: Home, stop: threading.Event, parent: int | None = None) -> None:
    """Run jobs until `stop` is set or the process `parent` ends. Unfinished jobs resume at the next start."""
    name, slot = _take_slot(home)
    url = home.db.url.set(database=str(home.path / "jobs.db")) if home.db.is_sqlite else home.db.url
    DBOS(
        config={
            "name": "skysieve",
            "system_database_url": url.render_as_string(hide_password=False),
            "application_version": _APPLICATION_VERSION,
            "executor_id": name,
            "serializer": DBOSPortableJSONSerializer(),
            "log_level": "WARNING",
        }
    )

    @DBOS.step(name="run")
    def step(job_id: int) -> None:
        job = run_job(home, job_id)
        log.info("Job %d (%s) is %s: %s", job.id, job.title, job.state, job.message)

    @DBOS.workflow(name="job", max_recovery_attempts=_MAX_RECOVERIES)
    def workflow(job_id: int) -> None:
        step(job_id)

    DBOS.launch()
    DBOS.register_queue("training", global_concurrency=1, polling_interval_sec=_POLL_S)
    DBOS.register_queue("scoring", worker_concurrency=1, polling_interval_sec=_POLL_S)
    log.info("Worker %s is ready", name)

    handed_over: dict[int, str] = {}
    next_beat = 0.0
    with slot:
        while not stop.wait(_POLL_S) and parent in (None, os.getppid()):
            with home.db.read() as session:
                jobs = session.scalars(sa.select(Job).where(Job.state.in_(ACTIVE), ~Job.in_command)).all()
            workflow_ids = {job.id: f"job-{job.id}-{job.created_at:%Y%m%d%H%M%S%f}" for job in jobs}
            for job in sorted(jobs, key=lambda job: job.id):
                if job.id not in handed_over:
                    with SetWorkflowID(workflow_ids[job.id]):  # DBOS ignores an id that it already has
                        DBOS.enqueue_workflow(
                            "scoring" if job.task in _URGENT else "training", workflow, job.id
                        )
            handed_over = workflow_ids
            if time.monotonic() > next_beat:
                _beat(home, name, handed_over)
                next_beat = time.monotonic() + _HEARTBEAT_S
        with home.db.write() as session:
            session.merge(Worker(name=name, seen_at=now() - SILENCE))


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
    given_up = [
        job_id
        for job_id, workflow_id in workflow_ids.items()
        if (status := DBOS.get_workflow_status(workflow_id)) and status.status in _GIVEN_UP
    ]
    with home.db.write() as session:
        session.merge(Worker(name=name, seen_at=now()))
        abandoned = sa.and_(Job.in_command, Job.updated_at < now() - SILENCE)
        for job in session.scalars(
            sa.select(Job).where(Job.state.in_(ACTIVE), abandoned | Job.id.in_(given_up))
        ):
            finish(session, job.id, "failed", "The process that ran it stopped before it was done.")
        dead = session.scalars(sa.select(Worker).where(Worker.seen_at <= now() - SILENCE)).all()
        for worker in dead:
            session.delete(worker)
    if dead:
        DBOS.recover_workflows([worker.name for worker in dead])
