from collections.abc import Collection
from typing import Any

from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from pydantic import TypeAdapter
from sqlalchemy.orm import Session

from skysieve.accounts.visitor import me
from skysieve.campaigns import services
from skysieve.campaigns.drawing import describe, request_campaign
from skysieve.campaigns.handout import has_work_for
from skysieve.campaigns.models import Campaign
from skysieve.campaigns.requests import CampaignRequest
from skysieve.items.services import list_datasets
from skysieve.items.synthetic import observed_datasets
from skysieve.jobs.services import active_jobs
from skysieve.projects.models import Project
from skysieve.projects.visitor import my_roles
from skysieve.projects.vocabulary import classes_of
from skysieve.review.browsing import campaigning
from skysieve.review.browsing.filters import Filter
from skysieve.review.visitor import viewer_of
from skysieve.transfer.imports.named_rows import left_out, read_named_table
from skysieve.web.access import allow, home
from skysieve.web.failures import flashing_refusals
from skysieve.web.forms import filled_fields
from skysieve.web.schemas import Id

pages = Blueprint("campaigns", __name__)

_PAGE = 20


@pages.get("/projects/<project>/campaigns")
@pages.get("/projects/<project>/campaigns/before/<int:before>")
@allow("scanner")
def campaigns(project: Project, before: int | None = None) -> ResponseReturnValue:
    with home().db.read() as session:
        found = services.list_campaigns(session, project, _PAGE + 1, before)
        return render_template(
            "campaigns/campaigns.html",
            campaigns={each: services.progress_by_band(session, each) for each in found[:_PAGE]},
            damaged=services.count_damaged_draws(session, project),
            older=found[_PAGE - 1].id if len(found) > _PAGE else None,
            datasets=list_datasets(session, project),
            latest=next((each.name for each in observed_datasets(session, project)), None),
            classes=classes_of(project.taxonomy),
            defaults=CampaignRequest.model_fields,
            jobs=active_jobs(session, project, "draw"),
        )


@pages.post("/projects/<project>/campaigns")
@allow("lead")
def create(project: Project) -> ResponseReturnValue:
    fields: dict[str, Any] = {**filled_fields(), "datasets": request.form.getlist("datasets")}
    with flashing_refusals():
        with home().db.read() as session:
            item_ids = _listed(session, project, fields.pop("marked", None), fields.pop("filter", None))
            wanted = campaigning.request_for(session, project, fields, item_ids)
        if isinstance(made := request_campaign(home(), project, wanted), Campaign):
            flash(describe(made), "success")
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
    return _open_newest(my_roles())


@pages.get("/projects/<project>/label")
@allow("scanner")
def label_in(project: Project) -> ResponseReturnValue:
    return _open_newest([project])


@pages.get("/projects/<project>/campaigns/<int:campaign_id>/label")
@allow("scanner")
def label(project: Project, campaign_id: int) -> ResponseReturnValue:
    with home().db.read() as session:
        campaign = services.get_campaign(session, project, campaign_id)
    return render_template("campaigns/label.html", campaign=campaign)


@pages.get("/projects/<project>/campaigns/<int:campaign_id>/grid")
@allow("scanner")
def grid(project: Project, campaign_id: int) -> ResponseReturnValue:
    with home().db.read() as session:
        campaign = services.get_campaign(session, project, campaign_id)
    return render_template("campaigns/grid.html", campaign=campaign)


def _listed(session: Session, project: Project, marked: Any, browsed: Any) -> list[int] | None:
    """The items of the form's table, or else those that were marked in Browse, or that its filter finds."""
    if table := request.files.get("items"):
        rows = read_named_table(table.stream).rows
        item_ids, unknown = campaigning.named_items(session, project, request.form.getlist("datasets"), rows)
        if unknown:
            flash(
                left_out(unknown),
                "warning",
            )
        return item_ids
    if marked:
        return [*map(int, TypeAdapter(list[Id]).validate_python(marked.split(",")))]
    return (
        campaigning.filtered_items(session, viewer_of(project), Filter.model_validate_json(browsed))
        if browsed
        else None
    )


def _open_newest(projects: Collection[Project]) -> ResponseReturnValue:
    """The newest open campaign with work for this scanner, or else the newest, which says why it has none."""
    with home().db.read() as session:
        found = services.open_campaigns(session, projects)
        if not found:
            return render_template("campaigns/nothing.html")
        campaign = next((each for each in found if has_work_for(session, each, me())), found[0])
    project = next(project for project in projects if project.id == campaign.project_id)
    return redirect(url_for(".label", project=project.name, campaign_id=campaign.id))
