"""A project with its own classes, once it has a version."""

import io
import subprocess
import sys
from datetime import datetime

import numpy as np
import pytest
import sqlalchemy as sa
from tests.app.uploading import ON_SQLITE_ALONE, exported, unzipped, upload, zipped
from tests.galaxies import ZOO, drawn, galaxies, label_table, make_zoo
from tests.support import logged_in, read_rows, write_files

import skysieve_ml
from skysieve.ensembles.services import current_ensemble
from skysieve.items.models import Dataset
from skysieve.jobs.running import run_job
from skysieve.projects.services import get_project
from skysieve.review.suspects.services import list_suspects, queue_ranking
from skysieve.site.installation import open_home
from skysieve.upkeep.retention import drop_pixels
from skysieve_ml.pictures import simulate

IN_ZOO = "--project", "zoo"


@pytest.fixture
def lead(api):
    return api()


@pytest.fixture
def truth(lead, cli, trained):
    """The zoo holds other galaxies than the version was trained on, and that version, imported."""
    truth = make_zoo(lead, labelled=20, seed=1)
    assert "Version 1 is current" in cli("ensembles", "import", trained.file, *IN_ZOO).output
    return truth


def test_a_first_training_is_promoted_and_says_what_it_chose_and_how_good_it_is(trained):
    assert "Version 1 was promoted. By cross-validation it is right on" in trained.said
    home = open_home(trained.settings)
    with home.db.read() as session:
        details = current_ensemble(session, get_project(session, "zoo")).report["details"]
    assert details["accuracy"]["low"] > 0.5
    assert details["accuracy"]["total"] < 200  # the test split is left out
    assert (details["facts"]["planes"], "any angle" in details["facts"]["same class when"]) == ("3", True)
    assert len(details["charts"][0]["lines"]["accuracy"]) == 3
    assert "no new labels" in trained.run("train", *IN_ZOO)


def test_most_wrong_labels_are_in_the_top_tenth_of_the_suspects(trained):
    home = open_home(trained.settings)
    with home.db.write() as session:
        job = queue_ranking(session, project := get_project(session, "zoo"))
    assert run_job(home, job.id).result["labels"] == 200
    with home.db.read() as session:
        top = {suspect.name: suspect.word for suspect in list_suspects(session, project, 20)}
    assert len(top.items() & trained.wrong.items()) > len(trained.wrong) / 2


@ON_SQLITE_ALONE
def test_the_command_the_stored_scores_and_a_notebook_agree(truth, lead, cli, trained, tmp_path):
    folder = write_files(tmp_path / "in", galaxies(seed=1)[0])
    rows = read_rows(cli("score", folder, "--out", "-", *IN_ZOO).stdout)
    assert list(rows[0]) == ["name", "predicted", "p_smooth", "p_spiral", "p_edge-on", "p_ring"]
    assert np.mean([row["predicted"] == truth[row["name"]] for row in rows]) > 0.65
    expected = pytest.approx([float(row["p_spiral"]) for row in rows], abs=1e-5)
    stored = read_rows(lead.get(f"{ZOO}/datasets/sky/scores.csv").text)
    assert [float(row["p_spiral"]) for row in stored] == expected

    model, pictures = skysieve_ml.load(trained.file), simulate.galaxies(240, seed=1).pictures
    for inputs in (folder, sorted(folder.iterdir()), pictures, list(pictures)):
        assert model.score(inputs)["p_spiral"] == expected
    assert model.score(folder)["name"].tolist() == list(truth)
    assert len(model.score(pictures[0, :50, :, 0])["predicted"]) == 1
    embeddings = np.load(io.BytesIO(lead.get(f"{ZOO}/datasets/sky/embeddings.npz").data))["embedding"]
    assert np.abs(model.embed(pictures) - embeddings.astype(int)).max() <= 1


def test_loading_a_version_imports_neither_tensorflow_nor_the_app(trained):
    code = "import sys, numpy, skysieve_ml; skysieve_ml.load(sys.argv[1]).score(numpy.ones((40, 40)))\n"
    code += "assert not {'tensorflow', 'keras', 'skysieve'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", code, trained.file], check=True)


def test_campaigns_draw_by_confidence_and_hunt_for_a_class(truth, lead):
    rows = {row["name"]: row for row in read_rows(lead.get(f"{ZOO}/datasets/sky/scores.csv").text)}
    unlabelled = list(truth)[20:]
    edges = {"low": (0, 0.6), "mid": (0.6, 0.8), "high": (0.8, 1)}
    assert {draw["band"] for draw in drawn(lead, datasets=["sky"], size=30)} == {"random"}
    draws = drawn(lead, datasets=["sky"], size=30, mid_to=0.8)
    assert {draw["band"] for draw in draws} == edges.keys()
    assert all(
        edges[d["band"]][0] <= float(rows[d["name"]]["confidence"]) <= edges[d["band"]][1] for d in draws
    )

    def first(column, sign):
        return set(sorted(unlabelled, key=lambda name: sign * float(rows[name][column]))[:10])

    least_sure = drawn(lead, datasets=["sky"], size=10, strategy="uncertainty")
    assert {draw["name"] for draw in least_sure} == first("confidence", 1)
    hunted = drawn(lead, datasets=["sky"], size=10, find="Edge-On")
    assert {draw["name"] for draw in hunted} == first("p_edge-on", -1)
    assert sum(truth[draw["name"]] == "edge-on" for draw in hunted) >= 8
    refused = lead.post(f"{ZOO}/campaigns", json={"datasets": ["sky"], "size": 5, "find": "merger"})
    assert "Choose from: smooth, spiral" in refused.json["message"]


