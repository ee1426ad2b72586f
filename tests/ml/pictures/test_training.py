import io

import numpy as np
import pytest

from skysieve_ml.classes import Classes
from skysieve_ml.contract import Example, TrainingRun
from skysieve_ml.onnx_session import open_session
from skysieve_ml.pictures.classifier import Classifier
from skysieve_ml.pictures.export import to_onnx
from skysieve_ml.pictures.network import Network
from skysieve_ml.pictures.reading import decode
from skysieve_ml.pictures.symmetry import FLIP, MIRROR, QUARTER_TURN, Symmetry
from skysieve_ml.pictures.training import train


@pytest.mark.parametrize("allowed", [(1, 1, 1), (0, 0, 1), (1, 0, 0), (0, 0, 0)])
def test_an_exported_network_ignores_exactly_the_allowed_moves(allowed):
    rng, symmetry = np.random.default_rng(0), Symmetry(*map(bool, allowed))
    network = Network(symmetry.moves, channels=2, classes=3)
    network.reset(rng)
    frames = rng.normal(size=(3, 64, 64, 2)).astype(np.float32)
    logits, features = map(np.array, network(frames))
    session = open_session(to_onnx([network.trained_weights()], features))

    def exported(frames):
        return session.run(["logits"], {"frames": np.moveaxis(frames, 3, 1)})[0]

    assert exported(frames) == pytest.approx(logits, abs=1e-4)
    ignored = [
        np.allclose(exported(move.apply(frames)), logits, atol=1e-4) for move in (MIRROR, FLIP, QUARTER_TURN)
    ]
    assert ignored == list(allowed)


def test_a_multiple_choice_is_learnt_from_cubes_of_mixed_sizes_with_blanks_and_partial_labels(tmp_path):
    rng, classes = np.random.default_rng(0), Classes(("first", "last", "rare"), multiple=True)

    def cube(has):
        """A source in the first of five planes, in the last, in both or in neither."""
        pixels = rng.normal(1e4, 30, (*rng.integers(30, 50, 2), 5))
        pixels[10:20, 10:20, [0, 4]] += 300 * has
        pixels[0] = np.nan
        np.save(content := io.BytesIO(), pixels)
        return content.getvalue()

    def example(number, has):
        words = {name if yes else f"not {name}" for name, yes in zip(classes.names, has, strict=False)}
        words |= {0: {"rare"}, 1: {"rare"}, 2: {"not rare"}}.get(number, set())
        return Example(number, (lambda content: lambda: content)(cube(has)), "train", frozenset(words))

    truth = rng.random((80, 2)) < 0.5
    labelled = [example(number, has) for number, has in enumerate(truth[:50])]
    run = TrainingRun(
        "pictures", tmp_path / "none", tmp_path, labelled, [], seed=0, effort=0.2, classes=classes
    )
    outcome = train(run, lambda *_: None)
    assert outcome.promote
    assert "few labels: rare (2)" in outcome.reason
    chances = Classifier(tmp_path).chances([decode(cube(has)) for has in truth[50:]])
    assert ((chances[:, :2] > 0.5) == truth[50:]).mean() > 0.9
