"""The kinds of item whose completeness can be measured by implanting."""

from collections.abc import Callable, Sequence
from typing import Any

from numpy.random import Generator

from skysieve.projects.models import Project
from skysieve_ml.contract import Progress, Scorer

Measure = Callable[[Scorer, Sequence[Any], Generator, Progress], dict[str, Any] | None]


def _measure_streaks(
    scorer: Scorer, items: Sequence[Any], rng: Generator, progress: Progress
) -> dict[str, Any] | None:
    from skysieve_ml.streaks.recovery import measure  # the simulator is slow to import

    return measure(scorer, items, rng, progress)


def find_measure(project: Project) -> Measure | None:
    return {"cutout": _measure_streaks}.get(project.kind)
