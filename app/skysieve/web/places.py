"""How many requests a web process works on at once.

Each connection has a thread, which costs little. Work costs memory and database connections, so it needs a
place. A request holds none while it waits for its client, and one sort of request cannot take another's.
"""

import threading
from collections.abc import Iterable
from typing import IO, Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from flask import Flask, request
from werkzeug.exceptions import ServiceUnavailable

# For each sort of request, its places, and the seconds for which it waits for one. A write may then wait for
# the turn too, and is still answered within ten seconds.
_SORTS = {"reading": (8, 60.0), "writing": (8, 4.0), "transfer": (4, 300.0)}
_KEY = "skysieve.place"


class _Place:
    """One request's claim."""

    def __init__(self, free: dict[str, threading.Semaphore]) -> None:
        self._free = free
        self.sort: str | None = None

    def move_to(self, sort: str | None) -> None:
        if self.sort:
            self._free[self.sort].release()
        self.sort = None
        if sort and not self._free[sort].acquire(timeout=_SORTS[sort][1]):
            raise ServiceUnavailable("SkySieve is too busy to take that now. Try again.", retry_after=5)
        self.sort = sort


class _Body:
    """A request's body, which gives up the place while the client is being waited for."""

    def __init__(self, stream: IO[bytes], place: _Place) -> None:
        self._stream, self._place = stream, place

    def read(self, size: int = -1) -> bytes:
        sort = self._place.sort
        self._place.move_to(None)
        data = self._stream.read(size)
        self._place.move_to(sort)
        return data


def share_places(app: Flask) -> None:
    """Call it first, so that a request has its place before anything is done for it."""
    free = {sort: threading.Semaphore(places) for sort, (places, _) in _SORTS.items()}
    inner: WSGIApplication = app.wsgi_app

    def with_a_place(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        environ[_KEY] = place = _Place(free)
        environ["wsgi.input"] = _Body(environ["wsgi.input"], place)
        try:
            return inner(environ, start_response)
        finally:
            place.move_to(None)

    @app.before_request
    def take() -> Any:
        if request.endpoint == "health.health":
            return
        if request.mimetype == "multipart/form-data":
            become_a_transfer()
        else:
            request.environ[_KEY].move_to("reading" if request.method in ("GET", "HEAD") else "writing")

    app.wsgi_app = with_a_place  # type: ignore[method-assign]


def become_a_transfer() -> None:
    """Uploads and exports take long, so they have places of their own."""
    request.environ[_KEY].move_to("transfer")
