"""From a table's columns to scores as SkySieve stores them."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from skysieve.core.errors import Refused
from skysieve.ensembles.predictions import own_classes
from skysieve.projects.models import Project
from skysieve_ml.contract import Scores

_OVERALL_COLUMNS = ("verdict", "score")
_PASSED_COLUMN = "plausible"
_FLAGS = {"true": 1.0, "false": 0.0}
# The highest verdict of an item that did not pass.
_JUST_UNDER_HALF = 0.499999


class ScoreColumns:
    """The columns of a table that hold a project's scores."""

    def __init__(self, project: Project, columns: Sequence[str]) -> None:
        self._classes = own_classes(project)
        names = self._classes.names if self._classes else tuple(project.taxonomy.questions)
        self._last = names[-1]
        # A class or a question, or else one of the two columns that speak of the whole item -> its column.
        self._columns = {
            name: column
            for name in names
            for column in (name.lower(), f"p_{name.lower()}")
            if column in columns
        }
        missing = [name for name in names if name not in self._columns]
        if self._classes:
            # Of two classes that exclude each other, either gives the other.
            if missing and (self._classes.multiple or (len(names), len(missing)) != (2, 1)):
                raise Refused(f"The table needs a column for each class, and lacks p_{', p_'.join(missing)}.")
            return
        if overall := next((column for column in _OVERALL_COLUMNS if column in columns), None):
            self._columns["verdict"] = overall
        if not self._columns:
            raise Refused(f"The table needs a column called score, or {', '.join(names)}.")
        if _PASSED_COLUMN in columns:
            self._columns[_PASSED_COLUMN] = _PASSED_COLUMN

    def read(self, cells: Mapping[str, str]) -> list[float]:
        """One row's numbers, which `scores` takes."""
        numbers = [_share(column, cells.get(column, "")) for column in self._columns.values()]
        if self._classes and not self._classes.multiple and len(numbers) > 1 and not any(numbers):
            raise Refused("every class has a score of 0")
        return numbers

    def scores(self, rows: Sequence[Sequence[float]]) -> Scores:
        given = dict(zip(self._columns, np.array(rows, np.float32).T, strict=True))
        no_embedding = np.zeros((len(rows), 0), np.int8)
        if classes := self._classes:
            rest = 1 - next(iter(given.values()))
            chances = np.column_stack([given.get(name, rest) for name in classes.names])
            totals = np.float32(1) if classes.multiple else chances.sum(axis=1, keepdims=True)
            return classes.scores(chances / totals, {}, no_embedding)
        passed = given.pop(_PASSED_COLUMN, None)
        verdict = given.pop("verdict") if "verdict" in given else np.min(list(given.values()), axis=0)
        questions = given or {self._last: verdict}
        if passed is not None and ((passed >= 0.5) != (verdict >= 0.5)).any():
            # The model has a threshold of its own. Each side of it keeps its order, on its side of one half.
            verdict = np.where(passed >= 0.5, 0.5 + verdict / 2, verdict * _JUST_UNDER_HALF)
        return Scores(questions, {}, verdict, verdict >= 0.5, no_embedding)


def _share(column: str, text: str) -> float:
    try:
        number = float(_FLAGS.get(text.lower(), text.replace(",", ".")))
    except ValueError:
        number = math.nan
    if not 0 <= number <= 1:
        raise Refused(f"{column} must be a number from 0 to 1, not {text[:30]!r}")
    return number
