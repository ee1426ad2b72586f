"""Homes that earlier versions made must open, whole. Add one whenever a stored format changes."""

import csv
import io
import lzma
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa
from tests.orbit_support import ORBITS_API
from tests.support import STREAKS_API, Server, logged_in, read_rows, wait_for

from skysieve.core.settings import Settings
from skysieve.items.models import Entry
from skysieve.jobs.models import Job
from skysieve.labels.history import Histories
from skysieve.labels.models import Consensus, Gold, Label, Submission
from skysieve.projects.models import Project
from skysieve.site.app import create_app
from skysieve.site.installation import open_home
from skysieve.training.models import SnapshotItem

HOMES = Path(__file__).parents[1] / "homes"
# The homes with a row in every table, which come with a backup and with every export. See their README.md.
FULL_HOMES = sorted(path.parent.name for path in HOMES.glob("*/backup.tar.xz"))
on_full_homes = pytest.mark.parametrize("old", FULL_HOMES, indirect=True)
# The command that wrote exports/PROJECT/KIND.csv, or exports/PROJECT/KIND/NAME.csv when given the name.
EXPORTS = {
    "labels": "labels export",
    "votes": "labels export --votes",
    "scores": "export scores --dataset",
    "sets": "orbits sets export",
    "shortlist": "orbits shortlist --distance 0.05 --h 100 --arc 1000000 --dataset",
}


@pytest.fixture(params=sorted(path.name for path in HOMES.iterdir()))
def old(request):
    return HOMES / request.param


@pytest.fixture
def settings(old, tmp_path):
    return Settings(home=shutil.copytree(old / "home", tmp_path / "home"), database_url=None)


def cells(text, columns):
    """Only these columns of a table, so that one added since makes no difference."""
    table = csv.DictReader(io.StringIO(text))
    assert set(columns) <= set(table.fieldnames)
    return [{column: row[column] for column in columns} for row in table]


def check_exports(old, cli):
    paths = sorted((old / "exports").rglob("*.csv"))
    assert paths
    for path in paths:
        project, kind, *name = path.relative_to(old / "exports").with_suffix("").parts
        saved = path.read_text()
        columns = next(csv.reader(io.StringIO(saved)))
        written = cli(*EXPORTS[kind].split(), *name, "--project", project, "--out", "-").stdout
        assert cells(written, columns) == cells(saved, columns), path


def test_an_old_home_keeps_its_labels_pixels_scores_and_accounts(old, settings, cli, tmp_path):
    cli("verify")
    assert cli("labels", "export", "--out", "-").stdout == (old / "labels.csv").read_text()
    assert (
        cli("labels", "export", "--project", "orbits", "--out", "-").stdout
        == (old / "orbit-labels.csv").read_text()
    )

    home = open_home(settings)
    with home.db.read() as session:
        assert session.scalar(sa.select(sa.func.count()).select_from(Label)) > len(
            read_rows((old / "labels.csv").read_text())
        )
        assert session.scalars(sa.select(SnapshotItem)).first()
    lead = logged_in(create_app(home), "lead")
    for page in ("dashboard", "campaigns", "ensembles/2", "datasets/night", "items/1"):
        assert lead.get(f"/projects/streaks/{page}").status_code == 200, page

    (tmp_path / "first.jpg").write_bytes(lead.get(f"{STREAKS_API}/items/1/picture").data)
    (rescored,) = read_rows(cli("score", tmp_path / "first.jpg", "--out", "-").stdout)
    (stored,) = read_rows((old / "score.csv").read_text())
    for column in ("rb", "sl", "kd", "plausible"):
        assert float(rescored[column]) == pytest.approx(float(stored[column]), abs=1e-3)


@on_full_homes
def test_a_full_home_verifies_and_gives_every_export_that_it_gave(old, cli):
    cli("verify")
    check_exports(old, cli)


@on_full_homes
@pytest.mark.parametrize("database_url", ["sqlite", "postgresql"], indirect=True)
class TestAnOldBackup:
    @pytest.fixture
    def settings(self, tmp_path, database_url):
        return Settings(home=tmp_path / "restored", database_url=database_url)

    def test_it_restores_whole_and_gives_the_same_exports(self, old, cli, tmp_path):
        (tmp_path / "backup.tar").write_bytes(lzma.decompress((old / "backup.tar.xz").read_bytes()))
        cli("restore", tmp_path / "backup.tar")
        cli("verify")
        check_exports(old, cli)


