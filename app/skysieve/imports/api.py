from apiflask import APIBlueprint
from apiflask.fields import UploadFile
from pydantic import BaseModel, Field

from skysieve.imports.services import Upload, import_upload
from skysieve.items.sources import read_streams
from skysieve.kinds import kind_of
from skysieve.labels.api import LabelReportOut
from skysieve.projects.models import Project
from skysieve.web.access import allow, home, me
from skysieve.web.schemas import Body, RejectionOut

api = APIBlueprint("import_api", __name__, tag="Items")


class UploadIn(BaseModel):
    files: list[UploadFile] | None = Field(
        default=None, description="Images, metadata files or archives of them."
    )
    labels: UploadFile | None = Field(default=None, description="A table of labels for the dataset's items.")


class UploadOut(Body):
    new: int
    known: int
    rejected: int
    rejections: list[RejectionOut]
    labels: LabelReportOut | None


@api.post("/projects/<project>/datasets/<dataset>/items")
@api.input(UploadIn, location="files")
@api.output(UploadOut)
@allow("lead")
def upload(project: Project, dataset: str, files_data: UploadIn) -> UploadOut:
    """Upload items

    Makes the dataset if need be, and answers once all is durable. Scoring follows in the background.
    """
    files = read_streams(
        ((file.filename or "", file.stream) for file in files_data.files or ()), kind_of(project)
    )
    table = files_data.labels.stream if files_data.labels else None
    items, labels = import_upload(home(), project, me(), Upload(dataset, files, table))
    return UploadOut.model_validate(
        {**vars(items), "rejected": len(items.rejections), "labels": labels}, extra="ignore"
    )
