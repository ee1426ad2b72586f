"""The slips that people make in their first hour."""

import pytest
from tests.orbit_support import APOPHIS, HEADER
from tests.support import logged_in


@pytest.fixture
def catalogue(tmp_path):
    (path := tmp_path / "catalogue.csv").write_text(HEADER + APOPHIS)
    return path


def test_no_command_writes_over_its_own_input(cli, catalogue):
    (link := catalogue.with_name("link.csv")).symlink_to(catalogue)
    for command in (["orbits", "score"], ["score"], ["find"]):
        for words in ([catalogue, "--out", catalogue], ["--out", link, catalogue]):
            assert "is an input" in cli(*command, *words, status=1).output
    assert catalogue.read_text() == HEADER + APOPHIS


def test_a_forgotten_project_is_suggested_only_when_none_was_named(cli):
    drawing = ["campaign", "create", "--dataset", "sky", "--size", 5]
    assert "name it with --project" in cli(*drawing, status=1).output
    assert "--project" not in cli(*drawing, "--project", "streaks", status=1).output


def test_a_misspelt_filter_or_station_is_refused_with_an_example(cli):
    assert "such as max_moid_au=0.05" in cli("orbits", "objects", "--where", "moid<0.05", status=2).output
    assert "such as I41" in cli("project", "set", "streaks", "--station", "k9", status=1).output


def test_the_site_opens_on_the_first_project_that_has_data(app, add_user, cli, catalogue):
    add_user("ada", "scanner")
    ada = logged_in(app, "ada")
    assert ada.get("/").location == "/projects/streaks"
    cli("import", catalogue, "--project", "orbits", "--dataset", "mine")
    assert ada.get("/").location == "/projects/orbits"
