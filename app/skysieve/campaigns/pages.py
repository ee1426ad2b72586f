from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from skysieve.campaigns import services
from skysieve.campaigns.drawing import CampaignRequest, create_campaign, describe, needs_scoring
from skysieve.items.services import list_datasets
from skysieve.jobs.services import active_jobs, queue
from skysieve.projects.models import Project
from skysieve.web.access import allow, home, my_roles
from skysieve.web.failures import flashing_refusals
from skysieve.web.forms import filled_fields

pages = Blueprint("campaigns", __name__)


@pages.get("/projects/<project>/campaigns")
@allow("scanner")
def campaigns(project: Project) -> ResponseReturnValue:
    with home().db.read() as session:
        return render_template(
            "campaigns/campaigns.html",
            campaigns={
                c: services.tally_by_band(session, c) for c in services.list_campaigns(session, project)
            },
            datasets=list_datasets(session, project),
            defaults=CampaignRequest.model_fields,
            jobs=active_jobs(session, project, "draw"),
        )


@pages.post("/projects/<project>/campaigns")
@allow("lead")
def create(project: Project) -> ResponseReturnValue:
    with flashing_refusals():
        wanted = CampaignRequest.model_validate(
            {**filled_fields(), "datasets": request.form.getlist("datasets")}
        )
        with home().db.write() as session:
            if slow := needs_scoring(session, project, wanted):
                queue(session, project, "draw", "Draw a campaign", **wanted.model_dump())
        if not slow:
            flash(describe(create_campaign(home(), project, wanted, lambda *_: None)), "success")
    return redirect(url_for(".campaigns", project=project.name))


@pages.post("/projects/<project>/campaigns/<int:campaign_id>/<any(close,reopen):change>")
@allow("lead")
def close(project: Project, campaign_id: int, change: str) -> ResponseReturnValue:
    with home().db.write() as session:
        services.set_closed(session, project, campaign_id, change == "close")
    return redirect(url_for(".campaigns", project=project.name))


@pages.get("/label")
@allow("user")
def label_newest() -> ResponseReturnValue:
    projects = {project.id: project for project in my_roles()}
    with home().db.read() as session:
        found = services.open_campaigns(session, projects.values())
    if not found:
        return render_template("campaigns/nothing.html")
    return redirect(url_for(".label", project=projects[found[0].project_id].name, campaign_id=found[0].id))


@pages.get("/projects/<project>/campaigns/<int:campaign_id>/label")
@allow("scanner")
def label(project: Project, campaign_id: int) -> ResponseReturnValue:
    with home().db.read() as session:
        campaign = services.get_campaign(session, project, campaign_id)
    return render_template("campaigns/label.html", campaign=campaign)
