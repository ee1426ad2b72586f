import re

import numpy as np
import pytest

from skysieve_ml.imaging.images import decode
from skysieve_ml.imaging.rendering import GREY_PER_SIGMA, SKY, masked, render, sky_level
from skysieve_ml.streaks import simulate
from skysieve_ml.streaks.simulate import shapes, streaks


def test_a_night_is_reproducible_and_seeds_differ():
    first = list(simulate.night(20, seed=1))
    assert first == list(simulate.night(20, seed=1))
    assert not {cutout.jpeg for cutout in first} & {cutout.jpeg for cutout in simulate.night(20, seed=2)}


def test_a_night_has_distinct_ztf_names_over_many_exposures():
    night = list(simulate.night(400, seed=3, asteroids=0.05))
    names = [re.fullmatch(r"strkid(\d{12})\d{4}_pid\1_scimref\.jpg", cutout.name) for cutout in night]
    assert all(names)
    assert len({cutout.name for cutout in night}) == 400
    assert len({name[1][:8] for name in names}) >= 40
    assert sum("keep" in cutout.words for cutout in night) == 20


@pytest.mark.parametrize("kind", simulate.KINDS)
def test_each_kind_has_its_label(kind):
    words = {
        "asteroid": {"real", "short", "keep"},
        "cosmic_ray": {"real", "short", "ditch"},
        "satellite": {"real", "long", "ditch"},
    }
    assert simulate.example(kind, 0).words == words.get(kind, {"bogus", "ditch"})


def test_an_unknown_kind_lists_the_known_ones():
    with pytest.raises(ValueError, match="asteroid"):
        simulate.example("comet", 0)


def test_cutouts_have_ztfs_stretch_and_crops():
    images = [decode(cutout.jpeg) for cutout in simulate.night(300, seed=4)]
    medians, sigmas = np.array([sky_level(image[~masked(image)]) for image in images]).T
    assert np.median(medians) == SKY
    assert np.median(sigmas) == pytest.approx(GREY_PER_SIGMA, abs=0.7)
    assert 0.08 < np.mean([image.shape != (157, 157) for image in images]) < 0.22
    assert min(min(image.shape) for image in images) >= 81


def test_a_trail_has_the_flux_of_the_trailed_psf():
    trail = shapes.trail((78, 78), 0.7, length_px=40, sigma_px=1.2)
    assert trail.sum() == pytest.approx(40 * 1.2 * np.sqrt(2 * np.pi), rel=1e-3)
    assert trail.max() == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("typical", [True, False])
def test_an_implant_is_detectable_and_spares_masks(typical):
    rng = np.random.default_rng(5)
    background = render(rng.standard_normal((157, 157)))
    background[:, 90:110] = SKY
    implants = [streaks.add_asteroid(background, rng, 1.0, typical=typical) for _ in range(100)]
    added = [(background - image.astype(float)) / GREY_PER_SIGMA for image in implants if image is not None]
    assert len(added) > 90
    assert all(not light[:, 90:110].any() and light.min() == 0 for light in added)
    assert min(np.linalg.norm(light) for light in added) > 0.95 * streaks.MIN_SNR


def test_nothing_is_implanted_where_it_would_be_hidden():
    blanked = np.full((157, 157), SKY, np.uint8)
    assert streaks.add_asteroid(blanked, np.random.default_rng(6), 1.0, typical=True) is None
