"""The scanners' workbench.

`skysieve serve` runs on a SQLite home of 10^6 scored cutouts, with 20,000 labels and a campaign of 20,000.
Times are at the 95th percentile. Label Studio 1.23.2 was measured apart, on two such cores, at 10^5 items
and with no network delay.

- **Keys**: in Chromium, with 100 ms added to every request, from a key's time stamp until the next picture is
  drawn, over 500 labels.
- **Requests**: one scanner, over HTTP. A filter's time runs until it has given 100 items or has ended.
- **Ten scanners** at five labels a second each, for up to a minute, and only while an import of 40,000
  cutouts and a retrain are both under way. What is stored is then compared with what was sent.
"""

import io
import os
import random
import subprocess
import sys
import tarfile
import tempfile
import threading
import time
import uuid
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import requests
import sqlalchemy as sa
from benchmarks.big_home import DATASET, SCANNERS, big_home, served
from benchmarks.harness import Bench, Figure
from playwright.sync_api import Browser, sync_playwright
from tests.support import PASSWORD, STREAKS_API, wait_for

from skysieve.accounts.services import create_token, get_user
from skysieve.campaigns.drawing import create_campaign
from skysieve.campaigns.requests import CampaignRequest
from skysieve.core.batching import CHUNK
from skysieve.core.home import Home
from skysieve.items.models import Dataset
from skysieve.jobs.models import Job
from skysieve.jobs.services import cancel
from skysieve.labels.models import Label, Submission
from skysieve.projects.models import Project
from skysieve.projects.services import get_project
from skysieve.training.retraining import TrainingRequest, queue_training
from skysieve_ml.streaks import simulate

LABELS_A_SECOND, CROWD_S = 5, 60
FILTERS = {
    "not labelled by me": {"state": "not_mine"},
    "a score range": {"min_score": 0.1, "max_score": 0.9},
    "label keep": {"label": "keep"},
    "label bogus": {"label": "bogus"},
    "a scanner": {"scanner": "lead"},
    "one date of three": {"since": "2018-05-12", "until": "2018-05-12"},
    "one exposure": {"exposure": "49510052"},
    "a cutout's name": {"name": "strkid4951000000150007_pid495100000015_scimref.jpg"},
    "metadata, 1 in 3": {"meta": "filter=zr"},
    "metadata, 1 in 20": {"meta": "length>95"},
}

# From the key's own time stamp until the frame that shows the next picture has been drawn.
_STOPWATCH = """() => {
    window.waits = [];
    addEventListener("keydown", (event) => {
        const before = document.getElementById("cutout");
        window.drawn = new Promise((resolve) => {
            const look = () => {
                const now = document.getElementById("cutout");
                if (!now || now === before) return requestAnimationFrame(look);
                const { port1, port2 } = new MessageChannel();
                port1.onmessage = () => resolve(waits.push(performance.now() - event.timeStamp));
                port2.postMessage(null);
            };
            requestAnimationFrame(look);
        });
    }, true);
}"""


def measure(bench: Bench) -> Iterator[Figure]:
    home = big_home(bench)
    project, campaign_id = _draw(bench, home)
    arrivals = _arrivals(bench)
    with served(home) as url:
        yield from _keys(home, url, bench.size(500, least=50))
        scanners = [Scanner(home, url, name, campaign_id) for name in SCANNERS]
        yield from _requests(
            Scanner(home, url, SCANNERS[1], campaign_id), bench.size(1_000_000, least=10_000)
        )
        yield from _crowd(home, project, scanners, *arrivals)


def crowd_alone(bench: Bench, home: Home, at_most_ms: float) -> Iterator[Figure]:
    """The ten scanners, on another home."""
    project, campaign_id = _draw(bench, home)
    arrivals = _arrivals(bench)
    with served(home) as url:
        scanners = [Scanner(home, url, name, campaign_id) for name in SCANNERS]
        yield from _crowd(home, project, scanners, *arrivals, at_most_ms)


def _draw(bench: Bench, home: Home) -> tuple[Project, int]:
    with home.db.read() as session:
        project = get_project(session, "streaks")
    wanted = CampaignRequest(datasets=[DATASET], size=bench.size(20_000, least=8000), strategy="random")
    return project, create_campaign(home, project, wanted, lambda *_: None).id


