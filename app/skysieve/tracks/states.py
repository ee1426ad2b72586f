"""What is known of the object behind a streak or a track."""

from enum import StrEnum


class State(StrEnum):
    """In the order that Tonight shows them."""

    NEW = "new"
    NOT_CHECKED = "not checked"
    REPORTED = "reported"
    KNOWN = "known"
    ARTIFICIAL = "artificial"
    DITCHED = "ditched"
    # The cutout has nothing at the candidate's own place, though it may show a streak beside it.
    NO_STREAK = "no streak"
