"""The worker, which does for jobs what DBOS does not.

It hands each waiting row to DBOS, reports that it is alive, and tells DBOS which workers are dead.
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
from datetime import datetime, timedelta
from typing import IO

import sqlalchemy as sa
from dbos import DBOS, DBOSPortableJSONSerializer, SetWorkflowID
from sqlalchemy.orm import Session

from skysieve.core.batching import chunked
from skysieve.core.database import OUTAGES, POSTGRESQL_OPTIONS, clock, now
from skysieve.core.home import Home
from skysieve.core.turns import BRIEF_WAIT_S
from skysieve.jobs.models import ACTIVE, Job, Worker
from skysieve.jobs.registry import task_named
from skysieve.jobs.services import SILENCE, finish
from skysieve.jobs.workflows import POLL_S, launch, workflow_id_of
from skysieve.training.automatic import due_for_retraining, queue_due_retrains
from skysieve.upkeep.schedule import due_for_upkeep, queue_daily_upkeep

# DBOS runs only the jobs of its own application version, so changing this strands those that wait.
_APPLICATION_VERSION = "1"
_HEARTBEAT_S = 3.0
_PRUNE_EVERY_S = 3600.0
_WORKFLOWS_KEPT_FOR = timedelta(days=7)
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

    workflow = launch(home, queues)
    log.info("Worker %s is ready", name)

    handed_over: dict[int, str] = {}
    next_beat = next_pruning = 0.0
    with slot:
        while not stop.wait(POLL_S) and parent in (None, os.getppid()):
            try:
                handed_over = _hand_over(home, workflow, handed_over)
                if time.monotonic() > next_beat:
                    next_beat = time.monotonic() + _HEARTBEAT_S
                    _beat(home, name, handed_over)
                if time.monotonic() > next_pruning:
                    next_pruning = time.monotonic() + _PRUNE_EVERY_S
                    _prune_workflows()
            except OUTAGES as error:
                log.error("Waiting for the database: %s", error)
                stop.wait(_HEARTBEAT_S)
        log.info("Worker %s is stopping", name)
        with suppress(*OUTAGES), home.db.report() as session:
            _note_seen(session, name, clock(session) - SILENCE)


def _hand_over(home: Home, workflow: Callable[[int], None], earlier: dict[int, str]) -> dict[int, str]:
    """Give DBOS the active jobs that it was not given earlier, and return every active job's workflow id."""
    query = sa.select(Job).where(Job.state.in_(ACTIVE), ~Job.in_command).order_by(Job.id)
    oldest: dict[str, Job] = {}
    with home.db.read() as session:
        for job in session.scalars(query):  # a job waits for an earlier one that does the same
            oldest.setdefault(f"{job.project_id} {job.task} {job.arguments}", job)
    jobs = {job: workflow_id_of(job) for job in oldest.values()}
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
    """Report in, take over from dead workers, fail what nothing will finish, and queue what is due."""
    with home.db.report() as session:
        time_now, last = clock(session), session.scalar(sa.select(Worker.seen_at).filter_by(name=name))
        _note_seen(session, name, time_now)
        # After an outage everyone looks silent, so only a worker that has itself been heard passes judgement.
        silent_since = time_now - SILENCE if last and last > time_now - SILENCE / 2 else datetime.min
        dead = list(session.scalars(sa.select(Worker.name).where(Worker.seen_at <= silent_since)))
    if dead:
        log.warning("Taking over from %s", ", ".join(dead))
        DBOS.recover_workflows(dead)
        with home.db.report() as session:
            session.execute(sa.delete(Worker).where(Worker.name.in_(dead), Worker.seen_at <= silent_since))
    ids = list(workflow_ids.values())
    lost = {
        each.workflow_id for each in (DBOS.list_workflows(workflow_ids=ids, status=_GIVEN_UP) if ids else ())
    }
    given_up = Job.id.in_([job_id for job_id, workflow_id in workflow_ids.items() if workflow_id in lost])
    abandoned = sa.and_(Job.in_command, Job.updated_at < silent_since)
    _settle(home, sa.select(Job).where(Job.state.in_(ACTIVE), abandoned | given_up))


def _settle(home: Home, failed: sa.Select[Job]) -> None:
    """Fail these jobs, and queue what is due. Mostly there is nothing to do, which needs no turn."""
    with home.db.read() as session:
        if not any(
            itertools.chain(
                session.scalars(failed).all(), due_for_upkeep(home, session), due_for_retraining(session)
            )
        ):
            return
    with home.db.write(BRIEF_WAIT_S) as session:
        for job in session.scalars(failed):
            finish(session, job.id, "failed", f"Interrupted and given up. Its last report: {job.message}")
        queue_daily_upkeep(home, session)
        queue_due_retrains(session)


def _note_seen(session: Session, name: str, at: datetime) -> None:
    run = session.connection().execute
    if not run(sa.update(Worker).filter_by(name=name).values(seen_at=at)).rowcount:
        run(sa.insert(Worker).values(name=name, seen_at=at))


def _prune_workflows() -> None:
    """A job's row is its record, so DBOS need not keep its own for long."""
    before = f"{now() - _WORKFLOWS_KEPT_FOR:%Y-%m-%dT%H:%M:%S}+00:00"
    ended = DBOS.list_workflows(status=["SUCCESS", *_GIVEN_UP], completed_before=before, load_input=False)
    for chunk in chunked(each.workflow_id for each in ended):
        DBOS.delete_workflows(chunk)
