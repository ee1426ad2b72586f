"""A SQLite home of 10^6 scored items, for the benchmarks that need one.

Its tables are filled directly. The items share the pixels of 1,000 simulated cutouts, with their scores
jittered, in the dataset `nights`, which spans three nights. One item in 50 is labelled, and campaign 1 draws
as many. The accounts are `lead`, `admin` and `scanner0` to `scanner9`, all with the tests' password.
"""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from hashlib import sha256
from pathlib import Path

import numpy as np
import sqlalchemy as sa
from benchmarks.harness import Bench
from tests.support import PASSWORD, Server, wait_for

from skysieve.campaigns.drawing import create_campaign
from skysieve.campaigns.requests import CampaignRequest
from skysieve.core.batching import CHUNK
from skysieve.core.database import insert_rows
from skysieve.core.home import Home
from skysieve.core.settings import Settings
from skysieve.ensembles.models import Embeddings, Score, ScoringCounts
from skysieve.ensembles.scoring import current_scorer
from skysieve.items.models import Entry, Item
from skysieve.items.services import ensure_dataset
from skysieve.jobs.services import count_workers
from skysieve.kinds.projects import enrol
from skysieve.labels.services import open_submission, record
from skysieve.projects.services import get_project
from skysieve.site.installation import open_home
from skysieve_ml.imaging import images
from skysieve_ml.splits import split_of
from skysieve_ml.streaks import simulate

DATASET, SCANNERS = "nights", [f"scanner{number}" for number in range(10)]


def big_home(bench: Bench, items: int = 1_000_000, use: Callable[[Home], None] | None = None) -> Home:
    """A fresh copy, in the scratch folder. `bench.scale` shrinks it, to no fewer than 10,000 items.

    What `use` does to the home is cached with it.
    """
    home = _open(
        shutil.copytree(cached_home(bench, items, use), Path(tempfile.mkdtemp(dir=bench.scratch)) / "home")
    )
    os.sync()  # or the first commit would wait for the whole copy to reach the disk
    return home


def cached_home(bench: Bench, items: int, use: Callable[[Home], None] | None = None) -> Path:
    chunks = bench.size(items // CHUNK, least=10)
    name = f"home-of-{chunks * CHUNK}"
    folder = bench.cached(name, lambda path: _change(path, partial(fill, chunks=chunks)))
    _change(folder, lambda _: None)  # a home from an earlier version is migrated once, and not in each copy
    if not use:
        return folder

    def make(path: Path) -> None:
        _change(shutil.copytree(folder, path, dirs_exist_ok=True), use)

    return bench.cached(f"{name}-{use.__name__}", make)


@contextmanager
def served(home: Home) -> Iterator[str]:
    """The address of `skysieve serve`, once its worker is up."""

    def has_worker() -> bool:
        with home.db.read() as session:
            return count_workers(session) > 0

    server = Server(["serve"], home.settings.as_environment(), home.path.parent / "server.log")
    server.start()
    try:
        wait_for(has_worker)
        yield server.url
    except Exception as error:
        error.add_note(f"The end of the server's log:\n{server.log.read_text()[-8000:]}")
        raise
    finally:
        server.stop()


def _open(path: Path) -> Home:
    return open_home(Settings(home=path, database_url=None, storage_url=None))


def _change(path: Path, change: Callable[[Home], None]) -> None:
    change(home := _open(path))
    with home.db.engine.connect() as connection:
        connection.execute(sa.text("PRAGMA wal_checkpoint(TRUNCATE)"))
    home.db.engine.dispose()


def fill(home: Home, chunks: int) -> None:
    """Give a new home, on either database, this many thousands of items."""
    rng, size = np.random.default_rng(1), chunks * CHUNK
    cutouts = list(simulate.night(CHUNK, seed=1, asteroids=0.005))
    contents = [
        {"pack": pack, "pack_offset": offset, "size": length, "checksum": checksum, "edition": 0}
        for pack, offset, length, checksum in home.storage.write_pack([cutout.jpeg for cutout in cutouts])
    ]
    with home.db.write() as session:
        project, lead = get_project(session, "streaks"), enrol(session, "lead", PASSWORD, "lead")
        for name, role in {"admin": "admin", **dict.fromkeys(SCANNERS, "scanner")}.items():
            enrol(session, name, PASSWORD, role)
        dataset = ensure_dataset(session, project, DATASET)
        dataset.size = size
    ensemble, scorer = current_scorer(home, project)
    scores = scorer.score([images.decode(cutout.jpeg) for cutout in cutouts])
    odds = np.log(scores.verdict.astype(float).clip(1e-12) / (1 - scores.verdict.astype(float)).clip(1e-7))
    details = [
        {
            part: {name: round(float(ran[n]), 7) for name, ran in columns.items() if np.isfinite(ran[n])}
            for part, columns in (("questions", scores.questions), ("members", scores.members))
        }
        for n in range(CHUNK)
    ]
    with home.db.write() as session:
        for chunk in range(chunks):
            exposure = str(49_510_000 + chunk * 3 // chunks * 100_000 + chunk * 52)
            ids = range(chunk * CHUNK + 1, (chunk + 1) * CHUNK + 1)
            verdicts = (1 / (1 + np.exp(-odds - rng.normal(0, 1, CHUNK)))).tolist()
            filters, lengths = rng.choice(["zg", "zr", "zi"], CHUNK).tolist(), rng.uniform(0, 100, CHUNK)
            items, entries, scored = [], [], []
            for n, id_ in enumerate(ids):
                name = f"strkid{exposure}0015{n:04}_pid{exposure}0015_scimref.jpg"
                key = sha256(name.encode()).hexdigest()[:32]
                items.append(
                    {"project_id": project.id, "key": key, "group_key": exposure}
                    | {"split": split_of(exposure), "meta": {"filter": filters[n], "length": lengths.item(n)}}
                    | contents[n]
                )
                score = {"ensemble_id": ensemble.id, "item_id": id_, "verdict": verdicts[n]}
                entries.append({"dataset_id": dataset.id, "path": name, "name": name, **score})
                scored.append(details[n] | score)
            for model, rows in ((Item, items), (Entry, entries), (Score, scored)):
                insert_rows(session, model, rows)
            vectors = (scores.embedding + rng.integers(-8, 9, scores.embedding.shape)).clip(-127, 127)
            blobs = {"item_ids": np.array(ids, "<i8").tobytes(), "vectors": vectors.astype(np.int8).tobytes()}
            insert_rows(session, Embeddings, [{"ensemble_id": ensemble.id, **blobs}])
        screened = chunks * sum(len(detail["members"]) > 1 for detail in details)
        tally = {"scored": size, "screened": screened, "margin_sum": chunks * float(odds.clip(-12, 12).sum())}
        session.add(ScoringCounts(dataset_id=dataset.id, ensemble_id=ensemble.id, **tally))
        submission = open_submission(session, project, lead, "earlier", "import")
        for some in np.array_split(rng.choice(size, size // 50, replace=False), chunks // 50 + 1):
            record(session, project, submission, {int(n) + 1: tuple(cutouts[n % CHUNK].words) for n in some})
    create_campaign(home, project, CampaignRequest(datasets=[DATASET], size=size // 50), lambda *_: None)
