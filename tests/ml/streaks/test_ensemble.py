import io
import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image, ImageDraw

from skysieve_ml.contract import Unreadable
from skysieve_ml.imaging.images import decode
from skysieve_ml.imaging.rendering import render, to_grey
from skysieve_ml.streaks import eight_bit, ensemble, export, networks, simulate
from skysieve_ml.streaks.categories import question_logits
from skysieve_ml.streaks.frames import pad
from skysieve_ml.streaks.runtime import Network
from skysieve_ml.streaks.simulate.shapes import trail


@pytest.fixture(scope="module")
def night():
    cutouts = list(simulate.night(1200, seed=11, asteroids=0.4))
    return [decode(cutout.jpeg) for cutout in cutouts], np.array([cutout.kind for cutout in cutouts])


@pytest.fixture(scope="module")
def scores(starter, night):
    return starter.score(night[0])


@pytest.fixture(scope="module")
def asteroids(night):
    """The night's 480 alone would give a share only to within a point."""
    more = (decode(cutout.jpeg) for cutout in simulate.night(1500, seed=14, asteroids=1))
    return [*(image for image, kind in zip(*night, strict=True) if kind == "asteroid"), *more]


def copied(picture: Image.Image, form="PNG", **options):
    file = io.BytesIO()
    picture.save(file, form, **options)
    return decode(file.getvalue())


def test_the_starter_separates_a_simulated_night(starter, night, scores, asteroids):
    asteroid = night[1] == "asteroid"
    assert starter.score(asteroids).passed.mean() >= 0.96
    assert scores.passed[~asteroid].mean() <= 0.02


def test_the_starter_separates_real_cutouts(starter, real_cutouts):
    cutouts = [cutout for cutout in real_cutouts("test") if cutout.words]
    images = [decode(cutout.path.read_bytes()) for cutout in cutouts]
    keep = np.array(["keep" in cutout.words for cutout in cutouts])
    passed = starter.score(images).passed
    assert passed[keep].sum() >= 64
    assert passed[~keep].sum() <= 5
    assert np.array_equal(passed, starter.score(images, every_member=True).passed)


def test_the_verdict_agrees_with_the_three_thresholds(starter, scores):
    reached = np.all([scores.questions[name] >= level for name, level in starter.thresholds.items()], axis=0)
    assert np.array_equal(scores.passed, reached)
    assert np.array_equal(scores.passed, scores.verdict >= 0.5)


def test_what_the_screen_stops_is_skipped_and_still_ordered(scores):
    stopped = np.isnan(scores.members["judge"])
    assert stopped.mean() > 0.3
    assert np.array_equal(scores.questions["kd"][stopped], scores.members["screen"][stopped])
    assert len(np.unique(scores.verdict[stopped])) > 0.9 * stopped.sum()


def test_the_cascade_loses_almost_nothing(starter, asteroids):
    full = starter.score(asteroids, every_member=True)
    assert not np.isnan(list(full.members.values())).any()
    assert (full.passed & ~starter.score(asteroids).passed).mean() <= 0.004


def test_the_flips_are_skipped_where_the_judge_is_sure(scores):
    sure = scores.members["judge"] > 0.998
    assert sure.sum() > 100
    assert scores.passed[sure].all()
    assert np.isnan(scores.members["judge_flipped"][sure]).all()


def test_scores_depend_on_neither_the_batch_nor_the_thread(starter, night, scores):
    with ThreadPoolExecutor(4) as pool:
        alone = list(pool.map(lambda image: starter.score([image]), night[0][:40]))
    assert [one.verdict[0] for one in alone] == pytest.approx(scores.verdict[:40], abs=1e-5)


def test_an_empty_batch_gives_empty_scores(starter):
    scores = starter.score([])
    assert scores.verdict.shape == scores.questions["rb"].shape == scores.members["screen"].shape == (0,)
    assert scores.embedding.shape == (0, ensemble.EMBEDDING_SIZE)


def test_a_cutouts_nearest_neighbour_is_of_its_kind(night, scores):
    unit = scores.embedding / np.linalg.norm(scores.embedding, axis=1, keepdims=True)
    nearest = (unit @ unit.T - 2 * np.eye(len(unit))).argmax(axis=1)
    for kind in ("asteroid", "satellite", "cosmic_ray"):
        assert (night[1][nearest][night[1] == kind] == kind).mean() > 0.7


