"""Copying every table from one database to another, of either sort."""

import sqlalchemy as sa

from skysieve.accounts.models import User
from skysieve.batching import CHUNK
from skysieve.database import Database
from skysieve.errors import Refused
from skysieve.items.models import Dataset
from skysieve.schema import METADATA
from skysieve_ml.contract import Progress


def check_unused(database: Database) -> None:
    """Refuse a database that holds more than a first start puts there."""
    database.migrate()
    with database.read() as session:
        if session.scalar(sa.select(sa.exists(Dataset) | sa.exists().where(User.password_hash.is_not(None)))):
            raise Refused(f"{database.url} is in use: it has accounts or datasets. Choose an empty one.")


def copy_database(source: Database, target: Database, progress: Progress) -> None:
    """Replace the target's rows, all or nothing, with one state of the source, which may be in use."""
    check_unused(target)
    tables = METADATA.sorted_tables
    with source.frozen() as reading, target.write() as session:
        writing = session.connection()
        for table in reversed(tables):
            writing.execute(sa.delete(table))
        for number, table in enumerate(tables):
            # In order of id, so that a row that refers to an earlier one of its table finds it.
            query = sa.select(table).order_by(*table.primary_key).execution_options(yield_per=CHUNK)
            for rows in reading.execute(query).mappings().partitions():
                progress(number / len(tables), f"Copying {table.name}")
                writing.execute(sa.insert(table), [dict(row) for row in rows])
            if not target.is_sqlite and (serial := table.autoincrement_column) is not None:
                sequence = sa.func.pg_get_serial_sequence(table.name, serial.name)
                writing.execute(sa.select(sa.func.setval(sequence, sa.func.max(serial))))
