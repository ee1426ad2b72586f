"""Waiting for the writer's turn, and for slow clients.

- **The turn**: on PostgreSQL, chunks of 1,000 cutouts are stored and scored. For each, the time runs from
  when the turn is granted until its transaction has ended. The baseline is the whole transaction, all of
  which an ordinary write would spend in the turn.
- **Side by side**: ten scanners label on PostgreSQL beside an import and a retrain, as in the workbench's
  benchmark, on a home of 10^5 cutouts.
- **Stalled connections**: a scanner labels under plain `skysieve serve`, on SQLite, first alone and then
  beside 200 clients that have sent nothing, half a request or half an upload, or do not read their export.

It needs root, for a PostgreSQL of its own.
"""

import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import sqlalchemy as sa
from benchmarks import workbench
from benchmarks.big_home import DATASET, SCANNERS, big_home, fill, served
from benchmarks.harness import Bench, Figure
from benchmarks.postgresql import postgresql
from tests.support import stalled_connections

from skysieve.accounts.services import create_token, get_user
from skysieve.core.batching import CHUNK
from skysieve.core.home import Home
from skysieve.core.settings import Settings
from skysieve.ensembles.scoring import score_dataset
from skysieve.items.ingest import ingest
from skysieve.kinds.contract import File
from skysieve.projects.services import get_project
from skysieve.site.installation import open_home
from skysieve_ml.streaks import simulate


def measure(bench: Bench) -> Iterator[Figure]:
    with postgresql() as (url, _):
        home = open_home(Settings(home=bench.scratch / "home", database_url=url, storage_url=None))
        fill(home, bench.size(100, least=10))
        yield from the_turn(home, bench.size(20, least=5))
        with home.db.engine.begin() as connection:  # as PostgreSQL would have done as the rows came
            connection.execute(sa.text("ANALYZE"))
        yield from workbench.crowd_alone(bench, home, at_most_ms=50)
        home.db.engine.dispose()
    yield from stalled(big_home(bench, items=100_000), bench.size(400, least=100))


def the_turn(home: Home, chunks: int) -> Iterator[Figure]:
    jpegs = [cutout.jpeg for cutout in simulate.night(CHUNK, seed=2, asteroids=0.005)]
    with home.db.read() as session:
        project = get_project(session, "streaks")
    times: dict[str, list[tuple[float, float]]] = {"storing": [], "scoring": []}
    for chunk in range(chunks):
        files = [File(f"{chunk}-{n}.jpg", jpeg + b"timed %d" % chunk) for n, jpeg in enumerate(jpegs)]
        with _timing(home, times["storing"].append):
            dataset = ingest(home, project, "timed", files).dataset
        with _timing(home, times["scoring"].append):
            score_dataset(home, project, dataset, lambda *_: None)
    times["storing and scoring"] = np.add(times["storing"], times["scoring"]).tolist()
    for what, pairs in times.items():
        held, whole = (1000 * statistics.median(column) for column in zip(*pairs, strict=True))
        target = 10 if " and " in what else None
        yield Figure(
            f"the turn, for {what} 1,000 items", held, "ms", whole, "in a transaction", at_most=target
        )


@contextmanager
def _timing(home: Home, note: Callable[[tuple[float, float]], None]) -> Iterator[None]:
    """Add up the seconds for which the turn is held, and those in the transactions that take it."""
    began, granted, totals = {}, {}, [0.0, 0.0]

    def checked_out(raw: Any, *_: object) -> None:
        began[raw] = time.perf_counter()

    def executed(connection: sa.Connection, _cursor: object, sql: str, values: Any, *_: object) -> None:
        if "pg_advisory_xact_lock" in sql and values["key"] < 1 << 32:  # a lane's key is larger
            granted.setdefault(connection.connection.dbapi_connection, time.perf_counter())

    def checked_in(raw: Any, *_: object) -> None:
        if raw in granted:
            totals[0] += time.perf_counter() - granted.pop(raw)
            totals[1] += time.perf_counter() - began[raw]

    listeners = {"checkout": checked_out, "after_cursor_execute": executed, "checkin": checked_in}
    for name, listener in listeners.items():
        sa.event.listen(home.db.engine, name, listener)
    yield
    for name, listener in listeners.items():
        sa.event.remove(home.db.engine, name, listener)
    note((totals[0], totals[1]))


def stalled(home: Home, labels: int) -> Iterator[Figure]:
    with home.db.write() as session:
        token = create_token(session, get_user(session, "lead"))
    with served(home) as url:
        scanner = workbench.Scanner(home, url, SCANNERS[0], campaign_id=1)

        def p95(first: int) -> float:
            for item in range(first, first + labels):
                scanner.label(str(item))
            return float(np.percentile(scanner.waits.pop("save a label"), 95))

        alone = p95(1)
        with stalled_connections(url.rpartition(":")[2], token, 200, f"votes.csv?dataset={DATASET}"):
            beside = p95(1 + labels)
    yield Figure(
        "save a label beside 200 stalled connections, p95", beside, "ms", alone, "alone", at_most=100
    )
