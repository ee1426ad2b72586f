from typing import Any

from apiflask import APIBlueprint, FileSchema
from flask import Response, g
from pydantic import Field

from skysieve.campaigns.api import DrawnOut, drawn
from skysieve.jobs.api import JobOut
from skysieve.jobs.models import Job
from skysieve.orbits.objects import using
from skysieve.orbits.objects.requests import Selection, Wanted
from skysieve.orbits.objects.rows import ObjectRow, objects_table, rows_at
from skysieve.orbits.objects.selecting import select_for
from skysieve.orbits.stored import check_holds_orbits
from skysieve.projects.models import Project
from skysieve.review.visitor import viewer_of
from skysieve.web.access import allow, home
from skysieve.web.downloads import download
from skysieve.web.schemas import Page

api = APIBlueprint("object_api", __name__, tag="Objects")


class ObjectPage(Page[ObjectRow]):
    total: int
    complete: bool = Field(description="False while a job has yet to list some objects, or their new scores.")


@api.before_request
def _only_for_orbits() -> None:
    check_holds_orbits(g.project)


@api.get("/projects/<project>/objects")
@api.input(Wanted, location="query")
@api.output(ObjectPage)
@allow("scanner")
def objects(project: Project, query_data: Wanted) -> dict[str, Any]:
    """Find objects by any name, and sort or filter them by any column"""
    selected, start = select_for(home(), viewer_of(project), query_data), int(query_data.cursor)
    stop = start + query_data.limit
    with home().db.read() as session:
        rows = rows_at(session, project, selected, selected.between(start, stop))
    following = stop if stop < selected.total else None
    return {"results": rows, "next_cursor": following, "total": selected.total, "complete": selected.complete}


@api.get("/projects/<project>/objects.csv")
@api.input(Selection, location="query")
@api.output(FileSchema(), content_type="text/csv")
@allow("lead")
def export(project: Project, query_data: Selection) -> Response:
    """Download a selection of objects"""
    return download(objects_table(home(), project, query_data), "objects.csv")


@api.post("/projects/<project>/objects/sets")
@api.input(using.SetOfObjects)
@api.output(JobOut, status_code=202)
@allow("lead")
def make_set(project: Project, json_data: using.SetOfObjects) -> Job:
    """Make a label set of a selection of objects"""
    with home().db.write() as session:
        return using.queue_set(session, project, json_data)


@api.post("/projects/<project>/objects/campaigns")
@api.input(using.CampaignOfObjects)
@api.output(DrawnOut, status_code=201)
@allow("lead")
def draw_campaign(project: Project, json_data: using.CampaignOfObjects) -> Any:
    """Make a campaign of the first unlabelled objects of a selection"""
    return drawn(using.draw_campaign(home(), project, json_data))
