"""Doing one job, in a worker or in a command, and keeping its row up to date."""

import logging
import re
import threading
import traceback
from contextlib import suppress

from skysieve.accounts.audit.services import acting_for
from skysieve.core.database import OUTAGES, is_passing, now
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


def run_job(home: Home, job_id: int, show: Progress | None = None) -> Job:
    """Run a job to its end, whichever that is. A command passes `show`; a worker does not.

    In a worker, an outage is raised and leaves the job running, to be tried again.
    """
    with home.db.write() as session:
        job = session.get_one(Job, job_id)
        if not job.active or job.in_command != bool(show):
            return job
        job.state, job.message, job.updated_at = "running", "Starting", now()
        project = session.get_one(Project, job.project_id)
    reporter = _Reporter(home, job, show)
    state, message, trace, result = "cancelled", "Interrupted.", "", None
    try:
        with acting_for(job.started_by, f"job {job.id} ({job.title})"), reporter as progress:
            progress(0.0, job.message)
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
            finish(session, job_id, state, message)
            job = session.get_one(Job, job_id)
            job.result = result
            job.log = f"{reporter.log}{now():%H:%M:%S} {message}\n{trace}"
    return job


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
            with suppress(*OUTAGES), self._home.db.write() as session:
                job = session.get_one(Job, self._job_id)
                job.progress, job.message = self._latest
                job.log, job.updated_at = self.log, now()
                self._cancelled = job.cancel_requested
