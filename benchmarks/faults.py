"""Kill SkySieve's processes at random, fill its disk and restart its database, then look for anything lost.

    python -m benchmarks.faults [--kills 100] [--sqlite]

It needs root, to mount a small disk and to run a PostgreSQL of its own.
"""

import argparse
import glob
import itertools
import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import requests
import sqlalchemy as sa

from skysieve.accounts.services import create_token
from skysieve.database import OUTAGES
from skysieve.ensembles.scoring import standing_of
from skysieve.ensembles.services import current_ensemble, list_ensembles, promote
from skysieve.ensembles.training import TrainingRequest, queue_training
from skysieve.home import Home
from skysieve.installation import open_home
from skysieve.items.models import Dataset, Entry, Item
from skysieve.jobs.models import ACTIVE, Job
from skysieve.jobs.services import active_jobs
from skysieve.kinds import kind_of
from skysieve.labels.models import Label, Submission
from skysieve.projects.services import enrol, get_project
from skysieve.settings import Settings
from skysieve.upkeep.verifying import find_damage
from skysieve_ml.streaks import simulate


@contextmanager
def postgresql(folder: Path) -> Iterator[tuple[str, Callable[[], None]]]:
    """A server's URL, and a function that crashes and restarts it."""
    programs = max(glob.glob("/usr/lib/postgresql/*/bin"))
    folder.mkdir()
    shutil.chown(folder, "postgres")

    def run(program: str, *arguments: str) -> None:
        command = [f"{programs}/{program}", "-D", f"{folder}/data", *arguments]
        subprocess.run(command, user="postgres", cwd=folder, check=True, stdout=subprocess.DEVNULL)

    options = ("-l", f"{folder}/log", "-w", "-o", f"-c listen_addresses='' -k {folder}")
    run("initdb", "--auth", "trust", "--encoding", "UTF8")
    run("pg_ctl", *options, "start")
    try:
        yield (
            f"postgresql://postgres@/postgres?host={folder}",
            lambda: run("pg_ctl", *options, "-m", "immediate", "restart"),
        )
    finally:
        run("pg_ctl", "-m", "immediate", "stop")


