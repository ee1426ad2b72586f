"""A scanner who must still judge an item learns nothing of its score, votes or words from any route.

The walk asks for every GET route, changes all that is hidden of the blind items, and asks again. Any answer
that differs has leaked. A new route needs nothing here, unless its address has a part that `ARGUMENTS`
lacks, or it takes a query that `QUERIES` should try. To pass, put its items through `Viewer.sees`.
"""

import io
import re
import zipfile
from itertools import product

import pytest
import sqlalchemy as sa
from flask import request
from tests.orbit_support import APOPHIS, CERES, HEADER, ORBITS_API, TC3
from tests.scanning import answer, cutout_name, set_verdicts, upload
from tests.support import STREAKS_API, logged_in, multipart, read_rows

from skysieve.campaigns.models import Campaign, Draw
from skysieve.ensembles.feed.models import Find
from skysieve.ensembles.feed.services import announce
from skysieve.ensembles.models import Ensemble, Score
from skysieve.ensembles.scoring import score_dataset
from skysieve.items.facts import Source, add_facts
from skysieve.items.models import Dataset, Entry
from skysieve.kinds.contract import File
from skysieve.orbits.cards import start_compiling
from skysieve.orbits.kind import Orbits
from skysieve.projects.services import get_project
from skysieve.review.browsing import walking
from skysieve.zwickyverse.ids import identities
from skysieve_ml.orbits.elements import stored_orbits, to_store

DRAWN, GOLD, SEEN = 1, 2, 3
SECRET = "zqsecret"
# The values to try for each part of an address. One that is not named here gets 1 and "night".
ARGUMENTS = {"item_id": [DRAWN, GOLD, SEEN], "name": ["night"], "dataset": ["night"]}
QUERIES = [
    *("", "dataset=night", "limit=1", "order=worst&limit=1", "order=path&limit=1", "items=1,2,3"),
    *("min_score=0.8", "max_score=0.2", f"meta=remark={SECRET}1", f"name={SECRET}1", "scanner=ann"),
    *(f"state={state}" for state in ("labelled", "unlabelled", "disputed", "contested", "noted", "gold")),
    *("label=keep", "label=impactor", "unlabelled=true", "unanswered=true", "q=Apophis", f"q={SECRET}1"),
    *("download=json", "download=dataset&format=zip", "download=classifications&format=json"),
    "download=classifications_all_users&format=json",
]
# What differs between any two answers: the tokens of forms, and the time of a download.
_NOISE = re.compile(rb'<input[^>]*type="hidden"[^>]*>|<meta [^>]*>|"(csrf_token|time_tag|\$date)":[^,}]*')


def addresses(app, home, project):
    with home.db.read() as session:
        ids = identities(session, project)
    by_id = {"project": [ids[None].id], "dataset_id": [each.id for key, each in ids.items() if key]}
    for rule in app.url_map.iter_rules():
        if "GET" in rule.methods and not rule.endpoint.endswith("static"):
            known = ARGUMENTS | (by_id if "<zid:" in rule.rule else {"project": [project.name]})
            options = {name: known.get(name, [1, "night"]) for name in rule.arguments}
            for values in product(*options.values()):
                parts = dict(zip(options, values, strict=True))
                yield re.sub(r"<(?:[^>]*:)?(\w+)>", lambda part, parts=parts: str(parts[part[1]]), rule.rule)


def fetch(client, address):
    response = client.get(address)
    body = response.data
    if zipfile.is_zipfile(io.BytesIO(body)):
        body = repr(zipfile.ZipFile(io.BytesIO(body)).namelist()).encode()
    assert response.status_code != 500, address
    return response.status_code, _NOISE.sub(b"", body)


def everything_seen(client, paths):
    seen = {}
    for path in paths:
        with client:
            seen[path] = fetch(client, path)
            reads_its_query = "args" in vars(request._get_current_object())
        if reads_its_query and seen[path][0] not in (403, 404):
            seen |= {f"{path}?{query}": fetch(client, f"{path}?{query}") for query in QUERIES}
    return seen


def hide_behind_the_blind_items(home, project, variant, verdict):
    with home.db.write() as session:
        blind = [DRAWN, GOLD]
        session.execute(sa.update(Score).where(Score.item_id.in_(blind)).values(verdict=verdict))
        folder = f"{'az'[variant - 1] * 2}-{SECRET}{variant}/"
        hidden = {"verdict": verdict, "path": folder + Entry.name}
        session.execute(sa.update(Entry).where(Entry.item_id.in_(blind)).values(hidden))
        session.execute(sa.update(Draw).values(band="high" if verdict > 0.5 else "low"))
        meta = {"remark": f"{SECRET}{variant}", "is_real": variant == 1, "tags": [variant]}
        add_facts(session, Source("a test"), dict.fromkeys(blind, meta))
        if verdict > 0.5:
            announce(session, project, session.get(Ensemble, project.ensemble_id), dict.fromkeys(blind, 0.9))


