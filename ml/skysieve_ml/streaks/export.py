"""Writing a network into an ensemble's folder: as Keras to train from, and as ONNX to score with.

Keras's own ONNX export needs tf2onnx and a trace. The few layers used here map one to one.
"""

from pathlib import Path
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from skysieve_ml.streaks.networks import Model, layers

_OPSET, _IR_VERSION = 17, 8


def write(model: Model, folder: Path) -> None:
    # A copy has no optimiser, whose state would treble the file.
    bare = type(model).from_config(model.get_config())
    bare.set_weights(model.get_weights())
    bare.save(folder / f"{model.name}.keras")
    (folder / f"{model.name}.onnx").write_bytes(_to_onnx(model))


def _to_onnx(model: Model) -> bytes:
    """A graph from 8-bit frames, channel first, to the `logits` and `embedding` layers."""
    graph = _Graph()
    values = {model.input.name: graph.add("Cast", "frames", to=TensorProto.FLOAT)}
    for layer in model.layers[1:]:
        sources = layer.input if isinstance(layer.input, list) else [layer.input]
        values[layer.output.name] = _translate(graph, layer, [values[source.name] for source in sources])
    outputs = []
    for layer in (model.get_layer("logits"), model.get_layer("embedding")):
        graph.nodes.append(helper.make_node("Identity", [values[layer.output.name]], [layer.name]))
        outputs.append(helper.make_tensor_value_info(layer.name, TensorProto.FLOAT, ["batch", layer.units]))
    frames = helper.make_tensor_value_info("frames", TensorProto.UINT8, ["batch", 1, *model.input.shape[1:3]])
    exported = helper.make_model(
        helper.make_graph(graph.nodes, model.name, [frames], outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
    )
    return bytes(exported.SerializeToString())


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def add(self, operation: str, *inputs: str, **attributes: Any) -> str:
        name = f"value_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operation, inputs, [name], **attributes))
        return name

    def constant(self, value: Any) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value, np.float32), name))
        return name


def _translate(graph: _Graph, layer: Any, inputs: list[str]) -> str:
    match layer:
        case layers.Rescaling():
            scaled = graph.add("Mul", *inputs, graph.constant(layer.scale))
            return graph.add("Add", scaled, graph.constant(layer.offset))
        case layers.Conv2D(padding="same"):
            kernel, bias = layer.get_weights()
            weights = graph.constant(kernel.transpose(3, 2, 0, 1)), graph.constant(bias)
            value = graph.add("Conv", *inputs, *weights, strides=layer.strides, auto_pad="SAME_UPPER")
            return _activate(graph, layer, value)
        case layers.Dense():
            return _activate(
                graph, layer, graph.add("Gemm", *inputs, *map(graph.constant, layer.get_weights()))
            )
        case layers.ReLU():
            return graph.add("Relu", *inputs)
        case layers.Add():
            return graph.add("Add", *inputs)
        case layers.Concatenate():
            return graph.add("Concat", *inputs, axis=1)
        case layers.GlobalMaxPooling2D():
            return graph.add("Flatten", graph.add("GlobalMaxPool", *inputs))
        case layers.Flatten():
            return graph.add("Flatten", graph.add("Transpose", *inputs, perm=[0, 2, 3, 1]))
    raise ValueError(f"no ONNX form for the layer {layer.name}")


def _activate(graph: _Graph, layer: Any, value: str) -> str:
    return graph.add({"relu": "Relu", "linear": "Identity"}[layer.activation.__name__], value)
