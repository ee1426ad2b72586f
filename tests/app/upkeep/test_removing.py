"""Campaigns of deleted datasets, and removing campaigns and projects."""

import shutil
import threading

import pytest
import sqlalchemy as sa
from tests.scanning import answer, cutout_name, stored_labels, upload
from tests.support import STREAKS_API, noise, write_files

from skysieve.ensembles.models import Ensemble
from skysieve.projects.services import get_project
from skysieve.transfer.watching.nights import Intake

CAMPAIGNS, ZOO = f"{STREAKS_API}/campaigns", "/api/v1/projects/zoo"


@pytest.fixture
def lead(api):
    lead = api()
    upload(lead, "a", [cutout_name(number) for number in range(6)])
    upload(lead, "b", [cutout_name(6)], first_seed=6)
    return lead


def closed(lead):
    return [campaign["closed"] for campaign in lead.get(CAMPAIGNS).json["results"]]


def make_project(lead, name="zoo"):
    return lead.post("/api/v1/projects", json={"name": name, "classes": ["cat", "dog"]})


def test_campaigns_stay_closed_while_a_dataset_is_deleted_and_then_are_as_they_were(lead):
    for datasets in (["a"], ["a"], ["a", "b"]):
        lead.post(CAMPAIGNS, json={"datasets": datasets, "size": 1})
    lead.patch(f"{CAMPAIGNS}/2", json={"closed": True})
    lead.delete(f"{STREAKS_API}/datasets/a"), lead.delete(f"{STREAKS_API}/datasets/b")
    assert "Restore it" in lead.patch(f"{CAMPAIGNS}/1", json={"closed": False}).json["message"]
    assert closed(lead) == [True, True, True]
    lead.post(f"{STREAKS_API}/datasets/a/restore")
    assert closed(lead) == [False, True, True]
    lead.post(f"{STREAKS_API}/datasets/b/restore")
    assert closed(lead) == [False, True, False]


def test_a_removed_campaign_leaves_its_labels_and_frees_its_other_items(lead, home):
    lead.post(CAMPAIGNS, json={"datasets": ["a"], "size": 6})
    lead.post(f"{CAMPAIGNS}/1/leases", json={"count": 3})
    answer(lead, ["1"], "keep")
    labels = stored_labels(home)
    assert lead.delete(f"{CAMPAIGNS}/1").status_code == 204
    assert (closed(lead), stored_labels(home)) == ([], labels)
    assert lead.post(CAMPAIGNS, json={"datasets": ["a"], "size": 6}).json["campaign"]["size"] == 5


def test_a_removed_project_is_gone_for_everyone_and_its_name_is_free(api, lead, cli):
    boss = api("boss", "admin")
    make_project(lead)
    upload(lead, "pets", {"a.jpg": noise(1)}, project="zoo")
    assert lead.delete(ZOO).status_code == 204
    for client in (lead, boss):
        assert [each["name"] for each in client.get("/api/v1/projects").json["results"]] == [
            "streaks",
            "orbits",
        ]
    assert "no project" in cli("labels", "export", "--project", "zoo", "--out", "-", status=1).stderr
    assert make_project(lead).status_code == 201
    assert lead.get(f"{ZOO}/datasets").json["results"] == []
    cli("verify")


def test_a_default_project_or_one_that_trains_another_is_not_removed(lead):
    make_project(lead)
    lead.put(f"{ZOO}/mapping", json={"mapping": {"cat": "real"}})
    assert (lead.delete(STREAKS_API).status_code, lead.delete(ZOO).status_code) == (409, 409)


def test_a_removed_project_that_once_trained_another_stops_no_retrain(lead, cli):
    make_project(lead)
    for mapping in ({"cat": "real"}, {}):
        lead.put(f"{ZOO}/mapping", json={"mapping": mapping})
    assert lead.delete(ZOO).status_code == 204
    assert "no labels to train on" in cli("train").output


def test_a_watcher_that_outlives_its_project_stores_nothing_in_it(lead, home, tmp_path):
    make_project(lead)
    with home.db.read() as session:
        intake = Intake(home, get_project(session, "zoo"), write_files(tmp_path / "in", {"a.jpg": noise(1)}))
    lead.delete(ZOO)
    intake.watch(threading.Event(), once=True)
    assert [each.reason for each in intake.rejections] == ["The project has been removed."]


def test_a_removed_projects_lost_ensemble_does_not_make_the_site_unready(lead, home):
    lead.post("/api/v1/projects", json={"name": "zoo", "kind": "streaks"})
    lead.delete(ZOO)
    with home.db.read() as session:
        folder = session.scalar(sa.select(Ensemble.folder).order_by(Ensemble.id.desc()))
    shutil.rmtree(home.storage.ensemble_folder(folder))
    assert lead.get("/readyz").json["ensembles"]


def test_names_of_projects_must_differ_by_more_than_capitals(api):
    lead = api()
    assert [make_project(lead, name).status_code for name in ("Streaks", "étoiles", "ÉTOILES")] == [
        409,
        201,
        409,
    ]
