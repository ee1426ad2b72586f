"""A whole kind in one file: numbers, which are either big or small."""

import re

import numpy as np
import pytest
from tests.support import logged_in, read_rows, write_files

from skysieve.core.errors import Rejection
from skysieve.kinds import registry
from skysieve.kinds.contract import Kind, Picture, Record
from skysieve.projects.taxonomy import Choice, Taxonomy
from skysieve_ml.contract import Outcome, Scores

API = "/api/v1/projects/numbers"


class Boundary:
    thresholds = property(lambda self: {"size": 0.5})

    def __init__(self, folder):
        self.at = float((folder / "boundary.txt").read_text())

    def score(self, items, *, every_member=False):
        big = (0.5 + np.tanh((np.array(items, np.float32) - self.at) / 20) / 2).astype(np.float32)
        embedding = np.array([[number, 100 - number] for number in items], np.int8).reshape(-1, 2)
        return Scores({"size": big}, {"boundary": big}, big, big >= 0.5, embedding)


class Numbers(Kind):
    name = "number"
    default_project = "numbers"
    recipes = ("midpoint",)
    questions = Taxonomy(
        questions={"size": ("big", "small")},
        choices=(
            Choice(key="b", title="Big", words=("big",)),
            Choice(key="s", title="Small", words=("small",)),
        ),
    )

    def __init__(self, starter):
        self.starter = starter

    def read(self, file):
        for line in file.content.decode().split():
            if line.isdigit():
                yield Record(line, line, line, line.encode(), int(line))
            else:
                yield Rejection(file.path, f"{line} is not a number")

    def decode(self, content):
        return int(content)

    def picture(self, content):
        return Picture(
            b"<svg xmlns='http://www.w3.org/2000/svg'><text>%b</text></svg>" % content, "image/svg+xml"
        )

    def load(self, folder):
        return Boundary(folder)

    def train(self, run, progress):
        big, small = (
            [int(each.read()) for each in run.labelled if word in each.words] for word in ("big", "small")
        )
        (run.out / "boundary.txt").write_text(str((min(big) + max(small)) / 2))
        old, new = (
            np.mean([*self.load(folder).score(big).passed, *~self.load(folder).score(small).passed]).item()
            for folder in (run.current, run.out)
        )
        return Outcome(new >= old, "It is at least as accurate.", {"Accuracy": (old, new)})


@pytest.fixture(autouse=True)
def numbers(monkeypatch, tmp_path):
    registry.every_kind()
    monkeypatch.setattr(registry, "_KINDS", dict(registry._KINDS))
    registry.register_kind(Numbers(write_files(tmp_path / "starter", {"boundary.txt": "20"})))


def test_a_new_kind_gets_the_whole_loop_by_registering_itself(app, api, cli, tmp_path):
    def plausible():
        rows = read_rows(
            cli("export", "scores", "--project", "numbers", "--dataset", "all", "--out", "-").stdout
        )
        return {int(row["name"]) for row in rows if row["plausible"] == "1"}

    scanner, _ = api("ada", "scanner"), api("lead", "lead")
    folder = write_files(tmp_path / "in", {"numbers.txt": " ".join(map(str, range(100)))})
    assert "100 new" in cli("import", folder, "--project", "numbers", "--dataset", "all").stdout
    assert plausible() == set(range(20, 100))

    cli("campaign", "create", "--project", "numbers", "--dataset", "all", "--size", 100)
    handed = scanner.post(f"{API}/campaigns/1/leases", json={"count": 100}).json["items"]
    answers = [
        {"item": each["item_id"], "words": ["big" if int(each["name"]) > 69 else "small"]} for each in handed
    ]
    assert scanner.post(f"{API}/submissions", json={"key": "k", "answers": answers}).status_code == 204

    assert "Version 2 was promoted" in cli("train", "--project", "numbers").stdout
    assert plausible() == set(range(70, 100))
    cli("promote", 1, "--project", "numbers")
    assert plausible() == set(range(20, 100))

    lead = logged_in(app, "lead")
    for page in [
        "browse",
        "candidates",
        "campaigns",
        "dashboard",
        "dashboard/nights/all",
        "datasets/all",
        "ensembles/2",
        "guide",
        "items/1",
    ]:
        answer = lead.get(f"/projects/numbers/{page}")
        assert answer.status_code == 200, page
        shown = re.sub(r"<[^>]*>", " ", answer.text).lower()
        assert not re.findall(r"night|implant|cutout|deepstreaks", shown), page
