from apiflask import APIBlueprint, FileSchema
from apiflask.fields import UploadFile
from flask import Response
from pydantic import BaseModel, Field

from skysieve.items.services import get_dataset
from skysieve.labels.exporting import export_labels
from skysieve.labels.importing import LabelReport, import_labels, read_labels
from skysieve.projects.models import Project
from skysieve.web.access import allow, home, me
from skysieve.web.schemas import Body, RejectionOut

api = APIBlueprint("label_api", __name__, tag="Labels")


class Scope(Body):
    dataset: str | None = Field(default=None, description="Only the items of this dataset.")


class TableIn(BaseModel):
    labels: UploadFile


class LabelReportOut(Body):
    changed: int
    unchanged: int
    blank: int
    rejected: int
    rejections: list[RejectionOut]


@api.get("/projects/<project>/labels.csv")
@api.input(Scope, location="query")
@api.output(FileSchema(), content_type="text/csv")
@allow("lead")
def export(project: Project, query_data: Scope) -> Response:
    """Export the agreed labels"""
    with home().db.read() as session:
        dataset = get_dataset(session, project, query_data.dataset) if query_data.dataset else None
    headers = {"Content-Disposition": "attachment; filename=labels.csv"}
    return Response(export_labels(home(), project, dataset), mimetype="text/csv", headers=headers)


@api.post("/projects/<project>/labels")
@api.input(Scope, location="query")
@api.input(TableIn, location="files")
@api.output(LabelReportOut)
@allow("lead")
def import_table(project: Project, query_data: Scope, files_data: TableIn) -> LabelReport:
    """Import a table of labels"""
    with home().db.read() as session:
        dataset = get_dataset(session, project, query_data.dataset) if query_data.dataset else None
    table = read_labels(files_data.labels.stream, project.taxonomy)
    return import_labels(home(), project, me(), table, dataset)
