"""Zwickyverse's calls, as its client makes them, and its downloads."""

import json
import re

import pytest
import requests
from tests.app.uploading import ON_SQLITE_ALONE, exported, unzipped, zipped
from tests.support import PASSWORD, logged_in, multipart, noise, write_files

from skysieve.training.snapshots import gather

MINE = {"download": "classifications", "format": "json"}
EVERYONES = {"download": "classifications_all_users", "format": "json"}
PROJECT_ID, DATASET_ID = "5b96af9c0354c9000b0aea36", "5bdbea1b3610a10014de7fc3"


@pytest.fixture
def script(app, add_user):
    """Makes a client with a cookie and no CSRF token."""

    def log_in(name, role):
        add_user(name, role)
        client = app.test_client()
        assert (
            client.post("/login", json={"username": name, "password": PASSWORD}).json["message"] == "success"
        )
        return client

    return log_in


def add_dataset(admin, files):
    made = admin.put("/projects", json={"name": "rb", "description": "d", "classes": "streak no_streak"})
    project = f"/projects/{made.json['project_id']}"
    made = admin.put(f"{project}/datasets", json={"name": "night/1", "description": "d"})
    dataset = f"{project}/datasets/{made.json['dataset_id']}"
    assert admin.post(dataset, data=multipart(files)).status_code == 204
    return project, dataset


def test_votes_come_back_in_its_shapes_with_the_agreed_class_first(script):
    admin, *users = script("admin", "lead"), script("ann", "scanner"), script("bo", "scanner")
    project, dataset = add_dataset(admin, {"a.jpg": noise(1), "b.jpg": noise(2)})
    assert users[0].get(dataset, query_string=MINE).json["status"] == "failed"
    admin.post(f"{dataset}/classify", data='{"a.jpg": ["no_streak"], "b.jpg": ["streak", "no_streak"]}')
    for name, user in zip(["ann", "bo"], users, strict=True):
        admin.post(project, json={"add_user": name, "add_user_role": "user"})
        assert user.post(f"{dataset}/classify", data='{"a.jpg": ["streak"]}').text == "success"
    admin.post(f"{dataset}/classify", data='{"a.jpg": ["no_streak"]}')  # a second tab wipes nothing
    admin.post(project, json={"remove_user": "bo"})

    assert admin.get(dataset, query_string=EVERYONES).json == {
        "a.jpg": ["streak", "streak", "no_streak"],
        "b.jpg": ["streak", "no_streak"],
    }
    assert users[0].get(dataset, query_string=MINE).json == {"a.jpg": ["streak"]}
    assert users[0].get(dataset, query_string=EVERYONES).status_code == 403
    seen = users[0].get(project, query_string={"download": "json"}).json
    assert "users" not in seen
    assert [*seen["datasets"].values()] == [
        {"name": "night/1", "description": "d", "num_files": 2, "num_classified": 1}
    ]
    users[0].delete(f"{dataset}/classify")
    assert users[0].get(dataset, query_string=MINE).json == {}
    assert admin.post(f"{dataset}/classify", data='{"c.jpg": ["streak"]}').status_code == 400

    images = admin.get(dataset, query_string={"download": "dataset", "format": "zip"})
    assert unzipped(images.data) == {"a.jpg": noise(1), "b.jpg": noise(2)}
    assert admin.delete(dataset).json == {"status": "success"}
    assert admin.get(project, query_string={"download": "json"}).json["datasets"] == {}


def test_names_may_repeat_and_a_dataset_is_reached_only_through_its_project(script):
    admin = script("admin", "lead")
    (first, _), (second, dataset) = (add_dataset(admin, {"a.jpg": noise(1)}) for _ in range(2))
    admin.post(first, json={"name": "renamed", "description": "new", "classes": "ghost"})
    listed = admin.get("/projects/", query_string={"download": "json"}).json
    assert [each["name"] for each in listed] == ["streaks", "orbits", "renamed", "rb"]
    assert listed[2]["classes"] == ["ghost", "no_streak", "streak"]
    assert admin.delete(dataset.replace(second, first)).status_code == 400


@pytest.mark.parametrize("headers", [{"Origin": "https://other.invalid"}, {"Sec-Fetch-Site": "same-site"}])
@ON_SQLITE_ALONE
def test_only_the_adapter_goes_without_a_token_and_never_for_another_site(script, headers):
    admin = script("admin", "lead")
    body = {"name": "n", "description": "d", "classes": "a b"}
    assert admin.put("/projects", json=body, headers=headers).status_code == 403
    assert admin.put("/projects", json=body, headers={"Origin": "http://localhost"}).status_code == 200
    assert admin.post("/projects/n/members", data={"name": "admin", "role": "lead"}).status_code == 400


def download_tree(labels, images):
    classes = sorted({name for names in labels.values() for name in names})
    project = {
        "_id": PROJECT_ID,
        "name": "rb",
        "classes": classes,
        "datasets": {DATASET_ID: {"name": "night"}},
    }
    return {
        f"{PROJECT_ID}.json": json.dumps(project),
        f"{PROJECT_ID}/{DATASET_ID}.20180101_000000.json": json.dumps(dict.fromkeys(labels, classes[:1])),
        f"{PROJECT_ID}/{DATASET_ID}.20181201_000000.json": json.dumps(labels),
        **({f"{PROJECT_ID}/{DATASET_ID}.20181201_000000.zip": zipped(images)} if images else {}),
    }


