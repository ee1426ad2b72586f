import json

import pytest
from tests.app.uploading import ON_SQLITE_ALONE, counts, exported, unzipped, upload, vote
from tests.support import STREAKS_API, noise, read_rows, write_files

from skysieve.items.models import Item
from skysieve.labels import exporting

NAMES = ["a.jpg", "x/twin.jpg", "y/twin.jpg", "=b.jpg", "trail.jpg", "unlabelled.jpg"]
TABLE = "path,label\na.jpg,keep\nx/twin.jpg,bogus\ny/twin.jpg,bogus\n=b.jpg,short ditch\ntrail.jpg,long\n"


@pytest.fixture
def lead(api):
    """The items' ids are 1 to 6, in the order of NAMES."""
    lead = api()
    upload(lead, {name: noise(seed) for seed, name in enumerate(NAMES, 1)}, TABLE)
    return lead


def test_every_vote_is_each_persons_current_one(lead, api):
    scanner = api("=scanner", "scanner")
    vote(scanner, 1, "long")
    vote(scanner, 1, "bogus", "ditch")
    votes = read_rows(lead.get(f"{STREAKS_API}/votes.csv").text)
    assert [(row["voter"], row["rb"]) for row in votes if row["name"] == "a.jpg"] == [
        ("lead", "real"),
        ("'=scanner", "bogus"),
    ]
    assert len(votes) == 6


def test_an_export_does_not_see_labels_that_arrive_while_it_streams(lead, home, project, monkeypatch):
    before = "".join(exporting.export_labels(home, project))
    monkeypatch.setattr(exporting, "CHUNK", 1)
    monkeypatch.setattr("skysieve.core.spreadsheets.chunked", lambda rows: ([row] for row in rows))
    stream = exporting.export_labels(home, project)
    begun = next(stream) + next(stream)
    vote(lead, 5, "keep"), vote(lead, 6, "keep")
    assert begun + "".join(stream) == before


def test_class_folders_import_again_unchanged(lead, home):
    archive = lead.get(f"{STREAKS_API}/images.zip").data
    files = unzipped(archive)
    assert json.loads(files.pop("manifest.json"))["classes"] == {
        "keep": 1,
        "bogus": 2,
        "short+ditch": 1,
        "long": 1,
    }
    assert [row["path"] for row in read_rows(files.pop("labels.csv").decode())] == list(files)
    paths = ["keep/a.jpg", "bogus/2/twin.jpg", "bogus/3/twin.jpg", "short+ditch/=b.jpg", "long/trail.jpg"]
    assert files == {path: noise(seed) for seed, path in enumerate(paths, 1)}

    before = exported(lead)
    again = upload(lead, {"images.zip": archive}, dataset="again")
    assert (counts(again), again.json["labels"]["unchanged"], again.json["labels"]["rejected"]) == (
        (0, 5, 0),
        5,
        0,
    )
    assert exported(lead) == before


def test_the_manifest_says_what_was_left_out_and_why(lead, api, home):
    vote(api("scanner", "scanner"), 1, "bogus")
    with home.db.write() as session:
        session.get(Item, 5).pack = None
    manifest = json.loads(unzipped(lead.get(f"{STREAKS_API}/images.zip").data)["manifest.json"])
    assert manifest["images"] == 3
    assert [(each["name"], each["reason"].split()[-1]) for each in manifest["left_out"]] == [
        ("a.jpg", "tied"),
        ("trail.jpg", "setting"),
    ]


def load_as_deepstreaks_does(folder, project_id):
    project = json.loads((folder / f"{project_id}.json").read_text())
    for dataset_id in project["datasets"]:
        labels = json.loads(sorted((folder / project_id).glob(f"{dataset_id}.*.json"))[-1].read_text())
        images = sorted((folder / project_id).glob(f"{dataset_id}.*"))[0]
        return {
            (images / name).read_bytes(): project["classes"].index(words[0]) for name, words in labels.items()
        }


@ON_SQLITE_ALONE
def test_the_deepstreaks_tree_has_the_targets_that_its_script_expects(lead, cli, tmp_path):
    cli("export", "images", "--layout", "deepstreaks", "--out", tmp_path / "tree.zip")
    folder = write_files(tmp_path / "tree", unzipped((tmp_path / "tree.zip").read_bytes()))
    for project_id, targets in {
        "5b96af9c0354c9000b0aea36": {1: 1, 2: 0, 3: 0, 4: 1, 5: 1},
        "5b99b2c6aec3c500103a14de": {1: 1, 4: 1, 5: 0},
        "5be0ae7958830a0018821794": {1: 1, 2: 0, 3: 0, 4: 0, 5: 0},
    }.items():
        assert load_as_deepstreaks_does(folder, project_id) == {noise(seed): y for seed, y in targets.items()}

    before = exported(lead)
    words = ["real", "bogus", "short", "long", "keep", "ditch"]
    cli("zwickyverse", "import", tmp_path / "tree.zip", *(f"--map={word}={word}" for word in words))
    assert exported(lead) == before


def test_scores_are_blank_until_they_are_made(lead, cli, tmp_path):
    def scores():
        return read_rows(lead.get(f"{STREAKS_API}/datasets/night/scores.csv").text)

    assert [(row["path"], row["rb"], row["plausible"]) for row in scores()[2:4]] == [
        ("y/twin.jpg", "", ""),
        ("'=b.jpg", "", ""),
    ]
    cli("import", write_files(tmp_path / "in", {"a.jpg": noise(1)}), "--dataset", "night")
    assert all(
        0 <= float(row["kd"]) <= 1 and (row["plausible"], row["version"]) == ("0", "1") for row in scores()
    )
