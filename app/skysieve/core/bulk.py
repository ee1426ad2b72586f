"""Bulk storing and scoring, which on PostgreSQL run side by side with each other and with every other write.

A bulk transaction does its long part without the writer's turn, and takes the turn only to finish and commit.
So nothing ever commits under an ordinary writer, who needs to know nothing of this module.

The bulk transaction takes the risk. It starts again if an ordinary writer has changed a watched table since
it began, and it gives way to anyone whose lock it has to wait for. On SQLite it is an ordinary write.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.core.database import WATCHED_CHANGES, Base, Database, note_change
from skysieve.core.features import modules_named
from skysieve.core.many_rows import as_values, encode_rows
from skysieve.core.turns import LOCK_NOT_AVAILABLE, is_in_the_way, lock_once, sqlstate, take_lock

T = TypeVar("T")

# After this many attempts the work is done within the turn, where nothing can overtake it.
_ATTEMPTS_WITHOUT_THE_TURN = 4
# There, too, the server can cut it off.
_MOST_ATTEMPTS = 10
# Whoever it waits for may be waiting for it. After a second, PostgreSQL would pick the loser.
_GIVE_WAY_AFTER = "300ms"
# The server then ends the transaction of a suspended process, which starts it again when it goes on.
_IDLE_LIMIT = "4s"
_IDLE_TOO_LONG, _DEADLOCK = "25P03", "40P01"
_CHANGES = sa.text(f"SELECT last_value FROM {WATCHED_CHANGES}")
_TRANSACTION = sa.text("SELECT txid_current()")
_WAS_ABORTED = sa.text("SELECT txid_status(:id) = 'aborted'")


class Overtaken(Exception):
    """What a bulk transaction has read is out of date, so it must start again."""


@dataclass
class _Unfinished:
    """What a session carries until it takes the turn."""

    changes: int
    postponed: list[Callable[[], object]] = field(default_factory=list)


def write_in_bulk(db: Database, work: Callable[[Session], T], lane: int = 0) -> T:
    """Run `work` in a transaction, and commit it. It may be run again, so it must change nothing else.

    Until it calls `take_turn`, it may rely on what it reads from watched tables, and write to those. Bulk
    transactions are not checked against each other: they share a lane, in which one runs at a time, or they
    lock the rows that they rely on.
    """
    if db.is_sqlite:
        with db.write() as session:
            return work(session)
    modules_named("listeners")  # now, or they would be imported within the turn
    attempts = 0
    while True:
        attempts += 1
        with db.read() as session:
            session.connection()  # a database that cannot be reached is no reason to start again
            changes = transaction = None
            committing = False
            try:
                if attempts <= _ATTEMPTS_WITHOUT_THE_TURN:
                    changes = _begin(db, session, lane)
                else:
                    take_lock(session, db.wait_s, lane, idle=_IDLE_LIMIT)
                    lock_once(session, f"{db.wait_s:.0f}s", idle=_IDLE_LIMIT, later_waits="10s")
                transaction = session.scalar(_TRANSACTION)
                result = work(session)
                take_turn(session)
                session.flush()
                committing = True
                session.commit()
                return result
            except Exception as error:
                if _is_cut_off(error):
                    # A connection that broke during the commit may have made it.
                    if attempts == _MOST_ATTEMPTS or (committing and not _was_aborted(db, transaction)):
                        raise
                elif attempts > _ATTEMPTS_WITHOUT_THE_TURN:
                    raise
                elif not _is_a_clash(error):
                    # Rows that changed between two of its queries can have caused any error at all.
                    session.rollback()
                    if committing or changes is None or session.scalar(_CHANGES) == changes:
                        raise


def _is_cut_off(error: Exception) -> bool:
    if not isinstance(error, sa.exc.DBAPIError):
        return False
    return error.connection_invalidated or sqlstate(error) == _IDLE_TOO_LONG


def _was_aborted(db: Database, transaction: int | None) -> bool:
    with db.read() as session:
        return bool(session.scalar(_WAS_ABORTED, {"id": transaction}))


def _is_a_clash(error: Exception) -> bool:
    if isinstance(error, Overtaken | sa.exc.IntegrityError):
        return True
    if not isinstance(error, sa.exc.DBAPIError):
        return False
    return sqlstate(error) in (LOCK_NOT_AVAILABLE, _DEADLOCK)


def _begin(db: Database, session: Session, lane: int) -> int:
    """Return the count of changes so far."""
    # With the turn held for an instant, no change can have been counted and not yet committed.
    take_lock(session, db.wait_s, idle=_IDLE_LIMIT)
    changes: int = session.scalars(_CHANGES).one()
    session.rollback()
    if lane:
        take_lock(session, db.wait_s, lane, idle=_IDLE_LIMIT, later_waits=_GIVE_WAY_AFTER)
    else:
        limits = {"idle_in_transaction_session_timeout": _IDLE_LIMIT, "lock_timeout": _GIVE_WAY_AFTER}
        session.execute(sa.select(*(sa.func.set_config(*limit, True) for limit in limits.items())))
    session.info[_Unfinished] = _Unfinished(changes)
    return changes


def take_turn(session: Session) -> None:
    """From here on, a bulk transaction is an ordinary write. Objects that it holds may be out of date."""
    if unfinished := session.info.pop(_Unfinished, None):
        session.flush()
        if is_in_the_way(session):
            raise Overtaken
        lock_once(session, _GIVE_WAY_AFTER, idle=_IDLE_LIMIT, later_waits=_GIVE_WAY_AFTER)
        if session.connection().scalar(_CHANGES) != unfinished.changes:
            raise Overtaken
        for action in unfinished.postponed:
            action()


def once_in_turn(session: Session, action: Callable[[], object]) -> None:
    """Do something now, or in a bulk transaction, as soon as that has taken the turn."""
    if unfinished := session.info.get(_Unfinished):
        unfinished.postponed.append(action)
    else:
        action()


def append_row(session: Session, model: type[Base], row: Mapping[str, Any]) -> None:
    """Insert a large row whose id must commit in order, since a reader goes on from the last id that it saw.

    A bulk transaction writes it at once, and only gives it a new id in the turn.
    """
    run, row_id = session.connection().execute, sa.column("id", sa.BigInteger)
    first_id = run(sa.insert(model).returning(row_id), row).scalar_one()
    if _Unfinished in session.info:
        renumbering = sa.update(model).where(row_id == first_id).values(id=sa.text("DEFAULT"))
        once_in_turn(session, lambda: run(renumbering))


def copy_rows(session: Session, model: type[Base], rows: Sequence[Mapping[str, Any]]) -> None:
    """A quicker `insert_rows`, by `COPY` on PostgreSQL. It fills in no defaults, and casts no value."""
    if not rows:
        return
    connection, table = session.connection(), Base.metadata.tables[model.__tablename__]
    dialect, names = connection.dialect, list(rows[0])
    encoded = encode_rows(dialect, table, rows)
    target = f"{table.name} ({', '.join(map(dialect.identifier_preparer.quote, names))})"
    if _is_sqlite(session):
        for values, parameters in as_values(encoded):
            connection.exec_driver_sql(f"INSERT INTO {target} {values}", parameters)
        return
    statement = f"COPY {target} FROM STDIN"
    cursor: Any = connection.connection.cursor()
    try:
        with cursor, cursor.copy(statement) as copy:
            for row in encoded:
                copy.write_row(row)
    except dialect.loaded_dbapi.Error as error:  # as SQLAlchemy would have raised it
        if is_cut_off := cursor.connection.closed:
            connection.invalidate(error)
        raise sa.exc.DBAPIError.instance(
            statement, None, error, dialect.loaded_dbapi.Error, connection_invalidated=is_cut_off
        ) from error
    note_change(connection, table)


def _is_sqlite(session: Session) -> bool:
    return session.get_bind().dialect.name == "sqlite"
