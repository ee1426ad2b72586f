from collections import Counter
from datetime import date
from itertools import pairwise

import pytest
import sqlalchemy as sa
from tests.scanning import FIRST_EXPOSURE, act, answer, cutout_name, set_verdicts, upload
from tests.support import STREAKS_API, logged_in, read_rows

from skysieve.core.database import now
from skysieve.ensembles.models import Embeddings
from skysieve.items.facts import Source, add_facts
from skysieve.review.browsing import candidates, filters, walking
from skysieve_ml.streaks import simulate

NEXT_NIGHT = FIRST_EXPOSURE + 100_000
NAMES = [
    *(cutout_name(number) for number in (1, 2, 3)),
    *(cutout_name(number, NEXT_NIGHT) for number in (4, 5)),
    cutout_name(6, 100_010_000),  # night 1000, on 2019-09-28
    "100%_mine.jpg",
]
VERDICTS = {1: 0.9, 2: 0.6, 3: 0.6, 4: 0.99, 5: 1e-9, 6: None, 7: 0.7}
WHERE = {
    "start_mjd": 58249.125,
    "end_mjd": "58249.25",
    "ra1": 10.5,
    "dec1": "-5.25",
    "ra2": 10.6,
    "dec2": -5.3,
}
META = {
    1: {"filter": "zr", "length": 30.5, "id": "1234567890123456789", **WHERE},
    2: {"filter": "zg", "length": "9", "id": "1234567890123456788"},
    3: {"filter": "zr", "length": "2018-01-01", "field": "000522"},
}


@pytest.fixture
def lead(api, home):
    client = api()
    upload(client, "night", NAMES)
    set_verdicts(home, VERDICTS)
    with home.db.write() as session:
        add_facts(session, Source("a test"), META)
    return client


def walk(client, url=f"{STREAKS_API}/browse", **query):
    """The ids of every result, page by page."""
    page = client.get(url, query_string=query).json
    rest = walk(client, url, **query | {"cursor": page["next_cursor"]}) if page["next_cursor"] else []
    return [int(tile["item_id"]) for tile in page["results"]] + rest


def tonight(client, **query):
    return client.get(f"{STREAKS_API}/tonight", query_string=query).json


def grouped(night):
    return [[int(tile["item_id"]) for tile in exposure["tiles"]] for exposure in night["exposures"]]


@pytest.fixture(autouse=True)
def short_runs(monkeypatch):
    monkeypatch.setattr(walking, "WINDOWS_PER_REQUEST", 2)
    monkeypatch.setattr(walking, "WINDOW_SIZE", 1)


def test_paging_keeps_the_order_through_ties_unscored_items_and_datasets(lead, home):
    upload(lead, "other", ["b.jpg", "a.jpg"], first_seed=50)
    set_verdicts(home, {8: None, 9: 0.8})
    for query in ({"limit": 1}, {"limit": 2}, {}, {"name": "jpg", "limit": 1}, {"name": "jpg", "limit": 3}):
        assert walk(lead, **query) == [4, 1, 9, 7, 3, 2, 5, 6, 8]
        assert walk(lead, **query, order="worst", dataset="night") == [5, 2, 3, 7, 1, 4, 6]
        assert walk(lead, **query, order="path") == [7, 6, 1, 2, 3, 4, 5, 9, 8]


def test_a_call_reads_only_so_far_unless_an_index_names_the_matches(lead):
    def page(**query):
        found = lead.get(f"{STREAKS_API}/browse", query_string=query).json
        return [tile["item_id"] for tile in found["results"]], bool(found["next_cursor"])

    assert page(meta="filter=zg") == page(name="0005_") == ([], True)
    assert page(name=NAMES[4]) == (["5"], False)
    assert page(since="2019-09-28", until="2019-09-28") == (["6"], False)
    assert page(since="2018-06-01", until="2018-06-30") == ([], False)


def test_each_filter_finds_its_items(lead, api, monkeypatch):
    ann = api("ann", "scanner")
    answer(ann, [1, 5], "keep"), answer(lead, [2], "long")
    act(ann, {"do": "undo", "key": answer(ann, [3], "bogus")}, {"do": "note", "item": 7, "text": "odd"})
    act(ann, {"do": "exposure", "item": 4, "bad": True})
    for query, expected in [
        ({"min_score": 0.6, "max_score": 0.9}, [1, 7, 3, 2]),
        ({"since": "2018-05-11", "until": "2018-05-11"}, [1, 3, 2]),
        ({"since": "2018-05-12", "until": "2019-09-28"}, [4, 5, 6]),
        ({"since": now().date(), "until": date.max}, [7]),
        ({"since": now().date(), "until": now().date()}, [7]),
        ({"label": "real"}, [1, 2, 5]),
        ({"label": "keep", "min_score": 0.5}, [1]),
        ({"scanner": "ann"}, [1, 5]),
        ({"state": "labelled"}, [1, 2, 5]),
        ({"state": "unlabelled"}, [4, 7, 3, 6]),
        ({"state": "not_mine"}, [4, 1, 7, 3, 5, 6]),
        ({"state": "noted"}, [7]),
        ({"state": "bad_exposure"}, [4, 5]),
        ({"meta": "filter=zr"}, [1, 3]),
        ({"meta": "filter != zr"}, [2]),
        ({"meta": "length<10"}, [2]),
        ({"meta": "filter=zr, length >= 10"}, [1]),
        ({"meta": "field=522"}, [3]),
        ({"meta": "id=1234567890123456788"}, [2]),
        ({"meta": 'filter="\' OR 1=1 --"'}, []),
        ({"name": "%_M"}, [7]),
        ({"exposure": NEXT_NIGHT}, [4, 5]),
    ]:
        for few in (0, 100):
            monkeypatch.setattr(filters, "_FEW", few)
            assert walk(lead, **query, limit=2) == expected, query


