"""Writing a network into an ensemble's folder: as Keras to train from, and as ONNX to score with.

The few layers used here map one to one onto ONNX's operations, so we write the graph ourselves. Keras's own
export (3.16, with tf2onnx 1.17) gave graphs that scored 4 times slower for the screen and 1.7 times slower
for the judge. On the JAX back end it needs jax2onnx instead, which brings over 30 more packages.
"""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from onnx import TensorProto, ValueInfoProto, helper

from skysieve_ml.onnx_graph import Graph
from skysieve_ml.streaks.networks import Model, layers


def write(model: Model, folder: Path, graph: bytes | None = None) -> None:
    """The model must not be compiled, or the optimiser's state would treble the file."""
    model.save(folder / f"{model.name}.keras")
    (folder / f"{model.name}.onnx").write_bytes(graph or to_onnx(model))


def copy(name: str, source: Path, target: Path) -> None:
    for file in (f"{name}.keras", f"{name}.onnx"):
        shutil.copyfile(source / file, target / file)


def to_onnx(model: Model) -> bytes:
    """A graph from 8-bit frames, channel first, to the `logits` layer, and `embedding` if there is one."""
    graph = Graph()
    values = {model.input.name: graph.add("Cast", "frames", to=TensorProto.FLOAT)}
    for layer in model.layers[1:]:
        sources = layer.input if isinstance(layer.input, list) else [layer.input]
        values[layer.output.name] = translate(graph, layer, [values[source.name] for source in sources])
    frames = helper.make_tensor_value_info("frames", TensorProto.UINT8, ["batch", 1, *model.input.shape[1:3]])
    return graph.serialised(model.name, frames, outputs(graph, model, values))


def outputs(graph: Graph, model: Model, values: Mapping[str, str]) -> list[ValueInfoProto]:
    """Name the graph's outputs, given the value that each of the model's tensors became."""
    named = (layer for name in ("logits", "embedding") for layer in model.layers if layer.name == name)
    return [graph.output(layer.name, values[layer.output.name], layer.units) for layer in named]


def translate(graph: Graph, layer: Any, inputs: list[str]) -> str:
    match layer:
        case layers.Rescaling():
            scaled = graph.add("Mul", *inputs, graph.constant(layer.scale))
            return graph.add("Add", scaled, graph.constant(layer.offset))
        case layers.Conv2D():
            kernel, *bias = layer.get_weights()
            weights = map(graph.constant, (kernel.transpose(3, 2, 0, 1), *bias))
            padding = {"same": "SAME_UPPER", "valid": "VALID"}[layer.padding]
            value = graph.add("Conv", *inputs, *weights, strides=layer.strides, auto_pad=padding)
            return _activate(graph, layer, value)
        case layers.BatchNormalization():
            weights = map(graph.constant, layer.get_weights())
            return graph.add("BatchNormalization", *inputs, *weights, epsilon=layer.epsilon)
        case layers.ZeroPadding2D(padding=((top, bottom), (left, right))):
            return graph.add("Pad", *inputs, graph.constant([0, 0, top, left, 0, 0, bottom, right], np.int64))
        case layers.MaxPooling2D(padding="valid") | layers.AveragePooling2D(padding="valid"):
            operation = "MaxPool" if isinstance(layer, layers.MaxPooling2D) else "AveragePool"
            return graph.add(operation, *inputs, kernel_shape=layer.pool_size, strides=layer.strides)
        case layers.Dropout():
            return inputs[0]
        case layers.Activation():
            return _activate(graph, layer, *inputs)
        case layers.Dense():
            return _activate(
                graph, layer, graph.add("Gemm", *inputs, *map(graph.constant, layer.get_weights()))
            )
        case layers.ReLU():
            return graph.add("Relu", *inputs)
        case layers.Add():
            return graph.add("Add" if len(inputs) == 2 else "Sum", *inputs)
        case layers.Concatenate():
            return graph.add("Concat", *inputs, axis=1)
        case layers.GlobalMaxPooling2D():
            return graph.add("Flatten", graph.add("GlobalMaxPool", *inputs))
        case layers.GlobalAveragePooling2D():
            return graph.add("Flatten", graph.add("GlobalAveragePool", *inputs))
        case layers.Flatten():
            return graph.add("Flatten", graph.add("Transpose", *inputs, perm=[0, 2, 3, 1]))
    raise ValueError(f"no ONNX form for the layer {layer.name}")


def _activate(graph: Graph, layer: Any, value: str) -> str:
    return graph.add({"relu": "Relu", "linear": "Identity"}[layer.activation.__name__], value)
