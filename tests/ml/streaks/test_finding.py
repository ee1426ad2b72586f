from dataclasses import replace

import numpy as np
import pytest
from tests.frames import ASTEROID, SATELLITE, SKY_NOISE, ends_match, sky

from skysieve_ml.contract import Unreadable
from skysieve_ml.imaging import files, planes
from skysieve_ml.streaks import deep_images, trails
from skysieve_ml.streaks.finding import cutouts, search, sweeps
from skysieve_ml.streaks.finding.sky import flatten
from skysieve_ml.streaks.optics import Optics
from skysieve_ml.streaks.simulate.exposures import Streak, scattered


def searched(counts, seeing_px=2.6, is_guess=False):
    flatten(counts)
    return search.search(counts, seeing_px, is_guess=is_guess)


@pytest.mark.parametrize("seeing_px", [1.7, 2.6, 6.0])
def test_faint_streaks_are_found_once_each_in_any_seeing(seeing_px):
    streaks = scattered((1200, 1200), 25, 11, (4 * seeing_px, 30 * seeing_px), np.random.default_rng(1))
    found = searched(sky(*streaks, shape=(1200, 1200), seeing_px=seeing_px), seeing_px).streaks
    nearest = [min(np.hypot(*(np.mean(each.ends, 0) - trail.middle)) for trail in found) for each in streaks]
    assert len(found) <= 25 and np.sort(nearest)[22] < 5 * seeing_px


def test_a_fit_that_shrinks_to_a_point_is_no_streak(monkeypatch):
    (found,) = searched(sky(ASTEROID)).streaks
    monkeypatch.setattr(trails, "fit", lambda *_: replace(found, ends=(found.ends[0], found.ends[0])))
    assert searched(sky(ASTEROID)).streaks == []


def test_noise_padding_and_masks_give_no_streak():
    counts = sky(shape=(700, 900))
    counts[:, :90], counts[300:330], counts[:, 500], counts[600:, 800:] = 0, np.nan, np.nan, 900
    assert searched(counts).streaks == []


def test_the_stars_give_the_seeing_and_are_no_streaks():
    found = searched(sky(ASTEROID, seeing_px=4.5, stars=400), seeing_px=2.4, is_guess=True)
    assert found.seeing_is_measured and found.seeing_px == pytest.approx(4.5, rel=0.12)
    assert len(found.streaks) == 1 and ends_match(found.streaks[0].ends, ASTEROID, 3)


def test_a_long_trail_is_one_candidate_even_in_pieces_and_hides_no_streak_that_crosses_it():
    crossing = Streak(((250, 110), (262, 160)), 30)
    counts = sky(SATELLITE, crossing)
    counts[:, 100:160] = np.nan
    trail, streak = searched(counts).streaks
    assert ends_match(trail.ends, SATELLITE, 4) and trail.ends_seen == (False, False)
    assert ends_match(streak.ends, crossing, 3)
    flashes = [Streak(((x, 0.3 * x + 50), (x + 25, 0.3 * (x + 25) + 50)), 40) for x in range(20, 480, 70)]
    (trail,) = searched(sky(*flashes)).streaks
    assert trail.length_px > 440


def test_a_trail_far_wider_than_the_stars_is_one_candidate():
    (trail,) = searched(sky(SATELLITE._replace(snr=3000), seeing_px=14)).streaks
    assert trail.width_px == pytest.approx(14, rel=0.1)


def test_two_bright_streaks_that_happen_to_be_in_line_are_both_found():
    pair = Streak(((100, 100), (160, 110)), 200), Streak(((250, 125), (292, 132)), 200)
    found = sorted(searched(sky(*pair)).streaks, key=lambda trail: trail.middle)
    assert [ends_match(trail.ends, streak) for trail, streak in zip(found, pair, strict=True)] == [True, True]


@pytest.mark.parametrize("trailed_px", [12, 40])
def test_trailed_stars_make_a_bad_exposure(trailed_px):
    with pytest.raises(Unreadable, match="bad exposure: its stars are trailed"):
        searched(sky(stars=120, trailed_px=trailed_px))


def test_a_few_streaks_that_are_all_alike_do_not():
    alike = [Streak(((x, y), (x + 30, y + 12)), 30) for x in (50, 220, 400) for y in (40 + x / 9, 230, 420)]
    assert len(searched(sky(*alike)).streaks) == 9


def test_nor_are_three_that_lie_in_line_far_apart_one_trail():
    in_line = [Streak(((x, 100), (x + 25, 100)), 60) for x in (20, 240, 460)]
    assert len(searched(sky(*in_line)).streaks) == 3


def test_a_mask_is_not_searched():
    with pytest.raises(Unreadable, match="no sky noise"):
        searched(np.eye(400, dtype=np.float32))


def views_of(counts):
    found, _ = cutouts.search_frame(planes.images_of(counts)[0], Optics(1, 2.6).seeing_without_header)
    images = [files.first_image(cutout.file) for cutout in found]
    return [deep_images.view_of(image, Optics().seeing_in(image.header)) for image in images]


def star(x, y, snr):
    return Streak(((x, y), (x + 0.1, y)), snr)


def place_in(view, point):
    return round(point[1]) - view.image.header["SS_TOP"], round(point[0]) - view.image.header["SS_LEFT"]


@pytest.mark.parametrize(("stars", "snr", "is_shown"), [(300, 80, False), (300, 3000, True), (0, 80, True)])
def test_the_networks_see_only_the_stars_that_may_cause_a_candidate_and_people_see_all(stars, snr, is_shown):
    apart, touching = (150, 350), ASTEROID.ends[1]
    (view,) = views_of(sky(ASTEROID, star(*apart, 80), star(*touching, snr), stars=stars))
    assert min(view.sigmas()[place_in(view, each)] for each in (apart, touching)) > 20
    assert view.stamp()[place_in(view, apart)] > 120
    assert (view.stamp()[place_in(view, touching)] == 0) == is_shown


def test_the_strands_of_a_ghost_are_judged_together():
    strands = [Streak(((200 + 12 * n, 200), (205 + 15 * n, 250)), 40) for n in range(3)]
    views = views_of(sky(*strands))
    assert len(views) == 3
    assert all(
        view.stamp()[place_in(view, np.mean(each.ends, 0))] < 180 for view in views for each in strands
    )


def test_bad_columns_at_the_edge_do_not_inflate_the_noise():
    counts = sky()
    counts[:, :24] += np.linspace(3000, 0, 24, dtype=np.float32)
    assert np.allclose(flatten(counts).mesh, SKY_NOISE, rtol=0.1)


def test_a_bright_wide_trail_does_not_outshine_the_faint_streaks_beside_it():
    faint = [Streak(((x, 0.29 * x + 100), (x + 10, 0.29 * x + 140)), 13) for x in (60, 200, 340)]
    counts = sky(*faint) + sky(SATELLITE._replace(snr=20_000), seeing_px=12) - sky()
    found = searched(counts).streaks
    assert all(any(ends_match(trail.ends, streak, 8) for trail in found) for streak in faint)


def test_a_frame_that_is_swept_in_bands_gives_each_streak_once(monkeypatch):
    monkeypatch.setattr(sweeps, "_BAND_POINTS", 20_000)
    across_joins = [
        Streak(((y, y - 30), (y + 15, y + 30)), snr) for y, snr in [(128, 13), (256, 60), (384, 13)]
    ]
    found = sorted(searched(sky(*across_joins)).streaks, key=lambda trail: trail.middle)
    assert all(ends_match(trail.ends, streak, 15) for trail, streak in zip(found, across_joins, strict=True))
