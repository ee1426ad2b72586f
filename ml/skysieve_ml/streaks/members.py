"""Training one member of a family as the paper did, with a checkpoint after every epoch."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skysieve_ml.backend import keras
from skysieve_ml.imaging.rendering import Grey
from skysieve_ml.streaks.frames import turn
from skysieve_ml.streaks.networks import Model

BATCH = 32
_RATE = 1e-3
# Views 0 to 3 are the flips; the paper used no transposes.
_FLIPS = 4

# Loss and accuracy in training, and accuracy in validation, by epoch.
History = dict[str, list[float]]


@dataclass(frozen=True)
class FamilyCutouts:
    """Resized cutouts, and which of them should pass."""

    frames: Grey
    passes: NDArray[np.bool_]


@dataclass(frozen=True)
class Schedule:
    cutouts: int
    epochs: int
    # Epochs without a better validation accuracy before stopping early.
    patience: int


def class_weights(passes: NDArray[np.bool_]) -> NDArray[np.float32]:
    """A weight for each cutout: the inverse of its class's frequency, the largest scaled to 1."""
    counts = np.bincount(passes)[passes.astype(int)]
    weights: NDArray[np.float32] = (counts.min() / counts).astype(np.float32)
    return weights


class Learner:
    """One architecture, compiled once and then trained from scratch for each family."""

    def __init__(self, build: Callable[[str], Model], *, mixed_precision: bool) -> None:
        self._build = build
        keras.config.set_dtype_policy("mixed_float16" if mixed_precision else "float32")
        try:
            self._model = build("learner")
        finally:
            keras.config.set_dtype_policy("float32")
        # Under mixed precision, compiling wraps the optimiser to scale the loss.
        self._model.compile(
            keras.optimizers.Adam(_RATE),
            keras.losses.BinaryCrossentropy(from_logits=True),
            metrics=[keras.metrics.BinaryAccuracy(threshold=0)],
        )
        self._model.optimizer.build(self._model.trainable_variables)
        self._variables = [*self._model.variables, *self._model.optimizer.variables]
        self._untrained = self._state()

    def learn(
        self,
        training: FamilyCutouts,
        validation: FamilyCutouts,
        schedule: Schedule,
        seed: int,
        checkpoint: Path,
        tick: Callable[[float], None],
    ) -> tuple[Model, History]:
        """Train, and return the model from the epoch with the best validation accuracy, with the history.

        The model is in single precision, and is named after its checkpoint.
        """
        history, best = self._resume(checkpoint)
        scores, weights = history["validation_accuracy"], class_weights(training.passes)
        while (epoch := len(scores)) < schedule.epochs:
            if scores and epoch - 1 - np.argmax(scores) >= schedule.patience:
                break
            rng, results = np.random.default_rng([seed, epoch]), []
            order = rng.permutation(len(weights))
            for start in range(0, len(order), BATCH):
                tick((epoch + start / len(order)) / schedule.epochs)
                # The last batch is filled up: a small one would upset the batch statistics that are kept.
                batch = order.take(range(start, start + BATCH), mode="wrap")
                frames = np.stack([turn(training.frames[at], int(rng.integers(_FLIPS))) for at in batch])
                targets = training.passes[batch, None].astype(np.float32)
                self._model.reset_metrics()
                results.append(self._model.train_on_batch(frames[..., None], targets, weights[batch]))
            loss, accuracy = np.mean(results, axis=0).tolist()
            history["loss"].append(loss)
            history["accuracy"].append(accuracy)
            scores.append(self._accuracy(validation))
            if scores[-1] == max(scores):
                best = self._model.get_weights()
            self._save(checkpoint, history, best)
        model = self._build(checkpoint.stem)
        model.set_weights(best)
        return model, history

    def _accuracy(self, task: FamilyCutouts) -> float:
        # Every batch is full, since each new size would be traced again.
        starts = range(0, len(task.frames), BATCH)
        batches = (task.frames.take(range(start, start + BATCH), axis=0, mode="wrap") for start in starts)
        logits = np.concatenate([self._model.predict_on_batch(batch[..., None]) for batch in batches])
        return float(((logits[: len(task.frames), 0] >= 0) == task.passes).mean())

    def _state(self) -> list[NDArray[Any]]:
        return [np.array(variable.numpy()) for variable in self._variables]

    def _save(self, checkpoint: Path, history: History, best: list[NDArray[Any]]) -> None:
        partial = checkpoint.with_suffix(".partial.npz")
        np.savez(partial, json.dumps(history), *self._state(), *best)
        partial.replace(checkpoint)

    def _resume(self, checkpoint: Path) -> tuple[History, list[NDArray[Any]]]:
        history: History = {"loss": [], "accuracy": [], "validation_accuracy": []}
        arrays = self._untrained
        if checkpoint.exists():
            with np.load(checkpoint) as saved:
                text, *arrays = saved.values()
            history = json.loads(str(text))
        for variable, value in zip(self._variables, arrays, strict=False):
            variable.assign(value)
        return history, arrays[len(self._variables) :]
