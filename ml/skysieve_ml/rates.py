"""A night's precision and false-positive rate, from labels on a sample whose chances are known."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv

_TAIL = 0.025


class Estimate(NamedTuple):
    value: float
    # A 95% interval.
    low: float
    high: float


@dataclass(frozen=True)
class Rates:
    precision: Estimate
    false_positive_rate: Estimate


def estimate_rates(is_true: ArrayLike, chances: ArrayLike, passed: int, total: int) -> Rates:
    """Estimate the rates from a sample of the items that passed, which were `passed` of `total`.

    The scores already say how many passed, so labels are needed only for the share of those that are true.
    Missed objects are counted among the negatives, which they barely change.
    """
    precision = _weighted_share(is_true, chances, passed)

    def rate(share: float) -> float:
        return passed * (1 - share) / max(total - passed * share, 1)

    return Rates(precision, Estimate(rate(precision.value), rate(precision.high), rate(precision.low)))


def share_of(hits: float, count: float) -> Estimate:
    """The share `hits / count`, with Clopper and Pearson's interval."""
    misses = count - hits
    low = float(betaincinv(hits, misses + 1, _TAIL)) if hits > 0 else 0.0
    high = float(betaincinv(hits + 1, misses, 1 - _TAIL)) if misses > 0 else 1.0
    return Estimate(hits / count, low, high)


def _weighted_share(hits: ArrayLike, chances: ArrayLike, population: int) -> Estimate:
    """Hajek's estimate, with the interval of a plain sample that is as precise (Korn and Graubard 1998)."""
    weights = 1 / np.asarray(chances, float)
    share = float(np.average(np.asarray(hits, float), weights=weights))
    if len(weights) >= population:
        return Estimate(share, share, share)
    size = float(weights.sum() ** 2 / (weights**2).sum())
    return share_of(share * size, size)