def _arrivals(bench: Bench) -> tuple[Path, int]:
    count = bench.size(40_000, least=10_000)
    return bench.cached(f"arrivals-{count}", partial(_write_arrivals, count=count)) / "arrivals.tar", count


def _keys(home: Home, url: str, count: int) -> Iterator[Figure]:
    with _chromium() as browser:
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        page.goto(f"{url}/login?next=/label")
        page.get_by_label("Username").fill(SCANNERS[0])
        page.get_by_label("Password").fill(PASSWORD)
        network = page.context.new_cdp_session(page)
        network.send("Network.enable")
        delay = {"offline": False, "latency": 100, "downloadThroughput": -1, "uploadThroughput": -1}
        network.send("Network.emulateNetworkConditions", delay)
        page.get_by_role("button", name="Log in").click()
        page.locator("#cutout").wait_for()
        page.evaluate(_STOPWATCH)
        for pause_s in (0.07, 0):
            start = time.perf_counter()
            for _ in range(count):
                page.keyboard.press(random.choice("kdlb"))
                page.evaluate("drawn")
                time.sleep(pause_s)
            name = (
                f"key press to next picture, at {count / (time.perf_counter() - start):.0f} labels a second"
            )
            yield _p95(name, page.evaluate("waits.splice(0)"), 30, 403)
        page.get_by_text("All saved").wait_for()
    assert len(_stored(home)) == 2 * count


def _requests(scanner: "Scanner", items: int) -> Iterator[Figure]:
    for _ in range(40):
        for item in scanner.lease()[:10]:
            scanner.label(item)
    yield _p95("next batch", scanner.waits["next batch"], 20, 199)
    yield _p95("save a label", scanner.waits["save a label"], 15, 54)
    for what, query in FILTERS.items():
        searches = [scanner.search(query) for _ in range(40)]
        assert all(found for found, _ in searches), what
        yield _p95(f"first 100 by score: {what}", [wait for _, wait in searches], 50, 312)
    scanner.waits.clear()
    _, wait = scanner.search({"meta": "filter=none"})
    yield _p95("a filter that nothing meets: each call", scanner.waits["browse"], 200)
    yield Figure("a filter that nothing meets: all its calls", wait / 1000, "s")
    for _ in range(60):
        path = f"items/{random.randint(1, items)}/lookalikes"
        assert len(scanner.send("like", "GET", path, params={"limit": 100})["results"]) == 100
    yield _p95("more like this", scanner.waits["like"], 200)
    for _ in range(20):
        scanner.send("candidates", "GET", "tonight")
    yield _p95("the night's candidates", scanner.waits["candidates"], 200)


def _crowd(
    home: Home,
    project: Project,
    scanners: Sequence["Scanner"],
    arrivals: Path,
    count: int,
    at_most_ms: float | None = None,
) -> Iterator[Figure]:
    def read(query: sa.Select[Any]) -> Any:
        with home.db.read() as session:
            return session.scalar(query)

    def scan(scanner: Scanner) -> None:
        due = time.monotonic() + random.random() / LABELS_A_SECOND
        while not over.wait(due - time.monotonic()):
            if len(scanner.sent) % 10 == 0:
                items = scanner.lease()
                scanner.send("pictures", "GET", "pictures", params={"items": ",".join(items[-10:])})
            scanner.label(items.pop(0))
            due += 1 / LABELS_A_SECOND

    before, over = _stored(home), threading.Event()
    imported = sa.select(Dataset.size).where(Dataset.name == "arrivals")
    command = [sys.executable, "-m", "skysieve", "import", arrivals, "--dataset", "arrivals"]
    environment = os.environ | home.settings.as_environment()
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as importing:
        with home.db.write() as session:
            job = queue_training(session, project, TrainingRequest(seed=1))
        state = sa.select(Job.state).where(Job.id == job.id)
        wait_for(lambda: read(imported) and read(state) != "queued")
        with ThreadPoolExecutor(len(scanners)) as threads:
            start, scanning = time.monotonic(), threads.map(scan, scanners)
            try:
                while (
                    time.monotonic() < start + CROWD_S and read(state) == "running" and read(imported) < count
                ):
                    time.sleep(0.25)
            finally:
                over.set()
            seconds = time.monotonic() - start
            list(scanning)  # any request that failed raises here
        assert read(state) in ("running", "done")
        with home.db.write() as session:
            cancel(session, project, job.id)
    assert (importing.returncode, read(imported)) == (0, count)
    wait_for(lambda: read(state) != "running")

    sent = Counter(label for scanner in scanners for label in scanner.sent)
    stored = _stored(home) - before
    waits = [wait for scanner in scanners for wait in scanner.waits["save a label"]]
    yield Figure("ten scanners: time beside both the import and the retrain", seconds, "s", at_least=15)
    yield Figure("ten scanners: labels a second, with no error", sent.total() / seconds, at_least=49)
    yield Figure(
        "ten scanners: labels lost or doubled", ((sent - stored) + (stored - sent)).total(), at_most=0
    )
    yield Figure("ten scanners: items handed out twice", len(sent) - len({i for _, i in sent}), at_most=0)
    yield _p95("ten scanners: save a label", waits, at_most_ms)


