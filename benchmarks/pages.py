"""Every page and endpoint.

Each GET route in the app's URL map is called in process, as an admin and as a scanner, on SQLite homes of
10^4 and of 10^6 cutouts. The larger has also been in use for a year: 100,000 labelled items, a fifth of them
with a second vote, 365 more datasets, 200 campaigns, 5,000 jobs, 30 ensembles, gold items, notes and bad
exposures. Both hold the demo's orbits. Some routes are also called with the queries that cost them most.

An address's time is the median of three calls, after a first that compiles templates and fills caches.
Downloads grow with what they hold, so they are left out, as are static files and the few routes that these
homes have nothing to answer with.
"""

import gc
import statistics
import time
from collections.abc import Callable, Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa
from benchmarks.big_home import DATASET, SCANNERS, big_home
from benchmarks.harness import Bench, Figure
from flask import Flask
from tests.support import STREAKS_API, logged_in

from skysieve.accounts.audit.services import audit
from skysieve.accounts.services import get_user
from skysieve.campaigns.drawing import add_campaign
from skysieve.campaigns.models import Campaign
from skysieve.campaigns.requests import CampaignRequest
from skysieve.core.batching import chunked
from skysieve.core.home import Home
from skysieve.ensembles.models import Ensemble
from skysieve.ensembles.services import add_version, current_ensemble
from skysieve.items.models import Entry, Item
from skysieve.items.services import ensure_dataset, get_dataset
from skysieve.jobs.models import Job
from skysieve.labels.services import set_gold, submit
from skysieve.projects.services import get_project
from skysieve.review.scanning import marks
from skysieve.site.app import create_app
from skysieve.site.demo.orbits import CATALOGUE, fill_orbits
from skysieve.transfer.imports.models import Import
from skysieve_ml.sampling import Pick

LIMIT_MS, SLOWEST = 200, 5
# Queries by endpoint. A route that is not here is called without one.
QUERIES = {
    "browsing_api.browse": [
        *("", "meta=filter=none", "name=none", "since=2018-06-01&until=2018-06-01", "since=2018-05-13"),
        *("order=path&meta=length>99.99", "label=keep", "scanner=scanner3&state=disputed", "state=noted"),
        *("state=unlabelled", "state=bad_exposure", "limit=1000", "min_score=0&name=none"),
    ],
    "browsing_api.lookalikes": ["", "dataset=night-7&unlabelled=true"],
    "browsing_api.tonight": ["", f"dataset={DATASET}"],
    "dashboard.bands": [f"datasets={DATASET}", f"datasets={DATASET}&question=kd"],
    "scanning_api.pictures": [f"items={','.join(map(str, range(1, 25)))}"],
}
# These homes have no worker, deep image, snapshot or finished follow-up to answer with.
UNANSWERED = {
    # Nor have they a track, or a project of pictures.
    *("pictures.predictions", "picture_api.predictions"),
    *("tracks.track", "track_api.predictions", "track_api.report_xml", "track_api.report_psv"),
    *("health.ready", "item_api.pixels", "orbit_api.results", "api_docs.asset"),
}
DOWNLOADS = ".csv", ".npz", ".zip"


class Timing(NamedTuple):
    first_ms: float
    median_ms: float


def measure(bench: Bench) -> Iterator[Figure]:
    small_home, home = big_home(bench, 10_000, furnish), big_home(bench, use=use_for_a_year)
    app = create_app(home)
    yield from page_figures(app, _walk(create_app(small_home))[0])

    lead, body = logged_in(app, "lead"), {"datasets": [DATASET], "size": 1000}

    def draw() -> None:
        assert lead.post(f"{STREAKS_API}/campaigns", json=body).json["campaign"]["size"] == 1000

    yield Figure("drawing a campaign of 1,000", _time(draw).median_ms / 1000, "s", at_most=2)


def page_figures(app: Flask, small: dict[str, Timing] | None = None) -> Iterator[Figure]:
    big, missed = _walk(app)
    over = sum(timing.median_ms > LIMIT_MS for timing in big.values())
    yield Figure("addresses timed", len(big))
    yield Figure(
        "routes that could not be timed" + "".join(f", `{each}`" for each in missed), len(missed), at_most=0
    )
    yield Figure(f"addresses over {LIMIT_MS} ms", over, at_most=0)
    yield Figure("the median address", statistics.median(each.median_ms for each in big.values()), "ms")
    ranked = sorted(big, key=lambda url: -big[url].median_ms)
    for url in dict.fromkeys([*ranked[:SLOWEST], "/projects/streaks/dashboard"]):
        baseline = small[url].median_ms if small and url in small else None
        yield Figure(f"`{url}`", big[url].median_ms, "ms", baseline, "at 10^4 items", at_most=LIMIT_MS)
    url = max(big, key=lambda url: big[url].first_ms)
    yield Figure(f"the slowest first call, `{url}`", big[url].first_ms, "ms")


def furnish(home: Home) -> None:
    fill_orbits(home, lambda *_: None)
    with home.db.write() as session:
        project = get_project(session, "streaks")
        source = {"project_id": project.id, "dataset_id": get_dataset(session, project, DATASET).id}
        session.add(Import(**source, author_id=get_user(session, "lead").id, key="first"))
        session.add(Job(project_id=project.id, task="score", title="Score", arguments={}, state="done"))