@pytest.mark.parametrize(
    ("name", "yes", "no"), [("streaks", "keep", "bogus"), ("orbits", "impactor", "benign")]
)
def test_no_route_tells_a_scanner_what_is_hidden_of_a_blind_item(app, api, home, name, yes, no):
    lead, ann, base = api(), api("ann", "scanner"), f"/api/v1/projects/{name}"
    api("bo", "scanner")
    with home.db.read() as session:
        project = get_project(session, name)

    def send(client, action):
        assert client.post(f"{base}/actions", json={"actions": [action]}).json["refusals"] == [None]

    def label(client, key, item, word, **options):
        send(client, {"do": "label", "key": key, "answers": [{"item": item, "words": [word]}], **options})

    if name == "streaks":
        upload(lead, "night", [cutout_name(number) for number in (1, 2, 3)])
    else:
        start_compiling()[0].wait()
        table = (HEADER + APOPHIS + TC3 + CERES).encode()
        lead.post(f"{base}/datasets/night/items", data=multipart({"orbits.csv": table}))
        with home.db.read() as session:
            score_dataset(home, project, session.scalars(sa.select(Dataset)).one(), lambda *_: None)
    label(lead, "a", GOLD, no, ruling=True), label(lead, "b", SEEN, yes)
    send(lead, {"do": "gold", "key": "c", "item": GOLD, "gold": True})
    drawn = lead.post(f"{base}/campaigns", json={"datasets": ["night"], "size": 1, "votes": 5})
    assert drawn.json["campaign"]["size"] == 1
    set_verdicts(home, {SEEN: 0.6})
    with home.db.write() as session:
        session.execute(sa.delete(Find))

    bo, paths = logged_in(app, "bo"), list(addresses(app, home, project))
    hide_behind_the_blind_items(home, project, 1, verdict=0.1)
    # A campaign shows how many votes are in, so only what they say is changed.
    label(ann, "d", DRAWN, no), label(lead, "f", DRAWN, no)
    before = everything_seen(bo, paths)

    hide_behind_the_blind_items(home, project, 2, verdict=0.9)
    label(ann, "e", DRAWN, yes), label(lead, "g", GOLD, yes, ruling=True)
    send(ann, {"do": "note", "item": DRAWN, "text": SECRET})
    after = everything_seen(bo, paths)

    assert [address for address in before if before[address] != after.get(address)] == []
    assert [address for address, (_, body) in after.items() if f"{SECRET}2".encode() in body] == []
    assert b'"blind":true' in after[f"{base}/browse"][1].replace(b" ", b"")
    label(bo, "h", DRAWN, yes)
    assert f"{SECRET}2" in bo.get(f"{base}/items/{DRAWN}/details").text


def test_a_question_about_an_object_hides_its_other_editions(api, home):
    lead, bo = api(), api("bo", "scanner")
    for dataset, rows in {"old": CERES, "new": CERES.replace("2461200.5", "2461400.5") + TC3}.items():
        lead.post(
            f"{ORBITS_API}/datasets/{dataset}/items", data=multipart({"a.csv": (HEADER + rows).encode()})
        )
    with home.db.write() as session:
        campaign = Campaign(project_id=get_project(session, "orbits").id, settings={"gold": 0}, size=1)
        session.add(campaign)
        session.flush()
        session.add(Draw(campaign_id=campaign.id, position=0, item_id=1, name="Ceres", band="random"))
    tiles = bo.get(f"{ORBITS_API}/browse").json["results"]
    assert [(tile["item_id"], tile["blind"]) for tile in tiles] == [("3", False), ("2", True)]


@pytest.mark.parametrize(("name", "word"), [("streaks", "keep"), ("orbits", "impactor")])
def test_no_route_gives_a_blind_scanner_a_synthetic_items_name(app, api, home, name, word):
    lead, ann, base = api(), api("bo", "scanner"), f"/api/v1/projects/{name}"
    with home.db.read() as session:
        project = get_project(session, name)
    if name == "streaks":
        upload(lead, "night", [f"{SECRET}1.jpg"])
        with home.db.write() as session:
            add_facts(session, Source("a test"), {1: {"implanted_in": 7}})
    else:
        start_compiling()[0].wait()
        table = f"designation,a,e,i,om,w,launch_km_s,launch_year\n{SECRET}1,1.1,0.3,5,10,20,20,3000\n"
        lead.post(f"{base}/datasets/night/items", data=multipart({"orbits.csv": table.encode()}))
        with home.db.read() as session:
            score_dataset(home, project, session.scalars(sa.select(Dataset)).one(), lambda *_: None)
    lead.post(f"{base}/campaigns", json={"datasets": ["night"], "size": 1, "votes": 2})

    (handed,) = ann.post(f"{base}/campaigns/1/leases", json={"count": 1}).json["items"]
    assert handed["name"].startswith("unnamed-1")
    seen = everything_seen(logged_in(app, "bo"), addresses(app, home, project))
    assert [at for at, (_, body) in seen.items() if SECRET.encode() in body and SECRET not in at] == []
    assert [
        at for at, (_, body) in seen.items() if b"unnamed-1" in body and SECRET in at and "/items/1" not in at
    ] == []
    assert SECRET not in str(ann.get(f"{base}/items/1/original").headers)
    ann.post(f"{base}/submissions", json={"key": "k" * 16, "answers": [{"item": "1", "words": [word]}]})
    assert SECRET in ann.get(f"{base}/items/1/details").json["tile"]["name"]


