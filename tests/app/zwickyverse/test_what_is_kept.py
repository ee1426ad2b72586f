"""What Zwickyverse's projects say survives the way in and the way out."""

import json

from tests.app.uploading import ON_SQLITE_ALONE, unzipped, upload
from tests.support import PASSWORD, noise, read_rows, write_files

PROJECT_ID, FIRST, SECOND = "a" * 24, "b" * 24, "c" * 24
ZOO = "/api/v1/projects/zoo"


def test_datasets_that_disagree_make_a_dispute_and_a_lists_order_is_kept(cli, app, api, tmp_path):
    labels = {
        FIRST: {"a.jpg": ["keep"], "b.jpg": ["keep", "ditch"], "c.jpg": ["ditch", "keep"]},
        SECOND: {"a.jpg": ["ditch"]},
    }
    datasets = {FIRST: {"name": "first"}, SECOND: {"name": "second"}}
    tree = {
        f"{PROJECT_ID}.json": json.dumps({"name": "zoo", "classes": ["keep", "ditch"], "datasets": datasets})
    }
    for id_, said in labels.items():
        tree[f"{PROJECT_ID}/{id_}.1.json"] = json.dumps(said)
        tree |= {f"{PROJECT_ID}/{id_}.1/{name}": noise(ord(name[0])) for name in said}
    lead = api()
    for _ in range(2):
        cli("zwickyverse", "import", write_files(tmp_path / "in", tree), "--lead", "lead")
        items = lead.get(f"{ZOO}/datasets/first/items").json["results"]
        assert {each["name"]: each["disputed"] for each in items} == {
            "a.jpg": True,
            "b.jpg": False,
            "c.jpg": False,
        }
    script = app.test_client()
    script.post("/login", json={"username": "lead", "password": PASSWORD})
    everyones = {"download": "classifications_all_users", "format": "json"}
    downloaded = script.get(f"/projects/{PROJECT_ID}/datasets/{FIRST}", query_string=everyones).json
    assert downloaded == labels[FIRST] | {"a.jpg": ["keep", "ditch"]}


def download(folder, project_id=PROJECT_ID):
    described = {"name": "zoo", "classes": ["bar", "ring"], "datasets": {FIRST: {"name": "first"}}}
    tree = {
        f"{project_id}.json": json.dumps(described),
        f"{project_id}/{FIRST}.1.json": '{"a.jpg": ["ring"]}',
        f"{project_id}/{FIRST}.1/a.jpg": noise(1),
    }
    return write_files(folder, tree)


def test_a_project_that_was_removed_can_be_imported_again(cli, api, tmp_path):
    lead = api()
    for _ in range(2):
        cli("zwickyverse", "import", download(tmp_path / "in"), "--lead", "lead")
        assert [row["ring"] for row in read_rows(lead.get(f"{ZOO}/labels.csv").text)] == ["ring"]
        assert lead.delete(ZOO).status_code == 204


@ON_SQLITE_ALONE
def test_a_download_from_another_skysieve_is_not_merged_into_the_project_with_its_number(cli, api, tmp_path):
    lead = api()
    lead.post("/api/v1/projects", json={"name": "birds", "classes": ["owl", "wren"]})
    refused = cli("zwickyverse", "import", download(tmp_path / "in", f"{3:024x}"), status=1)
    assert "is the id of birds" in refused.output
    assert list(lead.get("/api/v1/projects/birds").json["questions"].values()) == [["owl", "wren"]]


@ON_SQLITE_ALONE
def test_classes_may_be_named_like_columns_and_still_export_and_import(api):
    lead, classes = api(), ["image", "name", "label", "time", "reason"]
    assert (
        lead.post("/api/v1/projects", json={"name": "zoo", "classes": classes, "multiple": True}).status_code
        < 300
    )
    upload(lead, {"a.jpg": noise(1)}, "name,label\na.jpg,name+time\n", project="zoo")
    header, row = lead.get(f"{ZOO}/votes.csv").text.splitlines()
    assert len(set(header.split(","))) == len(row.split(",")) == 10
    labels = lead.get(f"{ZOO}/labels.csv").text
    assert [(row["name"], row["class:name"], row["time"]) for row in read_rows(labels)] == [
        ("a.jpg", "name", "time")
    ]
    for files, table in (({}, labels), ({"x.zip": lead.get(f"{ZOO}/images.zip").data}, None)):
        report = upload(lead, files, table, project="zoo").json["labels"]
        assert (report["changed"], report["unchanged"], report["rejected"]) == (0, 1, 0)


@ON_SQLITE_ALONE
def test_exports_of_ticked_classes_keep_their_folders_and_say_what_they_leave_out(api):
    def images(layout):
        return unzipped(lead.get(f"{ZOO}/images.zip?layout={layout}").data)

    lead = api()
    lead.post("/api/v1/projects", json={"name": "zoo", "classes": ["bar", "ring"], "multiple": True})
    files = {"a.jpg": noise(1), "b.jpg": noise(2)}
    upload(lead, files, "name,bar,ring\na.jpg,bar,not ring\nb.jpg,not bar,not ring\n", project="zoo")
    before = images("folders").keys()
    lead.patch(ZOO, json={"add_classes": ["arm"]})
    assert "bar/a.jpg" in before
    assert images("folders").keys() == before
    manifest = json.loads(images("deepstreaks")["manifest.json"])
    assert (manifest["images"], [each["name"] for each in manifest["left_out"]]) == (1, ["b.jpg"])
