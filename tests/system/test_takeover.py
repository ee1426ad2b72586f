"""Workers in homes of their own, which share only a database and a storage."""

import os
import subprocess
import sys
from contextlib import contextmanager
from datetime import datetime

import pytest
import sqlalchemy as sa
from tests.support import noise, wait_for, write_files

from skysieve.core.settings import Settings
from skysieve.jobs.models import Job, Worker
from skysieve.jobs.services import cancel, count_workers
from skysieve.training.models import Snapshot
from skysieve.training.retraining import TrainingRequest, queue_training

pytestmark = pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)

# A worker on a host of the given name. Its recipe leaves a checkpoint and never ends, unless it finds one.
WORKER = """
import shutil, socket, sys, time
from skysieve.jobs.registry import Parts, register_task
from skysieve.site.cli import main
from skysieve.streaks.kind import Cutouts
from skysieve.training import checkpoints
from skysieve_ml.contract import Outcome

host = sys.argv.pop()
socket.gethostname, checkpoints._COPY_EVERY_S = lambda: host, 0.1

def train(_kind, run, progress):
    if not (epoch := run.checkpoints / "epoch").exists():
        epoch.write_text(host)
        time.sleep(600)
    shutil.copytree(run.current, run.out, dirs_exist_ok=True)
    return Outcome(True, f"{host} went on from {epoch.read_text()}, with {len(run.labelled)} label.", {})

def do(home, project, part, progress):
    if part["fails"]:
        raise MemoryError("No room.")
    try:
        while part["endless"]:
            progress(0.5, "")
            time.sleep(0.05)
    finally:
        print("The part has stopped.", flush=True)

def plan(home, project, job):
    return [job.arguments]

Cutouts.train = train
register_task("toy", lambda *_: "Finished here.", "cpu", Parts(plan, do))
main()
"""


@pytest.fixture
def settings(tmp_path, database_url):
    return Settings(home=tmp_path / "home", database_url=database_url, storage_url=str(tmp_path / "shared"))


@contextmanager
def worker(settings, host):
    own = settings.model_copy(update={"home": settings.home.with_name(host)})
    with own.home.with_suffix(".log").open("w") as log:
        command = [sys.executable, "-c", WORKER, "worker", host]
        process = subprocess.Popen(command, env=os.environ | own.as_environment(), stdout=log, stderr=log)
    try:
        yield
    finally:
        process.kill()
        process.wait()
        print(own.home.with_suffix(".log").read_text())


def latest(home, job):
    with home.db.read() as session:
        return session.get_one(Job, job.id, options=[sa.orm.undefer(Job.log)])


def test_another_machine_resumes_a_retrain_from_its_checkpoint(cli, home, project, settings, tmp_path):
    def label(number):
        files = {f"{number}.jpg": noise(number), "labels.csv": f"name,label\n{number}.jpg,bogus\n"}
        folder = write_files(tmp_path / str(number), files)
        cli("import", folder, "--dataset", "night", "--labels", folder / "labels.csv")

    label(1)
    with home.db.write() as session:
        job = queue_training(session, project, TrainingRequest())
    copies = tmp_path / "shared" / "training"
    with worker(settings, "first"):
        wait_for(lambda: any("epoch" in path.read_text() for path in copies.glob("*/files.json")))
    label(2)
    with home.db.write() as session:  # spare the test the half minute of silence
        session.execute(sa.update(Worker).values(seen_at=datetime(2000, 1, 1)))
    with worker(settings, "second"):
        wait_for(lambda: not latest(home, job).active)
    assert "second went on from first, with 1 label." in latest(home, job).message
    with home.db.read() as session:
        assert len(session.scalars(sa.select(Snapshot)).all()) == 1
    assert not list(copies.glob("*/*"))


def test_a_job_shows_its_parts_progress_stops_them_when_cancelled_and_outlives_their_failure(
    home, project, settings, tmp_path
):
    def start(**arguments):
        with home.db.write() as session:
            session.add(job := Job(project_id=project.id, task="toy", title="Toy", arguments=arguments))
        return job

    with home.db.write() as session:
        session.add(Worker(name="another", seen_at=datetime.max))
    with worker(settings, "first"):
        wait_for(lambda: workers(home) == 2)
        endless = start(endless=True, fails=False)
        wait_for(lambda: latest(home, endless).progress == 0.5)
        with home.db.write() as session:
            cancel(session, project, endless.id)
        wait_for(lambda: "The part has stopped." in (tmp_path / "first.log").read_text())
        failing = start(endless=False, fails=True)
        wait_for(lambda: not latest(home, failing).active)
    assert (latest(home, endless).state, latest(home, failing).state) == ("cancelled", "done")
    assert "MemoryError: No room." in latest(home, failing).log


def workers(home):
    with home.db.read() as session:
        return count_workers(session)


def test_a_machine_whose_clock_is_wrong_takes_nobody_for_dead(home, project, monkeypatch):
    class Tomorrow(datetime):
        @classmethod
        def now(cls, zone=None):
            return datetime(9000, 1, 1, tzinfo=zone)

    with home.db.write() as session:
        session.execute(sa.text("INSERT INTO workers VALUES ('w', now() AT TIME ZONE 'UTC')"))
    monkeypatch.setattr("skysieve.core.database.datetime", Tomorrow)
    assert workers(home) == 1