def test_predictions_can_be_browsed_and_exported_but_never_become_labels(truth, lead):
    table = lead.get(f"{ZOO}/predictions.csv").text
    rows = read_rows(table)
    assert [row["name"] for row in rows] == list(truth)[20:]
    assert {row["source"] for row in rows} == {"prediction"}
    smooth = {row["name"] for row in rows if row["predicted"] == "smooth"}
    tiles = lead.get(f"{ZOO}/browse?predicted=smooth&state=unlabelled&limit=1000").json["results"]
    assert {tile["name"] for tile in tiles} == smooth
    overview = lead.get(f"{ZOO}/predictions").json
    assert (overview["classes"][0]["predicted"], overview["agreement"]["total"]) == (len(smooth), 20)
    assert {draw["name"] for draw in drawn(lead, filter={"predicted": "smooth"})} == smooth

    assert "needs a column called" in upload(lead, {}, table, dataset="sky", project="zoo").json["message"]
    assert len(exported(lead, "zoo")) == 20
    assert lead.get(f"{ZOO}/feed").json["results"] == []


def test_imported_scores_are_not_filled_in_with_an_earlier_versions(truth, lead, cli, tmp_path):
    cli("import", write_files(tmp_path / "in", galaxies(2, seed=2)[0]), "--dataset", "other", *IN_ZOO)
    table = write_files(tmp_path, {"s.csv": "name,smooth,spiral,edge-on,ring\n1-100.png,0,0,0,1\n"})
    cli("scores", "import", table / "s.csv", "--model", "theirs", *IN_ZOO)
    rows = {row["name"]: row for row in read_rows(lead.get(f"{ZOO}/predictions.csv").text)}
    assert [
        (rows[name]["source"], rows[name]["version"]) for name in ("1-100.png", "1-101.png", "2-000.png")
    ] == [
        ("prediction", "2"),
        ("not scored", ""),
        ("prediction by another version", "1"),
    ]
    scores = read_rows(lead.get(f"{ZOO}/datasets/sky/scores.csv").text)
    assert [(row["name"], row["predicted"]) for row in scores if row["version"]] == [("1-100.png", "ring")]


@ON_SQLITE_ALONE
def test_an_imported_version_takes_the_projects_letter_case(cli, trained, tmp_path):
    cli("project", "create", "zoo", "--classes", ",".join(simulate.CLASSES).upper())
    cli("ensembles", "import", trained.file, *IN_ZOO)
    folder = write_files(tmp_path / "in", galaxies(5)[0])
    rows, model = (
        read_rows(cli("score", folder, "--out", "-", *IN_ZOO).stdout),
        skysieve_ml.load(trained.file),
    )
    assert [row["predicted"] for row in rows] == [name.upper() for name in model.score(folder)["predicted"]]


@ON_SQLITE_ALONE
def test_a_worse_challenger_is_kept_but_not_promoted(truth, lead, cli, settings):
    upload(lead, {}, label_table(truth, list(truth)[:150]), dataset="sky", project="zoo")
    settings.training_effort = 0.001
    assert "Version 2 was not promoted" in cli("train", "--seed", 1, *IN_ZOO).output
    assert "Version 2 is current" in cli("promote", 2, *IN_ZOO).output


@ON_SQLITE_ALONE
def test_a_version_is_refused_where_it_does_not_fit_or_is_damaged(cli, home, trained, tmp_path):
    cli("project", "create", "pets", "--classes", "cat,dog")
    assert (
        "pets has one of cat, dog"
        in cli("ensembles", "import", trained.file, "--project", "pets", status=1).stderr
    )
    assert "scores images" in cli("ensembles", "import", trained.file, status=1).stderr
    cli("project", "create", "zoo", "--classes", ",".join(simulate.CLASSES))
    (tmp_path / "bad.zip").write_bytes(
        zipped(unzipped(trained.file.read_bytes()) | {"networks.onnx": b"cut"})
    )
    assert "damaged" in cli("ensembles", "import", tmp_path / "bad.zip", *IN_ZOO, status=1).stderr
    assert "no ensemble" in cli("ensembles", "export", "--out", tmp_path / "v.zip", *IN_ZOO, status=1).stderr


@ON_SQLITE_ALONE
def test_retention_drops_no_picture_that_has_only_a_prediction(truth, home):
    with home.db.write() as session:
        session.execute(sa.update(Dataset).values(grown_at=datetime(2000, 1, 1)))
        project = get_project(session, "zoo")
    home.settings.keep_days = 1
    assert drop_pixels(home, project, lambda *_: None) == 0


@ON_SQLITE_ALONE
def test_no_page_or_endpoint_fails_on_a_project_that_predicts_classes(truth, lead, app):
    drawn(lead, datasets=["sky"], size=5)
    browser, known = logged_in(app, "lead"), {"project": "zoo", "dataset": "sky", "name": "sky"}
    for rule in app.url_map.iter_rules():
        if "GET" in rule.methods and "project" in rule.arguments:
            path = rule.build({name: known.get(name, 1) for name in rule.arguments})[1]
            assert browser.get(path).status_code < 500
    assert browser.get(f"{ZOO}/items/1/details").json["scores"][0]["predicted"] in simulate.CLASSES
