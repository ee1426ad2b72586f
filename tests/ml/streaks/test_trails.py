import math

import numpy as np
import pytest

from skysieve_ml.streaks import trails

ENDS = ((40.3, 50.6), (95.2, 81.1))


def picture(peak, ends=ENDS, width_px=2.5, seed=0):
    y, x = np.mgrid[:130, :140].astype(float)
    streak = trails.model(x, y, ends, width_px)
    flux = peak / streak.max()
    return flux * streak + np.random.default_rng(seed).normal(size=x.shape), flux


@pytest.mark.parametrize("width_px", [1.7, 2.5, 8.0])
def test_a_streak_through_the_middle_is_measured_with_no_guess(width_px):
    sigmas, flux = picture(5, width_px=width_px)
    trail = trails.fit(sigmas, seeing_px=1.2 * width_px)
    assert np.abs(np.array(sorted(trail.ends)) - ENDS).max() < 1
    assert trail.width_px == pytest.approx(width_px, rel=0.1)
    assert trail.flux == pytest.approx(flux, rel=0.1)


def test_a_guess_that_stops_short_is_carried_to_the_ends_of_a_faint_streak():
    trail = trails.fit(picture(1.8)[0], ((41, 51), (56, 60)))
    assert np.abs(np.array(trail.ends) - ENDS).max() < 2


def test_the_errors_describe_the_scatter_of_the_ends():
    fits = [trails.fit(picture(5, seed=seed)[0], ENDS) for seed in range(60)]
    lengths = [(fit.length_px - math.dist(*ENDS)) / math.hypot(*fit.along_errors_px) for fit in fits]
    assert 0.7 < np.std(lengths) < 1.4


def test_saturation_does_not_widen_a_streak():
    trail = trails.fit(np.minimum(picture(60)[0], 10), ENDS, ceiling=10)
    assert trail.width_px == pytest.approx(2.5, rel=0.05)
    assert trail.length_px == pytest.approx(math.dist(*ENDS), abs=0.3)


def test_an_end_under_a_mask_is_said_to_be_hidden_and_a_mask_in_the_middle_is_crossed():
    sigmas = picture(6)[0]
    sigmas[:, 60:68] = sigmas[:, 88:] = np.nan
    trail = trails.fit(sigmas, ((41, 51), (56, 60)))
    assert trail.ends_seen == (True, False)
    assert trail.ends[1][0] == pytest.approx(87.5, abs=1)


def test_an_empty_image_has_no_trail_worth_the_name():
    assert trails.fit(np.full((50, 50), np.nan)) is None
    assert trails.fit(np.zeros((50, 50)), ((200, 200), (210, 220))) is None
    noise = trails.fit(picture(1e-6)[0], ENDS)
    assert noise is None or noise.snr < 5