def test_a_simulated_impactors_card_says_so_only_with_its_score():
    kind = Orbits()
    (record,) = kind.read(File("a.csv", (HEADER + CERES).encode()))
    orbit = stored_orbits([record.content]).copy()[0]
    orbit["launch_year"], orbit["launch_km_s"] = 3000, 20
    content = to_store(orbit, "A")
    assert b"Simulated" in kind.picture_with_score(content, kind.starter).content
    assert b"Simulated" not in kind.picture(content).content


@pytest.fixture
def night(api, home):
    """Six plausible cutouts, all in the feed, of which a campaign asks about the second to the fourth."""
    lead = api()
    upload(lead, "night", [cutout_name(number) for number in range(6)])
    verdicts = {item: 1 - item / 20 for item in range(1, 7)}
    set_verdicts(home, verdicts)
    with home.db.write() as session:
        session.execute(sa.delete(Find))
        project = get_project(session, "streaks")
        announce(session, project, session.get(Ensemble, project.ensemble_id), verdicts)
    answer(lead, [1, 5, 6], "keep")
    lead.post(f"{STREAKS_API}/campaigns", json={"datasets": ["night"], "size": 3, "votes": 2})
    return lead


def follow(client, route, cursor="0", **query):
    """The results from a cursor on, and the last cursor."""
    results = []
    while cursor:
        page = client.get(f"{STREAKS_API}/{route}", query_string={"cursor": cursor, **query}).json
        results += page["results"]
        if page["next_cursor"] == cursor:
            break
        cursor = page["next_cursor"]
    return results, cursor


def ids(results):
    return [int(each["item_id"]) for each in results]


@pytest.mark.parametrize("limit", [1, 2, 100])
def test_the_feed_keeps_a_blind_item_from_a_scanner_until_they_may_see_it(night, api, limit):
    bo = api("bo", "scanner")
    found, cursor = follow(bo, "feed", limit=limit)
    assert ids(found) == [1, 5, 6]
    answer(bo, [3], "keep")
    found, later = follow(bo, "feed", cursor, limit=limit)
    assert ids(found) == ids(follow(bo, "feed", cursor, limit=limit)[0]) == [3]
    night.patch(f"{STREAKS_API}/campaigns/1", json={"closed": True})
    assert ids(follow(bo, "feed", later, limit=limit)[0]) == [2, 4]
    assert sorted(ids(follow(bo, "feed", limit=limit)[0])) == [1, 2, 3, 4, 5, 6]
    assert ids(follow(night, "feed", limit=limit)[0]) == [1, 2, 3, 4, 5, 6]


def test_the_feed_gives_a_cutout_again_when_its_coordinates_come_later(night, home):
    _, cursor = follow(night, "feed")
    for expected in ([("2", 10.5)], []):
        with home.db.write() as session:
            add_facts(session, Source("a test"), {2: {"ra1": 10.5, "dec1": -5.25}, 3: {"remark": "odd"}})
        found, cursor = follow(night, "feed", cursor)
        assert [(each["item_id"], each["meta"]["ra1"]) for each in found] == expected


@pytest.mark.parametrize("limit", [1, 2, 3, 100])
def test_browse_gives_blind_items_last_and_loses_none(night, api, limit):
    bo = api("bo", "scanner")
    answer(night, [2], "keep")
    assert ids(follow(bo, "browse", limit=limit)[0]) == [1, 5, 6, 2, 3, 4]
    assert ids(follow(bo, "browse", limit=limit, order="worst")[0]) == [6, 5, 1, 2, 3, 4]
    assert ids(follow(bo, "browse", limit=limit, state="unlabelled")[0]) == [2, 3, 4]


def test_a_search_that_is_cut_short_neither_counts_blind_items_nor_stops_on_one(night, api, monkeypatch):
    monkeypatch.setattr(walking, "WINDOW_SIZE", 2)
    monkeypatch.setattr(walking, "WINDOWS_PER_REQUEST", 1)
    page = api("bo", "scanner").get(f"{STREAKS_API}/browse?name=none").json
    assert (page["results"], page["next_cursor"].partition("_")[0]) == ([], "5")


def test_candidates_and_keepers_count_what_they_leave_out_until_it_is_answered(night, api):
    bo = api("bo", "scanner")
    answer(night, [2], "keep")

    def seen():
        found = bo.get(f"{STREAKS_API}/tonight").json["night"]
        keepers = read_rows(bo.get(f"{STREAKS_API}/datasets/night/keepers.csv").text)
        return found["plausible"], found["blind"], len(keepers)

    assert seen() == (3, 3, 3)
    answer(bo, [2], "keep")
    assert seen() == (4, 2, 4)