@pytest.mark.parametrize(
    "copy",
    [
        lambda picture: copied(picture.resize((144, 144), Image.Resampling.BILINEAR)),
        lambda picture: copied(picture.resize((picture.width * 2, picture.height * 2))),
        lambda picture: copied(picture, "JPEG", quality=75),
        lambda picture: copied(picture.point(lambda grey: 255 - grey)),
    ],
    ids=["shrunk", "enlarged", "recompressed", "inverted"],
)
def test_copies_get_their_originals_verdict(starter, night, scores, copy):
    passed = starter.score([copy(Image.fromarray(image)) for image in night[0][:200]]).passed
    assert (passed == scores.passed[:200]).mean() >= 0.96


def test_noise_flat_frames_and_pictures_are_not_plausible(starter):
    rng = np.random.default_rng(12)
    noise = [render(rng.standard_normal((157, 157))) for _ in range(200)]
    static = [rng.integers(256, size=(157, 157), dtype=np.uint8) for _ in range(20)]
    flat = [np.full((157, 157), level, np.uint8) for level in range(0, 256, 17)]
    pictures = [Image.fromarray(pixels) for pixels in noise + static + flat]
    pictures += [Image.effect_mandelbrot((300, 240), (-2, -1, 1, 1), 60), Image.radial_gradient("L")]
    for paper in (128, 204, 255):
        pictures += [Image.new("L", (157, 157), paper), Image.new("L", (157, 157), paper)]
        ImageDraw.Draw(pictures[-1]).line((60, 70, 95, 85), fill=0, width=3)
        ImageDraw.Draw(pictures[-2]).text((40, 70), "a streak / no", fill=0)
    assert not starter.score([copied(picture) for picture in pictures]).passed.any()


@pytest.mark.parametrize("paper", [60, 170, 245])
@pytest.mark.parametrize("noise", [0.7, 1.5, 3])
def test_a_line_drawn_on_faint_noise_is_refused_but_a_faint_cutout_is_read(starter, paper, noise):
    sky = np.random.default_rng(13).standard_normal((157, 157))
    drawing = Image.fromarray(to_grey(paper + noise * sky))
    ImageDraw.Draw(drawing).line((60, 70, 95, 85), fill=255 if paper < 128 else 0, width=2)
    with pytest.raises(Unreadable, match="drawn line"):
        copied(drawing)
    light = noise * (sky + 4 * trail((78, 78), 0.4, 30, 1.1))
    faint = Image.fromarray(to_grey(paper + light if paper < 128 else paper - light))
    assert starter.score([copied(faint)]).passed.all()


@pytest.mark.parametrize("name", ["screen", "judge"])
def test_the_exported_graphs_are_the_keras_network(night, name, tmp_path):
    frames = pad(night[0][:64])
    model = networks.load(ensemble.STARTER / f"{name}.keras")
    exact = model.predict_on_batch(frames[..., None])
    export.write(model, tmp_path)
    assert Network(tmp_path / f"{name}.onnx").run(frames)[0] == pytest.approx(exact, abs=1e-3)
    eight_bit.write(model, tmp_path, pad(night[0][64:256]))
    for folder in (ensemble.STARTER, tmp_path):
        logits, _ = Network(folder / f"{name}.onnx").run(frames)
        assert np.abs(question_logits(logits) - question_logits(exact)).mean() < 0.2


def test_an_ensemble_of_a_later_format_is_refused(tmp_path):
    manifest = shutil.copytree(ensemble.STARTER, tmp_path / "later") / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 3}))
    with pytest.raises(ValueError, match="format"):
        ensemble.load(manifest.parent)


def test_the_starter_is_small_enough_to_ship():
    assert sum(path.stat().st_size for path in ensemble.STARTER.iterdir()) < 10e6


def test_scoring_is_silent_and_needs_no_tensorflow():
    script = (
        "import sys; from skysieve_ml.imaging import images;"
        "from skysieve_ml.streaks import ensemble, simulate;"
        "ensemble.load(ensemble.STARTER).score([images.decode(simulate.example('ghost', 0).jpeg)]);"
        "print('tensorflow' in sys.modules)"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert (result.stdout, result.stderr) == ("False\n", "")


def test_scoring_and_the_promotion_rule_import_neither_scipy_nor_scikit_learn():
    script = (
        "import sys, numpy; import skysieve_ml.promotion, skysieve_ml.orbits.ensemble;"
        "from skysieve_ml.streaks import deep_images, ensemble, report;"
        "ensemble.load(ensemble.STARTER).score([numpy.zeros((157, 157), 'uint8')]);"
        "print(sorted({'scipy', 'sklearn'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
