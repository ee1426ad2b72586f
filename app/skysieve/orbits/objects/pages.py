from typing import Any

from apiflask import APIBlueprint
from flask import flash, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from skysieve.campaigns.drawing import describe
from skysieve.campaigns.models import Campaign
from skysieve.items.models import Dataset
from skysieve.items.services import list_datasets
from skysieve.jobs.services import active_jobs
from skysieve.orbits.objects import using
from skysieve.orbits.objects.requests import NUMBERS, Selection, Wanted
from skysieve.orbits.objects.rows import ObjectRow, points_of, rows_at
from skysieve.orbits.objects.selecting import select_for
from skysieve.orbits.stored import check_holds_orbits
from skysieve.projects.models import Project
from skysieve.review.visitor import viewer_of
from skysieve.web.access import allow, home
from skysieve.web.failures import flashing_refusals
from skysieve.web.forms import filled_fields

pages = APIBlueprint("objects", __name__, url_prefix="/projects/<project>/objects", enable_openapi=False)
pages.add_app_template_global(lambda: NUMBERS, "orbit_headings")

_ON_A_DATASETS_PAGE = 12


@pages.before_request
def _only_for_orbits() -> None:
    check_holds_orbits(g.project)


@pages.app_template_global()
def closest_objects(dataset: Dataset) -> list[ObjectRow]:
    selected = select_for(home(), viewer_of(g.project), Selection(dataset=dataset.name))
    with home().db.read() as session:
        return rows_at(session, g.project, selected, selected.between(0, _ON_A_DATASETS_PAGE))


@pages.get("")
@allow("scanner")
def objects(project: Project) -> ResponseReturnValue:
    shown: dict[str, Any] = {}
    with flashing_refusals():
        wanted = Wanted.model_validate({"limit": 50} | _asked())
        if "download" in request.args:
            return redirect(url_for("object_api.export", project=project.name, **wanted.given()))
        selected, start = select_for(home(), viewer_of(project), wanted), int(wanted.cursor)
        with home().db.read() as session:
            rows = rows_at(session, project, selected, selected.between(start, start + wanted.limit))
        shown = {"wanted": wanted, "selected": selected, "rows": rows, "points": points_of(selected)}
    with home().db.read() as session:
        return render_template(
            "orbits/objects.html",
            datasets=list_datasets(session, project),
            jobs=active_jobs(session, project, "tabulate"),
            **shown,
        )


@pages.post("/sets")
@allow("lead")
def make_set(project: Project) -> ResponseReturnValue:
    wanted = using.SetOfObjects.model_validate({**filled_fields(), "selection": _asked()})
    with home().db.write() as session:
        using.queue_set(session, project, wanted)
    return redirect(url_for("orbits.sets", project=project.name))


@pages.post("/campaigns")
@allow("lead")
def draw_campaign(project: Project) -> ResponseReturnValue:
    wanted = using.CampaignOfObjects.model_validate({**filled_fields(), "selection": _asked()})
    if isinstance(made := using.draw_campaign(home(), project, wanted), Campaign):
        flash(describe(made), "success")
    return redirect(url_for("campaigns.campaigns", project=project.name))


def _asked() -> dict[str, Any]:
    return {name: value for name, value in request.args.items() if value.strip() and name != "download"}
