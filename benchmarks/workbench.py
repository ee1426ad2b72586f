"""A scanner's waits in a project of 10^6 items on SQLite, beside Label Studio's measured ones at 10^5.

python -m benchmarks.workbench prepare FOLDER
python -m benchmarks.workbench keys|requests|crowd FOLDER
"""

import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
import uuid
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click
import numpy as np
import requests
import sqlalchemy as sa
from playwright.sync_api import Browser, sync_playwright
from tests.support import PASSWORD, STREAKS_API, Server, wait_for

from skysieve.accounts.services import create_token, get_user
from skysieve.batching import CHUNK
from skysieve.campaigns.drawing import create_campaign
from skysieve.campaigns.requests import CampaignRequest
from skysieve.database import insert_rows
from skysieve.ensembles.models import Embeddings, Score
from skysieve.ensembles.scoring import current_scorer
from skysieve.ensembles.training import TrainingRequest, queue_training
from skysieve.home import Home
from skysieve.installation import open_home
from skysieve.items.models import Entry, Item
from skysieve.items.services import ensure_dataset
from skysieve.jobs.models import Job
from skysieve.labels.models import Label, Submission
from skysieve.labels.services import open_submission, record
from skysieve.projects.services import enrol, get_project
from skysieve.settings import Settings
from skysieve_ml.splits import split_of
from skysieve_ml.streaks import images, simulate

