"""The database: SQLite in WAL mode or PostgreSQL, with one writer at a time on both.

Writers take turns, so a service can read, decide and write in one transaction with no
row locks and no retries, and ids commit in order. In return, every write must be short.
On PostgreSQL, `bulk` lets the long ones do most of their work outside the turn.
"""

import errno
import pickle
import random
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, ClassVar

import orjson
import sqlalchemy as sa
from sqlalchemy.orm import DeclarativeBase, Session

from skysieve.core.batching import CHUNK
from skysieve.core.errors import Refused
from skysieve.core.many_rows import as_values, encode_rows
from skysieve.core.resources import MIGRATIONS
from skysieve.core.turns import BRIEF_WAIT_S, LONG_WAIT_S, Busy, FileTurn, take_lock

# SQLite numbers rows by itself only in a column that is spelled INTEGER, which is 64 bits there.
INT64 = sa.BigInteger().with_variant(sa.Integer, "sqlite")

# What a full disk or a restarting server raises. Long-running processes wait and try again.
OUTAGES = (OSError, sa.exc.OperationalError, sa.exc.InterfaceError, sa.exc.InternalError, sa.exc.TimeoutError)

SHUFFLE_RANGE = 2**31 - 1  # a prime small enough that its square fits 64 bits

# Marks a table that bulk work reads before it has the turn. A sequence counts their changes.
WATCHED = {"info": {"watched": True}}
WATCHED_CHANGES = "watched_changes"

# Marks a table whose rows can be deleted while something still names them, such as an open page, a cursor
# or a job. SQLite would otherwise give the highest deleted id to the next row, which would be taken for it.
IDS_NEVER_REUSED = {"sqlite_autoincrement": True}

_MANY_ROWS = 50

POSTGRESQL_OPTIONS = {
    "client_encoding": "utf8",  # or a database in SQL_ASCII would answer with bytes
    "prepare_threshold": None,  # PgBouncer may give each transaction another connection
    "connect_timeout": 10,
}
# Queries look a few rows up among millions. Left alone, PostgreSQL would spend longer compiling one than
# running it, and would walk the whole index of entries to join it to the labels.
_POSTGRESQL_PLANNING = "SET jit = off; SET enable_mergejoin = off; SET random_page_cost = 1.1"
_SQLITE_PRAGMAS = (
    "journal_mode=WAL",
    "synchronous=FULL",  # an acknowledged label survives a power cut
    "fullfsync=ON",  # and on macOS too, where a plain fsync leaves it in the drive's cache
    "foreign_keys=ON",
    "cache_size=-32768",  # KiB
    "journal_size_limit=67108864",  # or the journal would keep the size that it reached during a backup
)


class Base(DeclarativeBase):
    metadata = sa.MetaData(
        naming_convention={
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "ck": "ck_%(table_name)s_%(constraint_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "pk": "pk_%(table_name)s",
        }
    )
    type_annotation_map: ClassVar[dict[Any, Any]] = {
        int: INT64,
        float: sa.Double,
        str: sa.Text,
        dict[str, Any]: sa.JSON,
    }


def now() -> datetime:
    """The time in UTC, without a zone, as every column stores it."""
    return datetime.now(UTC).replace(tzinfo=None)


def clock(session: Session) -> datetime:
    """`now` by the database's clock, which all machines share. SQLite is on this machine."""
    if session.get_bind().dialect.name == "sqlite":
        return now()
    time: datetime = session.scalars(sa.text("SELECT clock_timestamp() AT TIME ZONE 'UTC'")).one()
    return time


def is_passing(error: Exception) -> bool:
    """Whether an error is an outage that may end by itself, unlike a file that is missing."""
    if isinstance(error, OSError):
        return isinstance(error, ConnectionError | Busy) or error.errno in (errno.ENOSPC, errno.EDQUOT)
    return isinstance(error, OUTAGES)


def insert_rows(session: Session, model: type[Base], rows: Sequence[Mapping[str, Any]]) -> None:
    """Insert many rows without making an object for each."""
    if rows:
        session.connection().execute(sa.insert(model), rows)


