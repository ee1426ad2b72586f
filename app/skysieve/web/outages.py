"""A full disk, or a database that is away or busy, is answered with 503, which tells clients to try again."""

import logging
from typing import Any

from flask import Flask, request
from werkzeug.exceptions import ServiceUnavailable

from skysieve.core.database import OUTAGES
from skysieve.core.turns import Busy

log = logging.getLogger(__name__)


def explain_outages(app: Flask) -> None:
    def unavailable(error: Exception) -> Any:
        log.error("%s %r failed: %s", request.method, request.path, error)
        message = "The database or the storage is unavailable or full. Nothing that was confirmed is lost."
        if isinstance(error, Busy):
            message = (
                "Another process is keeping the database busy, and the server's log names it. Try again."
            )
        return app.handle_http_exception(ServiceUnavailable(message, retry_after=5))

    for outage in OUTAGES:
        app.register_error_handler(outage, unavailable)
