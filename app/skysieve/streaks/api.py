from typing import Any

from apiflask import APIBlueprint, FileSchema
from apiflask.fields import UploadFile
from flask import Response
from pydantic import Field

from skysieve.accounts.visitor import me
from skysieve.ensembles.services import get_ensemble
from skysieve.items.services import get_dataset
from skysieve.jobs.api import JobOut
from skysieve.jobs.models import Job
from skysieve.projects.models import Project
from skysieve.streaks import reports
from skysieve.streaks.completeness import queue_completeness
from skysieve.streaks.implants import ImplantRequest, queue_implants
from skysieve.streaks.kind import require_streaks
from skysieve.streaks.members import export_members, queue_every_member
from skysieve.streaks.published import queue_import
from skysieve.web.access import allow, home
from skysieve.web.downloads import download
from skysieve.web.schemas import Body

api = APIBlueprint("streak_api", __name__, tag="Ensembles")


class ModelsIn(Body):
    files: list[UploadFile] = Field(description="Each model's `.architecture.json` and `.weights.h5`.")


class HeldOutOut(Body):
    charts: list[dict[str, Any]] = Field(default=[])
    tables: list[dict[str, Any]] = Field(default=[])
    galleries: list[dict[str, Any]] = Field(default=[])


@api.post("/projects/<project>/ensembles/published")
@api.input(ModelsIn, location="files")
@api.output(JobOut, status_code=202)
@allow("lead")
def import_models(project: Project, files_data: ModelsIn) -> Job:
    """Make a version from DeepStreaks' published models"""
    return queue_import(home(), project, ((file.filename or "", file.stream) for file in files_data.files))


@api.get("/projects/<project>/ensembles/<int:version>/held-out")
@api.output(HeldOutOut)
@allow("lead")
def held_out(project: Project, version: int) -> dict[str, Any]:
    """Get how a version does on labels that it did not train on"""
    require_streaks(project)
    with home().db.read() as session:
        return reports.on_labels(session, get_ensemble(session, project, version))


@api.post("/projects/<project>/datasets/<dataset>/completeness")
@api.output(JobOut, status_code=202)
@api.doc(tags=["Datasets"])
@allow("lead")
def completeness(project: Project, dataset: str) -> Job:
    """Measure completeness by implanting into a dataset's own items"""
    with home().db.write() as session:
        return queue_completeness(session, project, get_dataset(session, project, dataset))


@api.post("/projects/<project>/implants")
@api.input(ImplantRequest)
@api.output(JobOut, status_code=202)
@allow("lead")
def implants(project: Project, json_data: ImplantRequest) -> Job:
    """Make a labelled dataset of synthetic streaks in the cutouts labelled bogus"""
    with home().db.write() as session:
        return queue_implants(session, project, me(), json_data)


@api.post("/projects/<project>/datasets/<dataset>/every-member")
@api.output(JobOut, status_code=202)
@allow("lead")
def every_member(project: Project, dataset: str) -> Job:
    """Score a dataset with the members that the cascade skipped"""
    with home().db.write() as session:
        return queue_every_member(session, project, get_dataset(session, project, dataset))


@api.get("/projects/<project>/datasets/<dataset>/ensembles/<int:version>/members.csv")
@api.output(FileSchema(), content_type="text/csv")
@allow("lead")
def members(project: Project, dataset: str, version: int) -> Response:
    """Export each member's scores on a dataset"""
    require_streaks(project)
    with home().db.read() as session:
        scored = get_dataset(session, project, dataset), get_ensemble(session, project, version)
    return download(export_members(home(), *scored), "members.csv")
