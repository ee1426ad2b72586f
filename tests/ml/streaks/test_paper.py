"""The `paper` recipe's stages, votes and checkpoints, with small networks in place of the deep ones."""

import json
from dataclasses import replace

import numpy as np
import pytest

from skysieve_ml import machine
from skysieve_ml.backend import keras
from skysieve_ml.contract import CannotTrain, Example, TrainingRun
from skysieve_ml.imaging.images import decode
from skysieve_ml.streaks import ensemble, family_cutouts, paper, simulate, voting
from skysieve_ml.streaks.families import Families
from skysieve_ml.streaks.family_cutouts import FamilyCutouts
from skysieve_ml.streaks.hurrying import hurried
from skysieve_ml.streaks.members import Learner, Schedule
from skysieve_ml.streaks.training import train


def small(name, outputs):
    frames = keras.Input((144, 144, 1), name="frames")
    x = keras.layers.Rescaling(20 / 255, -10, dtype="float32")(frames)
    x = keras.layers.Flatten()(keras.layers.AveragePooling2D(48)(x))
    return keras.Model(frames, keras.layers.Dense(outputs, name="logits", dtype="float32")(x), name=name)


def answered(frames, *passes):
    answers = np.ones((len(frames), len(passes)), bool)
    return FamilyCutouts(frames, np.transpose(passes), answers, np.ones(len(frames)))


def quietly(*_progress):
    pass


@pytest.fixture(scope="module")
def labelled():
    splits = ("train",) * 8 + ("validation", "test")
    return [
        Example(number, lambda cutout=cutout: cutout.jpeg, splits[number % 10], cutout.words)
        for number, cutout in enumerate(simulate.night(60, 31, asteroids=0.4))
    ]


@pytest.fixture(scope="module", autouse=True)
def small_networks():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(paper, "ARCHITECTURES", {"first": small, "second": small})
        schedules = dict.fromkeys(paper.ARCHITECTURES, paper.WITHOUT_GPU.schedules["resnet50"])
        patch.setattr(paper, "WITHOUT_GPU", paper.Plan(8_000, 900, schedules, in_stages=True))
        yield


@pytest.fixture(scope="module")
def resumed(labelled, small_networks, tmp_path_factory):
    """A run that was stopped while it trained sl, and what its second attempt did."""
    out, checkpoints = tmp_path_factory.mktemp("paper"), tmp_path_factory.mktemp("checkpoints")
    run = TrainingRun(
        "paper", ensemble.STARTER, out, labelled, labelled[:8], 0, effort=0.01, checkpoints=checkpoints
    )

    def stop(_share, activity):
        if activity == "Training second for sl":
            raise InterruptedError

    with pytest.raises(InterruptedError):
        train(run, stop)
    activities = []
    return run, train(run, lambda _, activity: activities.append(activity)), activities


def test_a_stopped_run_goes_on_from_the_member_that_it_had_reached(resumed):
    trained = [each.split()[1::2] for each in dict.fromkeys(resumed[2]) if each.startswith("Training")]
    assert trained == [
        ["second", "sl"],
        *([net, family] for family in ("kd", "os") for net in ("first", "second")),
    ]


def test_without_stages_each_architecture_is_trained_once_for_every_family(resumed, tmp_path, monkeypatch):
    monkeypatch.setattr(paper, "WITHOUT_GPU", replace(paper.WITHOUT_GPU, in_stages=False))
    run, activities = replace(resumed[0], out=tmp_path, checkpoints=None), []
    details, _ = paper.train_families(
        run, np.random.default_rng(1), lambda _, activity: activities.append(activity)
    )
    assert [each for each in dict.fromkeys(activities) if each.startswith("Training")] == [
        "Training first for rb, sl, kd, os",
        "Training second for rb, sl, kd, os",
    ]
    assert details["class_sizes"]["kd"] == details["class_sizes"]["os"]
    assert list(ensemble.load(tmp_path).manifest.families) == ["rb", "sl", "kd", "os"]


def test_families_are_trained_in_stages_and_reported(resumed):
    run, outcome, _ = resumed
    details = json.loads(json.dumps(outcome.details))
    sizes = details["class_sizes"]
    assert sizes["sl"]["pass"] + sizes["sl"]["fail"] == sizes["rb"]["pass"]
    assert sizes["kd"]["pass"] == sizes["os"]["pass"] < sizes["sl"]["pass"]
    titles = {part["title"] for part in details["charts"] + details["tables"]}
    assert {"Validation accuracy: kd", "ROC of os on hard simulated cutouts: the corner"} <= titles
    assert "Members" in titles
    assert "one shot (os)" in str(details["tables"])
    assert not outcome.promote
    assert outcome.reason.endswith("has learnt its question.")
    assert ensemble.load(run.out).thresholds == {"rb": 0.5, "sl": 0.5, "kd": 0.5}


