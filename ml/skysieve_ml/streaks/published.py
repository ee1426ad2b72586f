"""Taking the DeepStreaks authors' models, saved by Keras 2, as families of an ensemble.

Keras's own loader would run code named in such a file. Here the file only chooses among a few
layers and gives their sizes, and the weights are read as plain arrays.
"""

import json
import math
import re
from collections import defaultdict
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from skysieve_ml.backend import keras
from skysieve_ml.contract import CannotTrain, Progress, TrainingRun
from skysieve_ml.streaks import export, paper
from skysieve_ml.streaks.frames import RESIZED_PX
from skysieve_ml.streaks.networks import Model, Tensor, layers
from skysieve_ml.streaks.recipes import ARCHITECTURE_SUFFIX, FAMILIES, WEIGHTS_SUFFIX

# A model is named `<Zwickyverse project>_<architecture>_<time>`. These are the authors' projects.
_PROJECTS = {
    "5b96af9c0354c9000b0aea36": "rb",
    "5b99b2c6aec3c500103a14de": "sl",
    "5be0ae7958830a0018821794": "kd",
    "5c05bbdc826480000a95c0bf": "os",
}
# The layers that are taken, and the settings that are read for each.
_SETTINGS = {
    "Conv2D": ("filters", "kernel_size", "strides", "padding", "use_bias", "activation"),
    "Dense": ("units", "use_bias", "activation"),
    "BatchNormalization": ("epsilon", "momentum"),
    "Activation": ("activation",),
    "ZeroPadding2D": ("padding",),
    "MaxPooling2D": ("pool_size", "strides"),
    "AveragePooling2D": ("pool_size", "strides"),
    "Dropout": ("rate",),
    **dict.fromkeys(("GlobalAveragePooling2D", "Flatten", "Add", "Concatenate"), ()),
}
# Settings that are not read, and the values that they may have.
_ASSUMED: dict[str, list[Any]] = {
    "data_format": ["channels_last"],
    "dilation_rate": [[1, 1]],
    "axis": [-1, 3, [3]],
    "center": [True],
    "scale": [True],
    "padding": ["valid"],
    "batch_input_shape": [[None, RESIZED_PX, RESIZED_PX, 1]],
}
_MAX_LAYERS, _MAX_NUMBERS = 1000, 100_000_000


def import_families(run: TrainingRun, progress: Progress) -> dict[str, Any]:
    files = sorted(run.imported.glob(f"*{ARCHITECTURE_SUFFIX}")) if run.imported else []
    sources: dict[str, Path] = {}
    for file in files:
        if (name := _member_name(file.name.removesuffix(ARCHITECTURE_SUFFIX))) in sources:
            raise CannotTrain(f"{sources[name].name} and {file.name} are both {name}. Give only one.")
        sources[name] = file
    found = defaultdict(list)
    # The smallest description has the fewest layers, and so is the member to ask first.
    for name in sorted(sources, key=lambda name: sources[name].stat().st_size):
        found[name.partition("_")[0]].append(name)
    kept = paper.inherit(run, found)
    for place, (name, file) in enumerate(sources.items()):
        progress(place / len(sources), f"Importing {name}")
        weights = file.with_name(file.name.removesuffix(ARCHITECTURE_SUFFIX) + WEIGHTS_SUFFIX)
        export.write(load(file, weights, name), run.out)
    paper.describe(run, kept | {family: tuple(names) for family, names in found.items()})
    return {"imported": {name: file.name.removesuffix(ARCHITECTURE_SUFFIX) for name, file in sources.items()}}


def load(architecture: Path, weights: Path, name: str) -> Model:
    """The model, taking grey levels and giving a logit like those in `architectures`."""
    try:
        model, named = build(json.loads(architecture.read_bytes()), name)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise CannotTrain(
            f"{architecture.name} is not a model that can be imported: {_line(error)}"
        ) from error
    try:
        with h5py.File(weights) as file:
            for source, layer in named.items():
                if layer.weights:
                    layer.set_weights(_read_weights(file, source, layer))
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise CannotTrain(f"{weights.name} does not hold this model's weights: {_line(error)}") from error
    return model


