from typing import Any

from apiflask import APIBlueprint
from apiflask.fields import UploadFile
from pydantic import Field

from skysieve.accounts.visitor import me
from skysieve.items.sources import read_streams
from skysieve.kinds.registry import kind_of
from skysieve.labels.api import LabelReportOut, OptionsIn
from skysieve.projects.models import Project
from skysieve.projects.vocabulary import parse_mapping
from skysieve.transfer.imports import ledger
from skysieve.transfer.imports.models import Import
from skysieve.transfer.imports.services import Upload, import_upload
from skysieve.transfer.imports.withdrawing import withdraw_import
from skysieve.web.access import allow, home
from skysieve.web.schemas import Body, Id, Page, Paging, RejectionOut, Time

api = APIBlueprint("import_api", __name__, tag="Imports")


class UploadIn(OptionsIn):
    files: list[UploadFile] | None = Field(
        default=None, description="Images, catalogues, metadata files, tables of labels, or archives of them."
    )
    labels: UploadFile | None = Field(default=None, description="A table of labels for the dataset's items.")
    folder_labels: bool | None = Field(
        default=None,
        description="Whether folders named after classes give labels. "
        "By default they do if two lie side by side, or if one is in the mapping.",
    )
    folders: str = Field(default="", description="The folders of the import's other requests, one to a line.")
    key: str = Field(
        default="", pattern=r"^[A-Za-z0-9_-]{0,64}$", description="Requests with one key are one import."
    )


class NoteOut(Body):
    text: str
    first: str = Field(description="The first image that it is true of.")
    count: int


class UploadOut(Body):
    new: int
    known: int
    rejected: int
    rejections: list[RejectionOut]
    notes: list[NoteOut] = Field(description="What was understood of the images, and what was assumed.")
    labels: LabelReportOut | None
    import_id: Id | None = Field(description="Null if nothing was stored.")
    unsure_folders: dict[str, int] = Field(description="Folders named like a class that gave no label.")
    other_folders: dict[str, int] = Field(description="Folders that a mapping could turn into classes.")


class ImportOut(Body):
    id: Id
    key: str
    dataset: str | None
    author: str
    added: int = Field(description="The paths that it added to its dataset.")
    labelled: int = Field(description="The votes that it changed.")
    rejected: int
    rejections: list[RejectionOut] = Field(description="The first of them.")
    created_at: Time
    withdrawn_at: Time | None


class ImportPage(Page[ImportOut]):
    pass


class WithdrawalOut(Body):
    labels: int
    removed: int
    kept: int = Field(
        description="Items that stay for their other labels, their notes, a campaign or a frozen set."
    )


@api.post("/projects/<project>/datasets/<dataset>/items")
@api.input(UploadIn, location="files")
@api.output(UploadOut)
@allow("lead")
def upload(project: Project, dataset: str, files_data: UploadIn) -> dict[str, Any]:
    """Upload items

    Makes the dataset if need be, and answers once all is durable. Scoring follows in the background.
    """
    files_data.refuse_strays()
    streams = ((file.filename or "", file.stream) for file in files_data.files or ())
    request = Upload(
        dataset,
        read_streams(streams, kind_of(project)),
        files_data.labels.stream if files_data.labels else None,
        files_data.folder_labels,
        files_data.folders.splitlines(),
        mapping=parse_mapping(files_data.mapping),
        dry_run=files_data.dry_run,
        key=files_data.key,
    )
    items, labels = import_upload(home(), project, me(), request)
    return UploadOut.fields_of(
        items, rejected=len(items.rejections), notes=items.notes.remarks, labels=labels
    )


@api.get("/projects/<project>/imports")
@api.input(Paging, location="query")
@api.output(ImportPage)
@allow("lead")
def imports(project: Project, query_data: Paging) -> dict[str, Any]:
    """List imports"""
    with home().db.read() as session:
        found = session.scalars(query_data.narrow(ledger.select_imports(project), Import.id))
        return query_data.page(found, _shape)


@api.get("/projects/<project>/imports/<int:import_id>")
@api.output(ImportOut)
@allow("lead")
def one_import(project: Project, import_id: int) -> dict[str, Any]:
    """Get an import"""
    with home().db.read() as session:
        return _shape(ledger.get_import(session, project, import_id))


@api.post("/projects/<project>/imports/<int:import_id>/withdraw")
@api.output(WithdrawalOut)
@allow("lead")
def withdraw(project: Project, import_id: int) -> dict[str, int]:
    """Withdraw an import

    Labels, metadata and the dataset become what they would be had it never been made. Other imports and
    people's own work stand.
    """
    return withdraw_import(home(), project, import_id)._asdict()


def _shape(found: Import) -> dict[str, Any]:
    return ImportOut.fields_of(found, dataset=found.dataset and found.dataset.name, author=found.author.name)