def update_rows(session: Session, model: type[Base], rows: Mapping[int, Mapping[str, Any]]) -> None:
    """Set the same columns on many rows, given by id."""
    if len(rows) >= _MANY_ROWS and session.get_bind().dialect.name == "sqlite":
        _update_from_values(session.connection(), model, rows)
    elif len(rows) >= _MANY_ROWS:
        session.connection().execute(_update_from_arrays(model, rows))
    elif rows:
        statement = sa.update(model).where(sa.column("id") == sa.bindparam("row_id"))
        session.connection().execute(statement, [{"row_id": id_, **row} for id_, row in rows.items()])


def _update_from_values(
    connection: sa.Connection, model: type[Base], rows: Mapping[int, Mapping[str, Any]]
) -> None:
    table, quote = Base.metadata.tables[model.__tablename__], connection.dialect.identifier_preparer.quote
    names = next(iter(rows.values()))
    changes = ", ".join(f"{quote(name)} = new.column{place}" for place, name in enumerate(names, 2))
    encoded = encode_rows(connection.dialect, table, list(rows.values()))
    for values, parameters in as_values([(id_, *row) for id_, row in zip(rows, encoded, strict=True)]):
        statement = f"UPDATE {table.name} SET {changes} FROM ({values}) AS new WHERE id = new.column1"
        connection.exec_driver_sql(statement, parameters)


def _update_from_arrays(model: type[Base], rows: Mapping[int, Mapping[str, Any]]) -> sa.Update:
    """One statement, which PostgreSQL runs several times faster than one for each row."""
    table, names = Base.metadata.tables[model.__tablename__], next(iter(rows.values()))
    ids = sa.literal(list(rows), sa.ARRAY(sa.BigInteger))
    arrays = (
        sa.literal([row[n] for row in rows.values()], sa.ARRAY(table.c[n].type, dimensions=1)) for n in names
    )
    new = sa.func.unnest(ids, *arrays).table_valued("row_id", *names).render_derived()
    return sa.update(table).where(table.c.id == new.c.row_id).values({name: new.c[name] for name in names})


def note_change(connection: sa.Connection, table: object) -> None:
    if getattr(table, "info", {}).get("watched"):
        connection.info[WATCHED_CHANGES] = True


def _watch(connection: sa.Connection, statement: object, *_: object) -> None:
    if isinstance(statement, sa.UpdateBase):
        note_change(connection, statement.table)


def shuffled(ids: Any, seed: int) -> Any:
    """A sort key that orders ids at random, the same way for a seed on either database and in NumPy."""
    prime = SHUFFLE_RANGE
    scale, shift, turn = random.Random(seed).sample(range(1, prime), 3)
    mixed = (ids % prime * scale + shift) % prime
    return (mixed * mixed + turn) % prime


def row_by_row(*conditions: sa.ColumnElement[bool]) -> sa.ColumnElement[bool]:
    """Conditions that are only to be tested, in this order, on the rows that the rest of a query finds.

    The database can neither start from them nor guess that few rows pass, and so read a whole table.
    """
    return sa.case((sa.and_(*conditions), sa.true()), else_=sa.false())


