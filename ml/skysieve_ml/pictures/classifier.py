"""Scoring pictures with a version's networks, each of which was trained without one fold of the labels."""

import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from skysieve_ml.classes import Chances
from skysieve_ml.contract import Scores
from skysieve_ml.machine import shared_among_cores
from skysieve_ml.onnx_session import open_session
from skysieve_ml.pictures.framing import Pixels
from skysieve_ml.pictures.manifest import GRAPH_NAME, Manifest

FOLDS = 4
EMBEDDING_SIZE = 32

_BATCH = 32


def fold_of(pixels: Pixels) -> int:
    """It follows from the pixels alone, so in every version it is the same network that never saw them."""
    return zlib.crc32(pixels.tobytes()) % FOLDS


class Classifier:
    """A loaded version; see `contract.Scorer`."""

    def __init__(self, folder: Path) -> None:
        self.manifest = Manifest.read(folder)
        self.classes = self.manifest.classes
        self._session = open_session((folder / GRAPH_NAME).read_bytes())

    @property
    def thresholds(self) -> Mapping[str, float]:
        return dict.fromkeys(self.classes.names, 0.5)

    def score(self, items: Sequence[Pixels], *, every_member: bool = False) -> Scores:
        logits, embedding = self._run_on_every_core(items)
        members = {f"network {fold + 1}": self.classes.chances(logits[:, fold]) for fold in range(FOLDS)}
        return self.classes.scores(self.classes.chances(logits.mean(axis=1)), members, embedding)

    def chances(self, items: Sequence[Pixels]) -> Chances:
        return self.classes.chances(self._run_on_every_core(items)[0].mean(axis=1))

    def held_out(self, items: Sequence[Pixels]) -> Chances:
        """Each picture's chances by the one network that cannot have been trained on its label."""
        logits, _ = self._run_on_every_core(items)
        return self.classes.chances(logits[np.arange(len(items)), np.array([*map(fold_of, items)], int)])

    def _run_on_every_core(self, items: Sequence[Pixels]) -> tuple[NDArray[np.float32], NDArray[np.int8]]:
        """Logits by picture, network and class, and the embeddings."""
        logits, features = map(np.concatenate, zip(*shared_among_cores(self._run, items), strict=True))
        scale = 127 / np.maximum(np.abs(features).max(axis=1, keepdims=True), 1e-6)
        return logits / np.float32(self.manifest.temperature), np.rint(features * scale).astype(np.int8)

    def _run(self, items: Sequence[Pixels]) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        logits = np.empty((len(items), FOLDS, len(self.classes.names)), np.float32)
        features = np.empty((len(items), EMBEDDING_SIZE), np.float32)
        for start in range(0, len(items), _BATCH):
            frames = self.manifest.framing.frames(items[(batch := slice(start, start + _BATCH))])
            flat, features[batch] = self._session.run(None, {"frames": np.moveaxis(frames, 3, 1)})
            logits[batch] = flat.reshape(len(frames), FOLDS, -1)
        return logits, features
