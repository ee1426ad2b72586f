"""Giving the driver many rows at once, without SQLAlchemy's work on each."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from operator import itemgetter
from typing import Any

import sqlalchemy as sa

from skysieve.core.batching import chunked

# SQLite takes 32,766 parameters to a statement, and keeps the statements that it has lately compiled.
_ROWS_TO_A_STATEMENT = 250


def encode_rows(
    dialect: sa.Dialect, table: sa.Table, rows: Sequence[Mapping[str, Any]]
) -> list[tuple[Any, ...]]:
    """The rows as the driver takes them, with their cells in the order of the first row's names."""
    columns = []
    for name in rows[0]:
        cells = map(itemgetter(name), rows)
        encode = table.c[name].type.dialect_impl(dialect).bind_processor(dialect)
        columns.append(map(encode, cells) if encode else cells)
    return list(zip(*columns, strict=True))


def as_values(rows: Sequence[tuple[Any, ...]]) -> Iterator[tuple[str, tuple[Any, ...]]]:
    """`VALUES` clauses for SQLite, each with its parameters.

    A statement for each row would wait for Python's lock after each, while other threads are decoding.
    """
    marks = f"({','.join('?' * len(rows[0]))})"
    for chunk in chunked(rows, _ROWS_TO_A_STATEMENT):
        yield f"VALUES {','.join([marks] * len(chunk))}", tuple(chain.from_iterable(chunk))
