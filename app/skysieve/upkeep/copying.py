"""Copying every table from one database to another, of either sort."""

import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import closing
from typing import Any

import sqlalchemy as sa

from skysieve.accounts.models import User
from skysieve.core.batching import CHUNK, chunked
from skysieve.core.database import Database
from skysieve.core.errors import Refused
from skysieve.core.home import MOVED_DATABASE, Home
from skysieve.core.schema import METADATA
from skysieve.items.models import Dataset
from skysieve.jobs.services import count_workers
from skysieve_ml.contract import Progress


def is_used(database: Database) -> bool:
    """Whether it holds more than a first start puts there."""
    database.migrate()
    with database.read() as session:
        has_password = sa.exists().where(User.password_hash.is_not(None))
        return bool(session.scalar(sa.select(sa.exists(Dataset) | has_password)))


def check_unused(database: Database) -> None:
    if is_used(database):
        raise Refused(f"{database.url} is in use: it has accounts or datasets. Choose an empty one.")


def move_database(home: Home, target: Database, progress: Progress) -> None:
    """Copy the home's database, and set a SQLite file aside so that nothing goes on using it by mistake."""
    with home.db.read() as session:
        running = count_workers(session) > 0
    if running or (home.db.is_sqlite and _is_open_elsewhere(home.db)):
        raise Refused("Stop SkySieve first: whatever it did from now on would be left behind.")
    copy_database(home.db, target, progress)
    if home.db.is_sqlite:
        home.db.engine.dispose()  # the last connection to close folds the journal into the file
        (home.path / str(home.db.url.database)).rename(home.path / MOVED_DATABASE)


def copy_database(source: Database, target: Database, progress: Progress) -> None:
    """Replace the target's rows, all or nothing, with one state of the source, which may be in use."""
    check_unused(target)
    if source.is_sqlite and target.is_sqlite:
        with closing(_raw_sqlite(source)) as original, closing(_raw_sqlite(target)) as copy:
            return original.backup(copy)
    tables = METADATA.sorted_tables
    with source.frozen() as reading, target.write() as session:
        writing = session.connection()
        for table in reversed(tables):
            writing.execute(sa.delete(table))
        for number, table in enumerate(tables):
            progress(number / len(tables), f"Copying {table.name}")
            encoded = sa.JSON, sa.TypeDecorator  # these go across as the text that they are stored as
            types = {c: sa.Text() if isinstance(c.type, encoded) else c.type for c in table.columns}
            query = sa.select(*(sa.cast(c, to) if to is not c.type else c for c, to in types.items()))
            # In order of id, so that a row that refers to an earlier one of its table finds it.
            rows = reading.execute(query.order_by(*table.primary_key).execution_options(yield_per=CHUNK))
            _insert(writing, sa.table(table.name, *(sa.column(c.name, to) for c, to in types.items())), rows)
            if table.autoincrement_column is not None and (last_id := _last_id(reading, table)):
                _number_on(writing, table, last_id)


def _insert(writing: sa.Connection, table: sa.TableClause, rows: Iterable[Sequence[Any]]) -> None:
    names = table.columns.keys()
    if writing.dialect.name == "sqlite":
        for chunk in chunked(rows):
            writing.execute(sa.insert(table), [dict(zip(names, row, strict=True)) for row in chunk])
        return
    columns = ", ".join(f'"{name}"' for name in names)
    cursor: Any = writing.connection.cursor()
    with cursor, cursor.copy(f"COPY {table.name} ({columns}) FROM STDIN") as copy:
        for row in rows:
            copy.write_row(row)


def _last_id(reading: sa.Connection, table: sa.Table) -> int:
    """The highest id given out. Its row may be gone, and an import's id must never be used again."""
    counter = (
        "SELECT seq FROM sqlite_sequence WHERE name = :table"
        if reading.dialect.name == "sqlite"
        else "SELECT last_value FROM pg_sequences WHERE sequencename = :table || '_id_seq'"
    )
    highest = reading.scalar(sa.select(sa.func.max(table.autoincrement_column)))
    return max(highest or 0, reading.scalar(sa.text(counter), {"table": table.name}) or 0)


def _number_on(writing: sa.Connection, table: sa.Table, last_id: int) -> None:
    values = {"table": table.name, "id": last_id}
    if writing.dialect.name != "sqlite":
        writing.execute(sa.text("SELECT setval(pg_get_serial_sequence(:table, 'id'), :id)"), values)
    elif table.dialect_options["sqlite"]["autoincrement"]:
        writing.execute(sa.text("DELETE FROM sqlite_sequence WHERE name = :table"), values)
        writing.execute(sa.text("INSERT INTO sqlite_sequence VALUES (:table, :id)"), values)


def _is_open_elsewhere(database: Database) -> bool:
    """SQLite leaves WAL mode only for its sole connection. The next one that we make goes back to it."""
    database.engine.dispose()
    with closing(_raw_sqlite(database, wait_s=0)) as connection:
        try:
            connection.execute("PRAGMA journal_mode=DELETE")
        except sqlite3.OperationalError:
            return True
    return False


def _raw_sqlite(database: Database, wait_s: float = 60) -> sqlite3.Connection:
    return sqlite3.connect(str(database.url.database), wait_s)
