from __future__ import annotations

import os
from typing import TYPE_CHECKING

import click

from skysieve.errors import Refused
from skysieve.terminal import progress_bar, start_logging, stop_signal, user_home

if TYPE_CHECKING:
    from skysieve.home import Home
    from skysieve.jobs.models import Job
    from skysieve.projects.models import Project


@click.command()
@click.option("--parent", type=int, hidden=True, help="End when this process does.")
@click.option(
    "--queue",
    "queues",
    multiple=True,
    type=click.Choice(["live", "cpu", "gpu"]),
    help="Take only these: live scoring, long work on the CPU, or training.  [default: all]",
)
def worker(parent: int | None, queues: tuple[str, ...]) -> None:
    """Run a further worker for scoring and training."""
    stop = stop_signal()

    from skysieve.jobs.worker import work

    home = user_home()
    start_logging(home)
    os.nice(10)  # scanners and uploads come first; the jobs' threads inherit this
    work(home, stop, queues, parent)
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
    from skysieve.jobs.services import active_jobs, claim_for_command, count_workers

    while True:
        with home.db.write() as session:
            job = next((job for job in active_jobs(session, project, "score") if job.state == "queued"), None)
            if not job:
                return
            if count_workers(session):
                click.echo("A worker is rescoring in the background.")
                return
            claim_for_command(job)
        run_here(home, job)


COMMANDS = [worker]
