import random
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skysieve_ml.sampling import Band, Candidate, draw, spread
from skysieve_ml.splits import split_of


def bands_of(groups_by_band, seed=0):
    """Bands of equal share, from each band's list of its items' groups."""
    bands, first = {}, 0
    for name, groups in groups_by_band.items():
        candidates = [Candidate(first + number, str(group)) for number, group in enumerate(groups)]
        random.Random(seed).shuffle(candidates)
        bands[name], first = Band(1, len(groups), iter(candidates)), first + len(groups)
    return bands


def test_each_band_gives_a_third():
    picks = draw(bands_of({"low": range(900), "mid": range(200), "high": range(100)}), 90)
    assert Counter(pick.band for pick in picks) == {"low": 30, "mid": 30, "high": 30}


def test_a_short_band_is_made_up_from_the_others():
    picks = draw(bands_of({"low": range(900), "mid": range(200), "high": range(10)}), 90)
    assert Counter(pick.band for pick in picks) == {"low": 40, "mid": 40, "high": 10}
    assert {pick.band: pick.chance for pick in picks} == pytest.approx(
        {"low": 40 / 900, "mid": 0.2, "high": 1}
    )


@given(st.lists(st.lists(st.integers(0, 14), max_size=60), min_size=3, max_size=3), st.integers(1, 100))
def test_a_group_takes_over_a_tenth_only_when_the_others_are_spent(groups, size):
    flat = [group for band in groups for group in band]
    picks = draw(bands_of(dict(zip(("low", "mid", "high"), groups, strict=True))), size)
    assert len({pick.id for pick in picks}) == len(picks) == min(size, len(flat))
    assert all(0 < pick.chance <= 1 for pick in picks)
    cap = max(1, size // 10)
    if sum(min(count, cap) for count in Counter(flat).values()) >= size:
        assert max(Counter(flat[pick.id] for pick in picks).values()) <= cap


def test_chances_weigh_a_sample_back_to_its_pool_despite_a_crowded_group():
    groups = ["crowd"] * 500 + list(range(500))
    totals = [
        sum(1 / p.chance for p in draw(bands_of({"low": groups}, seed), 100) if p.id < 500)
        for seed in range(50)
    ]
    assert sum(totals) / len(totals) == pytest.approx(500, rel=0.05)


def test_splits_are_81_9_10():
    counts = Counter(split_of(str(group)) for group in range(20_000))
    assert counts == pytest.approx({"train": 16_200, "validation": 1_800, "test": 2_000}, rel=0.06)


def test_the_spread_reaches_rare_kinds_that_one_ghost_would_crowd_out():
    rng = np.random.default_rng(0)
    kinds = np.array([0] * 950 + list(range(1, 11)) * 5)
    embeddings = (rng.normal(0, 40, (11, 32))[kinds] + rng.normal(0, 2, (1000, 32))).astype(np.int8)

    def kinds_drawn(order):
        shuffled = (Candidate(int(item), str(item)) for item in rng.permutation(1000))
        picks = draw({"high": Band(1, 1000, order(shuffled))}, 30)
        return {kinds[pick.id] for pick in picks}, [pick.chance for pick in picks]

    found, chances = kinds_drawn(
        lambda shuffled: spread(shuffled, 10, lambda ids: (embeddings[ids], np.ones(len(ids))), rng)
    )
    assert len(found) == 11 > 2 * len(kinds_drawn(iter)[0])
    assert chances == [0.01] * 10 + [None] * 20


def test_the_spread_gives_every_item_once_even_if_all_look_alike():
    candidates = [Candidate(item, "") for item in range(50)]
    alike = lambda ids: (np.ones((len(ids), 4), np.int8), np.ones(len(ids)))  # noqa: E731
    assert sorted(c.id for c in spread(iter(candidates), 5, alike, np.random.default_rng(0))) == list(
        range(50)
    )
