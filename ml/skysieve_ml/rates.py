"""A night's precision, false-positive rate and its miss rate, from a sample's labels or from all."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv

_TAIL = 0.025
# Labels on this share of some items stand for them all, however they were chosen.
_NEARLY_ALL = 0.9


class Estimate(NamedTuple):
    value: float
    # A 95% interval.
    low: float
    high: float


class Share(NamedTuple):
    """An estimate, with the counts that it rests on."""

    hits: int
    total: int
    value: float
    low: float
    high: float


class Side(NamedTuple):
    """The items on one side of the threshold, and how many of them are labelled each way."""

    size: int
    keepers: int
    junk: int

    @property
    def labelled(self) -> int:
        return self.keepers + self.junk

    @property
    def unlabelled(self) -> int:
        return self.size - self.labelled

    @property
    def is_covered(self) -> bool:
        return self.labelled >= _NEARLY_ALL * self.size


class ErrorCounts(NamedTuple):
    passed: Side
    rejected: Side

    @property
    def keepers_found(self) -> Share | None:
        return counted(self.passed.keepers, self.passed.keepers + self.rejected.keepers)

    def contradicts(self, completeness: Share | None) -> bool:
        """Whether clearly fewer of the labelled keepers passed than of the implants."""
        found = self.keepers_found
        return bool(found and completeness and found.high < completeness.low)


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


def counted(hits: int, total: int, unknown: int = 0) -> Share | None:
    """`hits` of `total`. The interval reaches up to where `unknown` further items would all be hits."""
    if not total:
        return None
    value, low, _ = share_of(hits, total)
    return Share(hits, total, value, low, share_of(hits + unknown, total + unknown).high)


def false_positive_rate(counts: ErrorCounts, *, drawn_by_score: bool) -> Share | None:
    """The share of the junk that passed, if the labels can give it."""
    passed, rejected = counts
    if not passed.is_covered:
        is_fair = _is_fair_sample(counts, drawn_by_score)
        return counted(passed.junk, passed.junk + rejected.junk) if is_fair else None
    # Scanners who label only the candidates leave the rest, which hold too few keepers to change this rate.
    junk = rejected.junk if rejected.is_covered else rejected.size - rejected.keepers
    return counted(passed.junk, passed.junk + junk, passed.unlabelled)


def miss_rate(counts: ErrorCounts, *, drawn_by_score: bool) -> Share | None:
    """The share of the keepers that did not pass, if the labels can give it."""
    passed, rejected = counts
    missed, keepers = rejected.keepers, passed.keepers + rejected.keepers
    if passed.is_covered and rejected.is_covered:
        return counted(missed, keepers, rejected.unlabelled)
    return counted(missed, keepers) if _is_fair_sample(counts, drawn_by_score) else None


def _is_fair_sample(counts: ErrorCounts, drawn_by_score: bool) -> bool:
    """Labels that were chosen without regard to the score cover both sides of the threshold alike."""
    if drawn_by_score or not all(side.labelled for side in counts):
        return False
    first, second = (share_of(side.labelled, side.size) for side in counts)
    return first.low <= second.high and second.low <= first.high


def share_text(hits: int, count: int) -> str:
    """As in "82.0% of 300 (77% to 86%)"."""
    value, low, high = share_of(hits, count)
    return f"{value:.1%} of {count:,} ({low:.0%} to {high:.0%})"


def _weighted_share(hits: ArrayLike, chances: ArrayLike, population: int) -> Estimate:
    """Hajek's estimate, with the interval of a plain sample that is as precise (Korn and Graubard 1998)."""
    weights = 1 / np.asarray(chances, float)
    share = float(np.average(np.asarray(hits, float), weights=weights))
    if len(weights) >= population:
        return Estimate(share, share, share)
    size = float(weights.sum() ** 2 / (weights**2).sum())
    return share_of(share * size, size)
