"""Scoring cutouts with an ensemble: a cascade in which each stage sees only what the last let through."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import compress
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skysieve_ml.contract import Scores
from skysieve_ml.imaging.images import MIN_SIDE_PX, unmarked
from skysieve_ml.imaging.rendering import Grey
from skysieve_ml.machine import shared_among_cores
from skysieve_ml.streaks.categories import QUESTIONS, question_logits
from skysieve_ml.streaks.families import Families
from skysieve_ml.streaks.frames import pad, resize
from skysieve_ml.streaks.manifest import FORMAT, Manifest
from skysieve_ml.streaks.runtime import Network

STARTER = Path(__file__).with_name("starter_ensemble")
EMBEDDING_SIZE = 32

# The highest verdict, as log-odds, of a cutout that was stopped early: just under one half.
_STOPPED_MARGIN = -1e-3


def load(folder: Path) -> "Cascade":
    return Cascade(folder, Manifest.read(folder))


def to_fine_tune(current: Path) -> Path:
    """The ensemble that a retrain starts from: the starter, if the current one is of an earlier format."""
    return current if Manifest.read(current).format == FORMAT else STARTER


def sigmoid(logits: NDArray[np.float32]) -> NDArray[np.float32]:
    """Like `scipy.special.expit`, whose import would add over 0.1 s to every `skysieve score`.

    The form with `tanh` would round the lowest scores to zero, and they are needed to order the cutouts.
    """
    shares: NDArray[np.float32] = 1 / (1 + np.exp(-np.clip(logits, -60, 60)))
    return shares


def logit(shares: ArrayLike) -> NDArray[np.float32]:
    clipped = np.clip(np.asarray(shares, np.float64), 1e-30, 1 - 1e-12)
    return np.log(clipped / (1 - clipped)).astype(np.float32)


class Cascade:
    """A loaded ensemble; see `contract.Scorer`."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.manifest = manifest
        names = {stage.network for stage in manifest.stages}
        self._networks = {name: Network(folder / f"{name}.onnx") for name in names}
        self._families = Families(folder, manifest.families)
        self._members = manifest.members
        self._thresholds = np.array([manifest.thresholds[question] for question in QUESTIONS], np.float32)

    @property
    def thresholds(self) -> Mapping[str, float]:
        return self.manifest.thresholds

    def score(self, items: Sequence[Grey], *, every_member: bool = False) -> Scores:
        """Score cutouts from `stamps`, on every core."""
        parts = shared_among_cores(partial(self._run, every_member=every_member), items)
        logits, members, finished, embedding = (np.concatenate(part) for part in zip(*parts, strict=True))

        questions = sigmoid(logits)
        passed = finished & (questions >= self._thresholds).all(axis=1)
        margin = (logits - logit(self._thresholds)).min(axis=1)
        return Scores(
            questions=dict(zip(QUESTIONS, questions.T, strict=True)),
            members=dict(zip(self._members, members.T, strict=True)),
            verdict=sigmoid(np.where(passed, np.maximum(margin, 0), np.minimum(margin, _STOPPED_MARGIN))),
            passed=passed,
            embedding=embedding,
        )

    def _run(
        self, images: Sequence[Grey], *, every_member: bool
    ) -> tuple[NDArray[np.float32], NDArray[np.float32], NDArray[np.bool_], NDArray[np.int8]]:
        """The questions' logits, the members' scores, which cutouts no gate stopped, and the embeddings."""
        big_enough = np.ones(len(images), bool)
        if self.manifest.format == 1:
            # These networks never saw a small stamp, and would take a satellite in one for a streak.
            images = [unmarked(image) for image in images]
            big_enough[:] = [min(image.shape) >= MIN_SIDE_PX for image in images]
        frames = pad(images, self.manifest.beyond)
        logits = np.zeros((len(images), len(QUESTIONS)), np.float32)
        members = np.full((len(images), len(self._members)), np.nan, np.float32)
        embedding = np.zeros((len(images), EMBEDDING_SIZE), np.int8)
        running, settled = np.ones(len(images), bool), np.zeros(len(images), bool)
        for place, stage in enumerate(self.manifest.stages):
            if not running.any():
                break
            category_logits, features = self._networks[stage.network].run(
                frames[running] if place else frames, stage.views
            )
            logits[running] = question_logits(category_logits)
            members[running, place] = sigmoid(logits[running, QUESTIONS.index("kd")])
            if place == 0:
                scale = 127 / np.maximum(np.abs(features).max(axis=1, keepdims=True), 1e-6)
                embedding[:] = np.rint(features * scale)
            if not every_member:
                settled |= members[:, place] > stage.sure
                running &= big_enough & ~settled & (members[:, place] >= stage.gate)
        if self.manifest.families and running.any():
            frames, families = resize([*map(unmarked, compress(images, running))]), self._families
            votes = (
                families.every_vote(frames) if every_member else families.deciding_votes(frames, QUESTIONS)
            )
            logits[running] = np.transpose([families.best(votes, question) for question in QUESTIONS])
            for name, vote in votes.items():
                members[running, self._members.index(name)] = sigmoid(vote)
        return logits, members, (running | settled) & big_enough, embedding
