"""The starter on stamps from a simulator that is not its own, and on real cutouts in other forms."""

import numpy as np
import pytest
from benchmarks.cutout_files import as_delivered
from benchmarks.other_sky import JUNK, Camera, stamp
from PIL import Image

from skysieve_ml.imaging import images
from skysieve_ml.streaks import ensemble, simulate, stamps


def passed(starter, camera, kinds, **options):
    rng = np.random.default_rng(40)
    made = [stamps.prepare(stamp(kind, camera, rng, **options), camera.seeing_px) for kind in kinds]
    return starter.score(made).passed


@pytest.mark.parametrize("camera", [Camera(2.5, 1.7, 40), Camera(1, 2.6, 60), Camera(0.3, 8, 120)], ids=str)
def test_the_starter_finds_another_cameras_streaks_and_not_its_junk(starter, camera):
    assert passed(starter, camera, ["streak"] * 150).mean() >= 0.95
    assert passed(starter, camera, JUNK * 60).mean() <= 0.02


def test_the_starter_tells_a_faint_streak_from_noise(starter):
    camera = Camera(1, 2.6, 100)
    assert passed(starter, camera, ["streak"] * 200, snr=(10, 10)).mean() >= 0.92
    assert not passed(starter, camera, ["noise"] * 300).any()


@pytest.fixture(scope="module")
def real_streaks(real_cutouts):
    streaks = (images.decode(each.path.read_bytes()) for each in real_cutouts("pool") if "keep" in each.words)
    return [image for image in streaks if image.shape == (157, 157)]


def test_real_streaks_are_found_when_cropped_to_60_px(starter, real_streaks):
    assert starter.score([image[48:108, 49:109] for image in real_streaks]).passed.mean() >= 0.95


@pytest.mark.parametrize("side", [454, 85], ids=["0.35 arcsec", "1.86 arcsec"])
def test_real_streaks_are_found_in_other_pixels(starter, real_streaks, side):
    copies = (Image.fromarray(-image.astype(np.float32)).resize((side, side)) for image in real_streaks)
    prepared = [stamps.prepare(np.asarray(copy), 2.5 * side / 157) for copy in copies]
    assert starter.score(prepared).passed.mean() >= 0.95


@pytest.fixture(scope="module")
def in_colour():
    return [
        as_delivered(images.decode(each.jpeg), 2 * n + 1)
        for n, each in enumerate(simulate.night(200, 41, 0.3))
    ]


def test_red_marks_hardly_change_a_verdict(starter, in_colour):
    marked = starter.score([stamps.decode(jpeg, None) for jpeg in in_colour])
    assert (marked.passed != starter.score([*map(images.decode, in_colour)]).passed).sum() <= 1


def test_an_ensemble_of_format_1_never_sees_the_marks(first_starter, in_colour):
    old = ensemble.load(first_starter)
    marked = old.score([stamps.decode(jpeg, None) for jpeg in in_colour])
    assert np.array_equal(marked.verdict, old.score([*map(images.decode, in_colour)]).verdict)


@pytest.mark.parametrize("every_member", [False, True])
def test_an_ensemble_of_format_1_passes_no_small_stamp(first_starter, starter, in_colour, every_member):
    middles = [images.decode(jpeg)[48:108, 48:108] for jpeg in in_colour]
    assert not ensemble.load(first_starter).score(middles, every_member=every_member).passed.any()
    assert starter.score(middles, every_member=every_member).passed.sum() > 30
