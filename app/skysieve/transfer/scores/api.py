from typing import Any

from apiflask import APIBlueprint
from apiflask.fields import UploadFile
from pydantic import Field

from skysieve.projects.models import Project
from skysieve.transfer.scores.services import import_scores
from skysieve.web.access import allow, home
from skysieve.web.schemas import Body, RejectionOut, Text

api = APIBlueprint("score_api", __name__, tag="Ensembles")

_LISTED = 1000


class ScoresIn(Body):
    scores: UploadFile = Field(description="A table of `name`, and `p_CLASS` for each class or else `score`.")
    model: Text = Field(description="What to call the model that made them.")
    dataset: Text | None = Field(default=None, description="Look the names up in this dataset alone.")


class ScoresOut(Body):
    version: int
    scored: int
    unscored: int = Field(description="The other items of the datasets that the table speaks of.")
    rejected: int
    rejections: list[RejectionOut] = Field(description=f"The first {_LISTED:,}.")


@api.post("/projects/<project>/ensembles/scores")
@api.input(ScoresIn, location="files")
@api.output(ScoresOut, status_code=201)
@allow("lead")
def import_table(project: Project, files_data: ScoresIn) -> dict[str, Any]:
    """Make a version from scores that were made elsewhere, and make it current"""
    imported = import_scores(home(), project, files_data.scores.stream, files_data.model, files_data.dataset)
    rejections = imported.rejections[:_LISTED]
    return ScoresOut.fields_of(imported, rejected=len(imported.rejections), rejections=rejections)