def _walk(app: Flask) -> tuple[dict[str, Timing], list[str]]:
    """Each address's time for whoever waits longest, and the routes that answered nobody."""
    clients = [logged_in(app, name) for name in ("admin", SCANNERS[0])]
    gc.freeze()  # as `skysieve serve` does
    timings, missed = dict[str, Timing](), []
    for rule in app.url_map.iter_rules():
        if (
            "GET" not in (rule.methods or ())
            or rule.endpoint.endswith("static")
            or rule.endpoint in UNANSWERED
            or rule.rule.endswith(DOWNLOADS)
        ):
            continue
        paths = {
            built[1]
            for values in _values(app.extensions["skysieve"], "<zid:" in rule.rule)
            if rule.arguments <= values.keys() and (built := rule.build(values, append_unknown=False))
        }
        statuses = set()
        for path, query, client in product(sorted(paths), QUERIES.get(rule.endpoint, [""]), clients):
            url, start = f"{path}?{query}".rstrip("?"), time.perf_counter()
            with client.get(url) as response:
                first_ms = 1000 * (time.perf_counter() - start)
                assert response.status_code < 500, url
                statuses.add(response.status_code < 400)
                if response.status_code >= 400 or "attachment" in str(response.headers):
                    continue
            median_ms = _time(lambda url=url, client=client: client.get(url, buffered=True)).median_ms
            before = timings.get(url, Timing(0, 0))
            timings[url] = Timing(max(first_ms, before.first_ms), max(median_ms, before.median_ms))
        if not any(statuses):
            missed.append(rule.rule)
    return timings, missed


def _values(home: Home, zwickyverse: bool) -> Iterator[dict[str, Any]]:
    """What to put in a route's blanks, for each project. A route keeps those that it answers."""
    fixed = {"version": 1, "before": 10**9, "other": "held-out-PHOs"}
    with home.db.read() as session:
        for name, dataset_name in (("streaks", DATASET), ("orbits", CATALOGUE)):
            project = get_project(session, name)
            dataset = get_dataset(session, project, dataset_name)
            values = fixed | {"project": name, "name": dataset_name, "dataset": dataset_name}
            for model in (Item, Campaign, Job, Import):
                first = sa.select(sa.func.min(model.id)).where(model.project_id == project.id)
                values[f"{model.__name__.lower()}_id"] = session.scalar(first) or 0
            if zwickyverse:
                values |= {"project": f"{project.id:024x}", "dataset_id": f"{dataset.id:024x}"}
            yield values
    yield {"project": "streaks", "name": "ghost", "number": 0}  # an example in the guide
    yield {"name": "lead"}  # a user


def _time(call: Callable[[], object]) -> Timing:
    times = []
    for _ in range(3):
        start = time.perf_counter()
        call()
        times.append(1000 * (time.perf_counter() - start))
    return Timing(times[0], statistics.median(times))


def use_for_a_year(home: Home) -> None:
    furnish(home)
    rng = np.random.default_rng(2)
    with home.db.write() as session:
        project, lead = get_project(session, "streaks"), get_user(session, "lead")
        nights = get_dataset(session, project, DATASET)
        scanners = [get_user(session, name) for name in SCANNERS]
        items = (rng.permutation(nights.size) + 1).tolist()
        labelled = items[: nights.size * 8 // 100]
        for round_, some in enumerate((labelled, sorted(labelled[: len(labelled) // 4]))):
            for turn, chunk in enumerate(chunked(some, 200)):
                choices = rng.choice(project.taxonomy.choices, len(chunk), p=[0.02, 0.1, 0.08, 0.8])
                answers = {item: choice.words for item, choice in zip(chunk, choices, strict=True)}
                submit(session, project, scanners[turn % len(scanners)], f"{round_}-{turn}", answers)
        for number, item_id in enumerate(labelled[-200:]):
            item = session.get_one(Item, item_id)
            submit(session, project, lead, f"ruling{number}", {item_id: ["keep"]}, ruling=True)
            set_gold(session, project, lead, f"gold{number}", item_id)
            marks.write_note(session, project, scanners[1], item, "Seen twice")
            if number < nights.size // 50_000:
                marks.mark_exposure(session, lead, item, True)
        columns = ("item_id", "path", "name", "ensemble_id", "verdict")
        for number in range(365):
            dataset = ensure_dataset(session, project, f"night-{number}")
            copies = sa.select(dataset.id, *(getattr(Entry, column) for column in columns))
            copies = copies.where(Entry.item_id.in_(rng.choice(nights.size, 100).tolist()))
            copies = copies.where(Entry.dataset_id + 0 == nights.id)
            copying = sa.insert(Entry).from_select(["dataset_id", *columns], copies).returning(Entry.id)
            dataset.size = len(session.scalars(copying).all())
            session.add(Import(project_id=project.id, dataset_id=dataset.id, author_id=lead.id, key="night"))
        for number in range(5000):
            session.add(Job(project_id=project.id, task="score", title="Score", arguments={}, state="done"))
            audit(session, f"did deed {number}")
        starter = current_ensemble(session, project)
        alike = {
            name: getattr(starter, name) for name in ("folder", "recipe", "thresholds", "report", "outcome")
        }
        for _ in range(30):
            add_version(session, project, Ensemble(**alike))
    request = CampaignRequest(datasets=[DATASET], size=300)
    for number in range(200):
        drawn = rng.choice(labelled if number < 190 else items, 300, replace=False).tolist()
        picks = [Pick(item, ("low", "mid", "high")[item % 3], 0.01) for item in drawn]
        campaign = Campaign(ensemble_id=starter.id, pool=nights.size, pool_plausible=nights.size // 200)
        add_campaign(home, project, campaign, request, [nights], picks)
