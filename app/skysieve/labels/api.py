from typing import Annotated

from apiflask import APIBlueprint, FileSchema
from apiflask.fields import UploadFile
from flask import Response
from pydantic import BaseModel, Field, StringConstraints

from skysieve.items.services import get_dataset
from skysieve.labels.exporting import export_labels
from skysieve.labels.importing import LabelReport, import_labels, read_labels
from skysieve.labels.services import submit, undo
from skysieve.projects.models import Project
from skysieve.web.access import allow, home, me
from skysieve.web.schemas import Body, Id, RejectionOut

api = APIBlueprint("label_api", __name__, tag="Labels")

Key = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]{1,64}$")]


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


class AnswerIn(Body):
    item: Id
    words: list[str] = Field(min_length=1, max_length=100)


class SubmissionIn(Body):
    key: Key = Field(description="Any text that is new for each submission. A repeat changes nothing.")
    answers: list[AnswerIn] = Field(min_length=1, max_length=1000)


class UndoIn(Body):
    key: Key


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


@api.post("/projects/<project>/submissions")
@api.input(SubmissionIn)
@api.output({}, status_code=204)
@allow("scanner")
def add_submission(project: Project, json_data: SubmissionIn) -> str:
    """Label items"""
    answers = {int(answer.item): answer.words for answer in json_data.answers}
    with home().db.write() as session:
        submit(session, project, me(), json_data.key, answers)
    return ""


@api.post("/projects/<project>/submissions/undo")
@api.input(UndoIn)
@api.output({}, status_code=204)
@allow("scanner")
def undo_submission(project: Project, json_data: UndoIn) -> str:
    """Undo one of your submissions"""
    with home().db.write() as session:
        undo(session, project, me(), json_data.key)
    return ""