def test_the_screen_comes_first_and_keeps_the_streaks(resumed, labelled):
    cascade, images = ensemble.load(resumed[0].out), [decode(example.read()) for example in labelled]
    scores, full = cascade.score(images), cascade.score(images, every_member=True)
    keep, seen = np.array(["keep" in each.words for each in labelled]), ~np.isnan(scores.members["rb_first"])
    assert seen[keep].all()
    assert seen[~keep].mean() < 0.5
    assert np.isnan(scores.members["os_first"]).all()
    assert np.array_equal(scores.passed, full.passed & seen)
    assert full.questions["kd"] == pytest.approx(
        np.maximum(full.members["kd_first"], full.members["kd_second"])
    )


def test_some_families_can_be_retrained_once_there_are_others_to_keep(resumed, tmp_path):
    first = resumed[0]
    again = replace(first, out=tmp_path, checkpoints=None, families=("kd",), seed=1)
    with pytest.raises(CannotTrain, match="no rb or sl family"):
        paper.train_families(again, np.random.default_rng(1), quietly)
    paper.train_families(replace(again, current=first.out), np.random.default_rng(1), quietly)
    changed = {p.stem for p in tmp_path.glob("*.onnx") if p.read_bytes() != (first.out / p.name).read_bytes()}
    assert changed == {"kd_first", "kd_second"}
    assert ensemble.load(tmp_path).manifest.families == ensemble.load(first.out).manifest.families


@pytest.mark.parametrize(("errors", "voters"), [((24, 5, 12), ["b", "c"]), ((25, 75, 13), [])])
def test_a_member_that_does_little_better_than_one_answer_has_no_vote(errors, voters):
    passes = np.arange(100) < 25
    logits = {
        name: np.where(passes ^ (np.arange(100) < count), 1, -1)
        for name, count in zip("abc", errors, strict=True)
    }
    assert voting.learnt(logits, passes) == voters


def test_a_weak_member_is_made_so_strict_that_it_adds_little_junk():
    rng, passes = np.random.default_rng(33), np.arange(20_000) < 10_000
    logits = {
        name: gap * (passes - 0.5) + rng.normal(0, 2, 20_000) for name, gap in (("weak", 4), ("best", 8))
    }
    thresholds = voting.thresholds("kd", logits, passes)
    passed = {name: logits[name] >= thresholds[name] for name in logits}
    assert passed["best"][~passes].mean() == pytest.approx(0.02)
    assert passed["weak"][~passes].mean() == pytest.approx(0.002)
    assert passed["best"][passes].mean() > 0.94


def test_no_member_of_kd_is_made_more_lenient_than_it_was_trained():
    passes = np.arange(100) < 50
    assert voting.thresholds("kd", {"sure": np.where(passes, 9.0, -9.0)}, passes) == {"sure": 0}


@pytest.mark.parametrize(
    ("gpu", "bfloat16", "precision"),
    [(True, False, "mixed_float16"), (False, True, "mixed_bfloat16"), (False, False, "float32")],
)
def test_the_precision_is_one_that_the_machine_has(monkeypatch, gpu, bfloat16, precision):
    monkeypatch.setattr(machine, "has_gpu", lambda: gpu)
    monkeypatch.setattr(machine, "has_bfloat16", lambda: bfloat16)
    assert {schedule.precision for schedule in paper._plan(1).schedules.values()} == {precision}


def test_labels_are_repeated_and_the_faintest_synthetic_streaks_are_dropped(resumed):
    cutouts, labels = family_cutouts.gather(resumed[0], "train", 600, np.random.default_rng(34), quietly)
    keep, chances = cutouts.passes[:, 2], cutouts.chances
    assert len(chances) == labels + 600
    assert chances[:labels][keep[:labels]].min() > 2
    assert np.mean(chances[labels:][keep[labels:]] == 0) == pytest.approx(0.1, abs=0.01)
    assert chances[~keep].min() > 0


def test_each_cutout_is_drawn_its_due_number_of_times():
    cutouts = replace(answered(np.zeros(4), np.ones(4, bool)), chances=np.array([2, 0, 1, 5.0]))
    assert np.bincount(cutouts.draw(16, np.random.default_rng(35))).tolist() == [4, 0, 2, 10]


def test_what_a_hurried_copy_learns_gives_the_same_logits_in_the_original():
    layers, frames = keras.layers, keras.Input((8, 8, 1))
    x = layers.Conv2D(4, 3)(frames)
    x = layers.Add()([x, layers.BatchNormalization(momentum=0.2)(layers.Conv2D(4, 1)(x))])
    original = keras.Model(frames, layers.Dense(1)(layers.Dropout(0.5)(layers.Flatten()(x))))
    copy, batch = hurried(original), np.random.default_rng(36).normal(3, 2, (16, 8, 8, 1))
    copy.compile("adam", "mse")
    copy.train_on_batch(batch, np.ones(16))
    original.set_weights(copy.get_weights())
    gamma, _, mean, _ = original.layers[3].get_weights()
    assert gamma == pytest.approx(0.1, abs=0.01)
    assert mean.all()
    assert original.predict_on_batch(batch) == pytest.approx(copy.predict_on_batch(batch), abs=1e-4)


