from typing import Any

from flask import Blueprint, g, redirect, request, url_for
from flask.typing import ResponseReturnValue

from skysieve.core.errors import Refused
from skysieve.ensembles.models import Ensemble
from skysieve.items.damage import read_content
from skysieve.items.models import Dataset
from skysieve.items.services import get_dataset, get_item
from skysieve.items.synthetic import observed_datasets
from skysieve.jobs.services import active_jobs
from skysieve.projects.models import Project
from skysieve.review.browsing.details import Details
from skysieve.streaks import reports
from skysieve.streaks.completeness import queue_completeness
from skysieve.streaks.description import Description, describe
from skysieve.streaks.implants import ImplantRequest, queue_implants
from skysieve.streaks.kind import cutouts_of
from skysieve.streaks.members import queue_every_member
from skysieve.streaks.published import queue_import
from skysieve.streaks.recovery import find_recovery
from skysieve.web.access import allow, home
from skysieve.web.failures import flashing_refusals
from skysieve.web.forms import filled_fields

pages = Blueprint("streaks", __name__, url_prefix="/projects/<project>")


@pages.app_template_global()
def streak_report(ensemble: Ensemble) -> dict[str, Any]:
    """What the report page adds for cutouts, with the overlap on the dataset asked for or else the latest."""
    with home().db.read() as session:
        datasets = observed_datasets(session, g.project)
        name = request.args.get("dataset")
        dataset = get_dataset(session, g.project, name) if name else next(iter(datasets), None)
        return {
            "labels": reports.on_labels(session, ensemble),
            "datasets": datasets,
            "dataset": dataset,
            "overlap": dataset and reports.overlap_on(session, ensemble, dataset),
        }


@pages.app_template_global()
def streak_recovery(dataset: Dataset) -> dict[str, Any]:
    """What a night's page adds for cutouts: its measured completeness, and any job that is measuring it."""
    with home().db.read() as session:
        jobs = active_jobs(session, g.project, "assess")
        return {
            "recovery": find_recovery(session, g.project, dataset),
            "jobs": [job for job in jobs if job.arguments["dataset_id"] == dataset.id],
        }


@pages.app_template_global()
def streak_description(details: Details) -> Description:
    """What an item's page adds for a cutout. If its pixels are gone, its measurements still show."""
    kind = cutouts_of(g.project)
    with home().db.read() as session:
        item = get_item(session, g.project, int(details.tile.item_id))
    try:
        content = read_content(home(), item.location)
    except Refused:
        content = None
    return describe(content, details.meta, kind.observation_of(details.meta, details.exposure), kind.optics)


@pages.post("/dashboard/nights/<name>")
@allow("lead")
def measure_completeness(project: Project, name: str) -> ResponseReturnValue:
    with flashing_refusals(), home().db.write() as session:
        queue_completeness(session, project, get_dataset(session, project, name))
    return redirect(url_for("dashboard.night", project=project.name, name=name))


@pages.post("/ensembles/published")
@allow("lead")
def import_models(project: Project) -> ResponseReturnValue:
    with flashing_refusals():
        files = ((file.filename, file.stream) for file in request.files.getlist("files") if file.filename)
        queue_import(home(), project, files)
    return _back(project)


@pages.post("/ensembles/implants")
@allow("lead")
def implants(project: Project) -> ResponseReturnValue:
    with flashing_refusals(), home().db.write() as session:
        queue_implants(session, project, g.user, ImplantRequest.model_validate(filled_fields()))
    return _back(project)


@pages.post("/ensembles/every-member")
@allow("lead")
def every_member(project: Project) -> ResponseReturnValue:
    with flashing_refusals(), home().db.write() as session:
        queue_every_member(session, project, get_dataset(session, project, request.form["dataset"]))
    return _back(project)


def _back(project: Project) -> ResponseReturnValue:
    return redirect(url_for("ensembles.ensembles", project=project.name))
