"""Model files in the format that Keras 2.2 wrote. The authors' own weights are not available to test with."""

import json

import h5py
import numpy as np

_WEIGHT_NAMES = {"BatchNormalization": ("gamma", "beta", "moving_mean", "moving_variance")}


def write_weights(path, layers):
    """As `save_weights` did, from each layer's name, class and arrays."""
    with h5py.File(path, "w") as file:
        file.attrs["layer_names"] = [name.encode() for name, _, _ in layers]
        for name, kind, arrays in layers:
            names = [
                f"{name}/{each}:0" for each in _WEIGHT_NAMES.get(kind, ("kernel", "bias"))[: len(arrays)]
            ]
            group = file.require_group(name)
            group.attrs["weight_names"] = np.array([each.encode() for each in names], "S")
            for weight_name, array in zip(names, arrays, strict=True):
                group[weight_name] = np.asarray(array, np.float32)


def write_model(folder, stem, bias, slope=0.0, extra=()):
    """A model whose logit is `bias` plus `slope` times the mean grey level, from 0 to 1."""
    layers = [
        {"class_name": "InputLayer", "config": {"name": "input", "batch_input_shape": [None, 144, 144, 1]}},
        *extra,
        {"class_name": "GlobalAveragePooling2D", "config": {"name": "mean"}},
        {
            "class_name": "Dense",
            "config": {"name": "out", "units": 1, "use_bias": True, "activation": "sigmoid"},
        },
    ]
    folder.mkdir(exist_ok=True)
    description = {"class_name": "Sequential", "config": {"name": stem, "layers": layers}}
    (folder / f"{stem}.architecture.json").write_text(json.dumps(description))
    write_weights(folder / f"{stem}.weights.h5", [("out", "Dense", [[[slope]], [bias]])])
    return folder / f"{stem}.architecture.json", folder / f"{stem}.weights.h5"
