"""What a night's page and the dashboard may claim."""

import re

import pytest
import sqlalchemy as sa
from tests.scanning import FIRST_EXPOSURE, act, answer, cutout_name, set_verdicts, upload
from tests.support import STREAKS_API, logged_in, read_rows

from skysieve.ensembles.models import Ensemble, Score
from skysieve.items.models import Item
from skysieve.labels.services import infer
from skysieve.review.dashboard.models import CompletenessMeasurement
from skysieve.review.suspects.models import Suspect
from skysieve.training.snapshots import freeze, gather

NIGHT_PAGE = "/projects/streaks/dashboard/nights/night"
IMPLANTS = {"implants": 1000, "lengths_px": [], "peaks_sigma": [], "shares": [], "per_cell": 1}


@pytest.fixture
def lead(api, home):
    """A night of 40 cutouts, each in an exposure of its own, of which the first ten passed."""
    client = api()
    upload(client, "night", [cutout_name(number, FIRST_EXPOSURE + number) for number in range(40)])
    set_verdicts(home, {item: 0.9 if item <= 10 else 0.1 for item in range(1, 41)})
    with home.db.write() as session:
        session.execute(sa.update(Score).values(verdict=sa.case((Score.item_id <= 10, 0.9), else_=0.1)))
    return client


@pytest.fixture
def read(app, lead):
    """A page's words."""
    client = logged_in(app, "lead")
    return lambda address: " ".join(re.sub(r"<[^>]*>", " ", client.get(address).text).split())


def quality(lead):
    return lead.get(f"{STREAKS_API}/datasets/night/quality").json


def counts(share):
    return share and (share["hits"], share["total"])


def measure(home, ensemble_id, found):
    with home.db.write() as session:
        keys = {"dataset_id": 1, "ensemble_id": ensemble_id}
        session.add(
            CompletenessMeasurement(**keys, implants=IMPLANTS | {"found": found}, known={"objects": []})
        )


def test_a_labelled_night_has_rates_which_a_campaign_on_its_leftovers_only_completes(lead, read):
    answer(lead, [*range(2, 12)], "keep"), answer(lead, range(12, 38), "bogus")
    found = quality(lead)
    assert (counts(found["false_positive_rate"]), counts(found["miss_rate"])) == ((0, 26), (1, 10))
    lead.post(f"{STREAKS_API}/campaigns", json={"datasets": ["night"], "size": 4})
    answer(lead, [1, 38, 39, 40], "bogus")
    assert (counts(quality(lead)["false_positive_rate"]), quality(lead)["campaigns"]) == ((1, 30), [])
    page = read(NIGHT_PAGE)
    assert "3.33%: 1 of 30 (0.0844% to 17.2%)" in page
    assert "10%: 1 of 10 (0.253% to 44.5%)" in page
    assert "25%" not in page + read("/projects/streaks/dashboard")


def test_labels_on_the_candidates_alone_give_false_positives_but_no_miss_rate(lead, read):
    answer(lead, [1, 2, 3], "keep"), answer(lead, [4], "bogus"), answer(lead, [5], "real")
    assert (quality(lead)["false_positive_rate"], quality(lead)["miss_rate"]) == (None, None)
    assert "cover 4 of the 10 items that passed" in read(NIGHT_PAGE)
    answer(lead, range(5, 10), "keep"), act(lead, {"do": "exposure", "item": 10, "bad": True})
    assert (counts(quality(lead)["false_positive_rate"]), quality(lead)["miss_rate"]) == ((2, 32), None)


def test_half_a_night_gives_rates_unless_it_was_drawn_by_score(lead):
    answer(lead, [1, 2, 3, 4, 11], "keep"), answer(lead, [5, *range(12, 26)], "bogus")
    assert (counts(quality(lead)["false_positive_rate"]), counts(quality(lead)["miss_rate"])) == (
        (1, 15),
        (1, 5),
    )
    lead.post(f"{STREAKS_API}/campaigns", json={"datasets": ["night"], "size": 4})
    assert (quality(lead)["false_positive_rate"], quality(lead)["miss_rate"]) == (None, None)


def test_labels_that_contradict_the_implants_come_first(lead, read, home, project):
    measure(home, project.ensemble_id, 940)
    answer(lead, range(1, 11), "keep"), answer(lead, range(11, 41), "bogus")
    assert "contradict" not in read(NIGHT_PAGE)
    answer(lead, range(11, 41), "keep")
    assert quality(lead)["contradicted"]
    for page in map(read, (NIGHT_PAGE, "/projects/streaks/dashboard")):
        assert page.index("missed 30 of the 40 items labelled keep") < page.index("94%: 940 of 1,000")
        assert "figure to quote" not in page


