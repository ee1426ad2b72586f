"""A frozen ResNet-50 with a linear head, run from timm's weights in ONNX Runtime."""

import json
import zipfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
from benchmarks.harness import Bench
from benchmarks.picture_trials import Pictures
from onnx import TensorProto, helper
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skysieve_ml.onnx_graph import Graph
from skysieve_ml.onnx_session import open_session
from skysieve_ml.pictures.framing import resample
from skysieve_ml.pictures.reading import decode

CROP, SIDE_PX = 0.35, 128
_BLOCKS = (3, 4, 6, 3)
_MEAN, _SPREAD = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])


def accuracy_on(bench: Bench, pictures: Pictures) -> Callable[[Sequence[str]], float] | None:
    """What gives the test accuracy in per cent, from the labels of some names. None without the weights."""
    if not bench.data or not (weights := bench.data / "resnet50/model.safetensors").exists():
        return None

    def describe(folder: Path) -> None:
        session = open_session(_graph(_read_safetensors(weights)))
        for part, path, names in (
            ("pool", pictures.pool, pictures.pool_labels),
            ("test", pictures.test, pictures.test_labels),
        ):
            with zipfile.ZipFile(path) as archive:
                rows = [session.run(None, {"frames": _frame(archive.read(name))})[0][0] for name in names]
            np.save(folder / part, rows)

    folder = bench.cached(f"resnet50-{pictures.name}", describe)
    pool = dict(zip(pictures.pool_labels, np.load(folder / "pool.npy"), strict=True))

    def accuracy(names: Sequence[str]) -> float:
        head = make_pipeline(StandardScaler(), LogisticRegression(class_weight="balanced", max_iter=300))
        strengths = {"logisticregression__C": [0.001, 0.01, 0.1]}
        search = GridSearchCV(head, strengths, scoring="balanced_accuracy", cv=3)
        search.fit(np.array([pool[name] for name in names]), [pictures.pool_labels[name] for name in names])
        predicted = search.predict(np.load(folder / "test.npy"))
        return 100 * float(np.mean(predicted == list(pictures.test_labels.values())))

    return accuracy


def _frame(content: bytes) -> np.ndarray:
    """A batch of one picture, after a square-root stretch."""
    frame = (np.sqrt(resample(decode(content), CROP, (SIDE_PX, SIDE_PX, 3)) / 255) - _MEAN) / _SPREAD
    return np.moveaxis(frame, 2, 0)[None]


def _read_safetensors(path: Path) -> dict[str, np.ndarray]:
    content = path.read_bytes()
    start = 8 + int.from_bytes(content[:8], "little")
    return {
        name: np.frombuffer(content, "<f4", np.prod(each["shape"]), start + each["data_offsets"][0]).reshape(
            each["shape"]
        )
        for name, each in json.loads(content[8:start]).items()
        if each.get("dtype") == "F32"
    }


def _graph(weights: Mapping[str, np.ndarray]) -> bytes:
    graph = Graph()

    def convolve(value: str, kernel: str, norm: str, stride: int = 1) -> str:
        filters = weights[f"{kernel}.weight"]
        value = graph.add(
            "Conv", value, graph.constant(filters), strides=[stride] * 2, pads=[filters.shape[2] // 2] * 4
        )
        parts = (
            graph.constant(weights[f"{norm}.{part}"])
            for part in ("weight", "bias", "running_mean", "running_var")
        )
        return graph.add("BatchNormalization", value, *parts)

    value = graph.add("Relu", convolve("frames", "conv1", "bn1", 2))
    value = graph.add("MaxPool", value, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage, blocks in enumerate(_BLOCKS, 1):
        for block in range(blocks):
            at, stride = f"layer{stage}.{block}", 2 if stage > 1 and not block else 1
            change = graph.add("Relu", convolve(value, f"{at}.conv1", f"{at}.bn1"))
            change = graph.add("Relu", convolve(change, f"{at}.conv2", f"{at}.bn2", stride))
            change = convolve(change, f"{at}.conv3", f"{at}.bn3")
            if not block:
                value = convolve(value, f"{at}.downsample.0", f"{at}.downsample.1", stride)
            value = graph.add("Relu", graph.add("Add", value, change))
    pooled = graph.output("features", graph.add("Flatten", graph.add("GlobalAveragePool", value)), 2048)
    frames = helper.make_tensor_value_info("frames", TensorProto.FLOAT, ["batch", 3, SIDE_PX, SIDE_PX])
    return graph.serialised("resnet50", frames, [pooled])
