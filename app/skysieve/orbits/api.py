from typing import Any

from apiflask import APIBlueprint, FileSchema
from apiflask.fields import UploadFile
from flask import Response, g
from pydantic import BaseModel, Field

from skysieve.jobs.api import JobOut
from skysieve.jobs.models import Job
from skysieve.orbits.follow_up import services as follow_up
from skysieve.orbits.follow_up import shortlist
from skysieve.orbits.follow_up.labels import queue_labelling
from skysieve.orbits.follow_up.shortlist import Limits, Shortlisted
from skysieve.orbits.impactors import ImpactorSettings, queue_impactors
from skysieve.orbits.label_sets import services as label_sets
from skysieve.orbits.stored import check_holds_orbits
from skysieve.projects.models import Project
from skysieve.training.sets import services
from skysieve.training.sets.labels import list_sets
from skysieve.training.sets.services import SetSummary
from skysieve.web.access import allow, home
from skysieve.web.downloads import download
from skysieve.web.schemas import Body, Page, Paging, RejectionOut
from skysieve_ml.orbits.ensemble import DISTANCE_BINS_AU

api = APIBlueprint("orbit_api", __name__, tag="Orbits")


class SetPage(Page[SetSummary]):
    pass


class SetLabelIn(Body):
    label: str = Field(description="impactor, benign or none.")


class SetFileIn(BaseModel):
    file: UploadFile = Field(
        description="A catalogue, or a table that names objects which are stored already."
    )
    label: str
    held_out: bool = False


class ImportedSetOut(SetSummary):
    rejections: list[RejectionOut]


class PhoSetIn(Body):
    catalogue: str


class ComparisonOut(Body):
    measures: dict[str, list[float]] = Field(description="Each measure's value in the two sets.")


class FollowUpOut(Body):
    version: int
    settings: dict[str, Any]
    bins_au: list[float] = Field(description="Where each bin of `counts` ends; one more lies beyond.")
    counts: dict[str, list[int]]
    shortlist: list[Shortlisted]
    unknown: int = Field(description="Those that are left out only because their H or arc is not known.")


@api.before_request
def _only_for_orbits() -> None:
    check_holds_orbits(g.project)


@api.get("/projects/<project>/sets")
@api.input(Paging, location="query")
@api.output(SetPage)
@allow("lead")
def sets(project: Project, query_data: Paging) -> dict[str, Any]:
    """List label sets"""
    with home().db.read() as session:
        found = list_sets(session, project)
        return query_data.page(found, lambda s: services.summarise(session, s), lambda s: s.dataset.id)


@api.post("/projects/<project>/sets/<name>")
@api.input(SetFileIn, location="files")
@api.output(ImportedSetOut, status_code=201)
@allow("lead")
def import_set(project: Project, name: str, files_data: SetFileIn) -> dict[str, Any]:
    """Import a label set"""
    source = files_data.file.filename or "", files_data.file.stream
    rejections = label_sets.import_set(home(), project, source, name, files_data.label, files_data.held_out)
    return _summary(project, name).model_dump() | {"rejections": rejections}


@api.get("/projects/<project>/sets/<name>/orbits.csv")
@api.output(FileSchema(), content_type="text/csv")
@allow("lead")
def export(project: Project, name: str) -> Response:
    """Export a label set, with its label and scanners' answers"""
    return download(label_sets.export_set(home(), project, name), f"{name}.csv")


@api.put("/projects/<project>/sets/<name>/label")
@api.input(SetLabelIn)
@api.output(SetSummary)
@allow("lead")
def relabel(project: Project, name: str, json_data: SetLabelIn) -> SetSummary:
    """Relabel a set"""
    with home().db.write() as session:
        services.relabel(session, project, name, json_data.label)
    return _summary(project, name)


@api.post("/projects/<project>/sets/<name>/freeze")
@api.output(SetSummary)
@allow("lead")
def freeze(project: Project, name: str) -> SetSummary:
    """Fix a set's label and members for good"""
    with home().db.write() as session:
        services.freeze(session, project, name)
    return _summary(project, name)


@api.get("/projects/<project>/sets/<name>/against/<other>")
@api.output(ComparisonOut)
@allow("lead")
def compare(project: Project, name: str, other: str) -> dict[str, Any]:
    """Compare two sets"""
    return {"measures": label_sets.compare(home(), project, name, other)}


