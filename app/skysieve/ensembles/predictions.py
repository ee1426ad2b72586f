"""What a stored score says: the chance of each of a project's own classes, or else of each question."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from skysieve.core.errors import NotFound, Refused
from skysieve.ensembles.models import Score
from skysieve.kinds.registry import kind_of
from skysieve.projects.models import Project
from skysieve.projects.vocabulary import classes_of
from skysieve_ml.classes import Chances, Classes

# Scores are stored to seven places, and the verdict in single precision.
_ROUNDING = 1e-6


def own_classes(project: Project) -> Classes | None:
    """The classes that the project's ensembles predict, or None where they pass or stop an item."""
    if not kind_of(project).predicts_classes:
        return None
    return Classes(tuple(classes_of(project.taxonomy)), project.taxonomy.multiple)


def require_classes(project: Project) -> Classes:
    if not (classes := own_classes(project)):
        raise NotFound(f"{project.name} has no classes of its own to predict.")
    return classes


def class_named(project: Project, name: str) -> str:
    """A class, or an answer to one of the fixed questions, in any case."""
    names = {each.casefold(): each for each in classes_of(project.taxonomy)}
    if name.strip().casefold() not in names:
        raise Refused(f"{project.name} has no class called {name}. Choose from: {', '.join(names.values())}.")
    return names[name.strip().casefold()]


def as_chances(classes: Classes, stored: list[Mapping[str, float]]) -> Chances:
    """From items' `Score.questions`. A class that was added after their version has no chance."""
    rows = [[each.get(name, 0.0) for name in classes.names] for each in stored]
    return np.array(rows, np.float32).reshape(len(stored), len(classes.names))


def score_for(name: str) -> sa.ColumnElement[float]:
    """The column of one class's, or one question's, scores."""
    return _NumberAt(Score.questions, sa.literal(name, sa.Text))


def is_predicted(classes: Classes, name: str) -> sa.ColumnElement[bool]:
    """The condition on `Score` that its prediction includes this class."""
    return score_for(name) >= (0.5 if classes.multiple else Score.verdict - _ROUNDING)


class _NumberAt(FunctionElement[float]):
    """A JSON object's number under any key. SQLAlchemy's own index fails on SQLite if the key has a quote."""

    type = sa.Double()
    inherit_cache = True


@compiles(_NumberAt, "sqlite")
def _on_sqlite(element: _NumberAt, compiler: SQLCompiler, **options: Any) -> str:
    column, key = (compiler.process(clause, **options) for clause in element.clauses)
    return f"(SELECT value FROM json_each({column}) WHERE key = {key})"


@compiles(_NumberAt)
def _on_postgresql(element: _NumberAt, compiler: SQLCompiler, **options: Any) -> str:
    column, key = (compiler.process(clause, **options) for clause in element.clauses)
    return f"CAST({column} ->> CAST({key} AS TEXT) AS DOUBLE PRECISION)"
