"""Doing one job, in a worker or in a command, and keeping its row up to date."""

import logging
import re
import threading
import traceback
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress

import sqlalchemy as sa

from skysieve.accounts.audit.services import acting_for
from skysieve.core.database import OUTAGES, clock, is_passing, now
from skysieve.core.errors import Refused
from skysieve.core.home import Home
from skysieve.jobs.models import Job
from skysieve.jobs.registry import Done, task_named
from skysieve.jobs.services import finish
from skysieve.projects.models import Project
from skysieve_ml.contract import Progress

_REPORT_EVERY_S = 0.5
_MAX_LOG_CHARACTERS = 20_000

log = logging.getLogger(__name__)


class Cancelled(Refused):
    def __init__(self) -> None:
        super().__init__("Cancelled.")


def run_job(
    home: Home, job_id: int, show: Progress | None = None, first: Callable[[Progress], None] | None = None
) -> Job:
    """Run a job to its end, whichever that is. Only a command passes `show`.

    A worker may have to wait for its parts `first`. There, an outage is raised and leaves the job running,
    to be tried again.
    """
    with home.db.write() as session:
        job = session.get_one(Job, job_id)
        if not job.active or job.in_command != bool(show):
            return job
        job.state, job.message, job.updated_at = "running", "Starting", clock(session)
        project = session.get_one(Project, job.project_id)
    reporter = _Reporter(home, job, show)
    state, message, trace, result = "cancelled", "Interrupted.", "", None
    try:
        with acting_as(job), reporter as progress:
            progress(0.0, job.message)
            if first:
                first(progress)
            done = task_named(job.task).run(home, project, job, progress)
            state, (message, result) = "done", done if isinstance(done, Done) else (done, {})
    except Refused as error:
        state, message = "cancelled" if isinstance(error, Cancelled) else "failed", str(error)
    except Exception as error:
        if is_passing(error) and not show:
            state, message = "running", f"Held up by an outage: {error}".splitlines()[0]
            raise
        log.exception("Job %d failed", job.id)
        state, message, trace = "failed", f"{type(error).__name__}: {error}", traceback.format_exc()
    finally:
        with home.db.write() as session:
            job = session.get_one(Job, job_id)
            if job.state != "done":  # or another worker took over while this one was suspended
                finish(session, job_id, state, message)
                job.result = result
                job.log = f"{reporter.log}{now():%H:%M:%S} {message}\n{trace}"
    return job


def acting_as(job: Job) -> AbstractContextManager[None]:
    return acting_for(job.started_by, f"job {job.id} ({job.title})")


class _Reporter:
    """Copies progress to the job's row from a thread of its own, which is also a command's heartbeat."""

    def __init__(self, home: Home, job: Job, show: Progress | None) -> None:
        self._home, self._job_id, self._show = home, job.id, show
        self._latest = 0.0, job.message
        self.log, self._step = "", ""
        self._cancelled = job.cancel_requested
        self._ended = threading.Event()
        self._thread = threading.Thread(target=self._report, daemon=True)

    def __enter__(self) -> Progress:
        self._thread.start()
        return self._progress

    def __exit__(self, *_error: object) -> None:
        self._ended.set()
        self._thread.join()

    def _progress(self, share: float, message: str) -> None:
        if self._cancelled:
            raise Cancelled
        self._latest = float(share), message
        # A step that only counts up gets one line.
        if (step := re.sub(r"[\d,.]+", "", message)) != self._step and len(self.log) < _MAX_LOG_CHARACTERS:
            self.log, self._step = f"{self.log}{now():%H:%M:%S} {message}\n", step
        if self._show:
            self._show(share, message)

    def _report(self) -> None:
        while not self._ended.wait(_REPORT_EVERY_S):
            share, message = self._latest
            report = sa.update(Job).where(Job.id == self._job_id, Job.state == "running")
            report = report.values(progress=share, message=message, log=self.log)
            must_stop = sa.select(Job.cancel_requested | (Job.state == "done")).where(Job.id == self._job_id)
            with suppress(*OUTAGES), self._home.db.report() as session:
                session.connection().execute(report.values(updated_at=clock(session)))
                self._cancelled = bool(session.scalar(must_stop))