@api.post("/projects/<project>/combinations")
@api.input(services.Combination)
@api.output(JobOut, status_code=202)
@allow("lead")
def combine(project: Project, json_data: services.Combination) -> Job:
    """Make a new set from two"""
    with home().db.write() as session:
        return services.queue_combination(session, project, json_data)


@api.post("/projects/<project>/sets/<name>/phos")
@api.input(PhoSetIn)
@api.output(JobOut, status_code=202)
@allow("lead")
def phos(project: Project, name: str, json_data: PhoSetIn) -> Job:
    """Make a held-out set of a catalogue's potentially hazardous objects"""
    with home().db.write() as session:
        return label_sets.queue_pho_set(session, project, json_data.catalogue, name)


@api.post("/projects/<project>/sets/<name>/impactors")
@api.input(ImpactorSettings)
@api.output(JobOut, status_code=202)
@allow("lead")
def simulate(project: Project, name: str, json_data: ImpactorSettings) -> Job:
    """Make a set of simulated impactors

    The same request finishes a set that was interrupted.
    """
    with home().db.write() as session:
        return queue_impactors(session, project, name, json_data)


@api.post("/projects/<project>/datasets/<dataset>/follow-up")
@api.input(follow_up.FollowUpSettings)
@api.output(JobOut, status_code=202)
@allow("lead")
def start_follow_up(project: Project, dataset: str, json_data: follow_up.FollowUpSettings) -> Job:
    """Integrate a dataset's flagged objects, its PHAs and a control sample"""
    with home().db.write() as session:
        return follow_up.queue_follow_up(session, project, dataset, json_data)


@api.get("/projects/<project>/datasets/<dataset>/follow-up")
@api.input(Limits, location="query")
@api.output(FollowUpOut)
@allow("lead")
def results(project: Project, dataset: str, query_data: Limits) -> dict[str, Any]:
    """Get a dataset's latest follow-up, with its shortlist"""
    with home().db.read() as session:
        found = follow_up.get_follow_up(session, project, dataset)
        rows = shortlist.shortlist(session, found, query_data)
        unknown = shortlist.count_unknown(session, found, query_data)
    return FollowUpOut.fields_of(found, bins_au=DISTANCE_BINS_AU, shortlist=rows, unknown=unknown)


@api.get("/projects/<project>/datasets/<dataset>/shortlist.csv")
@api.input(Limits, location="query")
@api.output(FileSchema(), content_type="text/csv")
@allow("lead")
def shortlist_csv(project: Project, dataset: str, query_data: Limits) -> Response:
    """Download a follow-up's shortlist"""
    with home().db.read() as session:
        rows = shortlist.shortlist(session, follow_up.get_follow_up(session, project, dataset), query_data)
    return download(shortlist.shortlist_table(rows), "shortlist.csv")


@api.get("/projects/<project>/datasets/<dataset>/followed.csv")
@api.output(FileSchema(), content_type="text/csv")
@allow("lead")
def followed_csv(project: Project, dataset: str) -> Response:
    """Download every orbit of a follow-up, with its closest approach"""
    with home().db.read() as session:
        rows = shortlist.shortlist(session, follow_up.get_follow_up(session, project, dataset), None)
    return download(shortlist.shortlist_table(rows), "followed.csv")


@api.post("/projects/<project>/datasets/<dataset>/follow-up/labels")
@api.output(JobOut, status_code=202)
@allow("lead")
def label_by_follow_up(project: Project, dataset: str) -> Job:
    """Label each followed object: impactor if it came within 0.05 au, and benign if not"""
    with home().db.write() as session:
        return queue_labelling(session, project, dataset, withdraw=False)


@api.delete("/projects/<project>/datasets/<dataset>/follow-up/labels")
@api.output(JobOut, status_code=202)
@allow("lead")
def withdraw_follow_up_labels(project: Project, dataset: str) -> Job:
    """Withdraw the labels that follow-ups have given a dataset's objects"""
    with home().db.write() as session:
        return queue_labelling(session, project, dataset, withdraw=True)


def _summary(project: Project, name: str) -> SetSummary:
    with home().db.read() as session:
        return services.summarise(session, services.get_set(session, project, name))
