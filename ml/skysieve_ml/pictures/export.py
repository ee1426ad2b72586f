"""Writing a version's networks as one ONNX graph, with their tied filters laid out as plain convolutions."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper

from skysieve_ml.onnx_graph import Graph
from skysieve_ml.pictures.classifier import EMBEDDING_SIZE
from skysieve_ml.pictures.framing import SIDE_PX

Array = NDArray[np.float32]


class Convolution(NamedTuple):
    # Rows, columns, inputs and outputs.
    kernel: Array
    bias: Array
    # A stride of 1 makes it a residual, which is padded and added to its input.
    stride: int


class Weights(NamedTuple):
    """A trained `network.Network`. The outputs of its last two convolutions are pooled into its features."""

    convolutions: Sequence[Convolution]
    # How many orientations each filter is used in.
    blocks: int
    last: Array
    last_bias: Array


def to_onnx(networks: Sequence[Weights], features: Array) -> bytes:
    """From frames, planes first, to every network's `logits` and an `embedding`.

    The embedding is the main directions of the networks' features, which are given for some pictures.
    """
    graph = Graph()
    pooled = [_features(graph, network) for network in networks]
    logits = [
        graph.add("Gemm", each, graph.constant(network.last), graph.constant(network.last_bias))
        for each, network in zip(pooled, networks, strict=True)
    ]
    projection = map(graph.constant, _main_directions(features))
    embedding = graph.add("Gemm", graph.add("Concat", *pooled, axis=1), *projection)
    outputs = [
        graph.output(
            "logits", graph.add("Concat", *logits, axis=1), len(networks) * len(networks[0].last_bias)
        ),
        graph.output("embedding", embedding, EMBEDDING_SIZE),
    ]
    shape = ["batch", networks[0].convolutions[0].kernel.shape[2], SIDE_PX, SIDE_PX]
    return graph.serialised(
        "pictures", helper.make_tensor_value_info("frames", TensorProto.FLOAT, shape), outputs
    )


def _features(graph: Graph, network: Weights) -> str:
    maps = ["frames"]
    *trunk, layout = network.convolutions
    for kernel, bias, stride in trunk:
        weights = graph.constant(kernel.transpose(3, 2, 0, 1)), graph.constant(bias)
        pads = [len(kernel) // 2 if stride == 1 else 0] * 4
        result = graph.add("Conv", maps[-1], *weights, strides=[stride, stride], pads=pads)
        maps.append(graph.add("Relu", graph.add("Add", result, maps[-1]) if stride == 1 else result))
    # The last filters cover the whole map, so they are a matrix product, which is many times quicker.
    matrix = layout.kernel.transpose(2, 0, 1, 3).reshape(-1, len(layout.bias))
    flat = graph.add("Flatten", maps[-1])
    whole = graph.add("Relu", graph.add("Gemm", flat, graph.constant(matrix), graph.constant(layout.bias)))
    by_block = graph.constant([0, network.blocks, -1], np.int64)
    pooled = [
        graph.add(over_blocks, graph.add("Reshape", each, by_block), axes=[1], keepdims=0)
        for each, over_blocks in (
            (graph.add("GlobalMaxPool", maps[-1]), "ReduceMax"),
            (graph.add("GlobalAveragePool", maps[-1]), "ReduceMean"),
            (whole, "ReduceMax"),
            (whole, "ReduceMean"),
        )
    ]
    return graph.add("Concat", *pooled, axis=1)


def _main_directions(features: Array) -> tuple[Array, Array]:
    """The matrix and offset of a principal component analysis, half whitened so that finer traits count."""
    mean = features.mean(axis=0)
    _, sizes, directions = np.linalg.svd(features - mean, full_matrices=False)
    scaled = (directions.T / np.sqrt(sizes + 0.01 * sizes[0] + 1e-9))[:, :EMBEDDING_SIZE]
    matrix = np.pad(scaled, ((0, 0), (0, EMBEDDING_SIZE - scaled.shape[1])))
    return matrix, -mean @ matrix
