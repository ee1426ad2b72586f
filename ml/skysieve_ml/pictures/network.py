"""A small convolutional network that gives the same answer for every allowed flip and turn of a picture.

Each filter is learnt once and used in every allowed orientation (Cohen and Welling 2016). One label then
teaches all of those orientations, and scoring needs no second look at a turned copy.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skysieve_ml.backend import keras
from skysieve_ml.pictures.export import Convolution, Weights
from skysieve_ml.pictures.symmetry import Move

Tensor = Any
ops = keras.ops

# Channels, kernel size and stride. The maps' sides are 31, 15, 7 and 3 px: being odd, they have a middle
# pixel, so that a stride lands on the same pixels however the picture is turned. A stride of 1 is a residual.
_TRUNK = ((32, 4, 2), (48, 3, 2), (64, 3, 2), (64, 3, 1), (128, 3, 2))
# The filters that each see the whole of the last map, and the fewest channels that they may give.
_LAYOUT_FILTERS, _FEWEST_LAYOUT_CHANNELS = 32, 64


class TiedConvolution(keras.layers.Layer):  # type: ignore[misc]
    """A convolution whose output has one block of channels for each move."""

    def __init__(
        self, moves: Sequence[Move], inputs: int, shape: tuple[int, int, int], *, first: bool
    ) -> None:
        super().__init__()
        channels, size, self.stride = shape
        self.padding = size // 2 if self.stride == 1 else 0
        self.filters = self.add_weight((size, size, inputs, channels // len(moves)), "zeros")
        self.bias = self.add_weight((channels // len(moves),), "zeros")
        self._copies = len(moves)
        self._places = _tied_places(self.filters.shape[:3], moves, has_blocks=not first)

    def reset(self, rng: np.random.Generator) -> None:
        """He's initial weights. A residual starts near nothing, so no batch normalisation is needed."""
        variance = (0.1 if self.padding else 2) / np.prod(self.filters.shape[:3])
        self.filters.assign(rng.normal(0, variance**0.5, self.filters.shape))
        self.bias.assign(np.zeros(self.bias.shape))

    def kernel_and_bias(self) -> tuple[Tensor, Tensor]:
        *window, filters = self.filters.shape
        copies = ops.take(ops.reshape(self.filters, (-1, filters)), self._places, axis=0)
        return ops.reshape(copies, (*window, -1)), ops.tile(self.bias, self._copies)

    def call(self, maps: Tensor) -> Tensor:
        kernel, bias = self.kernel_and_bias()
        if maps.shape[1:] == kernel.shape[:3]:
            # A filter that covers the whole map is a matrix product, which is many times quicker.
            flat = ops.reshape(maps, (-1, int(np.prod(maps.shape[1:]))))
            return ops.relu(ops.matmul(flat, ops.reshape(kernel, (flat.shape[1], -1))) + bias)[:, None, None]
        result = ops.conv(maps, kernel, self.stride, "same" if self.padding else "valid", "channels_last")
        return ops.relu(result + bias + maps if self.padding else result + bias)


def _tied_places(shape: Sequence[int], moves: Sequence[Move], *, has_blocks: bool) -> NDArray[np.int32]:
    """By row, column, input and move: the place in a learnt filter of the weight that is used there."""
    places = np.arange(np.prod(shape), dtype=np.int32).reshape(shape)
    copies = []
    for move in moves:
        copy = move.apply(places, (0, 1))
        if has_blocks:
            # Moving a picture also sends each block of the layer below to another block's place.
            blocks = dict(
                zip((move.after(each) for each in moves), np.split(copy, len(moves), 2), strict=True)
            )
            copy = np.concatenate([blocks[each] for each in moves], axis=2)
        copies.append(copy)
    return np.stack(copies, axis=3)


class Network(keras.Model):  # type: ignore[misc]
    """From frames to a logit for each class, and the features behind those."""

    def __init__(self, moves: Sequence[Move], channels: int, classes: int) -> None:
        super().__init__()
        self._blocks = len(moves)
        self.trunk: list[TiedConvolution] = []
        for shape in _TRUNK:
            self.trunk.append(TiedConvolution(moves, channels, shape, first=not self.trunk))
            channels = shape[0]
        layout_channels = max(_LAYOUT_FILTERS * len(moves), _FEWEST_LAYOUT_CHANNELS)
        self.layout = TiedConvolution(moves, channels, (layout_channels, 3, 3), first=False)
        self.width = 2 * (channels + layout_channels) // len(moves)
        self.last = self.add_weight((self.width, classes), "zeros")
        self.last_bias = self.add_weight((classes,), "zeros")

    def reset(self, rng: np.random.Generator) -> None:
        for layer in (*self.trunk, self.layout):
            layer.reset(rng)
        self.last.assign(rng.normal(0, 0.3 / self.width**0.5, self.last.shape))
        self.last_bias.assign(np.zeros(self.last_bias.shape))

    def call(self, maps: Tensor) -> tuple[Tensor, Tensor]:
        for layer in self.trunk:
            maps = layer(maps)
        pooled = []
        for each in (maps, self.layout(maps)):
            by_filter = ops.reshape(
                each, (-1, each.shape[1] ** 2 * self._blocks, each.shape[3] // self._blocks)
            )
            pooled += [ops.max(by_filter, axis=1), ops.mean(by_filter, axis=1)]
        features = ops.concatenate(pooled, axis=1)
        return ops.matmul(features, self.last) + self.last_bias, features

    def trained_weights(self) -> Weights:
        convolutions = [
            Convolution(ops.convert_to_numpy(kernel), ops.convert_to_numpy(bias), layer.stride)
            for layer in (*self.trunk, self.layout)
            for kernel, bias in [layer.kernel_and_bias()]
        ]
        return Weights(convolutions, self._blocks, self.last.numpy(), self.last_bias.numpy())
