from __future__ import annotations

import logging
import os
import signal
import threading
from typing import TYPE_CHECKING

import click

from skysieve.errors import Refused
from skysieve.terminal import progress_bar, user_home

if TYPE_CHECKING:
    from skysieve.home import Home
    from skysieve.jobs.models import Job
    from skysieve.projects.models import Project


@click.command()
@click.option("--parent", type=int, hidden=True, help="End when this process does.")
def worker(parent: int | None) -> None:
    """Run a further worker for scoring and training."""
    stop = threading.Event()
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, lambda *_: stop.set())
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("skysieve").setLevel(logging.INFO)

    from skysieve.jobs.worker import work

    work(user_home(), stop, parent)
    os._exit(0)  # a normal exit would wait for a training run; DBOS resumes it at the next start


def run_here(home: Home, job: Job) -> None:
    """Run a claimed job in this process, and print its outcome."""
    from skysieve.jobs.running import run_job

    with progress_bar() as progress:
        job = run_job(home, job.id, progress)
    if job.state != "done":
        raise Refused(job.message)
    click.echo(job.message)


def score_unless_a_worker_will(home: Home, project: Project) -> None:
    from skysieve.jobs.services import a_worker_is_running, active_jobs, claim_for_command

    while True:
        with home.db.write() as session:
            job = next((job for job in active_jobs(session, project, "score") if job.state == "queued"), None)
            if not job:
                return
            if a_worker_is_running(session):
                click.echo("A worker is rescoring in the background.")
                return
            claim_for_command(job)
        run_here(home, job)


COMMANDS = [worker]
