"""A `fast` network as an ONNX graph whose convolutions work on 8-bit integers, about three times as fast.

ONNX Runtime's integer convolution wants several channels, which an image lacks. So the first layer is
rewritten to take each block of pixels as so many channels, which a general quantiser does not do.
"""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper

from skysieve_ml.backend import keras
from skysieve_ml.imaging.rendering import SKY, Grey
from skysieve_ml.onnx_graph import Graph
from skysieve_ml.streaks import export
from skysieve_ml.streaks.networks import Model, layers

# Processors without VNNI add products in 16 bits, which weights of the full 8 bits could overflow.
_MAX_WEIGHT = 63
_FRAMES_AT_ONCE = 64
# Enough frames to show each layer's range. A rare value beyond it is clipped.
SAMPLE_SIZE = 256


class _Integers(NamedTuple):
    """A value in the graph that stands for `scale * (integers - zero)`."""

    name: str
    scale: float
    zero: int


def write(model: Model, folder: Path, frames: Grey) -> None:
    """Like `export.write`. The frames show what range of values each layer has to hold."""
    export.write(model, folder, to_onnx(model, frames))


def to_onnx(model: Model, frames: Grey) -> bytes:
    graph, ranges = Graph(), _ranges(model, frames)
    rescaling, first, *rest = model.layers[1:]
    blocks, kernel = _in_blocks(graph, first)
    # The pixels are integers already, and the rescaling is folded into the first layer's weights.
    pixels, kernel = _Integers(blocks, 1, SKY), kernel * rescaling.scale
    integers = {first.output.name: _convolve(graph, first, pixels, kernel, ranges, auto_pad="VALID")}
    floats: dict[str, str] = {}
    for layer in rest:
        sources = [each.name for each in (layer.input if isinstance(layer.input, list) else [layer.input])]
        name = layer.output.name
        if isinstance(layer, layers.Conv2D):
            options = {"strides": layer.strides, "auto_pad": "SAME_UPPER"}
            kernel = layer.get_weights()[0]
            integers[name] = _convolve(graph, layer, integers[sources[0]], kernel, ranges, **options)
            continue
        inputs = [floats.get(source) or _widen(graph, integers[source]) for source in sources]
        if isinstance(layer, layers.ReLU):
            # Rounding to a range that starts at zero is itself a ReLU.
            scale, zero = ranges[name]
            rounded = graph.add("QuantizeLinear", *inputs, *_constants(graph, scale, zero))
            integers[name] = _Integers(rounded, scale, zero)
        else:
            floats[name] = export.translate(graph, layer, inputs)
    source = helper.make_tensor_value_info("frames", TensorProto.UINT8, ["batch", 1, *model.input.shape[1:3]])
    return graph.serialised(model.name, source, export.outputs(graph, model, floats))


def _ranges(model: Model, frames: Grey) -> dict[str, tuple[float, int]]:
    """The scale and the zero of each layer's output, which together span the values that it takes."""
    outputs = [layer.output for layer in model.layers if isinstance(layer, layers.Conv2D | layers.ReLU)]
    probe = keras.Model(model.input, outputs)
    low, high = np.zeros(len(outputs)), np.full(len(outputs), 1e-6)
    for start in range(0, len(frames), _FRAMES_AT_ONCE):
        batch = frames[start : start + _FRAMES_AT_ONCE, ..., None].astype(np.float32)
        values = [keras.ops.convert_to_numpy(value) for value in probe(batch)]
        low = np.minimum(low, [value.min() for value in values])
        high = np.maximum(high, [value.max() for value in values])
    scales = (high - low) / 255
    return {
        output.name: (float(scale), round(-least / scale))
        for output, scale, least in zip(outputs, scales, low, strict=True)
    }


def _in_blocks(graph: Graph, layer: Any) -> tuple[str, NDArray[np.float32]]:
    """The frames with each block of one stride's pixels as channels, and the layer's kernel to match."""
    kernel, stride = layer.get_weights()[0], layer.strides[0]
    size, rim = len(kernel), (len(kernel) - stride) // 2
    count = (layer.input.shape[1] + 2 * rim) // stride
    rims = graph.constant([0, 0, rim, rim] * 2, np.int64)
    value = graph.add("Pad", "frames", rims, graph.constant(SKY, np.uint8))
    value = graph.add("Reshape", value, graph.constant([-1, count, stride, count, stride], np.int64))
    value = graph.add("Transpose", value, perm=[0, 1, 3, 2, 4])
    value = graph.add("Reshape", value, graph.constant([-1, count, count, stride**2], np.int64))
    kernel = kernel.reshape(size // stride, stride, size // stride, stride, -1).swapaxes(1, 2)
    kernel = kernel.reshape(size // stride, size // stride, stride**2, -1)
    return graph.add("Transpose", value, perm=[0, 3, 1, 2]), kernel


def _convolve(
    graph: Graph,
    layer: Any,
    source: _Integers,
    kernel: NDArray[np.float32],
    ranges: dict[str, tuple[float, int]],
    **attributes: Any,
) -> _Integers:
    steps = np.maximum(np.abs(kernel).max(axis=(0, 1, 2)) / _MAX_WEIGHT, 1e-7)
    weights = (
        graph.constant(np.rint(kernel / steps).transpose(3, 2, 0, 1), np.int8),
        graph.constant(steps),
        graph.constant(np.zeros(len(steps)), np.int8),
    )
    bias = graph.constant(np.rint(layer.get_weights()[1] / (steps * source.scale)), np.int32)
    scale, zero = ranges[layer.output.name]
    taken, given = _constants(graph, source.scale, source.zero), _constants(graph, scale, zero)
    value = graph.add("QLinearConv", source.name, *taken, *weights, *given, bias, **attributes)
    return _Integers(value, scale, zero)


def _widen(graph: Graph, value: _Integers) -> str:
    return graph.add("DequantizeLinear", value.name, *_constants(graph, value.scale, value.zero))


def _constants(graph: Graph, scale: float, zero: int) -> tuple[str, str]:
    return graph.constant(scale), graph.constant(zero, np.uint8)
