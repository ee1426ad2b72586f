"""The writer's turn: a lock on a file for SQLite, and an advisory lock for PostgreSQL.

Every wait for it has a limit, and whoever has waited long can learn who holds it.
"""

import fcntl
import logging
import os
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy.orm import Session

# A request is answered with 503 after the first. A job or a command would lose more by giving up.
BRIEF_WAIT_S = 5.0
LONG_WAIT_S = 600.0
LOCK_NOT_AVAILABLE = "55P03"

_TURN = 0x536B7953  # "SkyS"
_WARN_EVERY_S = 60.0
_KERNEL_WAITERS = 16
_NOTE_BYTES = 200
_UNKNOWN = "a process that cannot be named"
# The server takes the turn back from a process that is suspended or has vanished.
_IDLE_LIMIT = "30s"
_ROW_LOCK_LIMIT = "10s"

# PostgreSQL works these out from left to right. Each lasts for one transaction, which suits PgBouncer.
_LOCK = sa.text(
    "SELECT set_config('application_name', :name, true),"
    " set_config('idle_in_transaction_session_timeout', :idle, true),"
    " set_config('lock_timeout', :wait, true), pg_advisory_xact_lock(:key),"
    " set_config('lock_timeout', :later_waits, true)"
)
_HOLDER = sa.text(
    "SELECT application_name || ', as PostgreSQL''s process ' || pid"
    " FROM pg_locks JOIN pg_stat_activity USING (pid)"
    " WHERE locktype = 'advisory' AND granted AND datname = current_database()"
    " AND (classid::bigint << 32 | objid::bigint) = :key"
)
_WAITS_FOR_ME = sa.text(
    f"SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND granted AND classid = 0 AND objid = {_TURN}"
    " AND pg_backend_pid() = ANY(pg_blocking_pids(pid))"
)

log = logging.getLogger(__name__)


class Busy(TimeoutError):
    """Another writer has kept the turn for too long. It is an outage, which ends when they go on."""


class FileTurn:
    """Writers queue in the kernel. SQLite's own waiting polls, so a long import would starve a scanner."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._waiters = threading.Semaphore(_KERNEL_WAITERS)

    @contextmanager
    def held(self, wait_s: float) -> Iterator[None]:
        lock = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o666)
        try:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                self._wait(lock, wait_s)
            with suppress(OSError):  # a full disk must not stop a write that would free some of it
                os.pwrite(lock, _this_process().encode().ljust(_NOTE_BYTES), 0)
            yield
        finally:
            os.close(lock)

    def _wait(self, lock: int, wait_s: float) -> None:
        """`flock` has no time limit, so a thread waits in it, with a copy of the descriptor.

        The lock lasts until both copies are closed. So if the caller has given up, the thread lets it go.
        """
        taken, queued = threading.Event(), False

        def take(copy: int) -> None:
            try:
                fcntl.flock(copy, fcntl.LOCK_EX)
                taken.set()
            finally:
                os.close(copy)
                self._waiters.release()

        def attempt(seconds: float) -> bool:
            nonlocal queued
            deadline = time.monotonic() + seconds
            if not queued and (queued := self._waiters.acquire(timeout=seconds)):
                threading.Thread(target=take, args=[os.dup(lock)], daemon=True).start()
            return taken.wait(deadline - time.monotonic())

        _keep_trying(attempt, self._holder, wait_s)

    def _holder(self) -> str:
        return self._path.read_text(errors="replace").strip() or _UNKNOWN


def take_lock(
    session: Session,
    wait_s: float,
    lane: int = 0,
    *,
    idle: str = _IDLE_LIMIT,
    later_waits: str = _ROW_LOCK_LIMIT,
) -> None:
    """On PostgreSQL, begin a transaction that holds the turn, or the lock of a lane of bulk work."""

    def attempt(seconds: float) -> bool:
        try:
            lock_once(session, f"{max(round(seconds * 1000), 1)}ms", lane, idle=idle, later_waits=later_waits)
        except sa.exc.OperationalError as error:
            if sqlstate(error) != LOCK_NOT_AVAILABLE:
                raise
            session.rollback()
            return False
        return True

    _keep_trying(attempt, lambda: session.scalar(_HOLDER, {"key": _key(lane)}) or _UNKNOWN, wait_s)


def lock_once(session: Session, wait: str, lane: int = 0, *, idle: str, later_waits: str) -> None:
    """Ask for the lock within a transaction, which fails if it is not given in time."""
    limits = {"wait": wait, "idle": idle, "later_waits": later_waits}
    session.connection().execute(_LOCK, {"name": _this_process(), "key": _key(lane), **limits})


def is_in_the_way(session: Session) -> bool:
    """Whether the turn's holder is waiting for this transaction, so that asking for it would deadlock."""
    return bool(session.connection().scalar(_WAITS_FOR_ME))


def sqlstate(error: sa.exc.DBAPIError) -> str | None:
    return getattr(error.orig, "sqlstate", None)


def _key(lane: int) -> int:
    return lane << 32 | _TURN


def _keep_trying(attempt: Callable[[float], bool], holder: Callable[[], str], wait_s: float) -> None:
    deadline, seconds = time.monotonic() + wait_s, min(wait_s, BRIEF_WAIT_S)
    while not attempt(seconds):
        if (left := deadline - time.monotonic()) < _WARN_EVERY_S / 1000:
            raise Busy(f"Gave up after {wait_s:g} s of waiting to write. The turn is held by {holder()}.")
        log.warning("Waiting to write. The turn is held by %s. Is that suspended?", holder())
        seconds = min(left, _WARN_EVERY_S)


def _this_process() -> str:
    """Only the command's first word is given, since a later one may hold a password."""
    command = "".join(word for word in sys.argv[1:2] if word.replace("-", "").isalpha())
    return f"skysieve {command[:20]} (process {os.getpid()} on {socket.gethostname()[:64]})"