class Database:
    def __init__(self, url: str | sa.URL) -> None:
        self.url = sa.make_url(url)
        if self.url.drivername in ("postgres", "postgresql"):
            self.url = self.url.set(drivername="postgresql+psycopg")
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        self.engine = sa.create_engine(
            self.url,
            connect_args={"timeout": 60, "isolation_level": None} if self.is_sqlite else POSTGRESQL_OPTIONS,
            pool_pre_ping=not self.is_sqlite,
            enable_from_linting=self.is_sqlite,  # it takes any join inside a LATERAL for a product
            max_overflow=30,
            json_serializer=lambda value: orjson.dumps(value).decode(),
            json_deserializer=orjson.loads,
        )
        # How long a write waits for the turn before it raises `Busy`.
        self.wait_s = LONG_WAIT_S
        self._file_turn = FileTurn(Path(f"{self.url.database}-turn"))
        configure = self._configure_sqlite if self.is_sqlite else self._configure_postgresql
        sa.event.listen(self.engine, "connect", configure)
        if not self.is_sqlite:
            sa.event.listen(self.engine, "before_execute", _watch)

    def read(self) -> Session:
        """A session for queries. Each statement sees one consistent state."""
        return Session(self.engine, expire_on_commit=False)

    def wait_briefly(self) -> None:
        """For a process that has a better use for its time than waiting, and tries again later."""
        self.wait_s = BRIEF_WAIT_S

    @contextmanager
    def write(self, wait_s: float | None = None) -> Iterator[Session]:
        """Wait for the writer's turn, and commit on leaving."""
        wait_s = wait_s or self.wait_s
        if self.is_sqlite:
            with self._file_turn.held(wait_s), self.read() as session, session.begin():
                session.execute(sa.text("BEGIN IMMEDIATE"))
                yield session
            return
        with self.read() as session:
            take_lock(session, wait_s)
            (noted := session.connection().info).pop(WATCHED_CHANGES, None)
            yield session
            session.flush()
            if noted.get(WATCHED_CHANGES):
                session.execute(sa.select(sa.func.nextval(WATCHED_CHANGES)))
            session.commit()

    @contextmanager
    def report(self) -> Iterator[Session]:
        """For heartbeats and progress, which decide nothing. On PostgreSQL they need no turn.

        There, each statement commits by itself, so a process that is suspended holds no lock.
        """
        if self.is_sqlite:
            with self.write(BRIEF_WAIT_S) as session:
                yield session
        else:
            with Session(self.engine.execution_options(isolation_level="AUTOCOMMIT")) as session:
                yield session
                session.commit()

    def rows(self, query: sa.Executable) -> Iterator[sa.Row[*tuple[Any, ...]]]:
        """A query's rows, by way of a temporary file, so that it is over however slowly they are used."""
        with tempfile.TemporaryFile() as spool:
            with self.engine.connect() as connection:
                for chunk in connection.execute(query.execution_options(yield_per=CHUNK)).partitions():
                    pickle.dump(chunk, spool)
            end = spool.tell()
            spool.seek(0)
            while spool.tell() < end:
                yield from pickle.load(spool)

    @contextmanager
    def frozen(self) -> Iterator[sa.Connection]:
        """A connection on which every statement sees the same state, while others write on."""
        with self.engine.connect() as connection:
            connection.exec_driver_sql(
                "BEGIN" if self.is_sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY"
            )
            yield connection

    def migrate(self) -> None:
        known = sorted(path.name[:4] for path in (MIGRATIONS / "versions").glob("[0-9]*.py"))
        with self._turn_if_new(), self.engine.connect() as connection:
            found = None
            if sa.inspect(connection).has_table("alembic_version"):
                found = connection.scalar(sa.text("SELECT version_num FROM alembic_version"))
            elif not self.is_sqlite:
                _check_encoding(connection)
        if found == known[-1]:
            return
        if found and found not in known:
            raise Refused("This database was written by a newer SkySieve. Upgrade to open it.")
        # Alembic takes longer to import than most commands take to run.
        from alembic import command, config

        migrating = Database(self.url)
        if self.is_sqlite:  # it alters a table by dropping it, which must not cascade to others' rows
            sa.event.listen(
                migrating.engine, "connect", lambda raw, _: raw.execute("PRAGMA foreign_keys=OFF")
            )
        with migrating.write() as session:
            settings = config.Config(attributes={"connection": session.connection()})
            settings.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
            command.upgrade(settings, "head")
        migrating.engine.dispose()

    def _turn_if_new(self) -> AbstractContextManager[None]:
        """Two processes cannot put a new SQLite file into WAL mode at once."""
        path = Path(str(self.url.database))
        is_new = self.is_sqlite and not (path.exists() and path.stat().st_size)
        return self._file_turn.held(self.wait_s) if is_new else nullcontext()

    @staticmethod
    def _configure_postgresql(connection: Any, _record: object) -> None:
        connection.execute(_POSTGRESQL_PLANNING)
        connection.commit()

    @staticmethod
    def _configure_sqlite(connection: Any, _record: object) -> None:
        for pragma in _SQLITE_PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")


def _check_encoding(connection: sa.Connection) -> None:
    """SQL_ASCII keeps whatever bytes it is given. Any other encoding would refuse some people's names."""
    encoding = connection.scalar(sa.text("SHOW server_encoding"))
    if encoding not in ("UTF8", "SQL_ASCII"):
        raise Refused(
            f"The database's encoding is {encoding}, which cannot hold every name. "
            "Make one with: createdb --encoding UTF8 --locale C --template template0 NAME"
        )
