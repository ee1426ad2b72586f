"""The whole work of a process that is started only to score some candidates."""

from collections.abc import Sequence
from pathlib import Path

from skysieve_ml.contract import Scores
from skysieve_ml.imaging.rendering import Grey
from skysieve_ml.streaks import ensemble


def score_with(folder: Path, stamps: Sequence[Grey]) -> Scores:
    return ensemble.load(folder).score(stamps)