@on_full_homes
def test_a_full_home_opens_its_pages(old, app):
    lead, admin = logged_in(app, "lead"), logged_in(app, "root")

    def listed(path, field="id"):
        return [each[field] for each in lead.get(f"/api/v1/projects{path}?limit=1000").json["results"]]

    projects = listed("", "name")
    assert sorted(projects) == sorted(path.name for path in (old / "exports").iterdir())
    for project in projects:
        pages = ["datasets", "campaigns", "browse", "members", "team", "disputes", "jobs", "deleted"]
        pages += {
            "streaks": ["dashboard", "candidates", "suspects", "ensembles", "ensembles/1", "ensembles/2"],
            "orbits": ["dashboard", "objects", "sets", "follow-up", "ensembles", "ensembles/1"],
        }.get(project, [])
        pages += [f"campaigns/{each}/label" for each in listed(f"/{project}/campaigns")]
        pages += [f"imports/{each}" for each in listed(f"/{project}/imports")]
        pages += [f"jobs/{each}" for each in listed(f"/{project}/jobs")]
        for dataset in listed(f"/{project}/datasets", "name"):
            pages += [f"datasets/{dataset}"]
            pages += [f"items/{each}" for each in listed(f"/{project}/datasets/{dataset}/items")]
        for page in dict.fromkeys(pages):
            assert lead.get(f"/projects/{project}/{page}").status_code == 200, (project, page)
    for page in ("account", "users", "audit"):
        assert admin.get(f"/{page}").status_code == 200, page


@on_full_homes
def test_an_old_homes_orbits_are_in_the_table_of_objects_with_their_scores(old, app):
    lead = logged_in(app, "lead")
    saved = read_rows((old / "exports/orbits/scores/catalogue.csv").read_text())
    listed = lead.get(f"{ORBITS_API}/objects?dataset=catalogue").json["results"]
    assert {row["designation"]: row["hoi"] for row in listed} == pytest.approx(
        {row["name"]: float(row["hazard"]) for row in saved}, abs=1e-5
    )
    (found,) = lead.get(f"{ORBITS_API}/objects?q=2031ag23").json["results"]
    assert (found["name"], found["expected_au"]) == ("2031 AG23", None)
    assert "Held-out impactors" in lead.get("/projects/orbits/ensembles/1").text


@on_full_homes
def test_working_an_old_homes_labels_out_afresh_changes_none(old, home):
    with home.db.read() as session:
        for agreed in session.scalars(sa.select(Consensus)).all():
            owner = session.get(Project, agreed.project_id)
            standing = Histories(session, owner, 0, [agreed.item_id]).standing_of(agreed.item_id)
            afresh = standing.consensus()
            assert afresh == {name: getattr(agreed, name) for name in afresh}, agreed.item_id
            assert bool(standing.gold) == bool(session.get(Gold, agreed.item_id))


@pytest.mark.parametrize("old", ["0.1.0-revision-2"], indirect=True)
def test_withdrawing_an_import_that_overwrote_a_ruling_brings_the_ruling_back(old, app, home):
    lead = logged_in(app, "lead")
    with home.db.read() as session:
        rows = (
            sa.select(Label.words, Submission.key).join(Submission).where(Label.item_id == 44, Label.ruling)
        )
        (ruled, _), (imported, key) = session.execute(rows.order_by(Label.id)).all()
    assert set(lead.get(f"{STREAKS_API}/items/44").json["label"]) >= imported
    lead.post(f"{STREAKS_API}/imports/{key.split(':')[1]}/withdraw")
    tile = lead.get(f"{STREAKS_API}/items/44/details").json["tile"]
    assert (ruled, tile["words"], tile["ruled"]) == ({"keep"}, ["keep", "real", "short"], True)


@on_full_homes
def test_a_job_that_was_waiting_for_its_parts_runs_after_the_upgrade(old, settings, tmp_path):
    with closing(sqlite3.connect(settings.home / "skysieve.db")) as released, released:
        released.executescript("""
            UPDATE entries SET ensemble_id = NULL, verdict = NULL WHERE dataset_id = 1;
            UPDATE jobs SET state = 'running', in_command = 0, task = 'score', project_id = 1,
                arguments = '{"dataset_id": 1}' WHERE id = 1;
            UPDATE jobs SET state = 'queued', in_command = 0, task = 'score_part', parent_id = 1 WHERE id = 2;
        """)
    home = open_home(settings)

    def count(*which):
        with home.db.read() as session:
            return session.scalar(sa.select(sa.func.count()).where(*which))

    assert count(Entry.dataset_id == 1, Entry.ensemble_id.is_(None))
    with Server(["serve"], settings.as_environment(), tmp_path / "log"):
        wait_for(lambda: not count(Job.id <= 2, Job.state != "done"))
    assert not count(Entry.dataset_id == 1, Entry.ensemble_id.is_(None))