ITEMS, LABELLED, CAMPAIGN, IMPORTED = 1_000_000, 20_000, 20_000, 20_000
SCANNERS, LABELS_A_SECOND = 10, 5
# Label Studio Community 1.23.2 on SQLite, at the 95th percentile, on the same two cores.
LABEL_STUDIO_MS = {"key": 403, "next batch": 199, "save a label": 54, "first 100": 312}
FILTERS = {
    "not labelled by me": {"state": "not_mine"},
    "a score range": {"min_score": 0.1, "max_score": 0.9},
    "label keep": {"label": "keep"},
    "label bogus": {"label": "bogus"},
    "a scanner": {"scanner": "lead"},
    "one date of three": {"since": "2018-05-12", "until": "2018-05-12"},
    "one exposure": {"exposure": "49510052"},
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

folder_argument = click.argument("folder", type=click.Path(file_okay=False, path_type=Path))


@click.group()
def main() -> None:
    pass


@main.command()
@folder_argument
def prepare(folder: Path) -> None:
    """Fill the tables directly. The items share 1,000 simulated cutouts, with their scores jittered."""
    home, rng = open_home(Settings(home=folder / "prepared", database_url=None)), np.random.default_rng(1)
    cutouts = list(simulate.night(CHUNK, seed=1, asteroids=0.005))
    places = home.storage.write_pack([cutout.jpeg for cutout in cutouts])
    with home.db.write() as session:
        project, lead = get_project(session, "streaks"), enrol(session, "lead", PASSWORD, "lead")
        for number in range(SCANNERS):
            enrol(session, f"scanner{number}", PASSWORD, "scanner")
        dataset = ensure_dataset(session, project, "nights")
        dataset.size = ITEMS
    ensemble, scorer = current_scorer(home, project)
    scores = scorer.score([images.decode(cutout.jpeg) for cutout in cutouts])
    odds = np.log(scores.verdict.astype(float).clip(1e-12) / (1 - scores.verdict.astype(float)).clip(1e-7))
    with home.db.write() as session:
        for chunk in range(ITEMS // CHUNK):
            exposure = str(49_510_000 + chunk % 3 * 100_000 + chunk // 3 * 52)
            ids = range(chunk * CHUNK + 1, (chunk + 1) * CHUNK + 1)
            verdicts = (1 / (1 + np.exp(-odds - rng.normal(0, 1, CHUNK)))).tolist()
            items, entries, scored = [], [], []
            for id_, (pack, offset, size), verdict in zip(ids, places, verdicts, strict=True):
                name = f"strkid{exposure}0015{id_ % CHUNK:04}_pid{exposure}0015_scimref.jpg"
                meta = {"filter": random.choice(["zg", "zr", "zi"]), "length": random.uniform(0, 100)}
                items.append(
                    {"id": id_, "project_id": project.id, "key": f"{id_:032x}", "group_key": exposure}
                    | {"pack": pack, "pack_offset": offset, "size": size, "checksum": 0, "edition": 0}
                    | {"split": split_of(exposure), "meta": meta}
                )
                score = {"ensemble_id": ensemble.id, "item_id": id_, "verdict": verdict}
                entries.append({"dataset_id": dataset.id, "path": name, "name": name, **score})
                scored.append({"questions": {}, "members": {}, **score})
            for model, rows in ((Item, items), (Entry, entries), (Score, scored)):
                insert_rows(session, model, rows)
            vectors = (scores.embedding + rng.integers(-8, 9, scores.embedding.shape)).clip(-127, 127)
            blobs = {"item_ids": np.array(ids, "<i8").tobytes(), "vectors": vectors.astype(np.int8).tobytes()}
            insert_rows(session, Embeddings, [{"ensemble_id": ensemble.id, **blobs}])
        submission = open_submission(session, project, lead, "earlier", "import")
        for ids in np.split(rng.choice(ITEMS, LABELLED, replace=False), LABELLED // CHUNK):
            record(session, project, submission, {int(n) + 1: cutouts[n % CHUNK].words for n in ids})
    create_campaign(home, project, CampaignRequest(datasets=["nights"], size=CAMPAIGN), lambda *_: None)
    home.db.engine.dispose()
    (folder / "arrivals").mkdir()
    for number in range(IMPORTED):
        (folder / "arrivals" / f"{number}.jpg").write_bytes(cutouts[number % CHUNK].jpeg + b"%d" % number)


@main.command()
@folder_argument
def keys(folder: Path) -> None:
    """Key press to next picture in Chromium, with 100 ms added to every request."""
    with _served(folder) as (home, url), _chromium() as browser:
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        page.goto(f"{url}/login?next=/label")
        page.get_by_label("Username").fill("scanner0")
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
            for _ in range(500):
                page.keyboard.press(random.choice("kdlb"))
                page.evaluate("drawn")
                time.sleep(pause_s)
            pace = 500 / (time.perf_counter() - start)
            _report(
                "key", page.evaluate("waits.splice(0)"), f" to next picture, at {pace:.0f} labels a second"
            )
        page.get_by_text("All saved").wait_for()
        print(f"{len(_stored(home)):,} of 1,000 labels are stored")


@main.command("requests")
@folder_argument
def requests_(folder: Path) -> None:
    """Each request of the workbench over HTTP, from one scanner."""
    with _served(folder) as (home, url):
        scanner = _Scanner(home, url, "scanner0")
        for _ in range(40):
            for item in scanner.lease()[:10]:
                scanner.label(item)
        for what, query in FILTERS.items():
            query = {"dataset": "nights", "limit": 100, **query}
            for _ in range(40):
                page = scanner.send(f"first 100, {what}", "GET", "browse", params=query)
                assert len(page["results"]) > 50
        for _ in range(3):
            scanner.send("a filter that nothing meets", "GET", "browse", params={"meta": "filter=none"})
        for _ in range(60):
            path = f"items/{random.randint(1, ITEMS)}/lookalikes"
            assert len(scanner.send("more like this", "GET", path, params={"limit": 100})["results"]) == 100
        for _ in range(20):
            stamp = scanner.send("candidates", "GET", "tonight")["stamp"]
            scanner.send("candidates, unchanged", "GET", "tonight", params={"stamp": stamp})
        for what, waits in scanner.waits.items():
            _report(what.partition(",")[0], waits, "".join(what.partition(",")[1:]))


@main.command()
@folder_argument
@click.option("--seconds", default=100, help="Stop then, even if the retrain has not ended.")
def crowd(folder: Path, seconds: int) -> None:
    """Ten scanners at five labels a second each, during an import and a retrain."""
    with _served(folder) as (home, url):
        scanners = [_Scanner(home, url, f"scanner{number}") for number in range(SCANNERS)]
        with home.db.write() as session:
            job = queue_training(session, get_project(session, "streaks"), TrainingRequest(seed=1))
        command = [sys.executable, "-m", "skysieve", "import", str(folder / "arrivals"), "--dataset", "new"]
        importing = subprocess.Popen(command, env=os.environ | home.settings.as_environment())
        start = time.monotonic()

        def scan(scanner: _Scanner) -> None:
            items: list[str] = []
            first = start + random.random() / LABELS_A_SECOND
            for number in range(seconds * LABELS_A_SECOND):
                time.sleep(max(first + number / LABELS_A_SECOND - time.monotonic(), 0))
                if number % 10 == 0:
                    items = scanner.lease()
                    scanner.send("pictures", "GET", "pictures", params={"items": ",".join(items[-10:])})
                scanner.label(items.pop(0))

        with ThreadPoolExecutor(SCANNERS) as threads:
            list(threads.map(scan, scanners))
        rate = SCANNERS * LABELS_A_SECOND * seconds / (time.monotonic() - start)
        with home.db.read() as session:
            job = session.get_one(Job, job.id)
        print(f"The import's exit status: {importing.wait()}. The retrain: {job.state}, {job.message}")
        sent = sorted(label for scanner in scanners for label in scanner.sent)
        print(f"{len(sent):,} labels at {rate:.1f} a second, with no error")
        print(f"Stored exactly as sent: {_stored(home) == sent}")
        print(f"Items handed to two people: {len(sent) - len({item for _, item in sent})}")
        _report("save a label", [wait for scanner in scanners for wait in scanner.waits["save a label"]])


class _Scanner:
    def __init__(self, home: Home, url: str, name: str) -> None:
        self._http, self._url = requests.Session(), f"{url}{STREAKS_API}"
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

    def lease(self) -> list[str]:
        handout = self.send("next batch", "POST", "campaigns/1/leases", json={"count": 40})
        return [item["item_id"] for item in handout["items"]]

    def label(self, item: str) -> None:
        action = {"do": "label", "key": uuid.uuid4().hex, "answers": [{"item": item, "words": ["bogus"]}]}
        assert self.send("save a label", "POST", "actions", json={"actions": [action]})["refusals"] == [None]
        self.sent.append((str(action["key"]), int(item)))


@contextmanager
def _served(folder: Path) -> Iterator[tuple[Home, str]]:
    """`skysieve serve`, on a fresh copy of the prepared home."""
    path = folder / "home"
    shutil.rmtree(path, ignore_errors=True)
    home = open_home(Settings(home=shutil.copytree(folder / "prepared", path), database_url=None))
    os.sync()
    with Server(["serve"], home.settings.as_environment(), folder / "server.log") as server:
        time.sleep(5)  # for the worker to finish starting
        yield home, server.url
    shutil.rmtree(path)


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


def _stored(home: Home) -> list[tuple[str, int]]:
    query = sa.select(Submission.key, Label.item_id).join(Label).where(Submission.origin == "scanner")
    with home.db.read() as session:
        return sorted((key, item_id) for key, item_id in session.execute(query))


def _report(step: str, waits_ms: Sequence[float], detail: str = "") -> None:
    median, p95, worst = np.percentile(waits_ms, [50, 95, 100])
    ratio = f", {LABEL_STUDIO_MS[step] / p95:.1f}x Label Studio" if step in LABEL_STUDIO_MS else ""
    print(f"{step}{detail}: median {median:.1f} ms, worst {worst:.0f} ms, p95 {p95:.1f} ms{ratio}")


if __name__ == "__main__":
    main()
