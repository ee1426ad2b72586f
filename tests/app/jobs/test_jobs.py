import errno
from datetime import datetime

import pytest
import sqlalchemy as sa
from tests.support import logged_in

from skysieve.jobs.models import Job, Worker
from skysieve.jobs.parts import share
from skysieve.jobs.registry import Task
from skysieve.jobs.running import run_job
from skysieve.jobs.services import queue

pytestmark = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


@pytest.fixture
def job(home, project):
    with home.db.write() as session:
        return queue(session, project, "tidy", "Tidy up")


def test_only_a_registered_task_can_be_queued_or_shared(home, project, job):
    with pytest.raises(LookupError, match="mistyped"), home.db.write() as session:
        queue(session, project, "mistyped", "Nothing")
    with pytest.raises(LookupError, match="mistyped"):
        share(home, job, "mistyped", [{}], print, print)


def test_a_job_does_every_part_that_no_living_worker_does(home, project, job):
    elsewhere = [
        {"state": "done"},
        {"state": "failed", "message": "Out of memory."},
        {"state": "running", "updated_at": datetime.min},
        {"state": "queued"},
    ]
    with home.db.write() as session:
        session.add_all(Worker(name=name, seen_at=datetime.max) for name in "ab")
        before_a_crash = queue(session, project, "score_part", "A part")
        before_a_crash.parent_id = job.id
    parts = sa.select(Job).where(Job.parent_id == job.id).order_by(Job.id)
    here, reports = [], []

    def progress(_, message):
        if not reports:
            with home.db.write() as session:
                for part, values in zip(session.scalars(parts).all()[1:], elsewhere, strict=True):
                    session.execute(sa.update(Job).where(Job.id == part.id).values(values))
        reports.append(message)

    share(home, job, "score_part", [{"number": number} for number in range(4)], here.append, progress)
    assert [part["number"] for part in here] == [3, 2, 1]
    assert "Out of memory." in reports[-1]
    with home.db.read() as session:
        states = [part.state for part in session.scalars(parts)]
    assert states == ["cancelled", "done", "failed", "cancelled", "cancelled"]


def test_many_later_jobs_hide_neither_a_failure_nor_a_long_job(app, add_user, home, project, job):
    add_user("lead", "lead")
    with home.db.write() as session:
        for state in ["failed"] + ["done"] * 60:
            session.add(
                Job(project_id=project.id, task="score", title=f"A {state} job", arguments={}, state=state)
            )
    page = logged_in(app, "lead").get("/projects/streaks/jobs").text
    assert ("Tidy up" in page, "A failed job" in page) == (True, True)


def test_a_job_outlasts_a_full_disk_but_not_a_missing_file(home, job, monkeypatch):
    errors = [OSError(errno.ENOENT, "No such file"), OSError(errno.ENOSPC, "No space")]

    def task(*_):
        raise errors.pop()

    monkeypatch.setattr("skysieve.jobs.running.task_named", lambda _: Task(task, "cpu"))
    with pytest.raises(OSError, match="No space"):  # for the worker to try again
        run_job(home, job.id)
    job = run_job(home, job.id)
    assert (job.state, "No such file" in job.message) == ("failed", True)
