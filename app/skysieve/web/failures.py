"""One shape for every failure: JSON from the API, a notice above a form, and a page otherwise."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from apiflask import APIFlask, HTTPError
from flask import flash, g, redirect, render_template, request
from flask.typing import ResponseReturnValue
from pydantic import ValidationError
from werkzeug.exceptions import HTTPException, default_exceptions

from skysieve.core.errors import Refused
from skysieve.web.access import is_api_request
from skysieve.web.forms import Unconfirmed, is_from_a_page, page_of_form
from skysieve.web.uploads import TOO_LARGE

# In place of Werkzeug's own words, which do not say what to do.
_ADVICE = {
    400: "Something is missing from the request. Reload the page, and try again.",
    404: "That address was not found. Check it, or go back to the start.",
    405: "That is not allowed at this address. Open the page that it belongs to, or see /api/docs.",
    413: TOO_LARGE,
    500: "SkySieve met an error of its own. Try again, and if it recurs, ask an admin to look in the log.",
}


def explain_failures(app: APIFlask) -> None:
    @app.errorhandler(Refused)
    def refused(error: Refused) -> ResponseReturnValue:
        if not is_from_a_page():
            return _failure(error.status, str(error), {})
        _flash_refusal(str(error))
        return redirect(page_of_form())

    @app.errorhandler(Unconfirmed)
    def ask(asked: Unconfirmed) -> ResponseReturnValue:
        g.form_failed = True
        return render_template("web/confirm.html", asked=asked, page=page_of_form())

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
        status, message = error.code or 500, error.description or error.name
        if status in _ADVICE and message.startswith(default_exceptions[status].description or ""):
            message = _ADVICE[status]
        return *_failure(status, message, {}), headers


@contextmanager
def flashing_refusals() -> Iterator[None]:
    """Show a refusal or an invalid field as a notice on the next page, instead of on an error page.

    A page's form is sent back to its own page, wherever the view would have led.
    """
    try:
        yield
    except (Refused, ValidationError) as error:
        message = _in_sentences(error) if isinstance(error, ValidationError) else str(error)
        if is_from_a_page():
            raise Refused(message) from error
        _flash_refusal(message)


def _flash_refusal(message: str) -> None:
    g.form_failed = True
    flash(message, "danger")


def _in_sentences(error: ValidationError) -> str:
    """Such as "Mid from must be less than 0.5.", since a form's labels spell out its fields' names."""
    sentences = []
    for problem in error.errors():
        field = str(problem["loc"][0]).replace("_", " ") if problem["loc"] else "that"
        said = re.sub("^Value error, |(, unable to parse| after validation).*", "", problem["msg"])
        _, should, wanted = said.partition(" should ")
        if problem["type"] == "missing":
            said = f"fill in {field}"
        elif problem["type"] != "value_error":
            said = f"{field} must {wanted}" if should else f"{field}: {said}"
        sentences.append(f"{said[0].upper()}{said[1:].rstrip('.')}.")
    return " ".join(sentences)


def _failure(status: int, message: str, detail: Any) -> tuple[Any, int]:
    # A page's links and forms can lead to the API's downloads, and then it is a person who reads the failure.
    wanted = request.accept_mimetypes
    is_for_a_person = wanted["text/html"] > wanted["application/json"] and not request.authorization
    if is_api_request() and not is_for_a_person:
        return {"message": message, "detail": detail}, status
    return render_template("web/error.html", status=status, message=message), status
