"""The table of objects.

The home is simulated, and is built inside its SQLite database: items, entries, names and the table's blocks,
with no packs. One object in three has a second designation, one in fifty a name, and one in twenty has been
followed and labelled. Each time is the processor time of a request to the app, as the median of five.
The baseline is the one scan of the entries that Browse needs to look for a name.
"""

import statistics
import time
from collections.abc import Iterator

import numpy as np
import sqlalchemy as sa
from benchmarks.harness import Bench, Figure
from tests.orbit_support import ORBITS_API
from tests.support import PASSWORD, logged_in

from skysieve.core.database import now
from skysieve.core.home import Home
from skysieve.core.settings import Settings
from skysieve.items.models import Entry
from skysieve.items.services import ensure_dataset
from skysieve.kinds.projects import enrol
from skysieve.orbits.models import FollowUp
from skysieve.orbits.objects.models import SPAN, Block
from skysieve.orbits.objects.requests import NUMBERS
from skysieve.orbits.objects.tabulating import ROW
from skysieve.projects.services import get_project
from skysieve.site.app import create_app
from skysieve.site.installation import open_home
from skysieve_ml.orbits import simulate
from skysieve_ml.orbits.elements import semi_major_axis
from skysieve_ml.orbits.ensemble import STARTER, Ensemble
from skysieve_ml.orbits.moid import is_pha

_DISTINCT = 100_000
_SEARCHES = ("5000", "(5000)", "name5000", "NAME49", "2004 mn300", "nothing")
_SORTS = [f"sort={sign}{name}" for name in (*NUMBERS, "name", "pha", "label") for sign in ("", "-")]
_FILTERS = (
    *("", "pha=true", "label=impactor", "label=none&sort=h", "max_h=22&max_moid_au=0.05&sort=-risk"),
    *("min_a=2.6&max_e=0.15&min_i=3&min_h=15&sort=-moid_au", "min_moid_au=1.2&max_a=1.5&sort=a"),
    *("sort=e&cursor=700000", "sort=approach_au&cursor=700000"),
)
_FILL = (
    "INSERT INTO items (id, project_id, key, group_key, split, pack_offset, size, checksum, edition, meta) "
    "WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n WHERE id < :rows) "
    "SELECT id, :project, id, id, 'train', 0, 0, 0, 0, json_object('designation', '(' || id || ')') FROM n",
    "INSERT INTO entries (id, dataset_id, item_id, path, name) SELECT id, :dataset, id, key, key FROM items",
    "INSERT INTO aliases (project_id, alias, key) SELECT :project, '2004 MN' || id, key FROM items "
    "WHERE id % 3 = 0",
    "INSERT INTO orbit_terms SELECT :project, 'name' || id, id FROM items WHERE id % 50 = 0",
    "INSERT INTO approaches (follow_up_id, item_id, designation, pha, flagged, distance_au, jd, low_au, "
    "high_au, first_jd, last_jd) SELECT 1, id, key, 0, 1, id % 9973 / 1e4, 2.5e6, 0, 0, 0, 0 FROM items "
    "WHERE id % 20 = 0",
    "INSERT INTO consensus (item_id, project_id, words, disputed) SELECT item_id, :project, "
    """CASE WHEN distance_au < 0.25 THEN '["impactor"]' ELSE '["benign"]' END, 0 FROM approaches""",
)


def measure(bench: Bench) -> Iterator[Figure]:
    rows = bench.size(1_500_000, least=10_000)
    home = _home(bench, rows)
    client = logged_in(create_app(home), "lead")

    def once(address: str) -> float:
        began = time.process_time()
        assert client.get(address).status_code == 200, address
        return 1000 * (time.process_time() - began)

    def slowest(addresses: list[str]) -> float:
        return max(statistics.median(once(address) for _ in range(5)) for address in addresses)

    began = time.process_time()
    with home.db.read() as session:
        session.execute(sa.select(Entry.id).where(Entry.path.icontains("nothing"))).all()
    scan = 1000 * (time.process_time() - began), "a scan of the entries"
    api = f"{ORBITS_API}/objects"
    yield Figure(f"A process's first request, which loads {rows:,} orbits", once(api), "ms")
    assert client.get(f"{api}?q=name5000").json["results"][0]["designation"] == "5000"
    yield Figure("The slowest search", slowest([f"{api}?q={q}" for q in _SEARCHES]), "ms", *scan, at_most=50)
    for title, queries in (("sort", _SORTS), ("filter", _FILTERS)):
        addresses = [f"{api}?dataset=MPCORB&{query}" for query in queries]
        yield Figure(f"The slowest {title}", slowest(addresses), "ms", *scan, at_most=200)
    yield Figure("The Objects page, with its plot", slowest(["/projects/orbits/objects"]), "ms", at_most=200)


def _home(bench: Bench, count: int) -> Home:
    home = open_home(Settings(home=bench.scratch / "home", database_url=None, storage_url=None))
    with home.db.write() as session:
        enrol(session, "lead", PASSWORD, "lead")
        project = get_project(session, "orbits")
        dataset = ensure_dataset(session, project, "MPCORB")
        dataset.size = count
        session.add(FollowUp(dataset_id=dataset.id, version=1, settings={}, finished_at=now()))
        session.flush()
        for statement in _FILL:
            session.execute(sa.text(statement), {"rows": count, "project": project.id, "dataset": dataset.id})
        rows = _rows(count)
        for number, block in enumerate(np.split(rows, range(SPAN - 1, count, SPAN))):
            session.add(
                Block(dataset_id=dataset.id, number=number, entries=len(block), stamp=1, rows=block.tobytes())
            )
    return home


def _rows(count: int) -> np.ndarray:
    rng = np.random.default_rng(0)
    sizes = zip(simulate.Family, rng.multinomial(min(count, _DISTINCT), simulate.MIX), strict=True)
    orbits = np.concatenate([simulate.observed(family, size, rng) for family, size in sizes])
    found, rows = Ensemble.read(STARTER).assess(orbits), np.zeros(len(orbits), ROW)
    columns = found._asdict() | {name: orbits[name] for name in ("e", "i", "arc_days")}
    columns |= {"h": orbits["H"], "a": semi_major_axis(orbits), "pha": is_pha(orbits, found.moid_au)}
    for name, column in columns.items():
        rows[name] = column
    rows = rows[rng.integers(len(rows), size=count)]
    rows["item_id"] = rows["object_id"] = rows["name"] = np.arange(1, count + 1)
    return rows
