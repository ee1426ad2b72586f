from typing import Any

from apiflask import APIBlueprint
from pydantic import Field

from skysieve.campaigns.pools import Pool
from skysieve.campaigns.requests import CampaignRequest
from skysieve.items.services import get_dataset
from skysieve.labels.census import census_of_project
from skysieve.projects.models import Project
from skysieve.review.dashboard import figures
from skysieve.review.dashboard.errors import errors_in
from skysieve.web.access import allow, home
from skysieve.web.schemas import Body, Id

api = APIBlueprint("dashboard_api", __name__, tag="Datasets")


class EstimateOut(Body):
    value: float
    low: float = Field(description="With `high`, a 95% interval.")
    high: float


class ShareOut(EstimateOut):
    hits: int
    total: int


class SideOut(Body):
    size: int
    keepers: int = Field(description="Those labelled as what the project is looking for.")
    junk: int = Field(description="Those labelled as anything else.")


class RatesOut(Body):
    campaign_id: Id
    version: int
    sample: int = Field(description="The plausible items, drawn by chance, that have been answered.")
    unanswered: int = Field(description="Those that have not. They are taken to be like the rest.")
    precision: EstimateOut
    false_positive_rate: EstimateOut


class QualityOut(Body):
    version: int | None
    raw: int
    screened: int | None
    plausible: int
    kept: int
    margin: float | None = Field(description="The mean log-odds from the threshold, which shows drift.")
    completeness: ShareOut | None = Field(description="The implants that passed.")
    passed: SideOut
    rejected: SideOut
    false_positive_rate: ShareOut | None = Field(description="From all its labels, where they can give it.")
    miss_rate: ShareOut | None = Field(description="Likewise.")
    contradicted: bool = Field(description="Clearly fewer labelled keepers passed than implants did.")
    campaigns: list[RatesOut]


class ClassOut(Body):
    words: list[str] = Field(description="Empty for the items that are in dispute.")
    count: int
    estimated: bool = Field(description="The count is scaled up from a sample, and is good to about 5%.")


class OverviewOut(Body):
    labels_by_class: list[ClassOut]
    completeness_by_version: dict[str, ShareOut]
    campaigns: list[RatesOut]


class PreviewOut(Body):
    bands: dict[str, int]
    histogram: list[int] = Field(description="By twentieths of a scale that puts the threshold at 0.5.")
    estimated: list[str] = Field(description="The bands whose counts are scaled up from a sample.")


@api.get("/projects/<project>/quality")
@api.output(OverviewOut)
@allow("lead")
def overview(project: Project) -> dict[str, Any]:
    """Get a project's labels by class, and its rates by version"""
    with home().db.read() as session:
        classes = census_of_project(session, project)
        completeness = figures.completeness_by_version(session, project)
        return {
            "labels_by_class": [
                {"words": sorted(words), "count": count, "estimated": words in classes.estimated}
                for words, count in classes.counts.items()
            ],
            "completeness_by_version": {str(version): found for version, found in completeness.items()},
            "campaigns": _rates(figures.campaign_rates(session, project)),
        }


@api.get("/projects/<project>/datasets/<dataset>/quality")
@api.output(QualityOut)
@allow("lead")
def quality(project: Project, dataset: str) -> dict[str, Any]:
    """Get a dataset's funnel, completeness, and rates of false positives and misses"""
    with home().db.read() as session:
        found = get_dataset(session, project, dataset)
        (funnel,) = figures.funnels(session, project, [found])
        campaigns = _rates(figures.campaign_rates(session, project, found))
        errors = errors_in(session, project, found)
    return QualityOut.fields_of(
        funnel,
        raw=found.size,
        campaigns=campaigns,
        false_positive_rate=errors.false_positive_rate,
        miss_rate=errors.miss_rate,
        contradicted=errors.counts.contradicts(funnel.completeness),
        **errors.counts._asdict(),
    )


@api.post("/projects/<project>/campaigns/preview")
@api.input(CampaignRequest)
@api.output(PreviewOut)
@api.doc(tags=["Campaigns"])
@allow("lead")
def preview(project: Project, json_data: CampaignRequest) -> dict[str, Any]:
    """Count what a campaign would draw from"""
    with home().db.read() as session:
        return Pool(session, project, json_data).preview()._asdict()


def _rates(campaigns: list[figures.CampaignRates]) -> list[dict[str, Any]]:
    return [RatesOut.fields_of(each, campaign_id=each.campaign.id, **vars(each.rates)) for each in campaigns]
