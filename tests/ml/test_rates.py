import numpy as np
import pytest

from skysieve_ml.rates import estimate_rates
from skysieve_ml.sampling import Band, Candidate, draw, spread


def one_draw(seed, true_share):
    """The default sampler on a night where truth goes with the score, and a ghost fills one exposure."""
    rng = np.random.default_rng(seed)
    verdicts = np.concatenate(
        [rng.uniform(0, 0.1, 3000), rng.uniform(0.1, 0.9, 900), rng.uniform(0.9, 1, 300)]
    )
    ghost = (verdicts > 0.5) & (rng.random(len(verdicts)) < 0.3)
    is_true = ~ghost & (rng.random(len(verdicts)) < true_share * verdicts**3)
    groups = np.where(ghost, -1, rng.integers(200, size=len(verdicts)))
    embeddings = (
        (rng.normal(0, 20, (len(verdicts), 4)) + 50 * is_true[:, None]).clip(-127, 127).astype(np.int8)
    )

    def band(members):
        shuffled = (
            Candidate(item, str(groups[item])) for item in rng.permutation(np.flatnonzero(members))[:400]
        )
        return Band(
            1, members.sum(), spread(shuffled, 40, lambda ids: (embeddings[ids], np.ones(len(ids))), rng)
        )

    edges = {"low": verdicts < 0.1, "mid": (verdicts >= 0.1) & (verdicts <= 0.9), "high": verdicts > 0.9}
    passed = verdicts >= 0.5
    picks = [
        p for p in draw({name: band(each) for name, each in edges.items()}, 300) if p.chance and passed[p.id]
    ]
    rates = estimate_rates(
        [is_true[p.id] for p in picks], [p.chance for p in picks], passed.sum(), len(passed)
    )
    return rates, is_true[passed].mean(), passed[~is_true].mean()


@pytest.mark.parametrize("true_share", [0.1, 1.0])
def test_intervals_cover_the_truth_and_are_of_use(true_share):
    draws = [one_draw(seed, true_share) for seed in range(200)]
    assert np.mean([rates.precision.low <= truth <= rates.precision.high for rates, truth, _ in draws]) >= 0.9
    assert (
        np.mean([(r := rates.false_positive_rate).low <= truth <= r.high for rates, _, truth in draws]) >= 0.9
    )
    assert np.mean([rates.precision.value - truth for rates, truth, _ in draws]) == pytest.approx(0, abs=0.02)
    assert np.mean([rates.precision.high - rates.precision.low for rates, _, _ in draws]) < 0.35


def test_labelling_all_that_passed_leaves_no_doubt():
    rates = estimate_rates([True, True, True, False], [1, 1, 1, 1], passed=4, total=103)
    assert (rates.precision, rates.false_positive_rate) == ((0.75,) * 3, (0.01,) * 3)
