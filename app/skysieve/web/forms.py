"""What a view asks of the form that was posted to it.

The `csrf()` macro gives each form on a page a few hidden fields. A program that posts without them
gets what it asks for at once: nothing counts as a repeat or as stale, and no question is put to it.
"""

import re
from collections.abc import Mapping

import orjson
from flask import g, request

from skysieve.core.errors import Conflict, Refused

# A field's text, or whether a checkbox is ticked.
Value = str | bool

_OWN_FIELDS = ("csrf_token", "form_key", "form_page", "form_shown", "form_confirmed")
# A path on this site. Browsers read "//host" and "/\host" as another site.
_LOCAL_PATH = re.compile(r"/(?![/\\])[^\x00-\x1f]*")
_STALE = "This was changed after you opened the page, so nothing was done. Check it, and send it again."


class Unconfirmed(Exception):
    """The person must answer a question before the form may act."""

    def __init__(self, question: str, button: str) -> None:
        self.question, self.button = question, button


def filled_fields() -> dict[str, str]:
    """The posted fields, without those left empty for their default."""
    return {name: value for name, value in request.form.items() if value and name not in _OWN_FIELDS}


def is_from_a_page() -> bool:
    """Whether a form of ours was posted. The guard finds out, once it knows that the body may be read."""
    return bool(g.get("is_form"))


def is_local(address: str) -> bool:
    return bool(_LOCAL_PATH.fullmatch(address))


def this_page() -> str:
    return _without_host(request.url)


def page_of_form() -> str:
    """The address of the page that holds the form. An upload's body may be huge, so it stays unread."""
    page = _without_host(request.referrer or "")
    if request.mimetype != "multipart/form-data":
        page = request.form.get("form_page", page)
    return page if is_local(page) else f"{request.script_root}/"


def ask_first(question: str, button: str) -> None:
    """Show the question, and go on only when the form comes back with the person's yes to those very words.

    Call it before the deed, or in the transaction that does it. A form that holds files cannot ask.
    """
    if is_from_a_page() and question not in request.form.getlist("form_confirmed"):
        raise Unconfirmed(question, button)


def edits(stored: Mapping[str, Value]) -> dict[str, Value]:
    """The fields that the person changed from what `csrf(shown=...)` says that the page showed.

    `stored` holds each field's value now. An edit is refused if someone else has edited that field too.
    """
    shown, changed = _shown(), {}
    for name, value in stored.items():
        sent = name in request.form if isinstance(value, bool) else request.form.get(name)
        if sent is None or sent in (value, shown.get(name)):
            continue
        if shown.get(name, value) != value:
            raise Conflict(_STALE)
        changed[name] = sent
    return changed


def refuse_if_stale(stored: Mapping[str, object]) -> None:
    """For a deed that rests on all that the page showed, whether or not the person edited it."""
    shown = _shown()
    if any(shown.get(name, value) != value for name, value in stored.items()):
        raise Conflict(_STALE)


def _shown() -> dict[str, object]:
    try:
        return dict(orjson.loads(request.form.get("form_shown", "{}")))
    except (ValueError, TypeError):
        raise Refused("The form arrived damaged. Reload the page, and send it again.") from None


def _without_host(url: str) -> str:
    return re.sub(r"^https?://[^/]*", "", url)