def test_a_downloaded_project_keeps_its_ids_and_imports_again_unchanged(cli, script, tmp_path):
    admin = script("admin", "lead")
    labels = {"a.jpg": ["no_streak", "streak", "streak"], "b.jpg": ["no_streak"]}
    folder = write_files(tmp_path / "in", download_tree(labels, {"a.jpg": noise(1), "b.jpg": noise(2)}))
    command = [
        "zwickyverse",
        "import",
        folder,
        "--lead",
        "admin",
        "--map",
        "streak=real",
        "--map",
        "no_streak=bogus",
    ]
    assert "2 new, 0 known. Labels: 2 stored" in cli(*command).output
    assert "0 new, 2 known. Labels: 0 stored" in cli(*command).output
    everyones = admin.get(f"/projects/{PROJECT_ID}/datasets/{DATASET_ID}", query_string=EVERYONES)
    assert everyones.json == {"a.jpg": ["streak"], "b.jpg": ["no_streak"]}
    assert exported(admin) == ["a.jpg,real,,", "b.jpg,bogus,,ditch"]


@ON_SQLITE_ALONE
class TestOnSqliteAlone:
    def test_each_call_of_its_client_works_with_5000_files_in_one_request(self, server, add_user, app):
        add_user("ann", "lead")
        session, url = requests.Session(), server.url
        credentials = {"username": "ann", "password": PASSWORD, "zwickyverse.__version__": "0.1.0"}
        assert (
            session.post(f"{url}/login", json=credentials | {"password": "x"}).json()["message"] != "success"
        )
        assert session.post(f"{url}/login", json=credentials).json()["message"] == "success"

        body = {"name": "Streaks", "description": "Example", "classes": "keep ditch"}
        project_id = session.put(f"{url}/projects", json=body).json()["project_id"]
        project = f"{url}/projects/{project_id}"
        dataset_id = session.put(f"{project}/datasets", json={"name": "Reals", "description": "x"}).json()[
            "dataset_id"
        ]
        assert re.fullmatch("[0-9a-f]{48}", project_id + dataset_id)
        image = noise(0)
        files = {f"{number}.jpg": image + str(number).encode() for number in range(4999)} | {
            "bad.jpg": b"text"
        }
        parts = {f"file_{name}": (name, content) for name, content in files.items()}
        assert session.post(f"{project}/datasets/{dataset_id}", files=parts).status_code == 204
        assert session.get(f"{project}/datasets/{dataset_id}", params=MINE).json() == {}
        session.post(f"{project}/datasets/{dataset_id}/classify", json={"7.jpg": ["keep"]})
        assert session.get(f"{project}/datasets/{dataset_id}", params=MINE).json() == {"7.jpg": ["keep"]}

        one = session.get(project, params={"download": "json"}).json()
        assert re.fullmatch(r"\d{8}_\d{6}Z", one.pop("time_tag"))
        assert session.get(f"{url}/projects", params={"download": "json"}).json()[-1] == one
        assert (one["_id"], one["classes"], one["role"]) == (project_id, ["ditch", "keep"], "admin")
        counts = {"num_files": 4999, "num_classified": 1, "num_classified_all_users": 1}
        assert one["datasets"] == {dataset_id: {"name": "Reals", "description": "x", **counts}}
        page = logged_in(app, "ann").get("/projects/Streaks (2)/datasets/Reals")  # "streaks" is taken
        assert "bad.jpg: not a JPEG" in page.text

    @pytest.mark.parametrize("way", ["as a table", "as a project"])
    def test_the_ztf_teams_own_labels_reach_a_snapshot(self, cli, home, project, shared_data, tmp_path, way):
        (table,) = shared_data.glob("zwickyverse/*.json")
        labels, image = json.loads(table.read_text()), noise(0)
        meanings = {
            "Plausible": "keep",
            "Cosmic": "short ditch",
            "Satellite (": "long",
            "Satellite f": "ditch",
            "Skip": "",
        }
        classes = {name for names in labels.values() for name in names}
        words = {name: to for name in classes for start, to in meanings.items() if name.startswith(start)}
        mapping = [f"--map={name}={words.get(name, 'bogus')}" for name in classes]
        stand_ins = {name: image + name.encode() for name in labels}
        if way == "as a table":
            command = ["labels", "import", table, *mapping]
            without_images = cli(*command, status=1).output
            cli("import", write_files(tmp_path, {"a.zip": zipped(stand_ins)}) / "a.zip", "--dataset", "d")
        else:
            command = [
                "zwickyverse",
                "import",
                write_files(tmp_path / "in", download_tree(labels, {})),
                *mapping,
            ]
            without_images = cli(*command, status=1).stderr
            write_files(tmp_path / "in", download_tree(labels, stand_ins))
        assert len(without_images) < 300
        cli(*command)
        words = [example.words for example in gather(home, project, 0).labelled]
        assert (len(words), sum("keep" in each for each in words)) == (2287 - 404, 4)