class Survey:
    """A running installation, and users who note what it has confirmed to them."""

    def __init__(self, home: Home, scratch: Path) -> None:
        self.home, self.scratch, self.stop = home, scratch, threading.Event()
        self.pictures = list(simulate.night(200, seed=3, asteroids=0.2))
        self.sent: dict[str, bytes] = {}
        self.labels: dict[str, int] = {}
        self.numbers = itertools.count()
        with home.db.write() as session:
            token = create_token(session, enrol(session, "lead", os.urandom(8).hex(), "lead"))
            self.project = get_project(session, "streaks")
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        (scratch / "night").mkdir()
        self.api, self.headers = (
            f"http://127.0.0.1:{port}/api/v1/projects/streaks",
            {"Authorization": f"Bearer {token}"},
        )
        self.commands = {
            "web": ["serve", "--no-worker", "--port", str(port)],
            "worker": ["worker"],
            "watcher": ["watch", str(scratch / "night")],
        }
        self.processes: dict[str, subprocess.Popen[bytes]] = {}

    def keep_running(self) -> None:
        """What a service manager does."""
        for name, arguments in self.commands.items():
            if name not in self.processes or self.processes[name].poll() is not None:
                with (self.scratch / f"{name}.log").open("a") as log:
                    self.processes[name] = subprocess.Popen(
                        [sys.executable, "-m", "skysieve", *arguments],
                        env=os.environ | self.home.settings.as_environment(),
                        stdout=log,
                        stderr=log,
                        process_group=0,
                    )

    def kill(self, name: str) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self.processes[name].pid, signal.SIGKILL)
        self.processes[name].wait()

    def post(self, path: str, **body: Any) -> requests.Response:
        for _ in range(600):
            with suppress(requests.RequestException):
                response = requests.post(self.api + path, headers=self.headers, timeout=60, **body)
                if response.status_code != 503:
                    response.raise_for_status()
                    return response
            time.sleep(0.3)
        raise TimeoutError(path)

    def new_files(self, count: int) -> dict[str, bytes]:
        numbers = [next(self.numbers) for _ in range(count)]
        return {f"{n}.jpg": self.pictures[n % len(self.pictures)].jpeg + b"%d" % n for n in numbers}

    def upload(self) -> None:
        files = self.new_files(10)
        assert not self.post(
            "/datasets/uploads/items", files=[("files", each) for each in files.items()]
        ).json()["rejected"]
        self.sent |= files

    def write_to_the_night(self) -> None:
        for name, content in self.new_files(10).items():
            (self.scratch / "night" / name).write_bytes(content)
            self.sent[name] = content

    def label(self) -> None:
        with self.home.db.read() as session:
            query = sa.select(Entry.item_id, Entry.name).order_by(Entry.id).offset(len(self.labels)).limit(1)
            found = session.execute(query).first()
        if found:
            words = sorted(self.pictures[int(found.name[:-4]) % len(self.pictures)].words)
            key = f"label-{len(self.labels)}"
            self.post(
                "/submissions", json={"key": key, "answers": [{"item": str(found.item_id), "words": words}]}
            )
            self.labels[key] = found.item_id

    def lead(self) -> None:
        with self.home.db.write() as session:
            if not active_jobs(session, self.project, "train"):
                queue_training(session, self.project, TrainingRequest())
            elif random.random() < 0.1:
                promote(session, self.project, random.choice(list_ensembles(session, self.project)).version)

    def again_and_again(self, deed: Callable[[], None]) -> None:
        while not self.stop.wait(0.5):
            with suppress(*OUTAGES):
                deed()

    def load_the_current_ensemble(self) -> None:
        with self.home.db.read() as session:
            folder = current_ensemble(session, self.project).folder
        kind_of(self.project).load(self.home.storage.ensemble_folder(folder))

    def is_settled(self) -> bool:
        self.keep_running()
        with self.home.db.read() as session:
            current = current_ensemble(session, self.project).id
            datasets = session.scalars(sa.select(Dataset)).all()
            return (
                not session.scalar(sa.select(sa.exists().where(Job.state.in_(ACTIVE))))
                and sum(dataset.size for dataset in datasets) >= len(self.sent)
                and not any(standing_of(session, dataset, current).unscored for dataset in datasets)
            )

    def check(self) -> None:
        with self.home.db.read() as session:
            rows = session.execute(sa.select(Entry.name, Item).join(Item)).all()
            labels = session.execute(sa.select(Submission.key, Label.item_id).join(Label)).all()
            jobs = Counter(session.execute(sa.select(Job.task, Job.state)).all())
            failures = Counter(session.scalars(sa.select(Job.message).where(Job.state == "failed")))
            assert len(rows) == len(self.sent) == session.scalar(sa.select(sa.func.count(Item.id))), "items"
            versions = len(list_ensembles(session, self.project))
        assert {name: self.home.storage.read(item.location) for name, item in rows} == self.sent, "pixels"
        assert sorted(map(tuple, labels)) == sorted(self.labels.items()), "labels"
        assert not list(find_damage(self.home, lambda *_: None))
        assert self.is_settled(), "something is unfinished or unscored"
        print(
            f"{len(rows)} items, {len(labels)} labels and {versions} ensembles: none lost, doubled or damaged"
        )
        print("jobs:", ", ".join(f"{count} {task} {state}" for (task, state), count in sorted(jobs.items())))
        for message, count in failures.items():
            print(f"  {count} failed with: {message.splitlines()[0]}")


def fill_for_a_while(disk: Path) -> None:
    with suppress(OSError), (disk / "filler").open("wb", buffering=0) as filler:
        while True:
            filler.write(bytes(1 << 20))
    time.sleep(5)
    (disk / "filler").unlink()


def torment(survey: Survey, kills: int, restart_database: Callable[[], None]) -> None:
    deeds = (survey.upload, survey.write_to_the_night, survey.label, survey.lead)
    users = [threading.Thread(target=survey.again_and_again, args=[deed]) for deed in deeds]
    survey.keep_running()
    for user in users:
        user.start()
    try:
        for kill in range(kills):
            time.sleep(random.uniform(0, 4))
            # The worker is spared more often, so that some training runs live to be promoted.
            survey.kill(random.choices(list(survey.commands), weights=(4, 2, 4))[0])
            survey.keep_running()
            survey.load_the_current_ensemble()
            if kill % 30 == 5:
                fill_for_a_while(survey.home.path.parent)
            if kill % 30 == 15:
                restart_database()
    finally:
        survey.stop.set()
        while any(user.is_alive() for user in users):
            survey.keep_running()
            time.sleep(0.5)
    deadline = time.monotonic() + 180
    while not survey.is_settled() and time.monotonic() < deadline:
        time.sleep(1)
    survey.check()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--sqlite", action="store_true", help="keep the database on the disk that fills")
    arguments = parser.parse_args()
    scratch = Path(tempfile.mkdtemp(prefix="skysieve-faults-"))
    scratch.chmod(0o755)
    print(f"Logs are in {scratch}")
    (disk := scratch / "disk").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1g", "tmpfs", disk], check=True)
    try:
        with postgresql(scratch / "postgresql") as (url, restart):
            url_or_none = None if arguments.sqlite else url
            settings = Settings(
                home=disk / "home", database_url=url_or_none, storage_url=None, training_effort=0.02
            )
            survey = Survey(open_home(settings), scratch)
            try:
                torment(survey, arguments.kills, restart)
            finally:
                for name in survey.processes:
                    survey.kill(name)
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


if __name__ == "__main__":
    main()
