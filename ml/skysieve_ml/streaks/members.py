"""Training one architecture on one or more families' questions, with a checkpoint after every epoch."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skysieve_ml.backend import keras
from skysieve_ml.imaging.rendering import Grey
from skysieve_ml.muon import Muon
from skysieve_ml.streaks.family_cutouts import FamilyCutouts
from skysieve_ml.streaks.frames import VIEWS, turn
from skysieve_ml.streaks.hurrying import hurried
from skysieve_ml.streaks.networks import Model, Tensor

BATCH = 32
_WARM_UP_STEPS = 20

# Loss and accuracy in training, and accuracy in validation, by epoch.
History = dict[str, list[float]]
# Given its name and its number of outputs, an untrained network.
Architecture = Callable[[str, int], Model]


@dataclass(frozen=True)
class Schedule:
    # The most that an epoch takes.
    cutouts: int
    epochs: int
    # Epochs without a better validation accuracy before stopping early.
    patience: int
    # The optimiser's, at its highest.
    rate: float = 1e-3
    # A short schedule gets much further with Muon, a rate that decays and `hurrying` than with Adam alone.
    is_hurried: bool = False
    precision: str = "float32"


@dataclass(frozen=True)
class Trained:
    """A network with an output for each family."""

    weights: list[NDArray[Any]]
    histories: list[History]
    validation_logits: NDArray[np.float32]

    def member(self, build: Architecture, name: str, column: int, threshold: float) -> Model:
        """The network for one family, in single precision, whose logit is 0 where it was `threshold`."""
        *body, kernel, bias = self.weights
        model = build(name, 1)
        model.set_weights([*body, kernel[:, [column]], bias[[column]] - threshold])
        return model

    def save(self, path: Path) -> None:
        _save(path, self.histories, [self.validation_logits, *self.weights])

    @classmethod
    def load(cls, path: Path) -> "Trained":
        histories, (logits, *weights) = _load(path)
        return cls(weights, histories, logits)


def _loss(targets: Tensor, logits: Tensor) -> Tensor:
    passes, weights = keras.ops.split(targets, 2, axis=-1)
    return keras.ops.sum(weights * keras.ops.binary_crossentropy(passes, logits, from_logits=True), axis=-1)


def _accuracy_of(column: int) -> Any:
    def accuracy(targets: Tensor, logits: Tensor) -> Tensor:
        passes, weights = (half[:, column] for half in keras.ops.split(targets, 2, axis=-1))
        answers = keras.ops.cast(weights > 0, "float32")
        right = keras.ops.cast(keras.ops.equal(logits[:, column] >= 0, passes > 0), "float32")
        return keras.ops.sum(answers * right) / keras.ops.maximum(keras.ops.sum(answers), 1)

    return keras.metrics.MeanMetricWrapper(accuracy, name=f"accuracy_{column}")


class Learner:
    """One architecture with an output for each family, trained from scratch."""

    def __init__(self, build: Architecture, training: FamilyCutouts, schedule: Schedule) -> None:
        self._training, self._schedule = training, schedule
        self._batches = -(-min(schedule.cutouts, int(np.count_nonzero(training.chances))) // BATCH)
        outputs = training.passes.shape[1]
        keras.config.set_dtype_policy(schedule.precision)
        try:
            self._model = build("learner", outputs)
        finally:
            keras.config.set_dtype_policy("float32")
        if schedule.is_hurried:
            self._model = hurried(self._model)
        # Under mixed precision, compiling wraps the optimiser to scale the loss.
        self._model.compile(self._optimizer(), _loss, metrics=[*map(_accuracy_of, range(outputs))])
        self._model.optimizer.build(self._model.trainable_variables)
        self._variables = [*self._model.variables, *self._model.optimizer.variables]

    def _optimizer(self) -> Any:
        schedule = self._schedule
        if not schedule.is_hurried:
            return keras.optimizers.Adam(schedule.rate)
        decaying = max(self._batches * schedule.epochs - _WARM_UP_STEPS, 1)
        rate = keras.optimizers.schedules.CosineDecay(
            0.0, decaying, warmup_target=schedule.rate, warmup_steps=_WARM_UP_STEPS
        )
        return Muon(rate, beta_2=0.99, dense=True, precision=schedule.precision.removeprefix("mixed_"))

    def learn(
        self, validation: FamilyCutouts, seed: int, checkpoint: Path, tick: Callable[[float], None]
    ) -> Trained:
        """Train, and keep the epoch with the best validation accuracy."""
        epochs, best = self._resume(checkpoint)
        scores = [np.mean(each["validation_accuracy"]) for each in epochs]
        while (epoch := len(epochs)) < self._schedule.epochs:
            if scores and epoch - 1 - np.argmax(scores) >= self._schedule.patience:
                break
            loss, *in_training = self._epoch(epoch, np.random.default_rng([seed, epoch]), tick)
            logits = self._logits(validation.frames)
            accuracy = validation.accuracy(logits)
            epochs.append(
                {
                    "loss": [loss] * len(accuracy),
                    "accuracy": in_training,
                    "validation_accuracy": accuracy.tolist(),
                }
            )
            scores.append(accuracy.mean())
            if scores[-1] == max(scores):
                best = [logits, *self._model.get_weights()]
            _save(checkpoint, epochs, [*(variable.numpy() for variable in self._variables), *best])
        histories = [
            {key: [each[key][column] for each in epochs] for key in epochs[0]}
            for column in range(self._training.passes.shape[1])
        ]
        return Trained(best[1:], histories, best[0])

    def _epoch(self, epoch: int, rng: np.random.Generator, tick: Callable[[float], None]) -> list[float]:
        """Return its mean loss, and then each family's accuracy."""
        training, results = self._training, []
        targets = np.hstack([training.passes, training.class_weights])
        batches = training.draw(self._batches * BATCH, rng).reshape(self._batches, -1)
        for step, batch in enumerate(batches):
            tick((epoch + step / self._batches) / self._schedule.epochs)
            frames = np.stack([turn(training.frames[at], int(rng.integers(VIEWS))) for at in batch])
            self._model.reset_metrics()
            results.append(self._model.train_on_batch(frames[..., None], targets[batch]))
        return list(np.mean(results, axis=0).tolist())

    def _logits(self, frames: Grey) -> NDArray[np.float32]:
        # Every batch is full, since each new size would be traced again.
        starts = range(0, len(frames), BATCH)
        batches = (frames.take(range(start, start + BATCH), axis=0, mode="wrap") for start in starts)
        logits = np.concatenate([self._model.predict_on_batch(batch[..., None]) for batch in batches])
        return logits[: len(frames)]

    def _resume(self, checkpoint: Path) -> tuple[list[History], list[NDArray[Any]]]:
        """What each epoch so far measured, and the best one's validation logits and weights."""
        if not checkpoint.exists():
            return [], []
        epochs, arrays = _load(checkpoint)
        for variable, value in zip(self._variables, arrays, strict=False):
            variable.assign(value)
        return epochs, arrays[len(self._variables) :]


def _save(path: Path, measures: list[History], arrays: Sequence[NDArray[Any]]) -> None:
    partial = path.with_suffix(".partial.npz")
    np.savez(partial, json.dumps(measures), *arrays)
    partial.replace(path)


def _load(path: Path) -> tuple[list[History], list[NDArray[Any]]]:
    with np.load(path) as saved:
        text, *arrays = saved.values()
    return json.loads(str(text)), arrays
