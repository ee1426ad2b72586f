import math

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from pydantic import ValidationError

from skysieve.campaigns.pools import Pool
from skysieve.campaigns.requests import CampaignRequest
from skysieve.dashboard import figures
from skysieve.dashboard.assessing import queue_assessment
from skysieve.dashboard.recovery import find_recovery
from skysieve.errors import Refused
from skysieve.items.services import get_dataset, list_datasets
from skysieve.jobs.services import active_jobs, recent_jobs
from skysieve.kinds.implanting import find_measure
from skysieve.projects.models import Project
from skysieve.validation import explain
from skysieve.web.access import allow, home
from skysieve.web.failures import flashing_refusals

pages = Blueprint("dashboard", __name__, url_prefix="/projects/<project>/dashboard")

_NIGHTS, _JOBS = 14, 6


@pages.get("")
@allow("lead")
def dashboard(project: Project) -> ResponseReturnValue:
    with home().db.read() as session:
        nights = figures.nights(session, project, list_datasets(session, project)[:_NIGHTS])
        return render_template(
            "dashboard/dashboard.html",
            nights=nights,
            drift=figures.drift(nights),
            classes=figures.labels_by_class(session, project),
            campaigns=figures.campaign_rates(session, project),
            completeness=figures.completeness_by_version(session, project),
            jobs=recent_jobs(session, project, _JOBS),
        )


@pages.get("/nights/<name>")
@allow("lead")
def night(project: Project, name: str) -> ResponseReturnValue:
    with home().db.read() as session:
        dataset = get_dataset(session, project, name)
        return render_template(
            "dashboard/night.html",
            night=figures.nights(session, project, [dataset])[0],
            campaigns=figures.campaign_rates(session, project, dataset),
            recovery=find_recovery(session, dataset),
            can_implant=bool(project.ensemble_id and find_measure(project)),
            jobs=[
                j for j in active_jobs(session, project, "assess") if j.arguments["dataset_id"] == dataset.id
            ],
        )


@pages.post("/nights/<name>")
@allow("lead")
def assess(project: Project, name: str) -> ResponseReturnValue:
    with flashing_refusals(), home().db.write() as session:
        queue_assessment(session, project, get_dataset(session, project, name))
    return redirect(url_for(".night", project=project.name, name=name))


@pages.get("/bands")
@allow("lead")
def bands(project: Project) -> ResponseReturnValue:
    """A part of the campaign form: what there is to draw from."""
    fields = {**request.args.to_dict(), "datasets": request.args.getlist("datasets"), "size": 1, "seed": 0}
    try:
        wanted = CampaignRequest.model_validate(fields)
    except ValidationError as error:
        raise Refused(explain(error)) from None
    with home().db.read() as session:
        preview = Pool(session, project, wanted).preview()
    digits = [math.log1p(count) for count in preview.histogram]
    return render_template("dashboard/bands.html", preview=preview, digits=digits, wanted=wanted)
