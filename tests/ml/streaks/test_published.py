import json

import h5py
import numpy as np
import pytest
from tests.ml.streaks.keras2 import write_model, write_weights

from skysieve_ml.contract import CannotTrain
from skysieve_ml.imaging.images import decode
from skysieve_ml.streaks import export, published, simulate
from skysieve_ml.streaks.architectures import ARCHITECTURES
from skysieve_ml.streaks.frames import resize
from skysieve_ml.streaks.runtime import Network

PARAMETERS = {"vgg6": 2_114_033, "resnet50": 17_386_753, "densenet121": 7_032_257}


@pytest.fixture(scope="module", params=ARCHITECTURES)
def ours(request):
    return ARCHITECTURES[request.param](request.param)


def test_each_network_has_the_deployed_number_of_parameters(ours):
    assert ours.count_params() == PARAMETERS[ours.name]


def test_the_authors_file_imports_and_exports_as_the_same_network_as_ours(ours, shared_data, tmp_path):
    (architecture,) = (
        path for path in (shared_data / "deepstreaks").iterdir() if ours.name in path.name.lower()
    )
    rng = np.random.default_rng(30)
    for variable in (variable for variable in ours.weights if len(variable.shape) == 1):
        usual = variable.name in ("gamma", "moving_variance")
        variable.assign(rng.normal(usual, 0.05, variable.shape))
    weighted = ("Conv2D", "Dense", "BatchNormalization")
    specs = [
        s for s in json.loads(architecture.read_text())["config"]["layers"] if s["class_name"] in weighted
    ]
    arrays = [layer.get_weights() for layer in ours.layers if layer.weights]
    layers = [(s["config"]["name"], s["class_name"], each) for s, each in zip(specs, arrays, strict=True)]
    write_weights(tmp_path / "weights.h5", layers)

    theirs = published.load(architecture, tmp_path / "weights.h5", "theirs")
    (tmp_path / "theirs.onnx").write_bytes(export.to_onnx(theirs))
    frames = resize([decode(simulate.example(kind, 0).jpeg) for kind in ("asteroid", "masked_star")])
    (logits,) = Network(tmp_path / "theirs.onnx").run(frames)
    assert logits[0] != logits[1]
    # Ours centre the grey levels, and theirs divide them by 255.
    rescaling = ours.layers[1]
    alike = (frames[..., None] / 255 - rescaling.offset) / rescaling.scale
    assert logits == pytest.approx(np.asarray(ours(alike.astype("float32"))), abs=1e-4)


@pytest.mark.parametrize(
    ("layer", "reason"),
    [
        (
            {"class_name": "Lambda", "config": {"name": "f", "function": ["code", None, None]}},
            "a Lambda layer",
        ),
        ({"class_name": "Activation", "config": {"name": "f", "activation": "print"}}, "activation print"),
        (
            {"class_name": "Flatten", "config": {"name": "f", "data_format": "channels_first"}},
            "channels_first",
        ),
        (
            {
                "class_name": "Dense",
                "config": {"name": "f", "units": 10**10, "use_bias": True, "activation": "relu"},
            },
            "over 100,000,000",
        ),
        ({"class_name": "Dropout", "config": {"name": "f"}}, "'rate' is missing"),
    ],
)
def test_a_model_with_anything_but_plain_layers_is_refused(tmp_path, layer, reason):
    with pytest.raises(CannotTrain, match=reason):
        published.load(*write_model(tmp_path, "rb_odd", 0, extra=[layer]), "rb_odd")


def test_weights_that_are_damaged_or_kept_in_another_file_are_refused(tmp_path):
    architecture, weights = write_model(tmp_path, "rb_a", 0)
    other = write_model(tmp_path, "rb_b", 0)[1]

    def refused(reason):
        with pytest.raises(CannotTrain, match=f"rb_a.weights.h5 .*{reason}"):
            published.load(architecture, weights, "rb_a")

    write_weights(weights, [("out", "Dense", [[[1, 2]], [0]])])
    refused(r"should be \(1, 1\)")
    write_weights(weights, [("out", "Dense", [[[np.nan]], [0]])])
    refused("not finite")
    with h5py.File(weights, "w") as file:
        file["out"] = h5py.ExternalLink(str(other), "out")
    refused("it has no out")
    weights.write_bytes(other.read_bytes()[:600])
    refused("truncated")