def test_a_bad_filter_gets_its_cause(lead, app):
    for query, cause in [
        ({"meta": 'a"]=1'}, "Write conditions such as"),
        ({"label": "streak"}, "unknown label word"),
        ({"scanner": "nobody"}, "no user called nobody"),
        ({"dataset": "other"}, "no dataset called other"),
    ]:
        assert cause in lead.get(f"{STREAKS_API}/browse", query_string=query).json["message"]
    for query in ("order=key", "until=0"):
        assert lead.get(f"{STREAKS_API}/browse?{query}").status_code == 422
    assert (
        "min_score: Input should be"
        in logged_in(app, "lead").get("/projects/streaks/browse?min_score=7").text
    )


def test_candidates_come_by_exposure_and_only_changes_are_sent(lead, home):
    first = tonight(lead)
    assert grouped(first["night"]) == [[4], [1, 3, 2], [7]]
    assert tonight(lead, stamp=first["stamp"])["night"] is None
    set_verdicts(home, {5: 0.8})
    second = tonight(lead, stamp=first["stamp"])
    assert grouped(second["night"]) == [[4, 5], [1, 3, 2], [7]]
    answer(lead, [4], "keep"), act(lead, {"do": "exposure", "item": 2, "bad": True})
    night = tonight(lead, stamp=second["stamp"], unanswered=True, limit=1)["night"]
    assert (grouped(night), night["plausible"], night["unanswered"], night["more"]) == ([[5]], 3, 2, True)
    assert [(each["exposure"], each["count"]) for each in night["bad_exposures"]] == [
        (str(FIRST_EXPOSURE), 3)
    ]


def test_a_trailed_field_does_not_crowd_out_other_exposures(lead, home, monkeypatch):
    upload(lead, "night", [cutout_name(number, FIRST_EXPOSURE + 52) for number in range(40)], first_seed=50)
    set_verdicts(home, dict.fromkeys(range(8, 48), 1.0))
    night = tonight(lead, limit=20)["night"]
    assert [(len(each["tiles"]), each["count"]) for each in night["exposures"]] == [
        (12, 40),
        (1, 1),
        (3, 3),
        (1, 1),
    ]
    monkeypatch.setattr(candidates, "_RANKED", 10)
    assert tonight(lead)["night"]["capped"]
    marks = ({"do": "exposure", "item": item, "bad": True} for item in (8, 7))
    assert act(lead, *marks) == [None, "The name of item 7 gives no exposure."]
    night = tonight(lead)["night"]
    assert (grouped(night), night["capped"]) == ([[4], [1, 3, 2], [7]], False)


def test_keepers_export_with_times_and_coordinates(lead, api):
    answer(lead, [1, 2, 5, 6], "keep"), answer(lead, [3], "long"), answer(api("ann", "scanner"), [2], "ditch")
    act(lead, {"do": "exposure", "item": 5, "bad": True})
    rows = {row["name"]: row for row in read_rows(lead.get(f"{STREAKS_API}/datasets/night/keepers.csv").text)}
    assert rows.keys() == {NAMES[0], NAMES[5]}
    assert [
        rows[NAMES[0]][column] for column in ("start_utc", "end_utc", "ra1", "dec1", "dec2", "filter")
    ] == [
        *("2018-05-11T03:00:00.000", "2018-05-11T06:00:00.000"),
        *("10.5", "-5.25", "-5.3", "zr"),
    ]
    assert rows[NAMES[5]]["start_utc"] == "2019-09-28T02:24:00.000"


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_a_bundle_gives_the_pictures_it_can_and_says_why_not_the_rest(lead, home):
    upload(lead, "night", ["lost.jpg"], first_seed=50)
    max((home.path / "packs").glob("**/*.tar"), key=lambda pack: pack.stat().st_mtime_ns).unlink()
    good, lost, unknown = lead.get(f"{STREAKS_API}/pictures?items=1,8,99").json["pictures"]
    assert good["url"].startswith("data:image/jpeg;base64,/9j/")
    assert ("is damaged" in lost["problem"], "no item 99" in unknown["problem"]) == (True, True)
    assert not lead.get("/api/v1/projects/orbits/pictures?items=1").json["pictures"][0]["url"]


def test_lookalikes_are_of_one_kind_even_for_a_cutout_of_an_older_night(api, home):
    lead = api()
    kinds = ["satellite", "blank", "asteroid"] * 15
    files = [(f"{number}.jpg", simulate.example(kind, number).jpeg) for number, kind in enumerate(kinds)]
    upload(lead, "old", dict(files[:1]))
    with home.db.write() as session:
        session.execute(sa.delete(Embeddings))

    def like(item, **query):
        return walk(lead, f"{STREAKS_API}/items/{item}/lookalikes", **query)

    for part in (files[1:20], files[20:]):
        upload(lead, "night", dict(part))
        ranked = like(1, limit=7)
    assert (ranked[0], sorted(ranked)) == (1, list(range(1, 46)))
    assert Counter(kinds[item - 1] for item in ranked[:10])["satellite"] >= 8
    answer(lead, ranked[:10], "long")
    assert like(1, unlabelled=True) == ranked[10:]

    lead.post(f"{STREAKS_API}/campaigns", json={"datasets": ["night"], "size": 100, "seed": 1})

    def changes_of_kind(order):
        items = lead.post(f"{STREAKS_API}/campaigns/1/leases", json={"order": order}).json["items"]
        met = [kinds[int(item["item_id"]) - 1] for item in items]
        return sum(first != second for first, second in pairwise(met))

    assert changes_of_kind("likeness") < 0.7 * changes_of_kind("queue")
