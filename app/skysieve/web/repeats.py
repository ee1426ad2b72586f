"""A form that is sent twice acts once, whichever web process gets each copy.

The first copy claims a row before its view runs, and leaves its answer there. A later copy is given
that answer. A form that was refused gives its claim up, so that it can be sent again.
"""

import hashlib
import time
from contextlib import suppress
from datetime import timedelta
from typing import Any

import orjson
import sqlalchemy as sa
from flask import Flask, Response, flash, g, get_flashed_messages, redirect, request
from flask import session as cookie
from flask.typing import ResponseReturnValue

from skysieve.core.database import OUTAGES, now
from skysieve.web.access import home
from skysieve.web.forms import is_from_a_page, page_of_form
from skysieve.web.models import SentForm

_REMEMBERED = timedelta(days=30)
_WAIT_S, _POLL_S = 20, 0.1
_UNFINISHED = "You had already sent that, and it has not finished. Reload this page to see how it ends."


def act_once(app: Flask) -> None:
    """Call it after `guard`, so that only a request that is allowed can claim a form."""

    @app.before_request
    def claim() -> ResponseReturnValue | None:
        if "user" not in g or not is_from_a_page():
            return None
        digest = _digest()
        while not _claim(digest):
            if answer := _answer_to(digest):
                return answer
        g.claimed_form = digest
        return None

    @app.after_request
    def settle(response: Response) -> Response:
        if digest := g.pop("claimed_form", None):
            is_ours = SentForm.digest == digest
            # The answer matters more than its record. Without one, a second copy is told to reload.
            with suppress(*OUTAGES), home().db.write() as session:
                if g.get("form_failed") or response.status_code >= 400:
                    session.execute(sa.delete(SentForm).where(is_ours))
                else:
                    said = cookie.get("_flashes", [])
                    answer = {"location": response.location or page_of_form(), "said": said}
                    session.execute(sa.update(SentForm).where(is_ours).values(answer=answer))
                    cookie["form_done"] = True  # the next page then forgets what was typed
        return response


def earlier_answer() -> ResponseReturnValue | None:
    """For a request that is not allowed, since a form's first copy may have removed the right to send it."""
    is_small_form = request.mimetype == "application/x-www-form-urlencoded"
    return _answer_to(_digest()) if is_small_form and "form_key" in request.form else None


def _claim(digest: str) -> bool:
    with home().db.write() as session:
        session.execute(sa.delete(SentForm).where(SentForm.at < now() - _REMEMBERED))
        is_first = not session.get(SentForm, digest)
        if is_first:
            session.add(SentForm(digest=digest))
        return is_first


def _answer_to(digest: str) -> ResponseReturnValue | None:
    """Wait for the answer to the first copy. There is none if no copy has acted."""
    deadline = time.monotonic() + _WAIT_S
    while time.monotonic() < deadline:
        with home().db.read() as session:
            first = session.get(SentForm, digest)
        if not first:
            return None
        if first.answer:
            return _repeat(first.answer)
        time.sleep(_POLL_S)
    flash(_UNFINISHED, "warning")
    return redirect(page_of_form())


def _repeat(answer: dict[str, Any]) -> ResponseReturnValue:
    get_flashed_messages()  # the browser may have kept the first answer's, which would show twice
    for category, message in answer["said"]:
        flash(message, category)
    cookie["form_done"] = True
    return redirect(answer["location"])


def _digest() -> str:
    """A form that was edited and sent again is a new one, so its fields count as well as its key.

    The key is random and is not stored, so the digest gives nothing away about a password among them.
    """
    fields = [field for field in request.form.items(multi=True) if field[0] != "csrf_token"]
    files = [(name, file.filename) for name, file in request.files.items(multi=True)]
    return hashlib.sha256(orjson.dumps([g.user.id, request.path, sorted(fields), files])).hexdigest()
