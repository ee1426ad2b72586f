"""Numbers in sentences and on pages."""

import math


def counting(count: int, noun: str) -> str:
    """Such as "1 row" or "2,000 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def score_text(score: float) -> str:
    """Rounded down, as the tiles are, so that what just failed never reads as 0.500."""
    return f"{math.floor(score * 1000) / 1000:.3f}"
