"""Comparing two ensembles on the same items."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Paired:
    """A yes or no per item from each ensemble. Only the items on which they differ carry sampling noise."""

    current: NDArray[np.bool_]
    challenger: NDArray[np.bool_]

    def __len__(self) -> int:
        return len(self.current)

    def __add__(self, other: "Paired") -> "Paired":
        return Paired(np.append(self.current, other.current), np.append(self.challenger, other.challenger))

    def where(self, chosen: NDArray[np.bool_]) -> "Paired":
        return Paired(self.current[chosen], self.challenger[chosen])

    @property
    def shares(self) -> tuple[float, float]:
        """The current ensemble's share of yeses, and the challenger's; 0 where there are no items."""
        return int(self.current.sum()) / max(len(self), 1), int(self.challenger.sum()) / max(len(self), 1)

    @property
    def change(self) -> float:
        before, after = self.shares
        return after - before

    @property
    def standard_error(self) -> float:
        """The standard error of `change`, as in McNemar's test."""
        return math.sqrt(int((self.current != self.challenger).sum())) / max(len(self), 1)


def area_under_roc(positives: NDArray[np.float32], negatives: NDArray[np.float32]) -> float:
    """The chance that a positive outscores a negative, with ties counting half."""
    # scikit-learn takes a second to import, and only reports need it.
    from sklearn import metrics  # type: ignore[import-untyped]

    return float(metrics.roc_auc_score(*_labels_and_scores(positives, negatives)))


def roc_curve(positives: NDArray[np.float32], negatives: NDArray[np.float32]) -> list[list[float]]:
    """The share of negatives and the share of positives that pass, as the threshold falls."""
    from sklearn import metrics

    false_rate, true_rate, _ = metrics.roc_curve(*_labels_and_scores(positives, negatives))
    points: list[list[float]] = np.column_stack([false_rate, true_rate]).round(5).tolist()
    return points


def _labels_and_scores(
    positives: NDArray[np.float32], negatives: NDArray[np.float32]
) -> tuple[NDArray[np.bool_], NDArray[np.float32]]:
    return np.repeat([True, False], [len(positives), len(negatives)]), np.concatenate([positives, negatives])
