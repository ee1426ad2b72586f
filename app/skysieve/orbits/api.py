from typing import Any

from apiflask import APIBlueprint, FileSchema
from apiflask.fields import UploadFile
from flask import Response
from pydantic import BaseModel, Field

from skysieve.jobs.api import JobOut
from skysieve.jobs.models import Job
from skysieve.orbits import follow_up, label_sets
from skysieve.orbits.impactors import ImpactorSettings, queue_impactors
from skysieve.orbits.stored import check_holds_orbits
from skysieve.projects.models import Project
from skysieve.sets import services
from skysieve.sets.labels import list_sets
from skysieve.web.access import allow, home
from skysieve.web.downloads import download
from skysieve.web.schemas import Body, Id, Page, Paging, RejectionOut
from skysieve_ml.orbits.ensemble import DISTANCE_BINS_AU

api = APIBlueprint("orbit_api", __name__, tag="Orbits")


class SetOut(Body):
    name: str
    label: str
    held_out: bool
    frozen: bool
    size: int
    answered: int
    overridden: int = Field(description="Members for which scanners' answer is not the set's label.")
    settings: dict[str, Any]


class SetPage(Page[SetOut]):
    pass


class SetLabelIn(Body):
    label: str = Field(description="impactor, benign or none.")


class SetFileIn(BaseModel):
    file: UploadFile = Field(
        description="A catalogue, or a table that names objects which are stored already."
    )
    label: str
    held_out: bool = False


class ImportedSetOut(SetOut):
    rejections: list[RejectionOut]


class PhoSetIn(Body):
    catalogue: str


class ComparisonOut(Body):
    measures: dict[str, list[float]] = Field(description="Each measure's value in the two sets.")


class ListedOut(Body):
    item_id: Id
    designation: str
    h: float | None
    arc_days: int | None
    pha: bool
    flagged: bool
    distance_au: float
    month: str
    low_au: float = Field(description="The least distance among the object and its clones.")
    high_au: float
    first_year: int
    last_year: int


class FollowUpOut(Body):
    version: int
    settings: dict[str, Any]
    bins_au: list[float] = Field(description="Where each bin of `counts` ends; one more lies beyond.")
    counts: dict[str, list[int]]
    shortlist: list[ListedOut]


@api.get("/projects/<project>/sets")
@api.input(Paging, location="query")
@api.output(SetPage)
@allow("lead")
def sets(project: Project, query_data: Paging) -> dict[str, Any]:
    """List label sets"""
    check_holds_orbits(project)
    with home().db.read() as session:
        found = list_sets(session, project)
        return query_data.page(
            found, lambda s: services.summarise(session, s)._asdict(), lambda s: s.dataset.id
        )


@api.post("/projects/<project>/sets/<name>")
@api.input(SetFileIn, location="files")
@api.output(ImportedSetOut, status_code=201)
@allow("lead")
def import_set(project: Project, name: str, files_data: SetFileIn) -> dict[str, Any]:
    """Import a label set"""
    source = files_data.file.filename or "", files_data.file.stream
    rejections = label_sets.import_set(home(), project, source, name, files_data.label, files_data.held_out)
    return _set(project, name) | {"rejections": rejections}


@api.get("/projects/<project>/sets/<name>/orbits.csv")
@api.output(FileSchema(), content_type="text/csv")
@allow("lead")
def export(project: Project, name: str) -> Response:
    """Export a label set, with its label and scanners' answers"""
    check_holds_orbits(project)
    return download(label_sets.export_set(home(), project, name), f"{name}.csv")


@api.put("/projects/<project>/sets/<name>/label")
@api.input(SetLabelIn)
@api.output(SetOut)
@allow("lead")
def relabel(project: Project, name: str, json_data: SetLabelIn) -> dict[str, Any]:
    """Relabel a set"""
    check_holds_orbits(project)
    with home().db.write() as session:
        services.relabel(session, project, name, json_data.label)
    return _set(project, name)


@api.post("/projects/<project>/sets/<name>/freeze")
@api.output(SetOut)
@allow("lead")
def freeze(project: Project, name: str) -> dict[str, Any]:
    """Fix a set's label and members for good"""
    check_holds_orbits(project)
    with home().db.write() as session:
        services.freeze(session, project, name)
    return _set(project, name)


@api.get("/projects/<project>/sets/<name>/against/<other>")
@api.output(ComparisonOut)
@allow("lead")
def compare(project: Project, name: str, other: str) -> dict[str, Any]:
    """Compare two sets"""
    check_holds_orbits(project)
    return {"measures": label_sets.compare(home(), project, name, other)}


@api.post("/projects/<project>/combinations")
@api.input(services.Combination)
@api.output(SetOut, status_code=201)
@allow("lead")
def combine(project: Project, json_data: services.Combination) -> dict[str, Any]:
    """Make a new set from two"""
    check_holds_orbits(project)
    services.combine(home(), project, json_data)
    return _set(project, json_data.name)


@api.post("/projects/<project>/sets/<name>/phos")
@api.input(PhoSetIn)
@api.output(SetOut, status_code=201)
@allow("lead")
def phos(project: Project, name: str, json_data: PhoSetIn) -> dict[str, Any]:
    """Make a held-out set of a catalogue's potentially hazardous objects"""
    label_sets.make_pho_set(home(), project, json_data.catalogue, name)
    return _set(project, name)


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
@api.input(follow_up.Limits, location="query")
@api.output(FollowUpOut)
@allow("lead")
def results(project: Project, dataset: str, query_data: follow_up.Limits) -> dict[str, Any]:
    """Get a dataset's latest follow-up, with its shortlist"""
    with home().db.read() as session:
        found = follow_up.get_follow_up(session, project, dataset)
        rows = [row._asdict() for row in follow_up.shortlist(session, found, query_data)]
    return FollowUpOut.fields_of(found, bins_au=DISTANCE_BINS_AU, shortlist=rows)


@api.get("/projects/<project>/datasets/<dataset>/shortlist.csv")
@api.input(follow_up.Limits, location="query")
@api.output(FileSchema(), content_type="text/csv")
@allow("lead")
def shortlist_csv(project: Project, dataset: str, query_data: follow_up.Limits) -> Response:
    """Download a follow-up's shortlist"""
    with home().db.read() as session:
        rows = follow_up.shortlist(session, follow_up.get_follow_up(session, project, dataset), query_data)
    return download(follow_up.shortlist_table(rows), "shortlist.csv")


def _set(project: Project, name: str) -> dict[str, Any]:
    with home().db.read() as session:
        return services.summarise(session, services.get_set(session, project, name))._asdict()