class Listed(Families):
    """Takes a frame to be its own row of logits, one for each member."""

    def __init__(self):
        super().__init__(None, {family: [f"{family}{n}" for n in range(3)] for family in "abc"})

    def _run(self, name, frames):
        return frames[:, "abc".index(name[0]), int(name[1])]


def test_members_are_skipped_only_where_they_cannot_change_the_verdict():
    logits, families = np.random.default_rng(32).normal(size=(500, 3, 3)).astype(np.float32), Listed()
    votes = families.deciding_votes(logits, "abc")
    passed = np.all([families.best(votes, family) >= 0 for family in "abc"], axis=0)
    assert np.array_equal(passed, (logits.max(axis=2) >= 0).all(axis=1))
    ran = ~np.isnan(list(votes.values())).T.reshape(500, 3, 3)
    assert not (ran[..., 1] & (logits[..., 0] >= 0)).any()
    assert ((ran.all(axis=2) & (logits.max(axis=2) < 0)).sum(axis=1) == ~passed).all()


def test_kd_learns_mainly_from_what_passes_rb_and_sl():
    families, logits = Listed(), np.full((1000, 3, 3), -1, np.float32)
    families.members = {"rb": families.members["a"], "sl": families.members["b"]}
    logits[100:300, :2, 2] = logits[300:600, 0] = 1
    task = family_cutouts.mainly_passing(answered(logits, np.arange(1000) < 100), families, quietly)
    through = (task.frames[(task.chances > 0) & ~task.passes[:, 0], :2].max(axis=2) > 0).all(axis=1)
    assert (task.passes.sum(), through.sum(), (~through).sum()) == (100, 200, 50)


@pytest.fixture(scope="module")
def bright_or_dark():
    passes = np.arange(128) % 4 == 0
    frames = np.where(passes, 160, 95).astype(np.uint8)[:, None, None].repeat(144, 1).repeat(144, 2)
    return answered(frames, passes, ~passes)


def learner(cutouts, schedule):
    keras.utils.set_random_seed(0)
    return Learner(small, cutouts, schedule)


def test_resuming_within_a_member_gives_the_weights_of_an_unbroken_run(bright_or_dark, tmp_path):
    unbroken, broken, resuming = (
        learner(bright_or_dark, Schedule(128, 4, 4, rate=3e-3, is_hurried=True)) for _ in "abc"
    )
    whole = unbroken.learn(bright_or_dark, 0, tmp_path / "a.npz", quietly)
    with pytest.raises(ZeroDivisionError):
        broken.learn(bright_or_dark, 0, tmp_path / "b.npz", lambda share: 1 / (share < 0.6))
    shares = []
    again = resuming.learn(bright_or_dark, 0, tmp_path / "b.npz", shares.append)
    assert (shares[0], again.histories) == (0.5, whole.histories)
    assert np.array_equal(again.weights[0], whole.weights[0])
    assert whole.histories[0]["loss"][-1] < whole.histories[0]["loss"][0]


def test_mixed_precision_learns_each_family_stops_early_and_stores_single_precision(bright_or_dark, tmp_path):
    schedule = Schedule(128, 300, patience=60, precision="mixed_float16")
    trained = learner(bright_or_dark, schedule).learn(bright_or_dark, 0, tmp_path / "a.npz", quietly)
    accuracy = np.mean([each["validation_accuracy"] for each in trained.histories], axis=0).tolist()
    assert len(accuracy) == accuracy.index(1) + 61
    for column in (0, 1):
        model = trained.member(small, "m", column, 0)
        logits = model.predict_on_batch(bright_or_dark.frames[..., None])
        assert np.array_equal(logits[:, 0] >= 0, bright_or_dark.passes[:, column])
        assert {layer.compute_dtype for layer in model.layers} == {"float32"}
        stricter = trained.member(small, "m", column, 1.5).predict_on_batch(bright_or_dark.frames[..., None])
        assert stricter == pytest.approx(logits - 1.5, abs=1e-4)


def test_classes_are_weighted_by_inverse_frequency_among_the_cutouts_that_answer():
    passes, answers = np.arange(5)[:, None] == 0, np.arange(5)[:, None] < 4
    weights = FamilyCutouts(np.zeros(5), passes, answers, np.ones(5)).class_weights
    assert weights[:, 0] == pytest.approx([1, 1 / 3, 1 / 3, 1 / 3, 0])
