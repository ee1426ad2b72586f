from typing import Any

from apiflask import APIBlueprint
from pydantic import Field

from skysieve.jobs.api import JobOut
from skysieve.jobs.models import Job
from skysieve.projects.models import Project
from skysieve.review.suspects import services
from skysieve.web.access import allow, home
from skysieve.web.schemas import Body, Id

api = APIBlueprint("suspect_api", __name__, tag="Labels")


class SuspectOut(Body):
    item_id: Id
    name: str
    word: str
    doubt: float = Field(description="The chance that the word is wrong, by a model that did not see it.")


class SuspectsOut(Body):
    results: list[SuspectOut]


class ReviewIn(Body):
    size: int = Field(ge=1, le=services.KEPT)


class ReviewOut(Body):
    campaign_id: Id
    size: int


@api.post("/projects/<project>/suspects")
@api.output(JobOut, status_code=202)
@allow("lead")
def rank(project: Project) -> Job:
    """Rank the labels by doubt"""
    with home().db.write() as session:
        return services.queue_ranking(session, project)


@api.get("/projects/<project>/suspects")
@api.output(SuspectsOut)
@allow("lead")
def suspects(project: Project) -> dict[str, Any]:
    """List the 1,000 most doubted labels of the last ranking"""
    with home().db.read() as session:
        return {"results": [each._asdict() for each in services.list_suspects(session, project)]}


@api.post("/projects/<project>/suspects/review")
@api.input(ReviewIn)
@api.output(ReviewOut, status_code=201)
@allow("lead")
def review(project: Project, json_data: ReviewIn) -> dict[str, int]:
    """Send the most doubted labels for review, as a campaign"""
    campaign = services.send_for_review(home(), project, json_data.size)
    return {"campaign_id": campaign.id, "size": campaign.size}
