"""Serving each connection on a thread of its own, so that a slow or silent client holds up nobody else."""

import socket
import struct
import sys
from contextlib import suppress
from typing import Any

from gunicorn.util import close_graceful
from gunicorn.workers.gthread import ThreadWorker

# For each web process. Threads are made only as they are needed, and `web.places` limits the work.
CONNECTIONS = 900
# A connection on which nothing moves for this long, in the middle of a request or an answer, is closed.
STALL_S = 60


class Connections(ThreadWorker):  # type: ignore[misc]
    def handle(self, conn: Any) -> Any:
        # gunicorn resets Python's own time limit on a socket, but leaves the kernel's alone.
        with suppress(OSError):  # the client may have gone already
            for option in (socket.SO_RCVTIMEO, socket.SO_SNDTIMEO):
                conn.sock.setsockopt(socket.SOL_SOCKET, option, struct.pack("ll", STALL_S, 0))
        if not (stays_open := super().handle(conn)):
            # gunicorn would wait for the client's goodbye on the one thread that accepts connections.
            close_graceful(conn.sock)
        return stays_open


def is_worth_logging(_record: object) -> bool:
    """A filter for gunicorn's log, which would give a traceback for each client that has stalled."""
    return not isinstance(sys.exception(), BlockingIOError)
