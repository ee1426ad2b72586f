from typing import Any

from apiflask import APIBlueprint
from pydantic import Field

from skysieve.dashboard import figures
from skysieve.dashboard.assessing import queue_assessment
from skysieve.items.services import get_dataset
from skysieve.jobs.api import JobOut
from skysieve.jobs.models import Job
from skysieve.projects.models import Project
from skysieve.web.access import allow, home
from skysieve.web.schemas import Body, Id

api = APIBlueprint("dashboard_api", __name__, tag="Datasets")


class EstimateOut(Body):
    value: float
    low: float = Field(description="With `high`, a 95% interval.")
    high: float


class RatesOut(Body):
    campaign_id: Id
    version: int
    sample: int
    precision: EstimateOut
    false_positive_rate: EstimateOut


class QualityOut(Body):
    version: int | None
    raw: int
    screened: int | None
    plausible: int
    kept: int
    completeness: EstimateOut | None
    campaigns: list[RatesOut]


@api.get("/projects/<project>/datasets/<dataset>/quality")
@api.output(QualityOut)
@allow("lead")
def quality(project: Project, dataset: str) -> dict[str, Any]:
    """Get a dataset's funnel, completeness and estimated rates"""
    with home().db.read() as session:
        found = get_dataset(session, project, dataset)
        (night,) = figures.nights(session, project, [found])
        campaigns = [
            {
                "campaign_id": each.campaign.id,
                "version": each.version,
                "sample": each.sample,
                **vars(each.rates),
            }
            for each in figures.campaign_rates(session, project, found)
        ]
    funnel = {
        name: getattr(night, name) for name in ("version", "screened", "plausible", "kept", "completeness")
    }
    return {**funnel, "raw": found.size, "campaigns": campaigns}


@api.post("/projects/<project>/datasets/<dataset>/completeness")
@api.output(JobOut, status_code=202)
@allow("lead")
def assess(project: Project, dataset: str) -> Job:
    """Measure completeness by implanting into a dataset's own items"""
    with home().db.write() as session:
        return queue_assessment(session, project, get_dataset(session, project, dataset))
