from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, Literal, Self

import sqlalchemy as sa
from apiflask import APIBlueprint, FileSchema
from flask import Response
from pydantic import AwareDatetime, Field, model_validator
from sqlalchemy.orm import Session

from skysieve.accounts.visitor import me
from skysieve.campaigns.drawing import request_campaign
from skysieve.campaigns.handout import hand_out, release
from skysieve.campaigns.models import Campaign, Draw
from skysieve.campaigns.requests import MAX_SIZE, CampaignOptions
from skysieve.campaigns.services import export_draws, get_campaign, progress_by_band, set_closed
from skysieve.core.errors import Rejection
from skysieve.ensembles.lookalikes import in_order_of_likeness
from skysieve.jobs.models import Job
from skysieve.projects.models import Project
from skysieve.review.browsing import campaigning
from skysieve.review.browsing.filters import Filter
from skysieve.review.visitor import viewer_of
from skysieve.transfer.imports.named_rows import rows_for
from skysieve.web.access import allow, home
from skysieve.web.downloads import download
from skysieve.web.schemas import Body, Id, Page, Paging, RejectionOut, Text

api = APIBlueprint("campaign_api", __name__, tag="Campaigns")


class CampaignOut(Body):
    id: Id
    datasets: list[str]
    size: int
    done: int = Field(description="The items that need no more votes.")
    votes: int = Field(description="How many people label each item.")
    votes_wanted: int = Field(description="How many of `size` times `votes` are still to come.")
    closed: bool
    created_at: datetime


class CampaignPage(Page[CampaignOut]):
    pass


class CampaignIn(CampaignOptions):
    datasets: list[Text] = Field(default=[], max_length=1000, description="With a list, those that hold it.")
    size: int | None = Field(default=None, ge=1, le=MAX_SIZE, description="With a list, all of it.")
    item_ids: list[Id] | None = Field(default=None, max_length=MAX_SIZE, description="Draw only from these.")
    names: list[Text] | None = Field(default=None, max_length=MAX_SIZE, description="Or from these.")
    filter: Filter | None = Field(default=None, description="Or from what this filter of Browse finds.")

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        lists = sum(each is not None for each in (self.item_ids, self.names, self.filter))
        if lists > 1 or not (lists or (self.datasets and self.size)):
            raise ValueError("give datasets and a size, or one of item_ids, names and filter")
        return self


class DrawnOut(Body):
    campaign: CampaignOut | None = Field(description="Null when the datasets must be scored first.")
    job_id: Id | None = Field(description="The job that then scores them and draws the campaign.")
    rejections: list[RejectionOut] = Field(description="The first of the `names` that mean no one item.")


class CampaignChange(Body):
    closed: bool


class DrawOut(Body):
    item_id: Id
    name: str
    band: str
    chance: float | None = Field(description="Its chance of being drawn; null where it was chosen.")


class DrawPage(Page[DrawOut]):
    pass


class LeasesIn(Body):
    count: int = Field(default=40, ge=1, le=300, description="How many to hold, with those already held.")
    order: Literal["queue", "likeness"] = "queue"


class ReleaseIn(Body):
    until: AwareDatetime = Field(description="As the last call for leases gave it.")


class LeasedItem(Body):
    item_id: Id
    name: str


class LeasesOut(Body):
    items: list[LeasedItem]
    votes_asked: int
    votes_wanted: int
    closed: bool
    until: datetime | None = Field(description="When the leases end.")
    skipped: int = Field(description="When there are no items: how many are left that you skipped.")
    held_by_others: int = Field(description="When there are no items: how many others are holding.")


@api.get("/projects/<project>/campaigns")
@api.input(Paging, location="query")
@api.output(CampaignPage)
@allow("scanner")
def campaigns(project: Project, query_data: Paging) -> dict[str, Any]:
    """List campaigns"""
    query = query_data.narrow(sa.select(Campaign).where(Campaign.project_id == project.id), Campaign.id)
    with home().db.read() as session:
        return query_data.page(session.scalars(query), lambda found: _shape(session, found))


