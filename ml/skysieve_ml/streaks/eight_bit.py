"""A `fast` network as an ONNX graph whose convolutions work on 8-bit integers, about three times as fast.

ONNX Runtime's integer convolution is quick only with many channels, which the first layers lack. So they are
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
_BLOCK_PX = 4
_FRAMES_AT_ONCE = 64
# Enough frames to show each layer's range. A rare value beyond it is clipped.
SAMPLE_SIZE = 256


class _Integers(NamedTuple):
    """A value in the graph that stands for `scale * (integers - zero)`."""

    name: str
    scale: float
    zero: int
    # Each position holds the channels of this many rows and columns.
    block: int = 1


# A scale and a zero.
_Span = tuple[float, int]


def write(model: Model, folder: Path, frames: Grey) -> None:
    """Like `export.write`. The frames show what range of values each layer has to hold."""
    export.write(model, folder, to_onnx(model, frames))


def to_onnx(model: Model, frames: Grey) -> bytes:
    graph, ranges = Graph(), _ranges(model, frames)
    rescaling, first, *rest = model.layers[1:]
    integers = {first.output.name: _convolve_blocks(graph, first, rescaling.scale, ranges[first.output.name])}
    floats: dict[str, str] = {}
    for layer in rest:
        sources = [each.name for each in (layer.input if isinstance(layer.input, list) else [layer.input])]
        name = layer.output.name
        if isinstance(layer, layers.Conv2D):
            integers[name] = _convolve_layer(graph, layer, integers[sources[0]], ranges[name])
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


def _ranges(model: Model, frames: Grey) -> dict[str, _Span]:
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


def _convolve_blocks(graph: Graph, layer: Any, scale: float, span: _Span) -> _Integers:
    """The first layer, as a convolution of two blocks by two that gives all its outputs within a block."""
    (kernel, bias), stride, side = layer.get_weights(), layer.strides[0], layer.input.shape[1]
    size, rim, within = len(kernel), (len(kernel) - stride) // 2, _BLOCK_PX // stride
    count, filters = side // _BLOCK_PX + 1, len(bias)
    shifted = np.zeros((2 * _BLOCK_PX, 2 * _BLOCK_PX, within, within, filters), np.float32)
    for row, column in np.ndindex(within, within):
        top, left = row * stride, column * stride
        shifted[top : top + size, left : left + size, row, column] = kernel[:, :, 0]
    # The pixels are integers already, and their rescaling is folded into the weights.
    kernel = scale * _in_blocks(shifted, _BLOCK_PX, within**2 * filters)

    rims = graph.constant([0, 0, rim, rim, 0, 0, _BLOCK_PX - rim, _BLOCK_PX - rim], np.int64)
    value = graph.add("Pad", "frames", rims, graph.constant(SKY, np.uint8))
    value = graph.add("Reshape", value, graph.constant([-1, count, _BLOCK_PX, count, _BLOCK_PX], np.int64))
    value = graph.add("Transpose", value, perm=[0, 1, 3, 2, 4])
    value = graph.add("Reshape", value, graph.constant([-1, count, count, _BLOCK_PX**2], np.int64))
    blocks = _Integers(graph.add("Transpose", value, perm=[0, 3, 1, 2]), 1, SKY)
    result = _convolve(graph, blocks, kernel, np.tile(bias, within**2), span, auto_pad="VALID")
    return result._replace(block=within)


def _convolve_layer(graph: Graph, layer: Any, source: _Integers, span: _Span) -> _Integers:
    (kernel, bias), stride = layer.get_weights(), layer.strides[0]
    if source.block > 1:
        assert stride == source.block and len(kernel) == stride + 1
        kernel = _in_blocks(np.pad(kernel, [(0, stride - 1)] * 2 + [(0, 0)] * 2), stride, len(bias))
        stride = 1
    return _convolve(graph, source, kernel, bias, span, strides=[stride, stride], auto_pad="SAME_UPPER")


def _in_blocks(kernel: NDArray[np.float32], block: int, outputs: int) -> NDArray[np.float32]:
    """A kernel that is two blocks wide, for a source that has each block's values as channels."""
    return kernel.reshape(2, block, 2, block, -1).swapaxes(1, 2).reshape(2, 2, -1, outputs)


def _convolve(
    graph: Graph,
    source: _Integers,
    kernel: NDArray[np.float32],
    bias: NDArray[np.float32],
    span: _Span,
    **attributes: Any,
) -> _Integers:
    steps = np.maximum(np.abs(kernel).max(axis=(0, 1, 2)) / _MAX_WEIGHT, 1e-7)
    weights = (
        graph.constant(np.rint(kernel / steps).transpose(3, 2, 0, 1), np.int8),
        graph.constant(steps),
        graph.constant(np.zeros(len(steps)), np.int8),
    )
    offsets = graph.constant(np.rint(bias / (steps * source.scale)), np.int32)
    taken, given = _constants(graph, source.scale, source.zero), _constants(graph, *span)
    value = graph.add("QLinearConv", source.name, *taken, *weights, *given, offsets, **attributes)
    return _Integers(value, *span)


def _widen(graph: Graph, value: _Integers) -> str:
    return graph.add("DequantizeLinear", value.name, *_constants(graph, value.scale, value.zero))


def _constants(graph: Graph, scale: float, zero: int) -> tuple[str, str]:
    return graph.constant(scale), graph.constant(zero, np.uint8)
