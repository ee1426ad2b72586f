"""Reporting one stage of a longer piece of work."""

from skysieve_ml.contract import Progress


def during(progress: Progress, start: float, end: float, activity: str = "") -> Progress:
    """Report a stage's progress as the part of the whole from `start` to `end`.

    If `activity` is given, it is shown in place of whatever the stage says that it is doing.
    """
    return lambda share, doing: progress(start + share * (end - start), activity or doing)
