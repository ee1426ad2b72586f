from typing import Any

from apiflask import APIBlueprint
from pydantic import Field

from skysieve.pictures.overview import COUNTED, SURE, overview_of
from skysieve.projects.models import Project
from skysieve.review.dashboard.api import ShareOut
from skysieve.web.access import allow, home
from skysieve.web.schemas import Body

api = APIBlueprint("picture_api", __name__, tag="Ensembles")


class ClassCountsOut(Body):
    name: str
    labelled: int
    predicted: int = Field(description="The unlabelled items that are predicted to have it.")
    sure: int = Field(description=f"Those of them with a confidence of {SURE} or more.")


class PredictionsOut(Body):
    version: int
    scored: int = Field(description=f"The items that are counted: the latest {COUNTED:,} at most.")
    classes: list[ClassCountsOut]
    accuracy: ShareOut | None = Field(description="By cross-validation, for a version that was trained here.")
    advice: str | None = Field(description="Whether more labels would help.")
    learning_curve: dict[str, Any] | None
    agreement: ShareOut | None = Field(description="With the labels, for a version that came from elsewhere.")


@api.get("/projects/<project>/predictions")
@api.output(PredictionsOut)
@allow("lead")
def predictions(project: Project) -> dict[str, Any]:
    """Count the predictions by class, and say how accurate they are"""
    with home().db.read() as session:
        return overview_of(session, project)._asdict()
