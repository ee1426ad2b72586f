"""The tutorials and the notebook's example, run as the docs print them."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from tests.support import read_rows

from skysieve.site.demo import samples

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (DOCS / page).read_text(), re.MULTILINE | re.DOTALL)


def test_the_tutorial_ends_with_predictions_for_what_was_not_labelled(settings, tmp_path):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | settings.as_environment() | {"PATH": path}
    script = "".join(blocks("tutorial.md", "sh"))
    subprocess.run(["sh", "-ec", script], cwd=tmp_path, env=environment, check=True)
    labelled, predicted, rings = (
        {row["name"] for row in read_rows((tmp_path / name).read_text())}
        for name in ("answers.csv", "predictions.csv", "rings.csv")
    )
    assert (len(labelled), len(predicted - labelled), len(rings & predicted)) == (100, 300, 30)
    assert (tmp_path / "zoo.zip").exists()


def follow(page, cli):
    """Run a tutorial's commands in this process. Its server is left out, since that would never end."""
    for line in re.findall(r"^    (\w.+)", (DOCS / page).read_text(), re.MULTILINE):
        match shlex.split(line):
            case ["python", "-m", samples.__name__, *words]:
                samples.main(words, standalone_mode=False)
            case ["skysieve", "user", *words]:
                cli("user", *words, "--password-stdin", stdin="correct horse")
            case [program, *words] if words != ["serve"]:
                assert program == "skysieve"
                cli(*words)


def test_the_tutorial_of_a_night_ends_with_a_report_of_the_new_object(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    follow("tutorial-night.md", cli)
    states = {
        row["state"]: row["track"] for row in read_rows(Path("streaks.csv").read_text()) if row["track"]
    }
    assert states.keys() == {"new", "known", "artificial"}
    report = Path("report.xml").read_text()
    assert states["new"] in report and states["artificial"] not in report
    assert states["new"] in [row["track"] for row in read_rows(Path("where.csv").read_text())]


def test_the_tutorial_of_orbits_ends_with_a_shortlist(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    follow("tutorial-orbits.md", cli)
    scores, close, shortlist = (
        {row["designation"] for row in read_rows(Path(f"{name}.csv").read_text())}
        for name in ("scores", "close", "shortlist")
    )
    assert len(scores) == 300 and set() < close < scores and set() < shortlist < scores


@pytest.mark.parametrize("own", ["truth.csv", "sky/mine.png"])
def test_a_sample_neither_replaces_nor_joins_files_of_ones_own(own, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(samples, "_GALAXIES", 4)
    assert [CliRunner().invoke(samples.main, ["galaxies"]).exit_code for _ in range(2)] == [0, 0]
    Path(own).write_text("mine")
    assert "Run this in an empty folder" in CliRunner().invoke(samples.main, ["galaxies"]).output
    assert Path(own).read_text() == "mine"


def test_the_notebook_runs_the_loop_against_a_live_server(server, add_user, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("SKYSIEVE_URL", server.url)
    monkeypatch.setenv("SKYSIEVE_TOKEN", add_user("lead", "lead"))
    exec(*blocks("own-models.md", "python"), made := {})
    assert (made["result"]["version"], made["result"]["promoted"], len(made["rings"])) == (1, True, 20)
    assert made["predicted"].tolist() == [row["predicted"] for row in made["scores"]]
    assert made["embeddings"].shape == (300, 32)
