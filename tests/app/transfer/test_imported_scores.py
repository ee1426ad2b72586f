import pytest
from tests.app.uploading import ON_SQLITE_ALONE, upload
from tests.support import STREAKS_API, logged_in, noise, read_rows

from skysieve.jobs.running import run_job

PETS = "/api/v1/projects/pets"
FILES = {f"{number}.jpg": noise(number, 80) for number in range(6)}


@pytest.fixture
def imported(cli, tmp_path):
    def run(table, project, status=0):
        (tmp_path / "scores.csv").write_text(table)
        return cli(
            "scores",
            "import",
            tmp_path / "scores.csv",
            "--model",
            "mine",
            "--project",
            project,
            status=status,
        )

    return run


def names_drawn(lead, project, **body):
    campaign = lead.post(f"{project}/campaigns", json={"datasets": ["night"], **body}).json["campaign"]
    return {
        draw["name"]: draw["band"]
        for draw in lead.get(f"{project}/campaigns/{campaign['id']}/draws").json["results"]
    }


def test_the_sampler_the_dashboard_and_the_suspects_work_from_scores_of_own_classes(
    api, app, home, cli, imported
):
    lead, dog = api(), 'the "dog"'
    lead.post("/api/v1/projects", json={"name": "pets", "classes": ["Cat", dog]})
    upload(lead, FILES, "name,label\n0.jpg,cat\n1.jpg,cat\n", project="pets")
    table = "name,p_cat\n0.jpg,0.9\n1.jpg,0.05\n2.jpg,0.55\n3.jpg,0.2\n4.jpg,0.99\n5.jpg,7\nelse.jpg,1\n"
    result = imported(table, "pets", status=1)
    assert "scores for 5 items. It has no score for the other 1" in result.stdout
    assert "else.jpg: line 8: no item has this name" in result.stderr
    assert "5.jpg: line 7: p_cat must be a number from 0 to 1" in result.stderr

    bands = names_drawn(lead, PETS, size=6, strategy="bands")
    assert bands == {"2.jpg": "low", "3.jpg": "mid", "4.jpg": "high"}
    assert list(names_drawn(lead, PETS, size=1, find=dog)) == ["3.jpg"]
    assert {
        tile["name"] for tile in lead.get(f"{PETS}/browse", query_string={"predicted": dog}).json["results"]
    } == {"1.jpg", "3.jpg"}
    assert lead.get(f"{PETS}/predictions").json["agreement"]["hits"] == 1
    run_job(home, int(lead.post(f"{PETS}/suspects").json["id"]))
    assert [each["name"] for each in lead.get(f"{PETS}/suspects").json["results"]] == ["1.jpg", "0.jpg"]
    rows = read_rows(lead.get(f"{PETS}/datasets/night/scores.csv").text)
    assert [row["predicted"] for row in rows] == ["Cat", dog, "Cat", dog, "Cat", ""]

    assert "no networks" in lead.get(f"{PETS}/ensembles/1/version.zip").json["message"]
    assert lead.get(f"{PETS}/items/1/lookalikes").status_code == 200
    browser = logged_in(app, "lead")
    assert all(
        browser.get(f"/projects/pets/{page}").status_code == 200 for page in ("predictions", "ensembles/1")
    )
    cli("verify")


@ON_SQLITE_ALONE
def test_scores_of_streaks_keep_their_own_threshold_and_can_be_rolled_back(api, app, cli, imported, tmp_path):
    upload(lead := api(), FILES)
    imported("name,score,plausible\n0.jpg,0.3,1\n1.jpg,0.1,0\n2.jpg,0.8,1\n", "streaks")
    rows = read_rows(lead.get(f"{STREAKS_API}/datasets/night/scores.csv").text)
    assert [(row["kd"], row["plausible"]) for row in rows[:4]] == [
        ("0.3", "1"),
        ("0.1", "0"),
        ("0.8", "1"),
        ("", ""),
    ]
    assert lead.get(f"{STREAKS_API}/datasets/night/quality").json["plausible"] == 2
    assert list(names_drawn(lead, STREAKS_API, size=1, find="keep")) == ["2.jpg"]
    assert list(names_drawn(lead, STREAKS_API, size=1, find="ditch")) == ["1.jpg"]
    assert len(names_drawn(lead, STREAKS_API, size=9, question="kd")) == 3
    browser = logged_in(app, "lead")
    for page in ("dashboard", "dashboard/nights/night", "ensembles/2", "candidates", "items/1"):
        assert browser.get(f"/projects/streaks/{page}").status_code == 200
    assert "no networks" in cli("score", tmp_path / "scores.csv", "--out", "-", status=1).stderr
    cli("promote", 1)
    assert {
        row["version"] for row in read_rows(lead.get(f"{STREAKS_API}/datasets/night/scores.csv").text)
    } == {"1"}


@ON_SQLITE_ALONE
@pytest.mark.parametrize(
    ("table", "reason"),
    [
        ("name,score\nelse.jpg,0.5\n", "No row of the table gives a score"),
        ("name,score\n0.jpg,nan\n", "from 0 to 1"),
        ("name,logit\n0.jpg,3\n", "needs a column called score"),
        ("", "no header"),
    ],
)
def test_a_table_with_no_usable_score_makes_no_version(api, imported, table, reason):
    upload(lead := api(), FILES)
    assert reason in imported(table, "streaks", status=1).stderr
    assert len(lead.get(f"{STREAKS_API}/ensembles").json["results"]) == 1
