"""Whether a challenger replaces the current ensemble: it does, unless there is evidence that it is worse."""

from dataclasses import dataclass

from skysieve_ml.metrics import Paired

COMPLETENESS_TOLERANCE = 0.005
# Standard errors that make a difference clear: 95%, one-sided.
_CLEAR = 1.645


@dataclass(frozen=True)
class Evidence:
    # Whether each ensemble passed simulated objects that neither was trained or calibrated on.
    found: Paired
    # Whether each passed a random sample of the installation's items.
    sample_passed: Paired
    # Whether each agreed with the labels of the validation split.
    validation_right: Paired
    # How much completeness the lead gave up by lowering the target.
    conceded: float = 0.0
    # The completeness that the lead asks for. Finding more than this is not worth twice the scanning.
    wanted: float = 1.0


def objection(evidence: Evidence) -> str | None:
    """Why the challenger should not be promoted, or None."""
    found, sample, right = evidence.found, evidence.sample_passed, evidence.validation_right
    if -found.change - evidence.conceded > COMPLETENESS_TOLERANCE + _CLEAR * found.standard_error:
        return f"It finds fewer simulated objects: {_against(found)}."
    if sample.shares[1] > 2 * sample.shares[0] and clearly_more(sample):
        if not clearly_more(found):
            return f"It passes over twice as much without finding clearly more: {_against(sample)}."
        if found.shares[0] >= evidence.wanted:
            return f"It passes over twice as much, and the current one finds enough: {_against(sample)}."
        if sample.shares[1] > 0.5:  # Passing nearly everything finds more, but is of no use.
            return f"It passes most of what it sees: {_against(sample)}."
    if clearly_fewer(right):
        return f"It agrees with fewer validation labels: {_against(right)}."
    return None


def clearly_more(paired: Paired) -> bool:
    return paired.change > _CLEAR * paired.standard_error


def clearly_fewer(paired: Paired) -> bool:
    return -paired.change > _CLEAR * paired.standard_error


def _against(paired: Paired) -> str:
    before, after = paired.shares
    return f"{after:.1%} against the current ensemble's {before:.1%}"
