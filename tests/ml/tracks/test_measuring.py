import numpy as np
import pytest

from skysieve_ml.imaging.rendering import render
from skysieve_ml.streaks import trails
from skysieve_ml.tracks import measuring, sky
from skysieve_ml.tracks.sky import ARCSEC

AT = sky.direction(359.999, 20)


def on_sky(*pixels):
    """Where pixels of a whole cutout are, if its centre is at `AT`. East is left, and north is down."""
    east, north = sky.east_north(AT)
    places = AT + (np.array(pixels) - [79.0, 77.7]) @ [-east, north] * 1.012 * ARCSEC
    return tuple(sky.ra_dec(places).ravel())


def cutout(ends, peak=6):
    y, x = np.mgrid[:157, :157].astype(float)
    streak = trails.model(x, y, ends, 2.4)
    return render(peak * streak / streak.max() + np.random.default_rng(1).normal(size=x.shape))


def miss_arcsec(measurement, ends):
    ours, true = (sky.make_streaks(each, 0, 0)["ends"] for each in (measurement.ends_deg, on_sky(*ends)))
    return sky.separation(ours, true).max() / ARCSEC


def test_a_fit_that_stopped_short_is_carried_to_the_far_end():
    true = (73, 74.7), (109, 92.7)
    assert miss_arcsec(measuring.measure_ztf(cutout(true), on_sky((73, 74.7), (85, 80.7))), true) < 1


def test_a_streak_that_the_pipeline_misplaced_keeps_its_length_and_moves_to_its_place():
    given, true = on_sky((64, 77.7), (94, 77.7)), ((67, 81.7), (97, 81.7))
    measured = measuring.measure_ztf(cutout(true), given)
    assert miss_arcsec(measured, true) < 0.5
    assert sky.lengths(sky.make_streaks(measured.ends_deg, 0, 0)) / ARCSEC == pytest.approx(
        30 * 1.012, abs=0.01
    )


@pytest.mark.parametrize("crop", [np.s_[40:, :], np.s_[:, 40:], np.s_[:120, :120]])
def test_a_cutout_that_the_detector_cropped_is_measured_on_either_side(crop):
    true = (64, 70.7), (94, 84.7)
    assert miss_arcsec(measuring.measure_ztf(cutout(true)[crop], on_sky(*true)), true) < 0.7


def test_a_candidate_beside_a_real_streak_is_not_measured():
    beside = cutout(((110, 30), (140, 45)), peak=30)
    assert measuring.measure_ztf(beside, on_sky((70, 73), (88, 82.4))) is None


def test_pieces_of_one_streak_are_merged_but_not_its_neighbours():
    pieces = [
        on_sky((0, 0), (20, 0)),
        on_sky((28, 0), (50, 0)),
        on_sky((0, 12), (20, 12)),
        on_sky((0, 0), (20, 0)),
    ]
    streaks, which = measuring.merge(sky.make_streaks(pieces, [1, 1, 1, 2], [1.001, 1.001, 1.001, 2.001]))
    assert which[0] == which[1] and len(streaks) == 3
    assert sky.lengths(streaks)[which[0]] / ARCSEC == pytest.approx(50 * 1.012, abs=0.01)