def test_completeness_follows_a_roll_back(lead, read, home, project, cli):
    with home.db.write() as session:
        starter = session.get(Ensemble, project.ensemble_id)
        same = {
            name: getattr(starter, name)
            for name in ("project_id", "folder", "recipe", "thresholds", "outcome")
        }
        session.add(second := Ensemble(version=2, **same))
    measure(home, starter.id, 800), measure(home, second.id, 940)
    for version, shown, gone in ((2, "940 of", "800 of"), (1, "800 of", "940 of")):
        assert lead.post(f"{STREAKS_API}/ensembles/{version}/promote").status_code < 300
        assert shown in read(NIGHT_PAGE)
        assert gone not in read(NIGHT_PAGE)


def test_implants_are_never_a_night_a_default_a_candidate_or_a_keeper(lead, read, app, home):
    upload(lead, "night", ["stray.jpg"], first_seed=50)
    upload(lead, "implants", ["a.jpg", "b.jpg"], first_seed=60)
    set_verdicts(home, dict.fromkeys((41, 42, 43), 0.99))
    with home.db.write() as session:
        session.execute(sa.update(Item).where(Item.id > 40).values(meta={"implanted_in": 1}))
    answer(lead, [1, 41, 42, 43], "keep")
    tonight = lead.get(f"{STREAKS_API}/tonight").json
    assert (tonight["dataset"], tonight["newest"], tonight["night"]["plausible"]) == ("night", "night", 10)
    assert lead.get(f"{STREAKS_API}/tonight?dataset=implants").json["night"]["plausible"] == 0
    keepers = (lead.get(f"{STREAKS_API}/datasets/{name}/keepers.csv").text for name in ("night", "implants"))
    assert [len(read_rows(text)) for text in keepers] == [1, 0]
    assert "Latest: night" in read("/projects/streaks/dashboard")
    assert "made these items up" in read("/projects/streaks/dashboard/nights/implants")
    form = logged_in(app, "lead").get("/projects/streaks/campaigns").text
    assert re.findall(r'value="(night|implants)" selected', form) == ["night"]


def test_a_label_that_a_review_confirmed_is_suspect_no_more(lead, api, home, project):
    answer(lead, [1, 2, 3], "keep")
    with home.db.write() as session:
        doubted = {"project_id": project.id, "words": {"real", "short", "keep"}, "word": "keep"}
        session.add_all(Suspect(item_id=item, doubt=1 / item, **doubted) for item in (1, 2, 3))

    def suspects():
        return [int(each["item_id"]) for each in lead.get(f"{STREAKS_API}/suspects").json["results"]]

    lead.post(f"{STREAKS_API}/suspects/review", json={"size": 2})
    answer(api("ann", "scanner"), [1], "keep")
    assert suspects() == [3]
    lead.patch(f"{STREAKS_API}/campaigns/1", json={"closed": True})
    assert suspects() == [2, 3]


def test_gold_is_right_only_with_the_whole_answer(lead, api):
    for item, word in {1: "bogus", 2: "long", 3: "long"}.items():
        answer(lead, [item], word, ruling=True)
        assert act(lead, {"do": "gold", "key": f"gold-{item}", "item": item, "gold": True}) == [None]
    ann = api("ann", "scanner")
    answer(ann, [1, 2], "ditch"), answer(ann, [3], "long")
    (record,) = ann.get(f"{STREAKS_API}/agreement").json["scanners"]
    assert (record["gold"], record["gold_right"]) == (3, 1)


def test_a_two_vote_campaign_shows_the_votes_that_are_in(lead, read):
    lead.post(f"{STREAKS_API}/campaigns", json={"datasets": ["night"], "size": 40, "votes": 2})
    answer(lead, range(1, 41), "bogus")
    assert "40 of 80 votes in" in read("/projects/streaks/campaigns")
    assert lead.get(f"{STREAKS_API}/campaigns/1").json["votes_wanted"] == 40


def test_a_version_made_for_a_new_seeing_is_not_judged_on_labels_that_trained(lead, home, project, cli):
    def judged(version):
        held_out = lead.get(f"{STREAKS_API}/ensembles/{version}/held-out").json
        return bool(held_out.get("tables"))

    answer(lead, range(1, 41), "bogus")
    with home.db.write() as session:
        session.execute(sa.update(Item).values(split="train"))
    freeze(home, project, gather(home, project, seed=0))
    cli("project", "set", "streaks", "--seeing", "3", "--pixel-scale", "1")
    assert (judged(1), judged(2)) == (True, False)


def test_a_programs_labels_give_a_campaign_no_rates(lead, home, project):
    lead.post(f"{STREAKS_API}/campaigns", json={"datasets": ["night"], "size": 40, "strategy": "random"})
    with home.db.write() as session:
        infer(session, project, "known objects", {item: ["keep"] for item in range(1, 6)})
    assert quality(lead)["campaigns"] == []
    answer(lead, range(6, 11), "bogus")
    assert [each["precision"]["value"] for each in quality(lead)["campaigns"]] == [0]
