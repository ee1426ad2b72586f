"""The database: SQLite in WAL mode or PostgreSQL, with one writer at a time on both.

Writers take turns, so a service can read, decide and write in one transaction with no
row locks and no retries, and ids commit in order. In return, every write must be short.
"""

import errno
import fcntl
import random
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, ClassVar

import orjson
import sqlalchemy as sa
from sqlalchemy.orm import DeclarativeBase, Session

from skysieve.core.errors import Refused
from skysieve.core.resources import MIGRATIONS

# SQLite numbers rows by itself only in a column that is spelled INTEGER, which is 64 bits there.
INT64 = sa.BigInteger().with_variant(sa.Integer, "sqlite")

# What a full disk or a restarting server raises. Long-running processes wait and try again.
OUTAGES = (OSError, sa.exc.OperationalError, sa.exc.InterfaceError)

SHUFFLE_RANGE = 2**31 - 1  # a prime small enough that its square fits 64 bits

_ADVISORY_LOCK = 0x536B7953  # "SkyS"
_SQLITE_PRAGMAS = (
    "journal_mode=WAL",
    "synchronous=FULL",  # an acknowledged label survives a power cut
    "fullfsync=ON",  # and on macOS too, where a plain fsync leaves it in the drive's cache
    "foreign_keys=ON",
    "cache_size=-32768",  # KiB
    "journal_size_limit=67108864",  # or the journal would keep the size that it reached during a backup
)


# A machine that vanishes in mid-write would otherwise keep the writer's turn until TCP gave up, in hours.
_POSTGRESQL_TURN = sa.select(
    sa.func.set_config("idle_in_transaction_session_timeout", "5min", True),
    sa.func.pg_advisory_xact_lock(_ADVISORY_LOCK),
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


def is_passing(error: Exception) -> bool:
    """Whether an error is an outage that may end by itself, unlike a file that is missing."""
    if isinstance(error, OSError):
        return isinstance(error, ConnectionError) or error.errno in (errno.ENOSPC, errno.EDQUOT)
    return isinstance(error, OUTAGES)


def insert_rows(session: Session, model: type[Base], rows: Sequence[Mapping[str, Any]]) -> None:
    """Insert many rows without making an object for each."""
    if rows:
        session.connection().execute(sa.insert(model), rows)


def update_rows(session: Session, model: type[Base], rows: Mapping[int, Mapping[str, Any]]) -> None:
    """Set the same columns on many rows, given by id."""
    if rows:
        statement = sa.update(model).where(sa.column("id") == sa.bindparam("row_id"))
        session.connection().execute(statement, [{"row_id": id_, **row} for id_, row in rows.items()])


def shuffled(ids: sa.SQLColumnExpression[int], seed: int) -> sa.ColumnElement[int]:
    """A sort key that orders ids at random, the same way for a seed on either database."""
    prime = SHUFFLE_RANGE
    scale, shift, turn = random.Random(seed).sample(range(1, prime), 3)
    mixed = (ids % prime * scale + shift) % prime
    return (mixed * mixed + turn) % prime


class Database:
    def __init__(self, url: str | sa.URL) -> None:
        self.url = sa.make_url(url)
        if self.url.drivername in ("postgres", "postgresql"):
            self.url = self.url.set(drivername="postgresql+psycopg")
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        self.engine = sa.create_engine(
            self.url,
            connect_args={"timeout": 60, "isolation_level": None} if self.is_sqlite else {},
            pool_pre_ping=not self.is_sqlite,
            max_overflow=30,
            json_serializer=lambda value: orjson.dumps(value).decode(),
            json_deserializer=orjson.loads,
        )
        if self.is_sqlite:
            sa.event.listen(self.engine, "connect", self._configure_sqlite)

    def read(self) -> Session:
        """A session for queries. Each statement sees one consistent state."""
        return Session(self.engine, expire_on_commit=False)

    @contextmanager
    def write(self) -> Iterator[Session]:
        """Wait for the writer's turn, and commit on leaving."""
        with self._sqlite_turn(), self.read() as session, session.begin():
            if self.is_sqlite:
                session.execute(sa.text("BEGIN IMMEDIATE"))
            else:
                session.execute(_POSTGRESQL_TURN)
            yield session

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
        with self._sqlite_turn(), self.engine.connect() as connection:
            found = None
            if sa.inspect(connection).has_table("alembic_version"):
                found = connection.scalar(sa.text("SELECT version_num FROM alembic_version"))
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

    @contextmanager
    def _sqlite_turn(self) -> Iterator[None]:
        """Queue in the kernel: SQLite's own waiting polls, so a long import would starve a scanner."""
        if not self.is_sqlite:
            yield
            return
        with Path(f"{self.url.database}-turn").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    @staticmethod
    def _configure_sqlite(connection: Any, _record: object) -> None:
        for pragma in _SQLITE_PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")
