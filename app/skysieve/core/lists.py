"""`IN`, with a whole chunk as one parameter.

SQLAlchemy takes longer to spell out a thousand parameters than either database takes to answer the query.
"""

from collections.abc import Collection
from typing import Any, TypeVar

import orjson
import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement
from sqlalchemy.types import TypeEngine

T = TypeVar("T")


class _Values(sa.TypeDecorator[Collection[Any]]):
    """An array on PostgreSQL, and a JSON list on SQLite."""

    impl = sa.Text
    cache_ok = True

    def __init__(self, of_text: bool) -> None:
        super().__init__()
        self.of_text = of_text

    def load_dialect_impl(self, dialect: sa.Dialect) -> TypeEngine[Any]:
        if dialect.name == "sqlite":
            return sa.Text()
        element: TypeEngine[Any] = sa.Text() if self.of_text else sa.BigInteger()
        return dialect.type_descriptor(sa.ARRAY(element, dimensions=1))

    def process_bind_param(self, value: Collection[Any] | None, dialect: sa.Dialect) -> Any:
        values = list(value or ())
        return orjson.dumps(values).decode() if dialect.name == "sqlite" else values


class _Among(FunctionElement[bool]):
    inherit_cache = True


@compiles(_Among)
def _compile_among(element: _Among, compiler: SQLCompiler, **options: Any) -> str:
    column, values = (compiler.process(clause, **options) for clause in element.clauses)
    if compiler.dialect.name == "sqlite":
        return f"({column} IN (SELECT value FROM json_each({values})))"
    return f"({column} = ANY ({values}))"


class _AmongRows(FunctionElement[bool]):
    inherit_cache = True


@compiles(_AmongRows)
def _compile_among_rows(element: _AmongRows, compiler: SQLCompiler, **options: Any) -> str:
    column, rows = (compiler.process(clause, **options) for clause in element.clauses)
    return f"({column} IN {rows})" if compiler.dialect.name == "sqlite" else f"({column} = ANY (ARRAY{rows}))"


def among_few(
    column: sa.SQLColumnExpression[T], query: sa.Select[T] | sa.CompoundSelect[T]
) -> sa.ColumnElement[bool]:
    """`IN` a query that gives a few rows, each of which is then looked up by the column's index.

    Where the query refers to an outer row, PostgreSQL would run a plain `IN` for every row of the table.
    Where it overestimates the rows, it would read the whole table.
    """
    return _AmongRows(column, query.scalar_subquery()).as_comparison(1, 2)


def among(column: sa.SQLColumnExpression[T], values: Collection[T]) -> sa.ColumnElement[bool]:
    """The condition that a column of whole numbers or of text has one of these values."""
    return _among(column, None, list(values))


def among_given(column: sa.SQLColumnExpression[Any], parameter: str) -> sa.ColumnElement[bool]:
    """`among`, for a statement that is built once and is given its values each time that it runs."""
    return _among(column, parameter, [])


def _among(column: Any, parameter: str | None, values: list[Any]) -> sa.ColumnElement[bool]:
    kind = _Values(isinstance(column.type, sa.String))
    return _Among(column, sa.bindparam(parameter, values, kind, required=bool(parameter))).as_comparison(1, 2)
