"""Answers, rulings, gold marks and programs' labels, one case at a time."""

import uuid

import pytest
from tests.app.uploading import exported, upload
from tests.scanning import act, answer
from tests.scanning import upload as upload_and_score
from tests.support import STREAKS_API, noise, read_rows

from skysieve.labels.services import infer
from skysieve.projects.services import set_member

K, B = ("real", "short", "keep"), ("bogus", "ditch")
KEPT, BOGUS = "a.jpg,real,short,keep", "a.jpg,bogus,,ditch"


@pytest.fixture
def lead(api):
    client = api()
    upload_and_score(client, "night", {"a.jpg": noise(1), "b.jpg": noise(2), "c.jpg": noise(3)})
    return client


def votes(lead):
    rows = read_rows(lead.get(f"{STREAKS_API}/votes.csv").text)
    return [(row["voter"], row["rb"], row["reason"], row["ruling"]) for row in rows]


def tile(client):
    return client.get(f"{STREAKS_API}/items/1/details").json["tile"]


def do(client, what, **fields):
    key = uuid.uuid4().hex
    assert act(client, {"do": what, "key": key, "item": 1, **fields}) == [None]
    return key


def undo(client, key):
    return act(client, {"do": "undo", "key": key})[0]


def test_a_whole_answer_replaces_the_vote_and_its_reason(lead):
    for first in (K, B):
        answer(lead, [1], *first, replace=True)
        answer(lead, [1], "real", replace=True)
        assert exported(lead) == ["a.jpg,real,,"]
    answer(lead, [1], *B, reason="ghost", replace=True)
    answer(lead, [1], *B, replace=True)
    assert votes(lead) == [("lead", "bogus", "", "0")]


def test_a_program_can_still_answer_one_question_at_a_time(lead):
    answer(lead, [1], "short")
    answer(lead, [1], "ditch")
    assert exported(lead) == ["a.jpg,real,short,ditch"]


def test_corrections_stand_when_a_table_is_sent_again_and_the_report_says_so(lead):
    table = "name,label\na.jpg,keep\nb.jpg,keep\nc.jpg,keep\n"
    upload(lead, {}, table)
    answer(lead, [1], *B, replace=True, ruling=True)
    answer(lead, [2], "real", replace=True)
    report = upload(lead, {}, table).json["labels"]
    assert exported(lead) == [BOGUS, "b.jpg,real,,", "c.jpg,real,short,keep"]
    assert [ruling for *_, ruling in votes(lead)] == ["1", "0", "0"]
    assert (report["changed"], report["unchanged"], report["differing"]) == (0, 1, 2)
    assert report["differences"][0] == {
        "name": "a.jpg",
        "reason": "line 2: it says keep, but the answer bogus stands",
    }
    assert "In 2 rows, a ruling or an answer given on a page says otherwise" in report["remarks"][0]


def test_tables_can_dispute_a_persons_answer_but_not_outvote_it(lead, api):
    answer(api("ann", "scanner"), [1], *K, replace=True)
    for uploader in (lead, api("lena", "lead")):
        assert upload(uploader, {}, "name,label\na.jpg,bogus\n").json["labels"]["differing"] == 1
        assert (tile(lead)["words"], tile(lead)["disputed"]) == ([], True)


def test_an_imports_report_says_whether_an_answer_stands_ties_or_is_outvoted(lead, api):
    ann, bob, cy = (api(name, "scanner") for name in ("ann", "bob", "cy"))
    answer(ann, [1, 2, 3], *K, replace=True)
    answer(bob, [2], *K, replace=True)
    for scanner in (bob, cy):
        answer(scanner, [3], *B, replace=True)
    report = upload(lead, {}, "name,label\na.jpg,bogus\nb.jpg,bogus\nc.jpg,bogus\n").json["labels"]
    assert [each["reason"] for each in report["differences"]] == [
        "line 2: it says bogus, but an answer says keep, and the item is tied",
        "line 3: it says bogus, but the answer keep stands",
        "line 4: it says bogus, and an answer says keep, but other answers make the label bogus",
    ]
    assert (report["differing"], report["tied"], tile(lead)["disputed"]) == (3, 1, True)
    assert "1 item tied" in report["remarks"][1] and "stands" not in " ".join(report["remarks"])


def test_a_plain_vote_neither_inherits_nor_changes_its_authors_ruling(lead, api, home, project):
    lena = api("lena", "lead")
    ruling = answer(lena, [1], *K, replace=True, ruling=True)
    answer(lena, [1], "long", replace=True)
    assert exported(lead) == [KEPT]
    with home.db.write() as session:
        set_member(session, project, "lena", "scanner")
    answer(lena, [1], *B, replace=True)
    assert "Only a lead" in undo(lena, ruling)
    assert exported(lead) == [KEPT]
    assert votes(lead) == [("lena", "bogus", "", "0"), ("lena", "real", "", "1")]


def test_gold_takes_the_leads_own_answer_and_leaves_no_ruling_behind(lead, api):
    for name in ("ann", "bo", "cy"):
        answer(api(name, "scanner"), [1], *K, replace=True)
    answer(lead, [1], *B, replace=True)
    before = exported(lead), votes(lead), tile(lead)
    gold = do(lead, "gold", gold=True)
    assert (exported(lead), tile(lead)["gold"]) == ([BOGUS], True)
    undo(lead, gold)
    assert (exported(lead), votes(lead), tile(lead)) == before
    do(lead, "gold", gold=True)
    do(lead, "gold", gold=False)
    assert (exported(lead), votes(lead), tile(lead)) == before


def test_gold_does_not_overwrite_a_ruling(lead):
    answer(lead, [1], *K, ruling=True)
    (refusal,) = act(lead, {"do": "gold", "key": "g", "item": 1, "gold": True, "words": B})
    assert "ruling is" in refusal
    do(lead, "gold", gold=True)
    do(lead, "gold", gold=False)
    assert (exported(lead), tile(lead)["ruled"]) == ([KEPT], True)


def test_any_lead_withdraws_a_ruling_and_its_campaign_wants_votes_again(lead, api):
    ann, lena = api("ann", "scanner"), api("lena", "lead")
    lead.post(f"{STREAKS_API}/campaigns", json={"datasets": ["night"], "size": 3, "votes": 3})
    answer(lena, [1], *B, ruling=True)
    do(lena, "gold", gold=True)
    assert "Only a lead" in act(ann, {"do": "withdraw_ruling", "key": "w", "item": 1})[0]
    withdrawal = do(lead, "withdraw_ruling")
    assert (tile(lead)["ruled"], tile(lead)["gold"], tile(ann)["blind"]) == (False, False, True)
    undo(lead, withdrawal)
    assert (tile(lead)["ruled"], tile(lead)["gold"]) == (True, True)


def test_a_programs_label_is_drawn_blind_and_gives_way_to_any_person(lead, api, home, project):
    with home.db.write() as session:
        assert [infer(session, project, "known objects", {1: ["keep"]}) for _ in range(2)] == [1, 0]
    assert exported(lead) == [KEPT]
    drawn = lead.post(f"{STREAKS_API}/campaigns", json={"datasets": ["night"], "size": 3}).json["campaign"]
    ann = api("ann", "scanner")
    assert (drawn["size"], tile(ann)["blind"], tile(ann)["words"]) == (3, True, [])
    key = answer(ann, [1], *B, replace=True)
    assert (exported(lead), tile(lead)["disputed"]) == ([BOGUS], False)
    undo(ann, key)
    assert exported(lead) == [KEPT]
    with home.db.write() as session:
        infer(session, project, "known objects", {1: []})
    assert exported(lead) == []
