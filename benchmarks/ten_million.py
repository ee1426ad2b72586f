"""A PostgreSQL home of 10^7 items.

It holds ten nights of 10^6 scored cutouts, made inside the database from the rows of 1,000 simulated ones,
and the same year of use as the larger home of the pages' benchmark. PostgreSQL has its default settings.
Every GET route is timed as it is there. A retrain has started once its labels and sample are frozen.
Each draw is made twice, with different seeds, since a process's first `spread` reads the look-alike vectors.
Only the newest two nights keep theirs, so over all ten it also runs the network on several thousand cutouts.

It needs root, for a PostgreSQL of its own, and 15 GB in `--work`, which the user `postgres` must be able to
reach. The home is kept there for later runs, and what each run adds to it is taken out again.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product
from pathlib import Path

import numpy as np
import sqlalchemy as sa
from benchmarks import pages
from benchmarks.big_home import DATASET, fill
from benchmarks.harness import Bench, Figure
from benchmarks.postgresql import postgresql
from tests.support import STREAKS_API, logged_in

from skysieve.campaigns.models import Campaign
from skysieve.core.batching import CHUNK
from skysieve.core.database import insert_rows
from skysieve.core.home import Home
from skysieve.core.settings import Settings
from skysieve.ensembles.lookalikes import SEARCHED
from skysieve.ensembles.models import Embeddings
from skysieve.items.models import Item
from skysieve.items.services import ensure_dataset
from skysieve.projects.services import get_project
from skysieve.site.app import create_app
from skysieve.site.installation import open_home
from skysieve.training.models import Snapshot, SnapshotItem
from skysieve.training.snapshots import freeze, gather
from skysieve.upkeep.deleting import delete_with_dependents

NIGHTS = [DATASET, *(f"full-night-{number}" for number in range(2, 11))]
_SEED_CHUNKS = 10
# No campaign of the year has this size.
_DRAWN = 1000
_FOR_BUILDING = ("fsync=off", "full_page_writes=off", "max_wal_size=2GB", "autovacuum=off")
_GROWN = ("items", "entries", "scores")

# Each new row copies the one at the same place in the first 1,000. Its verdict's odds are jittered.
_GROW = """
CREATE TEMPORARY VIEW coming AS
    SELECT id, (id - 1) % 1000 + 1 AS model, (60000000 + (id - 1) / 1000 * 52)::text AS exposure
    FROM generate_series({first}::bigint, {last}) AS id;
INSERT INTO items (id, project_id, key, group_key, split, pack, pack_offset, size, checksum, edition, meta)
    SELECT c.id, project_id, md5(c.id::text), exposure,
        CASE (c.id - 1) / 1000 % 10 WHEN 0 THEN 'test' WHEN 1 THEN 'validation' ELSE 'train' END,
        pack, pack_offset, size, checksum, edition, meta
    FROM coming c JOIN (SELECT * FROM items WHERE id <= 1000) m ON m.id = c.model;
INSERT INTO scores (ensemble_id, item_id, verdict, questions, members)
    SELECT ensemble_id, c.id, 1 / (1 + (1 / verdict - 1) * (0.5 + 1.5 * random())), questions, members
    FROM coming c JOIN (SELECT * FROM scores WHERE item_id <= 1000) m ON m.item_id = c.model;
INSERT INTO entries (id, dataset_id, item_id, path, name, ensemble_id, verdict)
    SELECT item_id, (ARRAY{datasets})[(item_id - 1) / {night} + 1], item_id, name, name, ensemble_id, verdict
    FROM scores,
        LATERAL (SELECT 'strkid' || 600000000000000 + item_id || '_pid600000000015_scimref.jpg' AS name) n
    WHERE item_id >= {first};
INSERT INTO tallies (dataset_id, ensemble_id, scored, screened, margin_sum)
    SELECT dataset_id, ensemble_id, {night}, screened * {night} / scored, margin_sum * {night} / scored
    FROM (SELECT unnest(ARRAY{datasets}) AS dataset_id) d,
        (SELECT ensemble_id, scored, screened, margin_sum FROM tallies) t
    ON CONFLICT (dataset_id) DO UPDATE
    SET scored = excluded.scored, screened = excluded.screened, margin_sum = excluded.margin_sum;
SELECT setval('items_id_seq', {last}), setval('entries_id_seq', {last});
DROP VIEW coming
"""
# Making the indexes and checking the keys once, at the end, is several times quicker than row by row.
_SET_ASIDE = sa.text("""
SELECT format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname),
    format('ALTER TABLE %s ADD CONSTRAINT %I %s', conrelid::regclass, conname, pg_get_constraintdef(oid))
