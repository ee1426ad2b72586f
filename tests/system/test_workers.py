import os
import re
import shutil
import signal
import subprocess
import sys
from datetime import datetime

import pytest
import requests
import sqlalchemy as sa
from tests.support import STREAKS_API, Server, needed, truth_table, wait_for

from skysieve.ensembles.file_scoring import score_files
from skysieve.ensembles.models import Score
from skysieve.ensembles.services import queue_scoring
from skysieve.items.ingest import ingest
from skysieve.items.models import Entry
from skysieve.jobs.models import ACTIVE, Job, Worker
from skysieve.jobs.services import count_workers
from skysieve.kinds.contract import File
from skysieve.training.retraining import TrainingRequest, queue_training


def ask(home, query):
    with home.db.read() as session:
        return query(session) if callable(query) else session.execute(query).all()


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_three_workers_share_a_job_and_finish_it_when_one_is_killed_for_good(
    home, project, cutouts, tmp_path
):
    files = [File(f"{n}.jpg", cutouts[n % len(cutouts)].jpeg + b"%d" % n) for n in range(5100)]
    command, environment = [sys.executable, "-m", "skysieve", "worker"], home.settings.as_environment()
    with (tmp_path / "log").open("a") as log:
        workers = [subprocess.Popen(command, env=os.environ | environment, stderr=log) for _ in range(3)]
    try:
        dataset = ingest(home, project, "night", files).dataset
        wait_for(lambda: ask(home, count_workers) == 3)
        # While this lock is held no part can end. There are six, and a worker has room for two.
        with home.db.engine.begin() as gate:
            gate.execute(sa.text("LOCK TABLE scores IN SHARE MODE"))
            with home.db.write() as session:
                job = queue_scoring(session, project, dataset)
            parts = sa.text("SELECT status FROM dbos.workflow_status WHERE name = 'part'")
            held = sa.text(
                "SELECT queue_name, executor_id FROM dbos.workflow_status WHERE status = 'PENDING'"
            )
            wait_for(lambda: len({name for queue, name in ask(home, held) if queue == "live-parts"}) == 3)
            victim = wait_for(lambda: dict(ask(home, held)).get("live"))  # the job itself, and some parts
            pid = int(re.search(rf"\[(\d+)\] Worker {victim} is ready", (tmp_path / "log").read_text())[1])
            (killed,) = (worker for worker in workers if worker.pid == pid)
            killed.kill()
            killed.wait()
        wait_for(lambda: ("SUCCESS",) in ask(home, parts))
        with home.db.write() as session:  # spare the test the half minute of silence
            session.execute(sa.update(Worker).where(Worker.name == victim).values(seen_at=datetime.min))
        wait_for(lambda: not ask(home, sa.select(Job.id).where(Job.state.in_(ACTIVE))))
    finally:
        for worker in workers:
            worker.kill()
            worker.wait()
        print((tmp_path / "log").read_text())

    assert ask(home, sa.select(Job.state).where(Job.id == job.id)) == [("done",)]
    assert ask(home, parts) == [("SUCCESS",)] * 6
    alone = [
        v
        for _, scores, *_ in score_files(home, project, files[: len(cutouts)])
        for v in scores.verdict.tolist()
    ]
    stored = ask(
        home,
        sa.select(Entry.verdict, Score.verdict)
        .join(Score, Score.item_id == Entry.item_id)
        .order_by(Entry.id),
    )
    assert (
        [entry for entry, _ in stored]
        == [score for _, score in stored]
        == pytest.approx(alone * 17, abs=1e-5)
    )


def test_serve_restarts_a_killed_worker_and_stops_it_when_it_ends(server, home):
    def worker_ids():
        return re.findall(r"\[(\d+)\] Worker \S+ is ready", server.log.read_text())

    (first,) = wait_for(worker_ids)
    os.kill(int(first), signal.SIGKILL)
    wait_for(lambda: len(worker_ids()) == 2)
    wait_for(lambda: requests.get(f"{server.url}/readyz").ok)
    server.stop()
    assert (server.process.returncode, ask(home, count_workers)) == (0, 0)


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_serving_scoring_and_training_connect_to_nothing(home, project, add_user, cutouts, tmp_path):
    trace = [needed(shutil.which("strace"), "strace is not on PATH"), "-f", "--seccomp-bpf", "-DD"]
    trace += ["-e", "trace=connect,sendto,bind", "-e", "signal=none", "-s", "0", "-o", tmp_path / "trace"]
    environment = home.settings.as_environment() | {"SKYSIEVE_TRAINING_EFFORT": "0.01"}
    with Server(["serve"], environment, tmp_path / "log", under=trace) as server:
        files = [("files", (c.name, c.jpeg)) for c in cutouts[:30]] + [("labels", truth_table(cutouts[:30]))]
        headers = {"Authorization": f"Bearer {add_user('lead', 'lead')}"}
        requests.post(
            f"{server.url}{STREAKS_API}/datasets/d/items", files=files, headers=headers
        ).raise_for_status()
        with home.db.write() as session:
            queue_training(session, project, TrainingRequest(seed=1))
        wait_for(lambda: not any(job.active for (job,) in ask(home, sa.select(Job))))
    assert set(ask(home, sa.select(Job.task, Job.state))) == {("score", "done"), ("train", "done")}
    calls = re.findall(r"(\w+)\(.*AF_INET", (tmp_path / "trace").read_text())
    assert set(calls) == {"bind"}


def test_a_worker_deletes_what_dbos_has_kept_of_jobs_that_ended_long_ago(server, home, project, cutouts):
    url = home.db.url.set(database=str(home.path / "jobs.db")) if home.db.is_sqlite else home.db.url
    engine, schema = sa.create_engine(url, poolclass=sa.NullPool), "" if home.db.is_sqlite else "dbos."

    def run(statement):
        with engine.begin() as connection:
            result = connection.execute(sa.text(statement.format(schema)))
            return result.scalars().all() if result.returns_rows else None

    for name in ("old", "new"):
        dataset = ingest(home, project, name, [File("a.jpg", cutouts[0].jpeg)]).dataset
        with home.db.write() as session:
            queue_scoring(session, project, dataset)
    wait_for(lambda: ask(home, count_workers))
    ended = "SELECT workflow_uuid FROM {}workflow_status WHERE status = 'SUCCESS' ORDER BY 1"
    wait_for(lambda: len(run(ended)) == 2)
    old, new = run(ended)
    server.stop()
    run(f"UPDATE {{}}workflow_status SET completed_at = 1 WHERE workflow_uuid = '{old}'")
    server.start()
    wait_for(lambda: run(ended) == [new])
    assert set(run("SELECT workflow_uuid FROM {}operation_outputs")) == {new}