class Scanner:
    def __init__(self, home: Home, url: str, name: str, campaign_id: int) -> None:
        self._http, self._url, self._campaign_id = requests.Session(), f"{url}{STREAKS_API}", campaign_id
        with home.db.write() as session:
            self._http.headers["Authorization"] = f"Bearer {create_token(session, get_user(session, name))}"
        self.waits: defaultdict[str, list[float]] = defaultdict(list)
        self.sent: list[tuple[str, int]] = []

    def send(self, what: str, method: str, path: str, **options: Any) -> Any:
        start = time.perf_counter()
        response = self._http.request(method, f"{self._url}/{path}", **options)
        self.waits[what].append(1000 * (time.perf_counter() - start))
        response.raise_for_status()
        return response.json()

    def search(self, query: dict[str, Any]) -> tuple[int, float]:
        """How many it found, and in how many milliseconds."""
        query, found, start = {"dataset": DATASET, "limit": 100, **query}, 0, time.perf_counter()
        while found < 100 and query.get("cursor", "first"):
            page = self.send("browse", "GET", "browse", params=query)
            found, query["cursor"] = found + len(page["results"]), page["next_cursor"]
        return found, 1000 * (time.perf_counter() - start)

    def lease(self) -> list[str]:
        handout = self.send("next batch", "POST", f"campaigns/{self._campaign_id}/leases", json={"count": 40})
        return [item["item_id"] for item in handout["items"]]

    def label(self, item: str) -> None:
        action = {"do": "label", "key": uuid.uuid4().hex, "answers": [{"item": item, "words": ["bogus"]}]}
        assert self.send("save a label", "POST", "actions", json={"actions": [action]})["refusals"] == [None]
        self.sent.append((str(action["key"]), int(item)))


def _write_arrivals(folder: Path, count: int) -> None:
    """1,000 cutouts over and over, each with a tail of its own that makes it a new item."""
    jpegs = [cutout.jpeg for cutout in simulate.night(CHUNK, seed=2, asteroids=0.005)]
    with tarfile.open(folder / "arrivals.tar", "w") as archive:
        for number in range(count):
            content, member = jpegs[number % CHUNK] + b"%d" % number, tarfile.TarInfo(f"{number}.jpg")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))


@contextmanager
def _chromium() -> Iterator[Browser]:
    """Started here, since Playwright would detach it into a session with another share of the cores."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile, sync_playwright() as playwright:
        options = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
        options += ["--disable-component-update", "--remote-debugging-port=0", f"--user-data-dir={profile}"]
        with subprocess.Popen(["chromium", *options], stderr=subprocess.DEVNULL) as process:
            try:
                announced = Path(profile, "DevToolsActivePort")
                port = wait_for(lambda: announced.exists() and announced.read_text().split())[0]
                yield playwright.chromium.connect_over_cdp(f"http://127.0.0.1:{port}")
            finally:
                process.terminate()


def _stored(home: Home) -> Counter[tuple[str, int]]:
    query = sa.select(Submission.key, Label.item_id).join(Label).where(Submission.origin == "scanner")
    with home.db.read() as session:
        return Counter((key, item_id) for key, item_id in session.execute(query))


def _p95(
    name: str, waits_ms: Sequence[float], target: float | None = None, label_studio: float | None = None
) -> Figure:
    return Figure(
        name, np.percentile(waits_ms, 95), "ms", label_studio, "Label Studio, quoted", at_most=target
    )
