from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
import sqlalchemy as sa
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from tests.scanning import FIRST_EXPOSURE, act, answer, cutout_name, upload
from tests.support import STREAKS_API, logged_in, read_rows

from skysieve.accounts.services import get_user
from skysieve.campaigns import handout
from skysieve.campaigns.models import Campaign, Draw
from skysieve.campaigns.progress import recount
from skysieve.core.database import now
from skysieve.items.models import Item
from skysieve.labels import services
from skysieve.labels.models import Label
from skysieve.streaks.questions import STREAKS
from skysieve.training.snapshots import gather

ITEMS = range(1, 13)
CAMPAIGN = f"{STREAKS_API}/campaigns/1"


@pytest.fixture
def lead(api):
    """Items 1 to 4 share an exposure, 5 to 8 the next, and so on."""
    client = api()
    upload(client, "night", [cutout_name(item, FIRST_EXPOSURE + (item - 1) // 4) for item in ITEMS])
    return client


@pytest.fixture
def scanners(api):
    return [api(name, "scanner") for name in ("ann", "bo", "cy")]


def draw(lead, **options):
    response = lead.post(f"{STREAKS_API}/campaigns", json={"datasets": ["night"], "size": 100, **options})
    return response.json["campaign"]


def leases(client, count=100):
    return client.post(f"{CAMPAIGN}/leases", json={"count": count}).json


def held(client, count=100):
    return [int(item["item_id"]) for item in leases(client, count)["items"]]


def details(client, item):
    return client.get(f"{STREAKS_API}/items/{item}/details").json


def trained(home, project):
    return {example.id: set(example.words) for example in gather(home, project, 1).labelled}


@pytest.mark.parametrize("votes", [1, 2])
def test_scanners_working_at_once_give_each_item_the_votes_asked_for(lead, scanners, votes):
    draw(lead, votes=votes)

    def work(client):
        done = []
        while items := held(client, 2):
            answer(client, items[:1], "bogus")
            done.append(items[0])
        return done

    with ThreadPoolExecutor() as threads:
        done = list(threads.map(work, scanners))
    assert Counter(item for items in done for item in items) == dict.fromkeys(ITEMS, votes)
    assert all(len(set(items)) == len(items) for items in done)
    assert lead.get(CAMPAIGN).json["done"] == 12


def test_a_lease_runs_out_and_a_late_label_still_counts(lead, scanners, monkeypatch):
    ann, bo, _ = scanners
    draw(lead)
    items = held(ann)
    assert held(ann) == items
    assert (held(bo), leases(bo)["held_by_others"]) == ([], 12)
    monkeypatch.setattr(handout, "now", lambda: now() + handout.LEASE + timedelta(seconds=1))
    assert held(bo) == items
    answer(ann, items[:1], "keep")
    assert (held(ann), held(bo)) == ([], items[1:])


def test_a_closed_page_gives_back_its_items_unless_another_page_has_renewed_them(lead, scanners):
    ann, bo, _ = scanners
    draw(lead)
    for until, freed in [(leases(ann)["until"], 0), (leases(ann)["until"], 12)]:
        assert ann.post(f"{CAMPAIGN}/leases/release", json={"until": until}).status_code == 204
        assert len(held(bo)) == freed


def test_a_skip_is_no_label_and_frees_the_item_for_others(lead, scanners):
    ann, bo, _ = scanners
    draw(lead)
    first, second, *rest = held(ann)
    skips = [{"do": "skip", "campaign": 1, "item": item} for item in (first, second)]
    act(ann, *skips, *skips)
    key = answer(ann, rest, "bogus")
    assert held(bo, 1) == [first]
    assert [leases(ann)[name] for name in ("items", "skipped", "votes_wanted")] == [[], 2, 2]
    act(ann, {"do": "unskip_all", "campaign": 1}, {"do": "undo", "key": key})
    assert held(ann) == [second, *rest]


def test_campaigns_are_listed_drawn_and_closed_through_the_api(lead, app, monkeypatch):
    assert draw(lead, size=5, strategy="random")["size"] == 5
    draw(lead)
    page = lead.get(f"{STREAKS_API}/campaigns?limit=1").json
    assert lead.get(f"{STREAKS_API}/campaigns?cursor={page['next_cursor']}").json["results"][0]["id"] == "2"
    monkeypatch.setattr("skysieve.campaigns.pages._PAGE", 1)
    pages = [
        logged_in(app, "lead").get(f"/projects/streaks/campaigns{rest}").text for rest in ("", "/before/2")
    ]
    assert [('/before/2">Older' in text, "<strong>Campaign 1<" in text) for text in pages] == [
        (True, False),
        (False, True),
    ]
    first = lead.get(f"{CAMPAIGN}/draws?limit=3").json
    drawn = first["results"] + lead.get(f"{CAMPAIGN}/draws?cursor={first['next_cursor']}").json["results"]
    assert [(int(each["item_id"]), each["band"]) for each in drawn] == [
        (item, "random") for item in held(lead)
    ]
    assert lead.patch(CAMPAIGN, json={"closed": True}).json["closed"]
    assert (leases(lead)["closed"], held(lead)) == (True, [])


def test_a_review_asks_again_and_counts_a_confirmation(lead, scanners, home):
    ann = scanners[0]
    draw(lead)
    answer(ann, ITEMS, "bogus")
    with home.db.write() as session:
        session.get(Campaign, 1).after_label = session.scalar(sa.select(sa.func.max(Label.id)))
        session.flush()
        recount(session, Draw.campaign_id == 1)
    first, second, *rest = held(ann)
    assert (len(rest), details(ann, first)["tile"]["blind"]) == (10, True)
    keys = answer(ann, [first], "bogus"), answer(ann, [second], "keep")
    assert (held(ann), details(ann, first)["tile"]["blind"]) == (rest, False)
    act(ann, *({"do": "undo", "key": key} for key in keys))
    assert held(ann) == [*rest, first, second]


def test_a_scanner_is_blind_to_a_drawn_item_until_they_answer(lead, scanners, app, home):
    with home.db.write() as session:
        session.get(Item, 1).meta = {"kind": "satellite", "length": 9.0}
    ann, bo, _ = scanners
    draw(lead, votes=2)
    answer(ann, [1], "keep")
    act(ann, {"do": "note", "item": 1, "text": "surely real"})

    def visible():
        seen = details(bo, 1)
        by_label = bo.get(f"{STREAKS_API}/browse?scanner=ann").json["results"]
        page = logged_in(app, "bo").get("/projects/streaks/items/1").text
        parts = seen["scores"], seen["history"], seen["notes"], by_label, seen["tile"]["score"] is not None
        assert seen["meta"]["length"] == 9
        return {*map(bool, parts), bool(seen["tile"]["words"]), "kind" in seen["meta"], "surely real" in page}

    assert visible() == {False}
    answer(bo, [1], "keep")
    assert visible() == {True}


def test_a_tie_trains_nothing_until_a_ruling_which_outweighs_any_number(lead, scanners, home, project):
    ann, bo, cy = scanners

    def in_state(state):
        return [tile["item_id"] for tile in lead.get(f"{STREAKS_API}/browse?state={state}").json["results"]]

    answer(ann, [1], "keep"), answer(bo, [1], "bogus")
    assert (trained(home, project), in_state("disputed")) == ({}, ["1"])
    answer(cy, [1], "bogus")
    assert (in_state("disputed"), in_state("contested")) == ([], ["1"])
    ruling = {"do": "label", "key": "k", "answers": [{"item": 1, "words": ["keep"]}], "ruling": True}
    assert act(ann, ruling) == ["Only a lead of streaks can do that."]
    key = answer(lead, [1], "long", ruling=True)
    assert (trained(home, project), in_state("contested")) == ({1: {"real", "long", "ditch"}}, [])
    act(lead, {"do": "undo", "key": key})
    assert trained(home, project) == {1: {"bogus", "ditch"}}


def test_gold_is_slipped_in_and_scored_by_the_first_answer(lead, scanners, home, project):
    ann, bo, cy = scanners
    gold = {"do": "gold", "key": "g", "item": 1, "gold": True}
    assert "Label it first" in act(lead, gold)[0]
    answer(cy, [1], "keep")
    assert (act(ann, gold), act(lead, gold, gold)) == (["Only a lead of streaks can do that."], [None, None])
    assert draw(lead, gold=1, votes=2)["size"] == 11
    assert sorted(held(ann)) == sorted(held(bo)) == list(ITEMS)
    assert details(ann, 1)["tile"] == details(ann, 2)["tile"] | {"item_id": "1", "name": cutout_name(1)}
    answer(ann, [1], "bogus"), answer(ann, [1], "long"), answer(bo, [1], "bogus"), answer(bo, [1], "keep")
    assert 1 not in held(ann)
    assert trained(home, project) == {1: {"real", "short", "keep"}}
    scores = lead.get(f"{STREAKS_API}/agreement").json["scanners"]
    assert [(each["gold_right"], each["gold"]) for each in scores] == [(0, 1), (0, 1), (0, 0), (0, 0)]


def test_agreement_leaves_out_ones_own_vote_and_outlasts_membership(lead, scanners, app):
    ann, bo, cy = scanners
    for client in (bo, cy):
        answer(client, [1, 2, 3, 4], "keep"), answer(client, [5, 6, 7, 8, 9, 10], "bogus")
    answer(ann, [1, 2, 3, 5, 6], "keep"), answer(ann, [4, 7, 8, 9, 10, 11], "bogus")
    assert [each["name"] for each in ann.get(f"{STREAKS_API}/agreement").json["scanners"]] == ["ann"]
    logged_in(app, "lead").post("/projects/streaks/members/ann/remove")
    hers, his, _ = lead.get(f"{STREAKS_API}/agreement").json["scanners"]
    assert (hers["votes"], hers["compared"], hers["agreed"]) == (11, 10, 7)
    assert hers["questions"]["rb"] == {
        "counts": {"real": {"real": 3, "bogus": 1}, "bogus": {"real": 2, "bogus": 4}},
        "kappa": pytest.approx(0.4),
    }
    assert (his["compared"], his["agreed"]) == (7, 7)
    assert len(read_rows(lead.get(f"{STREAKS_API}/labels.csv").text)) == 11


def test_a_bad_exposure_leaves_training_and_campaigns_until_it_is_restored(lead, scanners, home, project):
    ann = scanners[0]
    answer(ann, [1, 5], "keep")
    draw(lead)
    held(ann)
    act(ann, {"do": "exposure", "item": 2, "bad": True}, {"do": "exposure", "item": 3, "bad": True})
    examples = gather(home, project, 1)
    assert [example.id for example in examples.labelled] == [5]
    assert all(example.id > 4 for example in examples.sample)
    assert (sorted(held(ann)), draw(lead)["size"]) == (list(range(6, 13)), 7)
    act(ann, {"do": "exposure", "item": 4, "bad": False})
    assert (set(trained(home, project)), len(held(ann))) == ({1, 5}, 10)


def test_a_reason_goes_with_its_answer_and_a_refusal_stops_nothing_else(lead):
    def reason():
        return details(lead, 1)["history"][0]["reason"]

    answer(lead, [1], "bogus", reason="ghost"), answer(lead, [1], "bogus")
    assert reason() == "ghost"
    key = answer(lead, [1], "keep")
    assert reason() is None
    wrong = {"do": "label", "key": "k", "answers": [{"item": 2, "words": ["keep"]}], "reason": "ghost"}
    assert act(lead, wrong, {"do": "undo", "key": key}) == ["'ghost' is not a reason for keep", None]
    assert (reason(), details(lead, 2)["history"]) == ("ghost", [])


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_actions_held_for_one_person_are_not_taken_from_another(lead):
    body = {"author": "7-2020", "actions": [{"do": "note", "item": 1, "text": "x"}]}
    assert lead.post(f"{STREAKS_API}/actions", json=body).status_code == 409
    assert not details(lead, 1)["notes"]


def test_withdrawing_goes_in_chunks_and_never_revives_what_was_withdrawn(lead, home, project, monkeypatch):
    monkeypatch.setattr(services, "chunked", lambda ids: (ids[at : at + 5] for at in range(0, len(ids), 5)))
    keys = [answer(lead, ITEMS[:3], "long"), answer(lead, ITEMS, "keep"), answer(lead, ITEMS[:7], "bogus")]
    with home.db.read() as session:
        _, second, third = (services.find_submission(session, get_user(session, "lead"), key) for key in keys)
    assert [len(services.withdraw(home, project, each)) for each in (second, third, third)] == [5, 7, 0]
    assert trained(home, project) == {item: {"real", "long", "ditch"} for item in ITEMS[:3]}


def test_an_answer_outlives_the_import_that_it_agreed_with(lead, home, project):
    with home.db.write() as session:
        imported = services.open_submission(session, project, get_user(session, "lead"), "table", "import")
        services.record(session, project, imported, dict.fromkeys([1, 2], ("bogus",)))
    answer(lead, [1], "bogus")
    services.withdraw(home, project, imported)
    assert trained(home, project) == {1: {"bogus", "ditch"}}


def test_any_run_of_answers_undos_and_resends_leaves_the_last_answer_that_stands(lead, home):
    runs = iter(range(1000))

    @settings(max_examples=12, suppress_health_check=list(HealthCheck))
    @given(st.lists(st.none() | st.sampled_from(STREAKS.choices), min_size=1, max_size=8), st.data())
    def check(steps, data):
        run, actions, standing = next(runs), [], []
        for number, choice in enumerate(steps):
            if choice:
                standing.append((f"{run}-{number}", choice.words))
                answers = [{"item": 1, "words": choice.words}]
                actions.append({"do": "label", "key": standing[-1][0], "answers": answers})
            elif standing:
                actions.append({"do": "undo", "key": standing.pop()[0]})
        if actions:
            act(lead, *actions)
            rows = count_rows()
            act(lead, *actions[data.draw(st.integers(0, len(actions) - 1)) :])
            assert count_rows() == rows
        assert details(lead, 1)["tile"]["words"] == sorted(standing[-1][1] if standing else [])
        for key, _ in standing:
            act(lead, {"do": "undo", "key": key})

    def count_rows():
        with home.db.read() as session:
            return session.scalar(sa.select(sa.func.count(Label.id)))

    check()
