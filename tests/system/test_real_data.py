"""The main job on real ZTF cutouts, whose labels are model-labelled."""

import pytest
import sqlalchemy as sa
from tests.support import read_rows, write_files

from skysieve.core.settings import Settings
from skysieve.items.models import Item


@pytest.fixture
def settings(tmp_path, database_url):
    return Settings(home=tmp_path / "home", database_url=database_url, training_effort=1)


def test_one_campaign_gives_a_promoted_ensemble_that_finds_the_asteroids(cli, home, shared_data, tmp_path):
    ztf = shared_data / "ztf"
    assert "2650 new" in cli("import", ztf / "pool", "--dataset", "pool").output
    with home.db.read() as session:
        assert all("ra1" in meta for meta in session.scalars(sa.select(Item.meta)))

    sample = cli("campaign", "create", "--dataset", "pool", "--size", 300, "--seed", 1, "--out", "-")
    names = {"name", *(row["name"] for row in read_rows(sample.stdout))}
    answers = [
        line for line in (ztf / "pool-labels.csv").read_text().splitlines() if line.split(",")[0] in names
    ]
    assert len(answers) == 301
    cli("labels", "import", write_files(tmp_path, {"answers.csv": "\n".join(answers)}) / "answers.csv")
    assert "Version 2 was promoted" in cli("train", "--seed", 1).output

    truth = {row["name"]: row["kd"] for row in read_rows((ztf / "test-labels.csv").read_text())}
    scores = read_rows(cli("score", ztf / "test", "--out", "-").stdout)
    passed = [truth[row["name"]] for row in scores if row["plausible"] == "1"]
    assert passed.count("keep") >= 61
    assert passed.count("ditch") <= 7
