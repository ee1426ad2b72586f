"""Homes that earlier versions made must open, whole. Add one whenever a stored format changes."""

import shutil
from pathlib import Path

import pytest
import sqlalchemy as sa
from tests.support import STREAKS_API, logged_in, read_rows

from skysieve.ensembles.models import SnapshotItem
from skysieve.installation import open_home
from skysieve.labels.models import Label
from skysieve.settings import Settings
from skysieve.web.app import create_app

HOMES = Path(__file__).parents[1] / "homes"


@pytest.fixture(params=sorted(path.name for path in HOMES.iterdir()))
def old(request):
    return HOMES / request.param


@pytest.fixture
def settings(old, tmp_path):
    return Settings(home=shutil.copytree(old / "home", tmp_path / "home"), database_url=None)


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
