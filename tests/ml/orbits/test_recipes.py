from dataclasses import replace

import numpy as np
import pytest
from tests.orbit_support import quietly

from skysieve_ml.contract import Example, TrainingRun
from skysieve_ml.metrics import area_under_roc
from skysieve_ml.orbits import features, hoi, labelled, simulate, training
from skysieve_ml.orbits.dynamics.approaches import closest_ahead
from skysieve_ml.orbits.elements import make_orbits, to_store
from skysieve_ml.orbits.ensemble import STARTER, Ensemble, logits, sigmoid

# A slow impactor, a PHA and a belt asteroid.
KNOWN = make_orbits(
    3,
    q=[0.917, 0.746, 2.545],
    e=[0.211, 0.191, 0.08],
    i=[1.4, 3.3, 10.6],
    node=[102, 204, 80],
    peri=[52, 127, 73],
)
KNOWN["H"] = 31, 19, 3


def examples(orbits, word, presumed):
    contents = (to_store(orbit, "") for orbit in orbits)
    return [Example(0, content.__bytes__, "train", frozenset([word]), presumed) for content in contents]


def train(folder, recipe, given):
    outcome = training.train(TrainingRun(recipe, STARTER, folder, given, [], seed=1, effort=0.05), quietly)
    return outcome, Ensemble.read(folder)


def test_the_papers_network_has_its_69_parameters_and_runs_the_same_in_numpy():
    model, inputs = hoi.network(output_bias=False), features.paper(KNOWN)
    model.set_weights([np.random.default_rng(0).normal(size=each.shape) for each in model.get_weights()])
    assert model.count_params() == 69
    assert logits(model.get_weights(), inputs, sigmoid) == pytest.approx(np.ravel(model(inputs)), abs=1e-5)


def test_the_papers_network_starts_out_able_to_score_on_both_sides_of_its_threshold():
    kernels = [hoi.network(output_bias=False).get_weights()[-1] for _ in range(20)]
    assert all(kernel.min() < 0 < kernel.max() for kernel in kernels)


def test_a_challenger_that_flags_everything_is_not_promoted_for_finding_every_impactor():
    rng, starter = np.random.default_rng(0), Ensemble.read(STARTER)
    greedy = replace(starter, hoi=[*starter.hoi[:-1], starter.hoi[-1] + 20])
    data = labelled.from_examples([], rng, quietly)
    assert "too much of a catalogue: 100.0%" in training.objection_to(greedy, starter, data, 0.99, rng)


@pytest.mark.parametrize("word", ["benign", "impactor"])
def test_a_pha_never_trains_whatever_its_label(word):
    data = labelled.from_examples(examples(KNOWN, word, False), np.random.default_rng(0), quietly)
    assert data.split[:3].tolist() == ["train", "test", "train"]


def test_a_large_catalogue_without_magnitudes_or_nodes_still_has_what_training_needs():
    shapes = make_orbits(4000, q=np.linspace(0.5, 1.29, 4000), e=0.4, i=10)
    data = labelled.from_examples(examples(shapes, "benign", True), np.random.default_rng(0), quietly)
    assert data.pha.sum() > 100
    assert np.isfinite(hoi.calibrated(Ensemble.read(STARTER).hoi, data, 0.99)[-1]).all()


def test_every_conic_gets_a_score_whose_verdict_agrees_with_its_flag():
    q, e = np.meshgrid([1e-3, 0.5, 1, 30, 1e4], [0, 0.5, 0.9999, 1, 1.0001, 6])
    orbits = make_orbits(
        q.size, q=q.ravel(), e=e.ravel(), i=np.resize([0, 90, 180, 7], q.size), node=0, peri=0
    )
    scores = Ensemble.read(STARTER).score([to_store(orbit, "") for orbit in orbits])
    assert np.isfinite([scores.verdict, *scores.members.values()]).all()
    assert ((scores.verdict >= 0.5) == scores.passed).all()


def test_the_ranking_separates_very_close_passes_better_than_moid_or_risk():
    orbits = simulate.observed(simulate.Family.NEAR_EARTH, 1500, np.random.default_rng(0))
    found, came = Ensemble.read(STARTER).assess(orbits), closest_ahead(orbits, 1000, quietly) < 0.01
    ours, *others = (
        area_under_roc(s[came], s[~came]) for s in (-found.expected_au, -found.moid_au, found.risk)
    )
    assert 1 - ours < 0.75 * (1 - max(others))


def test_an_ensemble_of_format_1_loads_and_still_orders_by_risk(tmp_path):
    replace(Ensemble.read(STARTER), ranking=[]).write(tmp_path)
    assert '"format": 1' in (tmp_path / "manifest.json").read_text()
    scores = Ensemble.read(tmp_path).score([to_store(KNOWN[0], "")])
    assert scores.verdict == pytest.approx(0.5 + scores.members["risk"] / 2)


def test_calibration_survives_a_follow_up_that_calls_every_close_orbit_an_impactor():
    data = labelled.from_examples([], np.random.default_rng(0), quietly)
    followed = replace(data, impactor=data.impactor | (data.moid_au < 0.1))
    before, after = (hoi.calibrated(Ensemble.read(STARTER).hoi, each, 0.99)[-1] for each in (data, followed))
    assert after == before


def test_the_paper_recipe_misses_slow_impactors_and_so_is_not_promoted(tmp_path):
    outcome, paper = train(tmp_path, "paper", examples(KNOWN[2:], "benign", True))
    assert paper.assess(KNOWN).flagged[[0, 2]].tolist() == [False, False]
    assert Ensemble.read(STARTER).assess(KNOWN).flagged.tolist() == [True, True, False]
    assert outcome.details["rates"]["This version"]["Held-out impactors"] > 0.9525
    assert (outcome.promote, "finds fewer" in outcome.reason) == (False, True)
    losses = np.array(outcome.details["losses"])[:, 0]
    assert (losses[1:] / losses[:-1] > 0.99).tolist() == [False] * (len(losses) - 2) + [True]


def test_scanners_answers_move_the_default_recipe(tmp_path):
    outside = simulate.turned(
        make_orbits(60, q=np.linspace(1.4, 1.5, 60), e=0.3, i=30), np.random.default_rng(0)
    )
    assert not Ensemble.read(STARTER).assess(outside).flagged.any()
    outcome, retrained = train(tmp_path, "risk", examples(outside, "impactor", False))
    assert retrained.assess(outside).flagged.all()
    assert retrained.assess(KNOWN).flagged.tolist() == [True, True, False]
    assert outcome.details["auc"]["risk"] > outcome.details["auc"]["hoi"]
    assert dict(outcome.details["boundary"])[2.5] == pytest.approx(1 - 1.1 / 2.5, abs=0.06)  # q near 1.1 au
