import errno

import pytest
from tests.support import logged_in

from skysieve.jobs.models import Job
from skysieve.jobs.registry import Task
from skysieve.jobs.running import run_job
from skysieve.jobs.services import finish, queue

pytestmark = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


@pytest.fixture
def job(home, project):
    with home.db.write() as session:
        return queue(session, project, "tidy", "Tidy up")


def test_only_a_registered_task_can_be_queued(home, project):
    with pytest.raises(LookupError, match="mistyped"), home.db.write() as session:
        queue(session, project, "mistyped", "Nothing")


def test_a_worker_that_wakes_after_a_takeover_leaves_the_outcome_alone(home, job, monkeypatch):
    def task(*_):
        with home.db.write() as session:
            finish(session, job.id, "done", "Done elsewhere.")
        raise ValueError

    monkeypatch.setattr("skysieve.jobs.running.task_named", lambda _: Task(task, "cpu"))
    job = run_job(home, job.id)
    assert (job.state, job.message) == ("done", "Done elsewhere.")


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
