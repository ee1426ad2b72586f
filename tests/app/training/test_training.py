"""What happens around a training run. The networks themselves are trained in the end-to-end tests."""

import shutil

import pytest
import sqlalchemy as sa
from tests.support import STREAKS_API, logged_in, noise, read_rows, wait_for, write_files

from skysieve.core.errors import Conflict
from skysieve.ensembles.models import Ensemble, Score
from skysieve.ensembles.services import current_ensemble, list_ensembles
from skysieve.items.models import Entry, Item
from skysieve.jobs.models import Job
from skysieve.jobs.services import cancel
from skysieve.streaks.kind import Cutouts
from skysieve.training.models import SnapshotItem
from skysieve.training.retraining import TrainingRequest, queue_training, train_task
from skysieve_ml.contract import Outcome


class Recipe:
    """Returns the current networks unchanged, with the outcome that the test sets."""

    def __init__(self):
        self.runs, self.promote, self.meanwhile = [], True, lambda progress: None

    def __call__(self, run, progress):
        self.runs.append(run)
        self.meanwhile(progress)
        shutil.copytree(run.current, run.out, dirs_exist_ok=True)
        return Outcome(self.promote, "Because.", {"Streaks found": (0.9, 0.95)})


@pytest.fixture
def recipe(monkeypatch):
    monkeypatch.setattr(Cutouts, "train", recipe := Recipe())
    return recipe


@pytest.fixture
def add(cli, tmp_path):
    def add_dataset(name, seeds, word="bogus"):
        table = "name,label\n" + "".join(f"{seed}.jpg,{word}\n" for seed in seeds)
        folder = write_files(
            tmp_path / name, {f"{seed}.jpg": noise(seed) for seed in seeds} | {"l.csv": table}
        )
        cli("import", folder, "--dataset", name, "--labels", folder / "l.csv")

    return add_dataset


def versions(home, project):
    """The current version, and the version behind each entry's score."""
    with home.db.read() as session:
        scored_by = session.scalars(sa.select(Ensemble.version).join(Entry).order_by(Entry.id)).all()
        return current_ensemble(session, project).version, scored_by


def test_promotion_rescores_the_latest_datasets_and_can_be_rolled_back(cli, add, recipe, home, project):
    for seed in range(4):
        add(f"night{seed}", [seed])
    assert "Version 2 was promoted. Because." in cli("train").output
    assert versions(home, project) == (2, [1, 2, 2, 2])
    cli("promote", 1)
    assert versions(home, project) == (1, [1, 1, 1, 1])
    with home.db.read() as session:
        assert len(session.scalars(sa.select(Score)).all()) == 7


def test_without_new_labels_it_says_so_and_trains_nothing(cli, add, recipe):
    assert "no labels" in cli("train").output
    add("night", [1])
    cli("train")
    assert "no new labels since version 2" in cli("train").output
    assert len(recipe.runs) == 1


def test_a_worse_challenger_is_kept_with_its_reason_and_the_lead_can_overrule(
    cli, add, recipe, home, project, app, add_user
):
    add("night", [1]), add_user("lead", "lead")
    recipe.promote = False
    assert "Version 2 was not promoted. Because." in cli("train").output
    assert versions(home, project) == (1, [1])
    lead = logged_in(app, "lead")
    assert "95.00%" in lead.get("/projects/streaks/ensembles/2").text
    lead.post("/projects/streaks/ensembles/2/promote")
    assert versions(home, project)[0] == 2


def test_a_challenger_does_not_replace_a_version_it_never_met(cli, add, recipe, home, project):
    add("night", [1])
    cli("train")
    add("more", [2])
    recipe.meanwhile = lambda _progress: cli("promote", 1)
    assert "Version 1 became current while it trained" in cli("train").output
    assert versions(home, project)[0] == 1


def test_a_cancelled_or_failed_run_leaves_no_version(cli, add, recipe, home, project):
    def cancel_it(progress):
        with home.db.write() as session:
            cancel(session, project, 1)
        wait_for(lambda: progress(0.5, "Training"), seconds=20)

    add("night", [1])
    recipe.meanwhile = cancel_it
    assert "Cancelled" in cli("train", status=1).stderr
    recipe.meanwhile = lambda _progress: 1 / 0
    cli("train", status=1)
    with home.db.read() as session:
        assert session.scalars(sa.select(Job.state).order_by(Job.id)).all() == ["cancelled", "failed"]
        assert len(list_ensembles(session, project)) == 1


def test_test_items_and_ties_stay_out_of_training(cli, add, recipe, home, app, api):
    add("night", range(60)), add("held", range(50, 70))
    api("lead", "lead").post(
        f"{STREAKS_API}/submissions", json={"key": "k", "answers": [{"item": "1", "words": ["keep"]}]}
    )
    lead = logged_in(app, "lead")
    lead.post("/projects/streaks/datasets/held/test-only")
    cli("train")
    with home.db.read() as session:
        held = {item.id for item in session.scalars(sa.select(Item)) if item.split == "test"}
        held |= set(session.scalars(sa.select(Entry.item_id).where(Entry.dataset_id == 2)))
        frozen = set(session.scalars(sa.select(SnapshotItem.item_id)))
    (run,) = recipe.runs
    assert {example.id for example in run.labelled} == frozen == set(range(2, 71))
    assert {example.id for example in run.labelled if example.split == "test"} == held - {1}
    assert {example.id for example in run.sample} == frozen - held
    add("later", [59], "keep")
    rows = read_rows(lead.get(f"{STREAKS_API}/ensembles/2/snapshot.csv").text)
    assert {(int(row["item_id"]), row["split"], row["rb"]) for row in rows} == {
        (example.id, example.split, "bogus") for example in run.labelled
    }
    assert (
        "already seen" in lead.post("/projects/streaks/datasets/night/test-only", follow_redirects=True).text
    )


def test_asking_again_resumes_a_stopped_run_unless_the_labels_have_changed(cli, add, recipe, home):
    found = []

    def leave_a_checkpoint(_progress):
        found.append((mark := recipe.runs[-1].checkpoints / "epoch").exists())
        mark.touch()
        if len(found) < 4:
            raise MemoryError

    add("night", [1])
    recipe.meanwhile = leave_a_checkpoint
    for attempt in range(4):
        if attempt == 2:
            add("more", [2])
        cli("train", "--recipe", "paper", "--families", "kd,rb", status=int(attempt < 3))
    assert found == [False, True, False, True]
    assert {(run.seed, run.families) for run in recipe.runs} == {(recipe.runs[0].seed, ("rb", "kd"))}
    assert not recipe.runs[0].checkpoints.exists()


def test_a_job_that_is_rerun_after_a_crash_keeps_the_labels_that_it_began_with(add, recipe, home, project):
    add("night", [1])
    with home.db.write() as session:
        job = queue_training(session, project, TrainingRequest())
        with pytest.raises(Conflict, match="under way"):
            queue_training(session, project, TrainingRequest())
    recipe.meanwhile = lambda _progress: 1 / 0
    with pytest.raises(ZeroDivisionError):
        train_task(home, project, job, print)
    add("more", [2])
    recipe.meanwhile = lambda _progress: None
    assert "was promoted" in train_task(home, project, job, print).message
    assert [(example.id, example.read()) for example in recipe.runs[1].labelled] == [(1, noise(1))]


def test_only_a_recipes_own_families_can_be_chosen(cli):
    assert "retrained whole" in cli("train", "--families", "rb", status=1).stderr
    assert "Choose from: rb, sl" in cli("train", "--recipe", "paper", "--families", "xx", status=1).stderr
