import numpy as np
import pytest

from skysieve_ml.pictures.choosing import choose_framing, choose_symmetry, cut_every_way
from skysieve_ml.pictures.framing import Framing, resample
from skysieve_ml.pictures.symmetry import NO_SYMMETRY, Symmetry

COUNT = 120


def chosen(draw, classes):
    rng = np.random.default_rng(0)
    labels = rng.integers(classes, size=COUNT)
    pictures = [draw(label, rng)[..., None] for label in labels]
    cuts, targets = cut_every_way(pictures, 1, min(pictures[0].shape[:2])), np.eye(classes)[labels]
    framing = choose_framing(cuts, targets, lambda *_: None)
    return framing, choose_symmetry(framing.finish(cuts[framing.crop]), targets, lambda *_: None)


def chirp(label, rng):
    """A spectrogram whose tone rises, falls, is low or is high."""
    pitch, time = np.indices((48, 96))
    middle, slope = [(24, 0.4), (24, -0.4), (12, 0), (36, 0)][label]
    time = time - rng.uniform(30, 66)
    tone = np.exp(-((pitch - middle - rng.uniform(-4, 4) - slope * time) ** 2) / 4 - time**2 / 400)
    return rng.normal(size=tone.shape) + 3 * tone


def spiral(label, rng):
    """It winds one way or the other."""
    rows, columns = np.indices((64, 64)) - 31.5
    radius, angle = np.hypot(rows, columns), np.arctan2(rows, columns)
    arms = 1 + np.cos(2 * angle + (4, -4)[label] * np.log(radius) + rng.uniform(0, 7))
    return rng.normal(size=arms.shape) + 10 * np.exp(-radius / 12) * arms


def speck(label, rng):
    """A single or a double source, in the middle of a wide and empty field."""
    rows, columns = np.indices((200, 200)) - 99.5
    offset = label * rng.uniform(3, 6) * np.exp(1j * rng.uniform(0, 7))
    return sum(np.exp(-(np.abs(columns + 1j * rows - at) ** 2) / 8) for at in (offset, -offset))


def test_a_spectrogram_is_neither_cropped_nor_turned():
    framing, symmetry = chosen(chirp, 4)
    assert (framing.crop, symmetry) == (1, NO_SYMMETRY)


def test_a_spiral_can_be_turned_but_not_mirrored():
    assert chosen(spiral, 2)[1] == Symmetry(mirror=False, flip=False)


def test_an_empty_field_is_cropped_away():
    framing, symmetry = chosen(speck, 2)
    assert (framing.crop, symmetry) == (0.25, Symmetry())


@pytest.mark.parametrize("shape", [(1, 1, 1), (5, 300, 3), (64, 64, 1), (129, 70, 8)])
@pytest.mark.parametrize("stretch", ["linear", "square root", "noise"])
def test_a_flat_picture_of_any_shape_gives_a_flat_frame(shape, stretch):
    assert resample(np.full(shape, 7), 0.25, (64, 64, 3)) == pytest.approx(np.full((64, 64, 3), 7))
    framing = Framing(3, 0.25, stretch)
    cuts = framing.cut([np.full(shape, 7, np.uint8)])
    assert np.abs(framing.scaled_to(cuts).finish(cuts)).max() < 0.01


def test_a_faint_mark_near_the_edge_is_kept_if_the_class_depends_on_it():
    def marked(label, rng):
        picture = 50 * speck(0, rng) + 20 * speck(1, rng)
        picture[8:14, 8:14] = 3 * label
        return picture

    assert chosen(marked, 2)[0].crop == 1
