"""Training the judge and the screen together, on frames whose labels may be partial."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from skysieve_ml.backend import keras
from skysieve_ml.muon import Muon
from skysieve_ml.streaks.networks import Model, Tensor, shares
from skysieve_ml.streaks.training_data import LabelledFrames

ops = keras.ops

_WARM_UP_SHARE = 0.03
# Holds the logits to about +-9, so that scores far from the threshold still order the cutouts.
_SMOOTHING = 4e-4
# How much of the screen's loss is for agreeing with the judge, whose passes it must not stop.
_DISTILLATION = 0.5
_WEIGHT_DECAY = 0.05


def label_loss(labels: Tensor, logits: Tensor) -> Tensor:
    """Cross-entropy with each category's share, or with the sum of those that a partial label allows."""
    log_shares = ops.log_softmax(logits)
    partial = ops.logsumexp(log_shares - 1e4 * (1 - labels), axis=-1)
    fit = ops.where(ops.sum(labels, axis=-1) > 1.5, partial, ops.sum(labels * log_shares, axis=-1))
    return -fit - _SMOOTHING * ops.mean(log_shares, axis=-1)


def _joint_loss(labels: Tensor, logits: Tensor) -> Tensor:
    screen, judge = ops.split(logits, 2, axis=-1)
    imitation = label_loss(ops.stop_gradient(ops.softmax(judge)), screen)
    screen_loss = (1 - _DISTILLATION) * label_loss(labels, screen) + _DISTILLATION * imitation
    return label_loss(labels, judge) + screen_loss


class Fitter:
    """Trains for a set number of steps, at a rate that warms up and then decays to nothing."""

    def __init__(self, screen: Model, judge: Model, steps: int, peak_rate: float) -> None:
        frames = keras.Input(screen.input.shape[1:])
        both = keras.layers.Concatenate(dtype="float32")([screen(frames), judge(frames)])
        self._screen, self._model = screen, keras.Model(frames, both)
        warm_up = max(round(_WARM_UP_SHARE * steps), 3)
        rate = keras.optimizers.schedules.CosineDecay(
            0.0, max(steps - warm_up, 1), warmup_target=peak_rate, warmup_steps=warm_up
        )
        optimizer = Muon(rate, weight_decay=_WEIGHT_DECAY, beta_2=0.99, global_clipnorm=2.0)
        self._model.compile(optimizer, _joint_loss, jit_compile=False)
        optimizer.build(self._model.trainable_variables)
        self._variables = [*self._model.variables, *optimizer.variables]

    @property
    def steps_taken(self) -> int:
        return int(self._model.optimizer.iterations.numpy())

    def save(self, checkpoint: Path) -> None:
        partial = checkpoint.with_suffix(".partial.npz")
        np.savez(partial, *(variable.numpy() for variable in self._variables))
        partial.replace(checkpoint)

    def resume(self, checkpoint: Path) -> None:
        with np.load(checkpoint) as saved:
            for variable, value in zip(self._variables, saved.values(), strict=True):
                variable.assign(value)

    def step(self, batch: LabelledFrames) -> float:
        """Learn from one batch, and return its loss."""
        self._model.reset_metrics()
        return float(self._model.train_on_batch(batch.frames[..., None], batch.allowed.astype("float32")))

    def chances(self, data: LabelledFrames) -> NDArray[np.float64]:
        """How often to draw each frame: up to five times as often where the screen is unsure or wrong."""
        doubt = 1 - (shares(self._screen, data.frames) * data.allowed).sum(axis=1)
        weights: NDArray[np.float64] = 1 + np.minimum(16 * doubt, 4)
        return weights / float(weights.sum())
