"""The `fast` recipe's two networks. Each maps a frame to four category logits."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from skysieve_ml.backend import keras
from skysieve_ml.imaging.rendering import GREY_PER_SIGMA, SKY, Grey
from skysieve_ml.streaks.categories import Category
from skysieve_ml.streaks.ensemble import EMBEDDING_SIZE
from skysieve_ml.streaks.frames import FRAME_PX

Model = Any
Tensor = Any
layers = keras.layers

# Sky becomes 0, so that a convolution's own padding is sky too; two sky sigmas become 1.
_INPUT_SCALE = -1 / (2 * GREY_PER_SIGMA)


def screen() -> Model:
    """The first network, which is cheap enough to run on every cutout."""
    frames, x = sky_centred_input(FRAME_PX)
    x = _convolve(x, 32, size=8, stride=4)
    x = _convolve(x, 32, stride=2)
    x = _convolve(x, 48, stride=2)
    x = _residual(x)
    x = _convolve(x, 64, stride=2)
    return keras.Model(frames, _head(x), name="screen")


def judge() -> Model:
    """The second network, whose first layer is fine enough to tell a cosmic ray's width from a star's."""
    frames, x = sky_centred_input(FRAME_PX)
    x = _convolve(x, 16, size=6, stride=2)
    for filters, blocks in ((32, 1), (48, 1), (64, 2), (64, 1)):
        x = _convolve(x, filters, stride=2)
        for _ in range(blocks):
            x = _residual(x)
    return keras.Model(frames, _head(x), name="judge")


def load(path: Path) -> Model:
    return keras.saving.load_model(path, compile=False, safe_mode=True)


def freeze(model: Model, count: int) -> None:
    """Keep the first `count` convolutions as they are in training, and no others."""
    for place, layer in enumerate(layer for layer in model.layers if isinstance(layer, layers.Conv2D)):
        layer.trainable = place >= count


def shares(model: Model, frames: Grey) -> NDArray[np.float64]:
    """The probability that a network gives each frame's categories."""
    chunks = np.array_split(frames[..., None], len(frames) // 128 + 1)
    logits = np.concatenate([model.predict_on_batch(chunk) for chunk in chunks])
    return np.asarray(softmax(logits.astype(np.float64), axis=1))


def sky_centred_input(side_px: int) -> tuple[Tensor, Tensor]:
    """Grey levels, and the brightness above the sky that they stand for."""
    frames = keras.Input((side_px, side_px, 1), name="frames")
    return frames, layers.Rescaling(_INPUT_SCALE, -SKY * _INPUT_SCALE, dtype="float32")(frames)


def _convolve(x: Tensor, filters: int, size: int = 3, stride: int = 1) -> Tensor:
    return layers.Conv2D(filters, size, stride, "same", activation="relu", kernel_initializer="he_normal")(x)


def _residual(x: Tensor) -> Tensor:
    # Starting near the identity lets the network train without batch normalisation, which is slow on
    # a CPU and shifts under a fine-tuning set's different mix.
    start = keras.initializers.VarianceScaling(0.1)
    change = layers.Conv2D(x.shape[-1], 3, padding="same", kernel_initializer=start)(x)
    return layers.ReLU()(layers.Add()([x, change]))


def _head(x: Tensor) -> Tensor:
    """The last layers, which see both what the frame holds and where, since a long trail reaches the edge."""
    layout = layers.Flatten()(_convolve(x, 16, size=1))
    x = layers.Concatenate()([layers.GlobalMaxPooling2D()(x), layout])
    x = layers.Dense(64, activation="relu", kernel_initializer="he_normal")(x)
    x = layers.Dense(EMBEDDING_SIZE, name="embedding")(x)
    return layers.Dense(len(Category), name="logits", dtype="float32")(x)
