"""Running a job inside a command, with a progress bar."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from skysieve.core.errors import Refused
from skysieve.site.terminal import give_way, progress_bar

if TYPE_CHECKING:
    from skysieve.core.home import Home
    from skysieve.jobs.models import Job
    from skysieve.projects.models import Project


def run_here(home: Home, job: Job) -> None:
    """Run a claimed job in this process, and print its outcome."""
    from skysieve.jobs.running import run_job

    give_way()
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
