"""The three networks of DeepStreaks (Duev et al. 2019), as they were deployed.

Each maps a resized cutout to one logit. The sigmoid is left to the loss and to the scorer.
"""

from collections.abc import Callable

from skysieve_ml.backend import keras
from skysieve_ml.streaks.frames import RESIZED_PX
from skysieve_ml.streaks.networks import Model, Tensor, layers

_MOMENTUM = 0.2
_GROWTH = 32


def vgg6(name: str) -> Model:
    frames, x = resized_input()
    for filters, pool in ((16, 2), (32, 4)):
        for _ in range(2):
            x = layers.Conv2D(filters, 3, activation="relu")(x)
        x = layers.Dropout(0.25)(layers.MaxPooling2D(pool)(x))
    x = layers.Dense(256, activation="relu")(layers.Flatten()(x))
    return _model(frames, layers.Dropout(0.5)(x), name)


def resnet50(name: str) -> Model:
    """Not the stock network: the last two stages are half as wide, and the head is not a global pool."""
    frames, x = resized_input()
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
    return _model(frames, layers.Flatten()(layers.AveragePooling2D(2)(x)), name)


def densenet121(name: str) -> Model:
    frames, x = resized_input()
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
    return _model(frames, layers.GlobalAveragePooling2D()(_activate(x)), name)


# The cheapest to run comes first.
ARCHITECTURES: dict[str, Callable[[str], Model]] = {
    build.__name__: build for build in (vgg6, resnet50, densenet121)
}


def resized_input() -> tuple[Tensor, Tensor]:
    """Grey levels, and the same from 0 to 1."""
    frames = keras.Input((RESIZED_PX, RESIZED_PX, 1), name="frames")
    return frames, layers.Rescaling(1 / 255, dtype="float32")(frames)


def _model(frames: Tensor, x: Tensor, name: str) -> Model:
    return keras.Model(frames, layers.Dense(1, name="logits", dtype="float32")(x), name=name)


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
