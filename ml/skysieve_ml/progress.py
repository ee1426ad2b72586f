"""Reporting one stage of a longer piece of work."""

from skysieve_ml.contract import Progress


def during(progress: Progress, start: float, end: float, activity: str = "") -> Progress:
    """For a stage that takes the whole from one share to another. `activity` replaces the stage's own."""
    return lambda share, doing: progress(start + share * (end - start), activity or doing)
