"""One shape for every failure: JSON from the API, a page otherwise."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from apiflask import APIFlask, HTTPError
from flask import flash, render_template
from flask.typing import ResponseReturnValue
from pydantic import ValidationError
from werkzeug.exceptions import HTTPException

from skysieve.core.errors import Refused
from skysieve.core.validation import explain
from skysieve.web.access import is_api_request
from skysieve.web.uploads import TOO_LARGE


def explain_failures(app: APIFlask) -> None:
    @app.errorhandler(Refused)
    def refused(error: Refused) -> ResponseReturnValue:
        return _failure(error.status, str(error), {})

    @app.error_processor
    def invalid_input(error: HTTPError) -> Any:
        places = error.detail.values() if isinstance(error.detail, dict) else ()
        faults = [
            f"{field}: {' '.join(why)}".removeprefix("_schema: ").replace("Value error, ", "")
            for fields in places
            for field, why in fields.items()
        ]
        return _failure(error.status_code, "; ".join(faults) or error.message or "", error.detail)

    # Last, because `error_processor` registers a handler for these that drops their description.
    @app.errorhandler(HTTPException)
    def http_error(error: HTTPException) -> Any:
        headers = [header for header in error.get_headers() if header[0] != "Content-Type"]
        message = TOO_LARGE if error.code == 413 else error.description or error.name
        return *_failure(error.code or 500, message, {}), headers


@contextmanager
def flashing_refusals() -> Iterator[None]:
    """Show a refusal on the page that the form came from, instead of on an error page."""
    try:
        yield
    except Refused as error:
        flash(str(error), "danger")
    except ValidationError as error:
        flash(explain(error), "danger")


def _failure(status: int, message: str, detail: Any) -> tuple[Any, int]:
    if is_api_request():
        return {"message": message, "detail": detail}, status
    return render_template("web/error.html", status=status, message=message), status
