from typing import Any

from apiflask import APIBlueprint, FileSchema
from apiflask.fields import UploadFile
from flask import Response
from pydantic import Field

from skysieve.ensembles import services
from skysieve.ensembles.models import Ensemble
from skysieve.jobs.api import JobOut
from skysieve.jobs.models import Job
from skysieve.projects.models import Project
from skysieve.training import exchange, promotion
from skysieve.training.retraining import TrainingRequest, queue_training
from skysieve.training.snapshots import export_snapshot
from skysieve.web.access import allow, home
from skysieve.web.downloads import download
from skysieve.web.schemas import Body, Page, Paging, Time

api = APIBlueprint("ensemble_api", __name__, tag="Ensembles")


class EnsembleOut(Body):
    version: int
    current: bool
    recipe: str
    thresholds: dict[str, float]
    settings: dict[str, Any]
    outcome: str
    created_at: Time


class EnsemblePage(Page[EnsembleOut]):
    pass


class EnsembleReportOut(EnsembleOut):
    report: dict[str, Any]


class VersionIn(Body):
    file: UploadFile = Field(description="A zip file, as `version.zip` gives it.")


@api.get("/projects/<project>/ensembles")
@api.input(Paging, location="query")
@api.output(EnsemblePage)
@allow("lead")
def ensembles(project: Project, query_data: Paging) -> dict[str, Any]:
    """List ensembles"""
    with home().db.read() as session:
        found = services.list_ensembles(session, project)
    return query_data.page(found, lambda ensemble: _shape(EnsembleOut, project, ensemble))


@api.post("/projects/<project>/ensembles")
@api.input(TrainingRequest)
@api.output(JobOut, status_code=202)
@allow("lead")
def retrain(project: Project, json_data: TrainingRequest) -> Job:
    """Retrain

    The job trains a challenger, compares it with the current ensemble, and promotes it unless it is worse.
    """
    with home().db.write() as session:
        return queue_training(session, project, json_data)


@api.get("/projects/<project>/ensembles/<int:version>")
@api.output(EnsembleReportOut)
@allow("lead")
def report(project: Project, version: int) -> dict[str, Any]:
    """Get an ensemble and its report"""
    with home().db.read() as session:
        return _shape(EnsembleReportOut, project, services.get_ensemble(session, project, version))


@api.get("/projects/<project>/ensembles/<int:version>/snapshot.csv")
@api.output(FileSchema(), content_type="text/csv")
@allow("lead")
def snapshot(project: Project, version: int) -> Response:
    """Export the labels that a version was made from, with their splits"""
    with home().db.read() as session:
        ensemble = services.get_ensemble(session, project, version)
    return download(export_snapshot(home(), project, ensemble), f"snapshot-{version}.csv")


@api.get("/projects/<project>/ensembles/<int:version>/version.zip")
@api.output(FileSchema(), content_type="application/zip")
@allow("lead")
def export_version(project: Project, version: int) -> Response:
    """Export a version as one file that holds no code"""
    with home().db.read() as session:
        ensemble = services.get_ensemble(session, project, version)
    return download(exchange.export_version(home(), project, ensemble), f"{project.name}-{version}.zip")


@api.post("/projects/<project>/ensembles/imports")
@api.input(VersionIn, location="files")
@api.output(JobOut, status_code=202)
@allow("lead")
def import_version(project: Project, files_data: VersionIn) -> Job:
    """Import an exported version, and make it current"""
    stored = exchange.store_version(home(), project, files_data.file.stream)
    with home().db.write() as session:
        return exchange.queue_import(session, project, stored)


@api.post("/projects/<project>/ensembles/<int:version>/promote")
@api.output({}, status_code=204)
@allow("lead")
def promote(project: Project, version: int) -> str:
    """Make a version current, and rescore"""
    with home().db.write() as session:
        promotion.promote(session, project, version)
    return ""


def _shape(body: type[Body], project: Project, ensemble: Ensemble) -> dict[str, Any]:
    return body.fields_of(ensemble, current=ensemble.id == project.ensemble_id)
