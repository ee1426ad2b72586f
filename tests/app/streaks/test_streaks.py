"""Reports, implants, every member's scores and imported models, as a lead asks for them."""

import io
import re

import pytest
import sqlalchemy as sa
from tests.ml.streaks.keras2 import write_model
from tests.support import STREAKS_API, logged_in, read_rows, truth_table, write_cutouts, write_files

from skysieve.core.errors import Conflict
from skysieve.ensembles.charts import lay_out
from skysieve.items.models import Dataset, Item
from skysieve.jobs.models import Job
from skysieve.jobs.running import run_job
from skysieve.training.snapshots import mark_test_only

PAGES = "/projects/streaks/ensembles"
MEMBERS = f"{STREAKS_API}/datasets/night/ensembles/1/members.csv"
RB = "5b96af9c0354c9000b0aea36"


@pytest.fixture
def night(cli, cutouts, tmp_path):
    """Forty labelled cutouts. The pipeline's forest passes them all, and the first is mislabelled."""
    chosen = sorted(cutouts[:40], key=lambda cutout: cutout.kind != "asteroid")
    header, _, *rest = truth_table(chosen).splitlines()
    table = "\n".join([f"{header},prob", f"{chosen[0].name},bogus,,,0.5", *(f"{row},0.5" for row in rest)])
    labels = write_files(tmp_path, {"labels.csv": table}) / "labels.csv"
    cli("import", write_cutouts(tmp_path / "night", chosen), "--dataset", "night", "--labels", labels)
    return chosen


@pytest.fixture
def lead(app, add_user):
    add_user("lead", "lead")
    return logged_in(app, "lead")


def run_last_job(home):
    with home.db.read() as session:
        return run_job(home, session.scalar(sa.select(sa.func.max(Job.id))))


def cells(page, title):
    table = page.partition(title)[2].partition("</table>")[0]
    return re.findall(r"<td[^>]*>([^<]*)</td>", table)


def test_the_starters_report_holds_it_against_the_labels_and_the_forest(night, lead):
    page, asteroids = lead.get(f"{PAGES}/1").text, sum(cutout.kind == "asteroid" for cutout in night)
    forest = ["random forest", "keep", str(asteroids - 1), "0", "", "ditch", str(41 - asteroids), "0"]
    assert cells(page, "random forest</caption>")[8:] == forest
    scored = read_rows(lead.get(MEMBERS).text)
    plausible = sum(row["plausible"] == "1" for row in scored)
    assert cells(page, "Overlap on night")[:2] == ["rb + sl + kd", str(plausible)]
    assert "ROC on held-out labels: the corner" in page
    kept = {cutout.name for cutout in night[1:asteroids]}
    wrong = sum(row["plausible"] == "1" and row["name"] not in kept for row in scored)
    assert page.partition("wrongly passed")[2].count("<img") == wrong > 0
    assert lead.get(f"{STREAKS_API}/ensembles/1/held-out").json["galleries"][1]["count"] == wrong


def test_every_members_score_is_filled_in_without_changing_a_verdict(night, lead, cli, home):
    before = read_rows(lead.get(MEMBERS).text)
    assert any(not row["judge"] for row in before)
    queued = lead.post(f"{STREAKS_API}/datasets/night/every-member").json
    assert (
        "Run every member on night"
        in lead.post(f"{PAGES}/every-member", data={"dataset": "night"}, follow_redirects=True).text
    )
    assert run_job(home, int(queued["id"])).state == "done"
    after = read_rows(cli("streaks", "members", "--dataset", "night", "--out", "-").stdout)
    assert list(after[0]) == ["name", "screen", "judge", "judge_flipped", "plausible"]
    assert all(all(row.values()) for row in after)
    assert [(r["name"], r["plausible"]) for r in after] == [(r["name"], r["plausible"]) for r in before]


def test_implants_are_labelled_and_share_their_backgrounds_split(night, lead, cli, home):
    cli("streaks", "implants", "--dataset", "made", "--count", 30)
    labels = read_rows(cli("labels", "export", "--dataset", "made", "--out", "-").stdout)
    assert len(labels) == 30
    assert {(row["rb"], row["kd"]) for row in labels} == {("real", "keep"), ("real", "ditch")}
    with home.db.read() as session:
        items = {item.id: item for item in session.scalars(sa.select(Item))}
    pairs = [(item, items[item.meta["implanted_in"]]) for item in items.values() if item.id > 40]
    assert all(made.group == source.group and made.split == source.split != "test" for made, source in pairs)
    again = lead.post(f"{PAGES}/implants", data={"dataset": "night"}, follow_redirects=True)
    assert "already a dataset called night" in again.text
    assert lead.post(f"{STREAKS_API}/implants", json={"dataset": "night"}).status_code == 409
    with home.db.write() as session, pytest.raises(Conflict, match="made from it"):
        mark_test_only(session, session.get(Dataset, 1))


def test_implants_need_bogus_labels(cli):
    assert "labelled bogus" in cli("streaks", "implants", "--dataset", "made", status=1).stderr


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_published_models_become_a_version_that_can_be_made_current(night, lead, cli, home, tmp_path):
    models = tmp_path / "models"
    write_model(models, f"{RB}_VGG6_20181207_151757", bias=-1)
    assert "no sl or kd family" in cli("streaks", "import-models", models, status=1).stderr
    for stem, bias in ((f"{RB}_ResNet50_20181207_154224", 2), ("sl_vgg6", 1), ("kd_vgg6", -3)):
        write_model(models, stem, bias)
    files = [(io.BytesIO(path.read_bytes()), path.name) for path in sorted(models.iterdir())]
    lead.post(f"{PAGES}/published", data={"files": files})
    assert "Version 2 was not promoted. It finds fewer" in run_last_job(home).message
    assert not any(path.endswith(".h5") for path in home.storage.sizes("ensembles"))
    page = lead.get(f"{PAGES}/2").text
    assert f"{RB}_VGG6_20181207_151757" in page
    assert "<img" in page.partition("Newly missed")[2].partition("Newly passed")[0]

    cli("promote", 2)
    (row,) = read_rows(cli("score", tmp_path / "night" / night[0].name, "--out", "-").stdout)
    assert list(row.values())[1:] == ["0.268941", "0.731059", "0.047426", "0"]


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_model_files_must_come_in_pairs(cli, lead, tmp_path):
    architecture, weights = write_model(tmp_path / "models", "rb_vgg6", 0)
    for paths, status in (([weights], 400), ([architecture, weights], 202)):
        files = [(io.BytesIO(path.read_bytes()), path.name) for path in paths]
        assert lead.post(f"{STREAKS_API}/ensembles/published", data={"files": files}).status_code == status
    assert "rb_vgg6.weights.h5 is missing" in cli("streaks", "import-models", architecture, status=1).stderr
    notes = write_files(tmp_path, {"notes.txt": ""}) / "notes.txt"
    assert "not named like" in cli("streaks", "import-models", notes, status=1).stderr


def test_a_chart_has_round_ticks_and_leaves_out_what_is_not_a_number():
    layout = lay_out({"lines": {"a": [[0, 0.31], [7, float("nan")], [10, 0.68]]}})
    assert [label for _, label in layout.y_ticks] == ["0.3", "0.4", "0.5", "0.6", "0.7"]
    assert layout.lines == {"a": [(0, 195), (300, 10)]}
