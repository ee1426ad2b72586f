"""A project's classes, labels as arrays, and what a row of probabilities predicts."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from skysieve_ml.contract import Scores

# A row for each picture and a column for each class.
Chances = NDArray[np.float32]
# The same shape: 1 where a picture has the class, 0 where it has not, and NaN where nobody has said.
Targets = NDArray[np.float32]


@dataclass(frozen=True)
class Classes:
    names: tuple[str, ...]
    # A picture can have any number of the classes. Otherwise it has exactly one.
    multiple: bool = False

    def __str__(self) -> str:
        return f"{'any' if self.multiple else 'one'} of {', '.join(self.names)}"

    def covers(self, other: "Classes") -> bool:
        return self.multiple == other.multiple and set(other.names) <= set(self.names)

    def in_the_case_of(self, other: "Classes") -> "Classes":
        """With the other's spelling of each name that differs from it only in letter case."""
        spellings = {name.casefold(): name for name in other.names}
        return Classes(tuple(spellings.get(name.casefold(), name) for name in self.names), self.multiple)

    def targets(self, labels: Sequence[Collection[str]]) -> Targets:
        """From each label's words, among which `not NAME` denies a class of a multiple choice."""

        def target(name: str, words: Collection[str]) -> float:
            return 1 if name in words else 0 if not self.multiple or f"not {name}" in words else np.nan

        rows = [[target(name, words) for name in self.names] for words in labels]
        return np.array(rows, np.float32).reshape(len(labels), len(self.names))

    def chances(self, logits: NDArray[np.float32]) -> Chances:
        if self.multiple:
            return np.asarray(1 / (1 + np.exp(-logits.clip(-60, 60))), np.float32)
        odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
        shares: Chances = odds / odds.sum(axis=-1, keepdims=True)
        return shares

    def predicted(self, chances: Chances) -> NDArray[np.bool_]:
        if self.multiple:
            return chances >= 0.5
        chosen: NDArray[np.bool_] = np.arange(len(self.names)) == chances.argmax(axis=-1)[..., None]
        return chosen

    def chance_of(self, targets: Targets, chances: Chances) -> NDArray[np.float32]:
        """The probability that is given to each picture's whole label."""
        denied = (targets == 0) & self.multiple
        whole: NDArray[np.float32] = np.where(targets == 1, chances, 1 - denied * chances).prod(axis=-1)
        return whole

    def are_right(self, targets: Targets, chances: Chances) -> NDArray[np.bool_]:
        """Where the prediction agrees with all that the label says."""
        return np.asarray(((self.predicted(chances) == targets) | np.isnan(targets)).all(axis=-1))

    def scores(self, chances: Chances, members: dict[str, Chances], embedding: NDArray[np.int8]) -> Scores:
        """The verdict is the confidence in the prediction, and each member's score is its own."""
        prediction = self.predicted(chances).astype(np.float32)
        confidence = self.chance_of(prediction, chances)
        return Scores(
            questions=dict(zip(self.names, chances.T, strict=True)),
            members={name: self.chance_of(prediction, own) for name, own in members.items()},
            verdict=confidence,
            passed=confidence >= 0.5,
            embedding=embedding,
        )

    def spelled(self, chances: Chances) -> list[str]:
        """Each prediction as a table's cell, with semicolons between classes, as label tables are read."""
        names = np.array(self.names, object)
        return [";".join(names[row]) for row in self.predicted(chances)]

    @property
    def header(self) -> list[str]:
        """The columns of a table of predictions, after the name."""
        return ["predicted", *(f"p_{name}" for name in self.names)]

    def chances_in(self, scores: Mapping[str, NDArray[np.float32]]) -> Chances:
        """From a version's scores by class. A class that was added after it has no chance."""
        nothing = np.zeros_like(next(iter(scores.values())))
        return np.column_stack([scores.get(name, nothing) for name in self.names])
