from apiflask import APIBlueprint, FileSchema
from apiflask.fields import UploadFile
from flask import Response, request
from pydantic import BaseModel, Field

from skysieve.accounts.visitor import me
from skysieve.core.errors import Refused
from skysieve.items.models import Dataset
from skysieve.items.services import dataset_or_all
from skysieve.labels.exporting import export_labels, export_votes
from skysieve.projects.models import Project
from skysieve.projects.vocabulary import parse_mapping
from skysieve.transfer.imports.services import Options, import_table
from skysieve.transfer.imports.voting import LabelReport
from skysieve.web.access import allow, home
from skysieve.web.downloads import download
from skysieve.web.schemas import Body, RejectionOut

api = APIBlueprint("label_api", __name__, tag="Labels")


class Scope(Body):
    dataset: str = Field(default="", description="Only the items of this dataset.")

    def within(self, project: Project) -> Dataset | None:
        with home().db.read() as session:
            return dataset_or_all(session, project, self.dataset)


class OptionsIn(BaseModel):
    mapping: str = Field(default="", description='Your words for ours, as JSON: `{"streak": "real"}`.')
    dry_run: bool = Field(default=False, description="Report what would happen, and store nothing.")

    def refuse_strays(self, *in_query: str) -> None:
        """APIFlask drops what it does not expect, which would lose a table, or store a dry run."""
        fields = type(self).model_fields
        if strays := {*request.form, *request.files} - fields.keys() | request.args.keys() - set(in_query):
            raise Refused(
                f"{min(strays)!r} is not expected there. The form's fields are {', '.join(fields)}."
            )
        if len(request.files.getlist("labels")) > 1:
            raise Refused("Send one table as `labels`. An upload takes more among its `files`.")


class TableIn(OptionsIn):
    labels: UploadFile = Field(description="CSV, TSV, JSON or JSON Lines.")


class LabelReportOut(Body):
    changed: int
    unchanged: int
    blank: int
    still_labelled: int = Field(description="Blank rows whose item keeps your earlier label.")
    differing: int = Field(description="Rows that differ from a ruling or an answer on a page.")
    tied: int = Field(description="Those of them whose item is left in a tie.")
    differences: list[RejectionOut] = Field(description="The first that differ, each with what came of it.")
    remarks: list[str] = Field(description="The last four, in sentences.")
    rejected: int
    rejections: list[RejectionOut]
    unknown_words: dict[str, int] = Field(description="What a mapping could bring in, with numbers of rows.")


@api.get("/projects/<project>/labels.csv")
@api.input(Scope, location="query")
@api.output(FileSchema(), content_type="text/csv")
@allow("lead")
def export(project: Project, query_data: Scope) -> Response:
    """Export the agreed labels"""
    return download(export_labels(home(), project, query_data.within(project)), "labels.csv")


@api.get("/projects/<project>/votes.csv")
@api.input(Scope, location="query")
@api.output(FileSchema(), content_type="text/csv")
@allow("lead")
def votes(project: Project, query_data: Scope) -> Response:
    """Export every person's vote"""
    return download(export_votes(home(), project, query_data.within(project)), "votes.csv")


@api.post("/projects/<project>/labels")
@api.input(Scope, location="query")
@api.input(TableIn, location="files")
@api.output(LabelReportOut)
@allow("lead")
def import_(project: Project, query_data: Scope, files_data: TableIn) -> LabelReport:
    """Import a table of labels"""
    files_data.refuse_strays(*Scope.model_fields)
    options = Options(mapping=parse_mapping(files_data.mapping), dry_run=files_data.dry_run)
    return import_table(home(), project, me(), files_data.labels.stream, query_data.dataset, options)
