"""The three networks of DeepStreaks (Duev et al. 2019), as they were deployed.

Each maps a resized cutout to logits, of which a family's member has one. The sigmoid is left to the loss and
to the scorer. Grey levels are centred on the sky, where the authors divided them by 255: the first layer
could learn either, but learns this far sooner.
"""

from collections.abc import Callable

from skysieve_ml.backend import keras
from skysieve_ml.streaks.frames import RESIZED_PX
from skysieve_ml.streaks.networks import Model, Tensor, layers, sky_centred_input

_MOMENTUM = 0.2
_GROWTH = 32


def vgg6(name: str, outputs: int = 1) -> Model:
    frames, x = sky_centred_input(RESIZED_PX)
    for filters, pool in ((16, 2), (32, 4)):
        for _ in range(2):
            x = layers.Conv2D(filters, 3, activation="relu")(x)
        x = layers.Dropout(0.25)(layers.MaxPooling2D(pool)(x))
    x = layers.Dense(256, activation="relu")(layers.Flatten()(x))
    return _model(frames, layers.Dropout(0.5)(x), name, outputs)


def resnet50(name: str, outputs: int = 1) -> Model:
    """Not the stock network: the last two stages are half as wide, and the head is not a global pool."""
    frames, x = sky_centred_input(RESIZED_PX)
    x = layers.Conv2D(64, 7, 2)(layers.ZeroPadding2D(3)(x))
    x = layers.MaxPooling2D(3, 2)(layers.ReLU()(_normalise(x)))
    for blocks, inner, outer, stride in (
        (3, 64, 256, 1),
        (4, 128, 512, 2),
        (6, 256, 512, 2),
        (3, 512, 1024, 2),
    ):
        x = _bottleneck(x, inner, outer, stride, project=True)
        for _ in range(blocks - 1):
            x = _bottleneck(x, inner, outer, 1, project=False)
    return _model(frames, layers.Flatten()(layers.AveragePooling2D(2)(x)), name, outputs)


def densenet121(name: str, outputs: int = 1) -> Model:
    frames, x = sky_centred_input(RESIZED_PX)
    x = layers.Conv2D(64, 7, 2, use_bias=False)(layers.ZeroPadding2D(3)(x))
    x = layers.MaxPooling2D(3, 2)(layers.ZeroPadding2D(1)(_activate(x)))
    for stage, blocks in enumerate((6, 12, 24, 16)):
        if stage:
            x = layers.Conv2D(x.shape[-1] // 2, 1, use_bias=False)(_activate(x))
            x = layers.AveragePooling2D(2)(x)
        for _ in range(blocks):
            grown = layers.Conv2D(4 * _GROWTH, 1, use_bias=False)(_activate(x))
            grown = layers.Conv2D(_GROWTH, 3, padding="same", use_bias=False)(_activate(grown))
            x = layers.Concatenate()([x, grown])
    return _model(frames, layers.GlobalAveragePooling2D()(_activate(x)), name, outputs)


# The cheapest to run comes first.
ARCHITECTURES: dict[str, Callable[..., Model]] = {
    build.__name__: build for build in (vgg6, resnet50, densenet121)
}


def _model(frames: Tensor, x: Tensor, name: str, outputs: int) -> Model:
    return keras.Model(frames, layers.Dense(outputs, name="logits", dtype="float32")(x), name=name)


def _normalise(x: Tensor, momentum: float = _MOMENTUM) -> Tensor:
    return layers.BatchNormalization(momentum=momentum)(x)


def _bottleneck(x: Tensor, inner: int, outer: int, stride: int, *, project: bool) -> Tensor:
    change = layers.ReLU()(_normalise(layers.Conv2D(inner, 1, stride)(x)))
    change = layers.ReLU()(_normalise(layers.Conv2D(inner, 3, padding="same")(change)))
    change = _normalise(layers.Conv2D(outer, 1)(change))
    if project:
        x = _normalise(layers.Conv2D(outer, 1, stride)(x), momentum=0.1)
    return layers.ReLU()(layers.Add()([x, change]))


def _activate(x: Tensor) -> Tensor:
    return layers.ReLU()(layers.BatchNormalization(momentum=_MOMENTUM, epsilon=1.001e-5)(x))
