from flask import Blueprint, render_template, request
from flask.typing import ResponseReturnValue
from pydantic import ValidationError

from skysieve.core.validation import explain
from skysieve.items.services import list_datasets
from skysieve.items.synthetic import observed_datasets
from skysieve.kinds.registry import kind_of
from skysieve.projects.models import Project
from skysieve.projects.services import list_members
from skysieve.review.browsing.details import details_of
from skysieve.review.browsing.filters import STATES, Filter
from skysieve.review.overview import counts
from skysieve.review.visitor import viewer_of
from skysieve.web.access import allow, home

pages = Blueprint("browsing", __name__, url_prefix="/projects/<project>")


@pages.get("/browse")
@allow("scanner")
def browse(project: Project) -> ResponseReturnValue:
    given = {name: value for name, value in request.args.items() if value}
    problem = None
    try:
        Filter.model_validate(given)
    except ValidationError as error:
        problem = explain(error)
    with home().db.read() as session:
        viewer, datasets = viewer_of(project), list_datasets(session, project)
        chosen = [each for each in datasets if each.name == given.get("dataset")]
        return render_template(
            "review/browsing/browse.html",
            labels=counts.labels_in_dataset(session, viewer, chosen[0])
            if chosen
            else counts.labels_in_project(session, viewer),
            plausible=counts.count_up_to_most(session, counts.plausible_in(viewer, chosen or datasets))
            if project.ensemble_id and not kind_of(project).predicts_classes
            else None,
            given=given,
            problem=problem,
            datasets=datasets,
            members=list_members(session, project),
            states={
                state: title
                for state, title in STATES.items()
                if state != "bad_exposure" or kind_of(project).survey
            },
        )


@pages.get("/candidates")
@allow("scanner")
def candidates(project: Project) -> ResponseReturnValue:
    with home().db.read() as session:
        return render_template(
            "review/browsing/candidates.html", datasets=observed_datasets(session, project)
        )


@pages.get("/items/<int:item_id>")
@allow("scanner")
def item(project: Project, item_id: int) -> ResponseReturnValue:
    with home().db.read() as session:
        return render_template(
            "review/browsing/item.html", details=details_of(session, viewer_of(project), item_id)
        )


@pages.get("/items/<int:item_id>/like")
@allow("scanner")
def like(project: Project, item_id: int) -> ResponseReturnValue:
    with home().db.read() as session:
        return render_template(
            "review/browsing/like.html", details=details_of(session, viewer_of(project), item_id)
        )
