import io

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from skysieve_ml.contract import Unreadable
from skysieve_ml.imaging import images
from skysieve_ml.imaging.rendering import GREY_PER_SIGMA, SKY, render, sky_level
from skysieve_ml.streaks import stamps, training_data
from skysieve_ml.streaks.simulate import cameras


def star_on_sky(side, seeing, peak=6.0):
    y, x = np.indices((side, side)) - (side - 1) / 2
    star = peak * np.exp(-0.5 * (x**2 + y**2) / (seeing / 2.355) ** 2)
    return star + np.random.default_rng(0).standard_normal((side, side))


def encode(pixels, form="PNG", **options):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, form, **options)
    return file.getvalue()


@pytest.mark.parametrize(
    ("side", "seeing", "prepared"),
    [(60, 2.5, 60), (200, 10, 52), (40, 1.3, 60), (130, 1.8, 157), (200, 1.8, 157), (900, 5.2, 157)],
)
def test_a_stamp_is_brought_to_the_usual_seeing_and_stretch(side, seeing, prepared):
    stamp = stamps.prepare(1000 + 30 * star_on_sky(side, seeing), seeing)
    assert stamp.shape == (prepared, prepared)
    assert sky_level(stamp) == pytest.approx((SKY, GREY_PER_SIGMA), abs=1)
    darkest = np.unravel_index(ndimage.uniform_filter(stamp.astype(float), 3).argmin(), stamp.shape)
    assert darkest == pytest.approx(((prepared - 1) / 2,) * 2, abs=1.5)


@pytest.mark.parametrize("seeing", [None, 1.2, 1.8, 2.5, 7])
def test_a_cutout_of_the_advised_side_fills_the_networks_view(seeing):
    side = stamps.cutout_side_px(seeing)
    assert stamps.prepare(star_on_sky(side, seeing or 2.6), seeing).shape == (157, 157)


@pytest.mark.parametrize("seeing", [2.5, 5.2])
def test_blank_pixels_become_flat_sky_and_do_not_lower_the_noise(seeing):
    values = star_on_sky(120, seeing) + 500
    values[:, :50] = np.nan
    stamp = stamps.prepare(values, seeing)
    assert (stamp[:, : len(stamp) // 3] == SKY).all()
    assert sky_level(stamp[:, len(stamp) // 2 :])[1] == pytest.approx(GREY_PER_SIGMA, abs=1.5)


@pytest.mark.parametrize(
    ("values", "seeing", "reason"),
    [
        (star_on_sky(29, 2), None, "29x29 px is too small"),
        (star_on_sky(39, 10), 10, "at least 40 px"),
        (np.full((50, 50), np.nan), 2, "blank"),
    ],
)
def test_a_stamp_that_cannot_be_judged_is_refused_with_the_reason(values, seeing, reason):
    with pytest.raises(Unreadable, match=reason):
        stamps.prepare(values, seeing)


@pytest.mark.parametrize(("sky", "step"), [(204, -20), (40, 12), (128, 10), (128, -10)])
def test_a_picture_gives_the_same_stamp_whichever_way_round_it_is(sky, step):
    values = star_on_sky(100, 6, peak=9)
    picture = encode(np.clip(np.rint(sky + step * values), 0, 255).astype(np.uint8))
    assert np.abs(stamps.decode(picture, 6).astype(int) - stamps.prepare(values, 6)).mean() < 2


def test_the_marks_that_a_colour_cutout_keeps_can_be_taken_out():
    marked = np.stack([render(star_on_sky(157, 2.6))] * 3, axis=-1)
    marked[70, 60] = (255, 0, 0)
    jpeg = encode(marked, "JPEG", quality=100, subsampling=0)
    stamp = stamps.decode(jpeg, None)
    assert stamp[70, 60] == pytest.approx(76, abs=2)
    assert np.array_equal(images.unmarked(stamp), images.decode(jpeg))


@pytest.mark.parametrize("seeing", [0.8, 1.7, 10, 25])
def test_every_kind_can_be_simulated_in_any_seeing(seeing):
    rng = np.random.default_rng(1)
    for kind in cameras.CATEGORIES:
        stamp = cameras.stamp(kind, rng, seeing)
        assert 10 <= min(stamp.shape) <= max(stamp.shape) <= 157


def test_an_implant_lies_whole_in_the_middle_of_a_small_stamp():
    rng, background = np.random.default_rng(2), render(star_on_sky(40, 2.6, peak=0))
    implants = [image for image in training_data.asteroids([background], 40, rng) if image.shape == (40, 40)]
    rims = np.array([np.concatenate([image[[0, -1]], image.T[[0, -1]]]) for image in implants])
    assert len(implants) > 30
    assert rims.min() > SKY - 5 * GREY_PER_SIGMA
    assert np.mean(implants, axis=0)[18:22, 18:22].mean() < SKY - 2 * GREY_PER_SIGMA
