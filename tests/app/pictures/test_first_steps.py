"""A project with its own classes, before it has a version."""

import numpy as np
from tests.app.uploading import ON_SQLITE_ALONE, upload
from tests.galaxies import ZOO, drawn, label_table, make_zoo

from skysieve.ensembles.first_looks import services as first_looks
from skysieve.jobs.running import run_job


def test_look_alikes_a_spread_and_a_hunt_need_no_version(api):
    truth = make_zoo(lead := api())
    edge_on = [name for name, label in truth.items() if label == "edge-on"]
    ids = {
        item["name"]: item["item_id"]
        for item in lead.get(f"{ZOO}/datasets/sky/items?limit=1000").json["results"]
    }
    alike = [lead.get(f"{ZOO}/items/{ids[name]}/lookalikes?limit=6").json["results"] for name in edge_on[:10]]
    assert np.mean([truth[tile["name"]] == "edge-on" for tiles in alike for tile in tiles[1:]]) > 0.4

    chances = [draw["chance"] for draw in drawn(lead, datasets=["sky"], size=20)]
    assert chances.count(None) == 10  # the half that was chosen to look unlike the rest
    order = lead.post(f"{ZOO}/campaigns/1/leases", json={"count": 20, "order": "likeness"}).json["items"]
    assert order != lead.post(f"{ZOO}/campaigns/1/leases", json={"count": 20}).json["items"]

    hunt = {"datasets": ["sky"], "size": 20, "find": "edge-on"}
    assert "Nothing is labelled edge-on yet" in lead.post(f"{ZOO}/campaigns", json=hunt).json["message"]
    upload(lead, {}, label_table(truth, edge_on[:5]), dataset="sky", project="zoo")
    assert sum(truth[draw["name"]] == "edge-on" for draw in drawn(lead, **hunt)) >= 12
    assert lead.get(f"{ZOO}/jobs").json["results"] == []


@ON_SQLITE_ALONE
def test_what_a_request_has_no_time_to_describe_is_left_to_a_job(api, home, monkeypatch):
    make_zoo(lead := api(), count=30)
    monkeypatch.setattr(first_looks, "_ITEMS_AT_ONCE", 10)
    assert len(lead.get(f"{ZOO}/items/1/lookalikes").json["results"]) <= 10
    (job,) = lead.get(f"{ZOO}/jobs").json["results"]
    assert run_job(home, int(job["id"])).result == {"items": 30}
    assert len(lead.get(f"{ZOO}/items/1/lookalikes").json["results"]) >= 29


@ON_SQLITE_ALONE
def test_what_needs_a_version_or_two_classes_says_so(api, cli, tmp_path):
    truth = make_zoo(lead := api(), count=30)
    in_zoo = "--project", "zoo"
    unsure = "campaign", "create", "--dataset", "sky", "--size", 5, "--strategy", "uncertainty"
    assert "needs scores" in cli(*unsure, *in_zoo, status=1).stderr
    assert "no ensemble" in cli("score", tmp_path, "--out", "-", *in_zoo, status=1).stderr
    assert "no labels" in cli("train", *in_zoo, status=1).stderr
    smooth = [name for name, label in truth.items() if label == "smooth"]
    upload(lead, {}, label_table(truth, smooth), dataset="sky", project="zoo")
    assert "labels say smooth" in cli("train", *in_zoo, status=1).stderr
