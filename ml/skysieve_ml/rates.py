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
    """From sampled items that passed, where `passed` of the night's `total` did.

    The scores already say how many passed, so the labels are needed only for the share of those that are true.
    Missed objects are counted among the negatives, which they barely change.
    """
    precision = weighted_share(is_true, chances, passed)

    def rate(share: float) -> float:
        return passed * (1 - share) / max(total - passed * share, 1)

    return Rates(precision, Estimate(rate(precision.value), rate(precision.high), rate(precision.low)))


def weighted_share(hits: ArrayLike, chances: ArrayLike, population: float = np.inf) -> Estimate:
    """Hajek's estimate, with a Clopper-Pearson interval on the effective sample size (Korn and Graubard 1998)."""
    weights = 1 / np.asarray(chances, float)
    share = float(np.average(np.asarray(hits, float), weights=weights))
    if len(weights) >= population:
        return Estimate(share, share, share)
    size = weights.sum() ** 2 / (weights**2).sum()
    yes, no = share * size, (1 - share) * size
    low = float(betaincinv(yes, no + 1, _TAIL)) if yes > 0 else 0.0
    high = float(betaincinv(yes + 1, no, 1 - _TAIL)) if no > 0 else 1.0
    return Estimate(share, low, high)
