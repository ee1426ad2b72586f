import math

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from pydantic import ValidationError

from skysieve.campaigns.pools import Pool
from skysieve.campaigns.requests import CampaignRequest
from skysieve.core.errors import Refused
from skysieve.core.validation import explain
from skysieve.items.services import get_dataset
from skysieve.items.synthetic import observed_datasets
from skysieve.jobs.services import recent_jobs
from skysieve.kinds.registry import kind_of
from skysieve.labels.census import census_of_project
from skysieve.projects.models import Project
from skysieve.review.dashboard import figures
from skysieve.review.dashboard.errors import errors_in
from skysieve.web.access import allow, home

pages = Blueprint("dashboard", __name__, url_prefix="/projects/<project>/dashboard")

_NIGHTS, _JOBS = 14, 6


@pages.get("")
@allow("lead")
def dashboard(project: Project) -> ResponseReturnValue:
    if own := kind_of(project).dashboard:
        return redirect(url_for(own, project=project.name))
    with home().db.read() as session:
        nights = figures.funnels(session, project, observed_datasets(session, project)[:_NIGHTS])
        measured = [each.dataset for each in nights if each.completeness]
        return render_template(
            "review/dashboard/dashboard.html",
            nights=nights,
            errors={dataset: errors_in(session, project, dataset) for dataset in measured},
            drift=figures.drift(nights),
            classes=census_of_project(session, project),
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
            "review/dashboard/night.html",
            night=figures.funnels(session, project, [dataset])[0],
            synthetic=dataset not in observed_datasets(session, project),
            errors=errors_in(session, project, dataset),
            campaigns=figures.campaign_rates(session, project, dataset),
        )


@pages.get("/bands")
@allow("lead")
def bands(project: Project) -> ResponseReturnValue:
    """A part of the campaign form: what there is to draw from."""
    fields = {
        **{name: value for name, value in request.args.items() if value},
        "datasets": request.args.getlist("datasets"),
        "size": 1,
        "seed": 0,
    }
    try:
        wanted = CampaignRequest.model_validate(fields)
    except ValidationError as error:
        raise Refused(explain(error)) from None
    with home().db.read() as session:
        pool = Pool(session, project, wanted)
        preview = pool.preview()
    digits = [math.log1p(count) for count in preview.histogram]
    strategy = wanted.settled(by_confidence=pool.by_confidence).strategy
    return render_template(
        "review/dashboard/bands.html", preview=preview, digits=digits, pool=pool, strategy=strategy
    )