def build(description: dict[str, Any], name: str) -> tuple[Model, dict[str, Any]]:
    """An untrained model, and its layers by their names in the description."""
    config = description["config"]
    # Before Keras 2.2.3, a sequential model was a bare list of layers.
    specs = config if isinstance(config, list) else config["layers"]
    if len(specs) > _MAX_LAYERS:
        raise ValueError(f"it has over {_MAX_LAYERS:,} layers")
    frames = keras.Input((RESIZED_PX, RESIZED_PX, 1), name="frames")
    x = layers.Rescaling(1 / 255, dtype="float32")(frames)
    values: dict[str, Tensor] = {}
    named, numbers = {}, 0
    for spec in specs:
        settings = _settings(spec, last=spec is specs[-1])
        if spec["class_name"] != "InputLayer":
            nodes = spec.get("inbound_nodes")
            inputs = [values[source[0]] for source in nodes[0]] if nodes else [x]
            if (numbers := numbers + _cost(settings, inputs[0])) > _MAX_NUMBERS:
                raise ValueError(f"it has over {_MAX_NUMBERS:,} weights and activations")
            named[spec["config"]["name"]] = layer = getattr(layers, spec["class_name"])(**settings)
            x = layer(inputs if len(inputs) > 1 else inputs[0])
        values[spec["config"]["name"]] = x
    return keras.Model(frames, x, name=name), named


def _member_name(stem: str) -> str:
    project, _, rest = stem.lower().partition("_")
    family, architecture = _PROJECTS.get(project, project), re.match("[a-z0-9]+", rest)
    if family not in FAMILIES or not architecture:
        raise CannotTrain(
            f"The name {stem} does not say which family it is. Keep the authors' name, "
            f"or use one like rb_vgg6, beginning with {', '.join(FAMILIES)}."
        )
    return f"{family}_{architecture[0]}"


def _settings(spec: dict[str, Any], *, last: bool) -> dict[str, Any]:
    kind, config = spec["class_name"], spec["config"]
    if kind != "InputLayer" and kind not in _SETTINGS:
        raise ValueError(f"it has a {kind} layer")
    settings = {key: config[key] for key in _SETTINGS.get(kind, ())}
    for key, values in _ASSUMED.items():
        if key not in settings and config.get(key, values[0]) not in values:
            raise ValueError(f"its layer {config['name']} has {key} {config[key]}")
    if last:
        if (kind, config.get("units"), config.get("activation")) != ("Dense", 1, "sigmoid"):
            raise ValueError("it does not end in one sigmoid")
        return settings | {"activation": "linear", "name": "logits"}
    if settings.get("activation", "relu") not in ("relu", "linear"):
        raise ValueError(f"its layer {config['name']} has the activation {config['activation']}")
    return settings


def _cost(settings: dict[str, Any], x: Tensor) -> int:
    """The numbers in a layer's kernel and in its input, known before any is allocated."""
    outputs = int(settings.get("filters") or settings.get("units") or 0)
    kernel = outputs * x.shape[-1] * math.prod(map(int, settings.get("kernel_size", ())))
    return int(kernel + math.prod(x.shape[1:]))


def _read_weights(file: h5py.File, source: str, layer: Any) -> list[np.ndarray]:
    arrays = []
    for name, variable in zip(_inside(file, source).attrs["weight_names"], layer.weights, strict=True):
        stored = _inside(file, f"{source}/{name.decode() if isinstance(name, bytes) else name}")
        if stored.shape != tuple(variable.shape) or stored.external or stored.is_virtual:
            raise ValueError(f"{stored.name} should be {tuple(variable.shape)} numbers in this file")
        arrays.append(np.asarray(stored, np.float32))
        if not np.isfinite(arrays[-1]).all():
            raise ValueError(f"{stored.name} is not finite")
    return arrays


def _inside(node: Any, path: str) -> Any:
    """What is at a path, without following a link, which could lead to another file on this machine."""
    for part in path.split("/"):
        if not isinstance(node.get(part, getlink=True), h5py.HardLink):
            raise ValueError(f"it has no {path}")
        node = node[part]
    return node


def _line(error: Exception) -> str:
    return f"{error} is missing" if isinstance(error, KeyError) else str(error).strip().partition("\n")[0]