FROM pg_constraint WHERE contype IN ('f', 'u') AND conrelid::regclass::text = ANY(:tables)
UNION ALL SELECT format('DROP INDEX %I', indexname), indexdef
FROM pg_indexes WHERE tablename = ANY(:tables) AND starts_with(indexname, 'ix_')
""")


def measure(bench: Bench) -> Iterator[Figure]:
    with _opened(cached_home(bench)) as home:
        try:
            yield from figures(home)
        finally:
            _tidy(home)


def cached_home(bench: Bench) -> Path:
    night = bench.size(1000, least=_SEED_CHUNKS) * CHUNK

    def make(folder: Path) -> None:
        with _opened(folder, *_FOR_BUILDING) as home:
            build(home, night)

    return bench.cached(f"postgresql-home-of-{night * len(NIGHTS)}", make)


@contextmanager
def _opened(folder: Path, *settings: str) -> Iterator[Home]:
    with postgresql(folder / "database", *settings) as (url, _):
        home = open_home(Settings(home=folder / "home", database_url=url, storage_url=None))
        yield home
        home.db.engine.dispose()


def build(home: Home, night: int) -> None:
    fill(home, _SEED_CHUNKS)
    with home.db.write() as session:
        datasets = [ensure_dataset(session, get_project(session, "streaks"), name) for name in NIGHTS]
        for dataset in datasets:
            dataset.size = night
    sizes = {"first": _SEED_CHUNKS * CHUNK + 1, "last": night * len(NIGHTS), "night": night}
    with home.db.engine.begin() as connection:
        set_aside = connection.execute(_SET_ASIDE, {"tables": list(_GROWN)}).all()
        growing = _GROW.format(datasets=[dataset.id for dataset in datasets], **sizes).split(";\n")
        removing, restoring = zip(*set_aside, strict=True)
        for statement in ("SET LOCAL maintenance_work_mem = '1GB'", *removing, *growing, *restoring):
            connection.execute(sa.text(statement))
    _add_embeddings(home, sizes["last"])
    _vacuum(home, "")
    pages.use_for_a_year(home)
    _vacuum(home, "labels, consensus, submissions, draws, campaigns, datasets, entries, jobs")


def _add_embeddings(home: Home, items: int) -> None:
    """Those of the newest items, which are all that the daily tidy-up keeps."""
    with home.db.write() as session:
        models = session.scalars(sa.select(Embeddings).order_by(Embeddings.id).limit(_SEED_CHUNKS)).all()
        for first in range(max(items - SEARCHED, _SEED_CHUNKS * CHUNK), items, CHUNK):
            model, ids = (
                models[first // CHUNK % len(models)],
                np.arange(first + 1, first + CHUNK + 1, dtype="<i8"),
            )
            row = {"ensemble_id": model.ensemble_id, "item_ids": ids.tobytes(), "vectors": model.vectors}
            insert_rows(session, Embeddings, [row])


def figures(home: Home) -> Iterator[Figure]:
    with home.db.read() as session:
        project = get_project(session, "streaks")
        items = session.scalars(sa.select(sa.func.count()).where(Item.project_id == project.id)).one()
        stored = session.scalars(sa.text("SELECT pg_database_size(current_database())")).one()
    yield Figure("items", items)
    yield Figure("the database, for each item", stored / items, "bytes")
    app = create_app(home)
    yield from pages.page_figures(app)

    lead = logged_in(app, "lead")
    nights = ("the latest night", NIGHTS[-1:]), ("all ten nights", NIGHTS)
    for (what, datasets), strategy in product(nights, ("spread", "bands")):
        body, seconds = {"datasets": datasets, "size": _DRAWN, "strategy": strategy}, []
        for _ in range(2):
            start = time.perf_counter()
            assert lead.post(f"{STREAKS_API}/campaigns", json=body).json["campaign"]["size"] == _DRAWN
            seconds.append(time.perf_counter() - start)
        name = f"drawing 1,000 by `{strategy}` from {what}"
        yield Figure(name, seconds[1], "s", seconds[0], "the draw before it", at_most=2)

    start = time.perf_counter()
    snapshot = freeze(home, project, gather(home, project, seed=1))
    name = f"starting a retrain on {snapshot.label_count:,} labels"
    yield Figure(name, time.perf_counter() - start, "s", at_most=5)


def _tidy(home: Home) -> None:
    with home.db.write() as session:
        delete_with_dependents(session, Campaign.__table__, Campaign.size == _DRAWN)
        for model in (SnapshotItem, Snapshot):
            session.execute(sa.delete(model))
    _vacuum(home, "draws, campaigns, snapshot_items")


def _vacuum(home: Home, tables: str) -> None:
    """As PostgreSQL would have done by itself as the rows came."""
    with home.db.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        connection.execute(sa.text(f"VACUUM ANALYZE {tables}"))