@api.post("/projects/<project>/campaigns")
@api.input(CampaignIn)
@api.output(DrawnOut, status_code=201)
@allow("lead")
def create(project: Project, json_data: CampaignIn) -> dict[str, object]:
    """Draw a campaign"""
    item_ids, rejections = None if json_data.item_ids is None else [*map(int, json_data.item_ids)], []
    with home().db.read() as session:
        if json_data.names is not None:
            item_ids, unknown = campaigning.named_items(
                session, project, json_data.datasets, rows_for(json_data.names)
            )
            rejections = unknown[:1000]
        elif json_data.filter:
            item_ids = campaigning.filtered_items(session, viewer_of(project), json_data.filter)
        fields = json_data.model_dump(exclude={"item_ids", "names", "filter"})
        wanted = campaigning.request_for(session, project, fields, item_ids)
    return drawn(request_campaign(home(), project, wanted), rejections)


def drawn(made: Campaign | Job, rejections: Sequence[Rejection] = ()) -> dict[str, object]:
    if not isinstance(made, Campaign):
        return {"campaign": None, "job_id": made.id, "rejections": rejections}
    with home().db.read() as session:
        return {"campaign": _shape(session, made), "job_id": None, "rejections": rejections}


@api.get("/projects/<project>/campaigns/<int:campaign_id>")
@api.output(CampaignOut)
@allow("scanner")
def campaign(project: Project, campaign_id: int) -> dict[str, object]:
    """Get a campaign"""
    with home().db.read() as session:
        return _shape(session, get_campaign(session, project, campaign_id))


@api.patch("/projects/<project>/campaigns/<int:campaign_id>")
@api.input(CampaignChange)
@api.output(CampaignOut)
@allow("lead")
def change(project: Project, campaign_id: int, json_data: CampaignChange) -> dict[str, object]:
    """Close or reopen a campaign"""
    with home().db.write() as session:
        set_closed(session, project, campaign_id, json_data.closed)
        return _shape(session, get_campaign(session, project, campaign_id))


@api.get("/projects/<project>/campaigns/<int:campaign_id>/draws")
@api.input(Paging, location="query")
@api.output(DrawPage)
@allow("lead")
def draws(project: Project, campaign_id: int, query_data: Paging) -> dict[str, Any]:
    """List a campaign's items, with their bands"""
    with home().db.read() as session:
        query = sa.select(Draw).where(Draw.campaign_id == get_campaign(session, project, campaign_id).id)
        rows = session.scalars(query_data.narrow(query, Draw.position + 1))
        return query_data.page(rows, id_of=lambda draw: draw.position + 1)


@api.get("/projects/<project>/campaigns/<int:campaign_id>/draws.csv")
@api.output(FileSchema(), content_type="text/csv")
@allow("lead")
def draws_table(project: Project, campaign_id: int) -> Response:
    """Export a campaign's items, with their bands"""
    with home().db.read() as session:
        table = export_draws(session, get_campaign(session, project, campaign_id))
    return download(table, f"campaign-{campaign_id}.csv")


@api.post("/projects/<project>/campaigns/<int:campaign_id>/leases")
@api.input(LeasesIn)
@api.output(LeasesOut)
@allow("scanner")
def lease(project: Project, campaign_id: int, json_data: LeasesIn) -> dict[str, object]:
    """Take the next items to label

    They are kept for you for three minutes, and each call renews them.
    """
    with home().db.write() as session:
        handout = hand_out(session, get_campaign(session, project, campaign_id), me(), json_data.count)
    with home().db.read() as session:
        names = viewer_of(project).as_scanner().names(session, handout.items)
    items = {item.item_id: item._replace(name=name) for item, name in zip(handout.items, names, strict=True)}
    order = in_order_of_likeness(home(), project, list(items)) if json_data.order == "likeness" else items
    until = handout.until and handout.until.replace(tzinfo=UTC)
    return {**handout._asdict(), "until": until, "items": [items[item_id]._asdict() for item_id in order]}


@api.post("/projects/<project>/campaigns/<int:campaign_id>/leases/release")
@api.input(ReleaseIn)
@api.output({}, status_code=204)
@allow("scanner")
def give_back(project: Project, campaign_id: int, json_data: ReleaseIn) -> str:
    """Give back the items that you hold"""
    with home().db.write() as session:
        release(
            session, get_campaign(session, project, campaign_id), me(), json_data.until.replace(tzinfo=None)
        )
    return ""


def _shape(session: Session, found: Campaign) -> dict[str, object]:
    bands = progress_by_band(session, found).values()
    return {
        **{name: getattr(found, name) for name in ("id", "size", "votes", "closed")},
        "datasets": [dataset.name for dataset in found.datasets],
        "done": sum(band.done for band in bands),
        "votes_wanted": sum(band.votes_wanted for band in bands),
        "created_at": found.created_at.replace(tzinfo=UTC),
    }
