"""For the fault run: a running installation, and users who note what it has confirmed to them."""

import itertools
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import requests
import sqlalchemy as sa

from skysieve.accounts.services import create_token
from skysieve.core.database import OUTAGES
from skysieve.core.home import Home
from skysieve.ensembles.services import current_ensemble
from skysieve.items.models import Entry
from skysieve.jobs.models import ACTIVE, Job
from skysieve.kinds.projects import enrol
from skysieve.kinds.registry import kind_of
from skysieve.projects.services import get_project
from skysieve_ml.streaks import simulate

_PATIENCE_S = 240


class Survey:
    def __init__(self, home: Home, scratch: Path) -> None:
        self.home, self._scratch = home, scratch
        self.sent: dict[str, bytes] = {}
        self.labels: dict[str, int] = {}
        self.turned_away = 0
        self.users = ThreadPoolExecutor(8)
        self.uploading, self._resting, self._ended = (threading.Event() for _ in range(3))
        self._pictures, self._numbers = list(simulate.night(200, seed=3, asteroids=0.2)), itertools.count()
        with home.db.write() as session:
            token = create_token(session, enrol(session, "lead", os.urandom(8).hex(), "lead"))
            self.project = get_project(session, "streaks")
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self._site, self._headers = f"http://127.0.0.1:{port}", {"Authorization": f"Bearer {token}"}
        (scratch / "night").mkdir()
        self._commands = {
            "web": ["serve", "--no-worker", "--port", str(port)],
            "worker": ["worker"],
            "watcher": ["watch", str(scratch / "night")],
        }
        self._processes: dict[str, subprocess.Popen[bytes]] = {}

    def __enter__(self) -> Self:
        self._keep_running()
        deeds = self._upload, self.write_to_the_night, self._label
        self._working = [self.users.submit(self._again_and_again, deed) for deed in deeds]
        return self

    def __exit__(self, *_error: object) -> None:
        self._resting.set()
        self._ended.set()
        for name in self._processes:
            self.kill(name)
        self.users.shutdown()

    def finish(self) -> None:
        """Let the users stop, and give SkySieve time to catch up with them."""
        self._resting.set()
        self.wait(lambda: all(user.done() for user in self._working))
        for user in self._working:
            user.result()
        with suppress(TimeoutError):  # the figures will show what is missing
            self.wait(
                lambda: (
                    self.count(Entry.verdict >= 0) >= len(self.sent) and not self.count(Job.state.in_(ACTIVE))
                )
            )

    def wait(self, condition: Callable[[], object], pause_s: float = 0.05) -> None:
        deadline = time.monotonic() + _PATIENCE_S
        while time.monotonic() < deadline:
            self._keep_running()
            if condition():
                return
            time.sleep(pause_s)
        raise TimeoutError("\n".join(self.log(name).read_text()[-2000:] for name in self._commands))

    def kill(self, name: str) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self._processes[name].pid, signal.SIGKILL)
        self._processes[name].wait()

    def signal(self, name: str, number: int) -> int:
        """Returns the process's id."""
        os.killpg(self._processes[name].pid, number)
        return self._processes[name].pid

    def log(self, name: str) -> Path:
        """What a process has said since it was last started."""
        return self._scratch / f"{name}.log"

    def count(self, *which: sa.ColumnElement[bool]) -> int:
        with self.home.db.read() as session:
            return session.scalars(sa.select(sa.func.count()).where(*which)).one()

    def answers(self) -> bool:
        with suppress(requests.RequestException):
            return requests.get(f"{self._site}/healthz", timeout=60).ok
        return False

    def ensemble_loads(self) -> bool:
        with self.home.db.read() as session:
            folder = current_ensemble(session, self.project).folder
        with suppress(Exception):
            kind_of(self.project).load(self.home.storage.ensemble_folder(folder))
            return True
        return False

    def post(self, path: str, **body: Any) -> None:
        """Try until it is confirmed, as the client does."""
        while not self._ended.is_set():
            with suppress(requests.RequestException):
                url = f"{self._site}/api/v1/projects/streaks{path}"
                response = requests.post(url, headers=self._headers, timeout=60, **body)
                if response.ok:
                    return
                assert response.status_code == 503, response.text
                self.turned_away += 1
            time.sleep(0.3)

    def label_again(self) -> None:
        """Send the first label once more. That needs the turn, and changes nothing."""
        body = {"key": "label-0", "answers": [{"item": str(self.labels["label-0"]), "words": ["keep"]}]}
        url = f"{self._site}/api/v1/projects/streaks/submissions"
        response = requests.post(url, headers=self._headers, timeout=60, json=body)
        assert response.ok or response.status_code == 503, response.text

    def write_to_the_night(self, count: int = 5) -> str:
        """Returns the name of the last file."""
        for name, content in self._new_files(count).items():
            (self._scratch / "night" / name).write_bytes(content)
            self.sent[name] = content
        return name

    def _upload(self) -> None:
        files = self._new_files(10)
        self.uploading.set()
        self.post("/datasets/uploads/items", files=[("files", each) for each in files.items()])
        self.uploading.clear()
        self.sent.update(files)

    def _label(self) -> None:
        query = sa.select(Entry.item_id, Entry.name).order_by(Entry.id).offset(len(self.labels)).limit(1)
        with self.home.db.read() as session:
            found = session.execute(query).first()
        if found:
            words = sorted(self._pictures[int(found.name[:-4]) % len(self._pictures)].words)
            key, answer = f"label-{len(self.labels)}", {"item": str(found.item_id), "words": words}
            self.post("/submissions", json={"key": key, "answers": [answer]})
            self.labels[key] = found.item_id

    def _new_files(self, count: int) -> dict[str, bytes]:
        numbers = [next(self._numbers) for _ in range(count)]
        return {f"{n}.jpg": self._pictures[n % len(self._pictures)].jpeg + b"%d" % n for n in numbers}

    def _again_and_again(self, deed: Callable[[], object]) -> None:
        while not self._resting.wait(0.5):
            with suppress(*OUTAGES):
                deed()

    def _keep_running(self) -> None:
        """What a service manager does."""
        for name, arguments in self._commands.items():
            if name not in self._processes or self._processes[name].poll() is not None:
                with self.log(name).open("w") as log:
                    self._processes[name] = subprocess.Popen(
                        [sys.executable, "-m", "skysieve", *arguments],
                        env=os.environ | self.home.settings.as_environment(),
                        stdout=log,
                        stderr=log,
                        process_group=0,
                    )
