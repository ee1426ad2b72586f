import json
from dataclasses import replace

import numpy as np
import pytest
from benchmarks.other_sky import Camera, stamp

from skysieve_ml.contract import Example, TrainingRun
from skysieve_ml.imaging.images import decode
from skysieve_ml.imaging.rendering import render
from skysieve_ml.streaks import ensemble, simulate, stamps
from skysieve_ml.streaks.simulate import shapes
from skysieve_ml.streaks.simulate.copies import to_jpeg
from skysieve_ml.streaks.training import train

KEEP = frozenset({"real", "short", "keep"})
BOGUS = frozenset({"bogus", "ditch"})
SPLITS = ("train",) * 8 + ("validation", "test")


def stored(cutouts) -> list[Example]:
    """From pairs of JPEG bytes and words."""
    return [
        Example(number, lambda jpeg=jpeg: jpeg, SPLITS[number % len(SPLITS)], words)
        for number, (jpeg, words) in enumerate(cutouts)
    ]


def simulated(count, seed, asteroids):
    return [(cutout.jpeg, cutout.words) for cutout in simulate.night(count, seed, asteroids)]


def run_on(labelled, out, sample=(), effort=0.01, **settings) -> TrainingRun:
    return TrainingRun("fast", ensemble.STARTER, out, labelled, sample, seed=0, effort=effort, **settings)


def quietly(share, activity):
    pass


def tramlines(rng) -> bytes:
    """A made-up artefact: a streak with a twin beside it."""
    angle, length, peak = shapes.any_angle(rng), rng.uniform(20, 45), rng.uniform(5, 12)
    light = rng.standard_normal((157, 157))
    for side in (-1, 1):
        light += peak * shapes.trail(shapes.step((78, 78), angle + np.pi / 2, side * 3), angle, length, 1.1)
    return to_jpeg(render(light))


def test_it_learns_to_reject_a_new_artefact_and_still_finds_streaks(starter, tmp_path):
    rng = np.random.default_rng(20)
    fresh = [decode(tramlines(rng)) for _ in range(100)]
    asteroids = [decode(jpeg) for jpeg, _ in simulated(300, 21, asteroids=1)]
    assert starter.score(fresh).passed.mean() > 0.8

    labelled = stored([(tramlines(rng), BOGUS) for _ in range(80)] + simulated(120, 22, asteroids=0.4))
    sample = [replace(example, words=frozenset()) for example in stored(simulated(300, 23, asteroids=0.02))]
    shares = []
    outcome = train(run_on(labelled, tmp_path, sample, effort=0.25), lambda share, _: shares.append(share))

    retrained = ensemble.load(tmp_path)
    assert outcome.promote, outcome.reason
    assert retrained.score(fresh).passed.mean() <= 0.05
    assert retrained.score(asteroids).passed.mean() >= 0.95
    before, after = outcome.comparison["Test others passed"]
    assert after < before
    assert shares == sorted(shares)
    assert shares[-1] == 1
    assert json.loads(json.dumps(outcome.details))["thresholds"] == retrained.thresholds


def test_inverted_labels_are_not_promoted(tmp_path):
    cutouts = [(jpeg, BOGUS if words == KEEP else KEEP) for jpeg, words in simulated(100, 24, asteroids=0.5)]
    outcome = train(run_on(stored(cutouts), tmp_path), quietly)
    assert not outcome.promote
    assert "inverted" in outcome.reason


def test_one_partial_label_and_no_cutouts_of_its_own_do_no_harm(tmp_path):
    labelled = stored([(simulate.example("satellite", 0).jpeg, frozenset({"ditch"}))])
    outcome = train(run_on(labelled, tmp_path), quietly)
    assert outcome.details["labels_trained_on"] == 1
    assert outcome.comparison["Simulated streaks found"][1] >= 0.975
    assert outcome.comparison["Simulated artefacts passed"][1] <= 0.05


def test_an_ensemble_of_format_1_is_retrained_for_the_projects_telescope(first_starter, tmp_path):
    camera, rng = Camera(0.4, 6, 90), np.random.default_rng(27)
    made = [
        (stamp(kind, camera, rng), KEEP if kind == "streak" else BOGUS) for kind in ("streak", "star") * 20
    ]
    run = run_on(
        stored([(values.tobytes(), words) for values, words in made]),
        tmp_path,
        decode=lambda data: stamps.prepare(np.frombuffer(data, np.float32).reshape(90, 90), 6),
        seeing_px=6,
    )
    outcome = train(replace(run, current=first_starter), quietly)
    before, after = outcome.comparison["Simulated streaks found"]
    assert outcome.promote, outcome.reason
    assert before < 0.5 < 0.95 < after
    assert ensemble.load(tmp_path).score([run.decode(each.read()) for each in run.labelled[::2]]).passed.all()


def test_few_of_a_flood_of_labels_are_read_and_test_labels_only_to_report(tmp_path):
    cutouts = simulated(50, 25, asteroids=0)
    reads, activities = [], [""]

    def reader(number):
        def read():
            reads.append((SPLITS[number % len(SPLITS)], activities[-1]))
            return cutouts[number % len(cutouts)][0]

        return read

    ditch = frozenset({"ditch"})
    labelled = [Example(n, reader(n), SPLITS[n % len(SPLITS)], ditch) for n in range(200_000)]
    outcome = train(run_on(labelled, tmp_path), lambda _, activity: activities.append(activity))
    assert len(reads) < 2000
    assert {activity for split, activity in reads if split != "train"} == {"Comparing on your cutouts"}
    assert outcome.comparison["Simulated streaks found"][1] >= 0.975


def test_progress_can_cancel_before_anything_is_written(tmp_path):
    def cancel(share, activity):
        if activity == "Training":
            raise InterruptedError

    with pytest.raises(InterruptedError):
        train(run_on(stored(simulated(10, 26, asteroids=0.5)), tmp_path), cancel)
    assert not list(tmp_path.iterdir())


def test_an_unknown_recipe_is_refused(tmp_path):
    with pytest.raises(ValueError, match="choose from fast"):
        train(replace(run_on([], tmp_path), recipe="slow"), quietly)
