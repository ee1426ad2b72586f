from dataclasses import replace

import pytest
from tests.orbit_support import APOPHIS, CERES, HEADER, ORBITS_API, catalogue
from tests.support import logged_in, read_rows

from skysieve.ensembles import models
from skysieve.ensembles.services import add_version
from skysieve_ml.orbits.ensemble import STARTER, Ensemble

ADDRESS = f"{ORBITS_API}/datasets/seen/follow-up"
FOLLOW = "orbits", "follow-up", "--dataset", "seen", "--years", 10, "--first-year", 2027
# Apophis's elements, for an object that is too small to be a PHA.
SMALL = APOPHIS.replace("99942 Apophis (2004 MN4)", "small").replace("19.09", "23")


@pytest.fixture
def seen(upload):
    upload("seen", HEADER.replace("H\n", "H,data_arc\n") + (APOPHIS + SMALL + CERES).replace("\n", ",20\n"))
    upload("seen", HEADER + APOPHIS.replace("99942 Apophis (2004 MN4)", "no arc"))


def names(lead, **limits):
    return sorted(row["designation"][:6] for row in lead.get(ADDRESS, query_string=limits).json["shortlist"])


def test_a_follow_up_lists_what_comes_close_with_its_range(cli, lead, upload, work):
    upload("seen", catalogue(30, 30)), upload("seen", HEADER + APOPHIS), upload("seen", "a,e,i\n1,0.2,3\n")
    assert lead.get(ADDRESS).status_code == 404
    cli("orbits", "follow-up", "--dataset", "seen", "--years", 1, "--first-year", 2027)
    lead.post(ADDRESS, json={"years": 10, "first_year": 2027})
    assert "Another 1 " in work()[-1]

    found = lead.get(ADDRESS, query_string={"distance_au": 0.001, "unknown": True}).json
    (row,) = found["shortlist"]
    assert (row["designation"], row["month"], row["pha"], row["h"]) == (APOPHIS[:24], "2029-04", True, 19.09)
    assert 0 < row["low_au"] <= row["distance_au"] == 0.00026 <= row["high_au"]
    assert sum(found["counts"]["Control"]) >= 30
    assert sum(found["counts"]["Control"][:3]) == 0
    table = cli("orbits", "shortlist", "--dataset", "seen", "--unknown", "--out", "-").stdout
    assert table == lead.get(f"{ORBITS_API}/datasets/seen/shortlist.csv?unknown=true").text
    assert "0.00026,2029-04" in table


def test_the_shortlists_limits_mean_what_they_say(app, cli, lead, seen):
    cli(*FOLLOW)
    assert (names(lead), lead.get(ADDRESS).json["unknown"]) == (["99942 "], 1)
    assert "unknown H or arc: 1" in cli("orbits", "shortlist", "--dataset", "seen", "--out", "-").stderr
    assert names(lead, unknown=True) == ["99942 ", "no arc"]
    assert names(lead, h=30, no_phas=True) == names(lead, h=30, paper=True) == ["small"]
    assert names(lead, beyond_au=0.05) == ["(1) Ce"]
    assert lead.get(ADDRESS, query_string={"beyond_au": 0.05, "distance_au": 0.02}).status_code == 422

    typed = "/projects/orbits/follow-up?dataset=seen&distance_au=&h=30&no_phas=on&download=1"
    downloaded = read_rows(logged_in(app, "lead").get(typed, follow_redirects=True).text)
    assert [row["designation"] for row in downloaded] == ["small"]


def test_one_command_follows_any_versions_flags_and_writes_every_orbit(home, project, cli, seen, tmp_path):
    starter = Ensemble.read(STARTER)
    (folder := tmp_path / "blind").mkdir()
    replace(starter, hoi=[*starter.hoi[:-1], starter.hoi[-1] - 50]).write(folder)
    with home.db.write() as session:
        stored = home.storage.write_ensemble(folder)
        add_version(
            session, project, models.Ensemble(folder=stored, recipe="risk", thresholds={}, outcome="")
        )
    for version, flagged in ((1, ["0", "1", "1", "1"]), (2, ["0"] * 4)):
        cli(
            *FOLLOW,
            "--version",
            version,
            "--out",
            tmp_path / "all.csv",
            "--shortlist",
            tmp_path / "short.csv",
        )
        rows = read_rows((tmp_path / "all.csv").read_text())
        assert sorted(row["flagged"] for row in rows) == flagged
        assert (rows[-1]["designation"], rows[-1]["control"], rows[-1]["low_au"]) == ("(1) Ceres", "1", "")
        assert read_rows((tmp_path / "short.csv").read_text()) == []  # Apophis is a PHA
    assert "no ensemble version 3" in cli(*FOLLOW, "--version", 3, status=1).stderr


def test_a_follow_up_labels_a_set_until_a_person_or_a_withdrawal_says_otherwise(
    cli, lead, upload, seen, work, training_labels
):
    assert lead.post(f"{ADDRESS}/labels").status_code == 404
    upload("seen", "", "name,hazard\nno arc,benign\n")
    before = training_labels()
    cli(*FOLLOW)
    assert "3 objects impactor and 0 benign" in cli("orbits", "label", "--dataset", "seen").stdout
    cli("orbits", "follow-up", "--dataset", "seen", "--first-year", 2027)
    assert "3 objects impactor and 1 benign" in cli("orbits", "label", "--dataset", "seen").stdout
    assert "changed 0 labels" in cli("orbits", "label", "--dataset", "seen").stdout
    assert {key: label[:2] for key, label in training_labels().items()} == {
        "99942": ("impactor", False),
        "small": ("impactor", False),
        "1": ("benign", False),
        "no arc": ("benign", False),
    }
    lead.delete(f"{ADDRESS}/labels")
    work()
    assert training_labels() == before
    assert "Withdrew 0 of" in cli("orbits", "label", "--dataset", "seen", "--withdraw").stdout


@pytest.mark.parametrize("method", ["DELETE", "POST"])
def test_a_withdrawn_object_leaves_the_shortlist_and_its_label_can_be_taken_back(
    cli, lead, upload, work, method
):
    upload("seen", HEADER + SMALL)
    sent = upload("seen", HEADER + APOPHIS)
    upload("other", HEADER + APOPHIS.replace("0.922", "0.923"))
    cli(*FOLLOW), cli("orbits", "label", "--dataset", "seen")
    lead.post(f"{ORBITS_API}/imports/{sent['import_id']}/withdraw")
    assert names(lead, unknown=True, h=30) == ["small"]
    lead.open(f"{ADDRESS}/labels", method=method)
    work()
    assert [row["label"] for row in lead.get(f"{ORBITS_API}/objects?q=Apophis").json["results"]] == [None]
