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
        """Of `change`, as in McNemar's test."""
        return math.sqrt(int((self.current != self.challenger).sum())) / max(len(self), 1)


def area_under_roc(positives: NDArray[np.float32], negatives: NDArray[np.float32]) -> float:
    """The chance that a positive outscores a negative, with ties counting half."""
    ordered = np.sort(negatives)
    below = np.searchsorted(ordered, positives, "left") + np.searchsorted(ordered, positives, "right")
    return float(below.mean()) / (2 * len(negatives))


def roc_curve(positives: NDArray[np.float32], negatives: NDArray[np.float32]) -> list[list[float]]:
    """Shares of negatives and of positives that pass as the threshold falls, at the curve's corners."""
    levels = np.unique(np.concatenate([positives, negatives, [np.inf]]))[::-1]
    counts = np.array(
        [len(each) - np.searchsorted(np.sort(each), levels) for each in (negatives, positives)]
    ).T
    (x_in, y_in), (x_out, y_out) = np.diff(counts[:-1], axis=0).T, np.diff(counts[1:], axis=0).T
    corners = counts[np.concatenate([[True], x_in * y_out != y_in * x_out, [True]])]
    points: list[list[float]] = (corners / [len(negatives), len(positives)]).round(5).tolist()
    return points
