from flask import Blueprint, render_template
from flask.typing import ResponseReturnValue

from skysieve.accounts.audit.services import list_events
from skysieve.web.access import allow, home

pages = Blueprint("audit", __name__)

_PAGE = 200


@pages.get("/audit")
@pages.get("/audit/before/<int:before>")
@allow("admin")
def trail(before: int | None = None) -> ResponseReturnValue:
    with home().db.read() as session:
        events = list_events(session, _PAGE, before)
    return render_template("accounts/audit/trail.html", events=events, more=len(events) == _PAGE)
