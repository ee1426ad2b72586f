"""Training one architecture on one or more families' questions, with a checkpoint after every epoch."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skysieve_ml.backend import keras
from skysieve_ml.imaging.rendering import Grey
from skysieve_ml.muon import Muon
from skysieve_ml.streaks.frames import VIEWS, turn
from skysieve_ml.streaks.networks import Model, Tensor

BATCH = 32
_PAPERS_RATE, _HURRIED_RATE = 1e-3, 3e-3
_WARM_UP_STEPS = 20

# Loss and accuracy in training, and accuracy in validation, by epoch.
History = dict[str, list[float]]
# Given its name and its number of outputs, an untrained network.
Architecture = Callable[[str, int], Model]


@dataclass(frozen=True)
class FamilyCutouts:
    """Resized cutouts. The two arrays of flags have a row for each, and a column for each family."""

    frames: Grey
    passes: NDArray[np.bool_]
    # Whether the cutout's label answers that family's question.
    answers: NDArray[np.bool_]

    def __getitem__(self, rows: NDArray[Any]) -> "FamilyCutouts":
        return FamilyCutouts(self.frames[rows], self.passes[rows], self.answers[rows])

    @property
    def sizes(self) -> NDArray[np.int64]:
        """For each family, how many cutouts should fail and how many should pass."""
        return np.stack(
            [(self.answers & (self.passes == side)).sum(axis=0) for side in (False, True)], axis=1
        )

    def accuracy(self, logits: NDArray[np.float32]) -> NDArray[np.float64]:
        right = ((logits >= 0) == self.passes) & self.answers
        return np.asarray(right.sum(axis=0) / self.answers.sum(axis=0).clip(1))


@dataclass(frozen=True)
class Schedule:
    # The most that an epoch takes.
    cutouts: int
    epochs: int
    # Epochs without a better validation accuracy before stopping early.
    patience: int
    # A short schedule gets much further with Muon and a rate that decays than with the paper's Adam.
    is_hurried: bool = False
    precision: str = "float32"


def class_weights(cutouts: FamilyCutouts) -> NDArray[np.float32]:
    """Each cutout's weight for each family: the inverse of its class's frequency, the largest being 1."""
    sizes = cutouts.sizes.clip(1)
    own = np.where(cutouts.passes, sizes[:, 1], sizes[:, 0])
    return np.asarray(cutouts.answers * sizes.min(axis=1) / own, np.float32)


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
        self._build, self._training, self._schedule = build, training, schedule
        self._batches = -(-min(schedule.cutouts, len(training.frames)) // BATCH)
        outputs = training.passes.shape[1]
        keras.config.set_dtype_policy(schedule.precision)
        try:
            self._model = build("learner", outputs)
        finally:
            keras.config.set_dtype_policy("float32")
        # Under mixed precision, compiling wraps the optimiser to scale the loss.
        self._model.compile(self._optimizer(), _loss, metrics=[*map(_accuracy_of, range(outputs))])
        self._model.optimizer.build(self._model.trainable_variables)
        self._variables = [*self._model.variables, *self._model.optimizer.variables]

    def _optimizer(self) -> Any:
        if not self._schedule.is_hurried:
            return keras.optimizers.Adam(_PAPERS_RATE)
        decaying = max(self._batches * self._schedule.epochs - _WARM_UP_STEPS, 1)
        return Muon(
            keras.optimizers.schedules.CosineDecay(
                0.0, decaying, warmup_target=_HURRIED_RATE, warmup_steps=_WARM_UP_STEPS
            )
        )

    def learn(
        self, validation: FamilyCutouts, seed: int, checkpoint: Path, tick: Callable[[float], None]
    ) -> list[History]:
        """Train, keep the epoch with the best validation accuracy, and return each family's history."""
        epochs, best = self._resume(checkpoint)
        scores = [np.mean(each["validation_accuracy"]) for each in epochs]
        while (epoch := len(epochs)) < self._schedule.epochs:
            if scores and epoch - 1 - np.argmax(scores) >= self._schedule.patience:
                break
            loss, *in_training = self._epoch(epoch, np.random.default_rng([seed, epoch]), tick)
            accuracy = validation.accuracy(self._logits(validation.frames))
            epochs.append(
                {
                    "loss": [loss] * len(accuracy),
                    "accuracy": in_training,
                    "validation_accuracy": accuracy.tolist(),
                }
            )
            scores.append(accuracy.mean())
            if scores[-1] == max(scores):
                best = self._model.get_weights()
            self._save(checkpoint, epochs, best)
        self._model.set_weights(best)
        return [
            {key: [each[key][column] for each in epochs] for key in epochs[0]}
            for column in range(self._training.passes.shape[1])
        ]

    def member(self, name: str, column: int) -> Model:
        """The network that answers one family's question, in single precision."""
        *body, kernel, bias = self._model.get_weights()
        model = self._build(name, 1)
        model.set_weights([*body, kernel[:, [column]], bias[[column]]])
        return model

    def _epoch(self, epoch: int, rng: np.random.Generator, tick: Callable[[float], None]) -> list[float]:
        """Return its mean loss, and then each family's accuracy."""
        training, results = self._training, []
        targets = np.hstack([training.passes, class_weights(training)])
        order = rng.permutation(len(targets))
        for step in range(self._batches):
            tick((epoch + step / self._batches) / self._schedule.epochs)
            # The last batch is filled up: a small one would upset the batch statistics that are kept.
            batch = order.take(range(step * BATCH, (step + 1) * BATCH), mode="wrap")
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

    def _save(
        self, checkpoint: Path, epochs: list[Mapping[str, list[float]]], best: list[NDArray[Any]]
    ) -> None:
        partial = checkpoint.with_suffix(".partial.npz")
        np.savez(partial, json.dumps(epochs), *(variable.numpy() for variable in self._variables), *best)
        partial.replace(checkpoint)

    def _resume(self, checkpoint: Path) -> tuple[list[Mapping[str, list[float]]], list[NDArray[Any]]]:
        """What each epoch so far measured, and the best one's weights."""
        if not checkpoint.exists():
            return [], []
        with np.load(checkpoint) as saved:
            text, *arrays = saved.values()
        for variable, value in zip(self._variables, arrays, strict=False):
            variable.assign(value)
        return json.loads(str(text)), arrays[len(self._variables) :]
