"""Training networks from nothing, one after another, on frames whose labels may be partial."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from skysieve_ml.backend import keras
from skysieve_ml.classes import Classes, Targets
from skysieve_ml.contract import Progress
from skysieve_ml.muon import Muon
from skysieve_ml.pictures.export import Weights
from skysieve_ml.pictures.framing import SIDE_PX, Frames
from skysieve_ml.pictures.network import Network, Tensor
from skysieve_ml.pictures.symmetry import Symmetry

ops = keras.ops

_BATCH = 32
# Steps by the number of labels. With 1,200 labels, 2,500 steps did no better than 1,000.
_STEPS = {20: 150, 200: 450, 1200: 850, 20_000: 4000}
_PEAK_RATE = 3e-3
_WARM_UP_SHARE, _COOL_DOWN_SHARE = 0.05, 0.7
_WEIGHT_DECAY = 0.1
_SMOOTHING = 0.05
# How far a frame is shifted, and the logarithms of how far it is zoomed and brightened.
_SHIFT_PX, _ZOOM, _GAIN = 2, 0.07, 0.1
# Resampling smooths a frame's noise. This share is only shifted, so that the noise is also seen as it is.
_UNWARPED = 0.2


def steps_for(labels: int, effort: float) -> int:
    return max(round(effort * float(np.interp(labels, list(_STEPS), list(_STEPS.values())))), 10)


def balancing_weights(targets: Targets) -> NDArray[np.float64]:
    """How often to draw each label: halfway, on a log scale, to drawing every class equally often."""
    has = targets == 1
    rarest = np.where(has, has.sum(axis=0), len(targets)).min(axis=1)
    weights: NDArray[np.float64] = rarest**-0.5
    return weights / float(weights.sum())


def _one_of_many_loss(targets: Tensor, logits: Tensor) -> Tensor:
    return keras.losses.categorical_crossentropy(targets, logits, True, _SMOOTHING)


def _yes_or_no_loss(targets: Tensor, logits: Tensor) -> Tensor:
    """A class that nobody has spoken of teaches nothing."""
    said = ops.logical_not(ops.isnan(targets))
    smoothed = ops.where(said, targets, 0.0) * (1 - _SMOOTHING / 2) + _SMOOTHING / 4
    return ops.sum(ops.where(said, ops.softplus(logits) - smoothed * logits, 0.0), axis=-1)


class Fitter:
    """Building a training step takes seconds, so one is built, and its weights are reset for each network."""

    def __init__(self, symmetry: Symmetry, planes: int, classes: Classes) -> None:
        self._any_angle = symmetry.any_angle
        self._network = Network(symmetry.moves, planes, len(classes.names))
        frames, warps = keras.Input((SIDE_PX, SIDE_PX, planes)), keras.Input((8,))
        warped = ops.image.affine_transform(frames, warps, fill_mode="reflect")
        self._learner = keras.Model([frames, warps], self._network(warped)[0])
        optimizer = Muon(0.0, weight_decay=_WEIGHT_DECAY, beta_2=0.99)
        loss = _yes_or_no_loss if classes.multiple else _one_of_many_loss
        self._learner.compile(optimizer, loss, jit_compile=False)

    def fit(
        self,
        frames: Frames,
        targets: Targets,
        rows: NDArray[np.intp],
        steps: int,
        rng: Generator,
        progress: Progress,
    ) -> Weights:
        """Train a new network on these rows."""
        optimizer = self._learner.optimizer
        self._network.reset(rng)
        for variable in optimizer.variables:
            variable.assign(ops.zeros_like(variable))
        for step, batch in enumerate(rng.choice(rows, (steps, _BATCH), p=balancing_weights(targets[rows]))):
            progress(step / steps, "Training")
            ramps = (step + 1) / steps / _WARM_UP_SHARE, (1 - step / steps) / _COOL_DOWN_SHARE
            optimizer.learning_rate = _PEAK_RATE * min(*ramps, 1)
            gains = np.exp(rng.uniform(-_GAIN, _GAIN, (_BATCH, 1, 1, 1))).astype(np.float32)
            self._learner.train_on_batch([frames[batch] * gains, self._warps(rng)], targets[batch])
        return self._network.trained_weights()

    def look(self, frames: Frames) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """The logits and the features that the network which was trained last gives these frames."""
        parts = [self._network(batch) for batch in np.array_split(frames, len(frames) // 128 + 1)]
        logits, features = (
            np.concatenate([*map(ops.convert_to_numpy, each)]) for each in zip(*parts, strict=True)
        )
        return logits, features

    def _warps(self, rng: Generator) -> NDArray[np.float32]:
        """Random shifts, zooms and turns about the middle, as Keras's `affine_transform` takes them."""
        warped = rng.random(_BATCH) > _UNWARPED
        angle = warped * rng.uniform(-np.pi, np.pi, _BATCH) * self._any_angle
        zoom = np.exp(warped * rng.uniform(-_ZOOM, _ZOOM, _BATCH))
        cos, sin, middle = zoom * np.cos(angle), zoom * np.sin(angle), (SIDE_PX - 1) / 2
        x, y = middle + rng.integers(-_SHIFT_PX, _SHIFT_PX + 1, (2, _BATCH))
        rows = [cos, -sin, x - middle * (cos - sin), sin, cos, y - middle * (sin + cos), 0 * x, 0 * x]
        return np.array(rows, np.float32).T
