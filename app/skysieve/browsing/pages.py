from flask import Blueprint, render_template, request
from flask.typing import ResponseReturnValue
from pydantic import ValidationError

from skysieve.browsing.api import viewer_of
from skysieve.browsing.details import details_of
from skysieve.browsing.filters import STATES, Filter
from skysieve.items.services import list_datasets
from skysieve.projects.models import Project
from skysieve.projects.services import list_members
from skysieve.validation import explain
from skysieve.web.access import allow, home

pages = Blueprint("browsing", __name__, url_prefix="/projects/<project>")


@pages.get("/browse")
@allow("scanner")
def browse(project: Project) -> ResponseReturnValue:
    given = {name: value for name, value in request.args.items() if value and name in Filter.model_fields}
    problem = None
    try:
        Filter.model_validate(given)
    except ValidationError as error:
        problem = explain(error)
    with home().db.read() as session:
        return render_template(
            "browsing/browse.html",
            given=given,
            problem=problem,
            datasets=list_datasets(session, project),
            members=list_members(session, project),
            states=STATES,
        )


@pages.get("/candidates")
@allow("scanner")
def candidates(project: Project) -> ResponseReturnValue:
    with home().db.read() as session:
        return render_template("browsing/candidates.html", datasets=list_datasets(session, project))


@pages.get("/items/<int:item_id>")
@allow("scanner")
def item(project: Project, item_id: int) -> ResponseReturnValue:
    with home().db.read() as session:
        return render_template("browsing/item.html", details=details_of(session, viewer_of(project), item_id))


@pages.get("/items/<int:item_id>/like")
@allow("scanner")
def like(project: Project, item_id: int) -> ResponseReturnValue:
    with home().db.read() as session:
        return render_template("browsing/like.html", details=details_of(session, viewer_of(project), item_id))
