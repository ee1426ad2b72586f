from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy.orm import Session

from skysieve.ensembles import services
from skysieve.ensembles.charts import lay_out
from skysieve.ensembles.models import Ensemble
from skysieve.jobs.models import Job
from skysieve.jobs.services import active_jobs, recent_jobs
from skysieve.kinds.registry import kind_of
from skysieve.labels.census import census_of_project
from skysieve.projects.models import Project
from skysieve.training import exchange, promotion
from skysieve.training.models import Snapshot
from skysieve.training.retraining import TrainingRequest, queue_training
from skysieve.training.sets.labels import count_presumed
from skysieve.web.access import allow, home
from skysieve.web.failures import flashing_refusals
from skysieve.web.forms import filled_fields

pages = Blueprint("ensembles", __name__, url_prefix="/projects/<project>/ensembles")
pages.add_app_template_global(lay_out, "lay_out_chart")


@pages.get("")
@allow("lead")
def ensembles(project: Project) -> ResponseReturnValue:
    with home().db.read() as session:
        return render_template(
            "ensembles/ensembles.html",
            ensembles=services.list_ensembles(session, project),
            recipes=kind_of(project).recipes,
            labelled=census_of_project(session, project),
            presumed=count_presumed(session, project),
            families=kind_of(project).families,
            jobs=_jobs(session, project),
        )


def _jobs(session: Session, project: Project) -> list[Job]:
    """What is under way, and how the last thing that was asked for here ended."""
    tasks = ("train", "import_version", *kind_of(project).training_tasks)
    active = [job for task in (*tasks, "score") for job in active_jobs(session, project, task)]
    latest = [job for task in tasks for job in recent_jobs(session, project, 1, task)]
    return [job for job in sorted(latest, key=lambda job: job.id)[-1:] if not job.active] + active


@pages.post("")
@allow("lead")
def retrain(project: Project) -> ResponseReturnValue:
    with flashing_refusals(), home().db.write() as session:
        fields = {**filled_fields(), "families": request.form.getlist("families")}
        queue_training(session, project, TrainingRequest.model_validate(fields))
    return redirect(url_for(".ensembles", project=project.name))


@pages.post("/imports")
@allow("lead")
def import_version(project: Project) -> ResponseReturnValue:
    stored = exchange.store_version(home(), project, request.files["file"].stream)
    with home().db.write() as session:
        exchange.queue_import(session, project, stored)
    return redirect(url_for(".ensembles", project=project.name))


@pages.get("/<int:version>")
@allow("lead")
def report(project: Project, version: int) -> ResponseReturnValue:
    with home().db.read() as session:
        ensemble = services.get_ensemble(session, project, version)
        return render_template(
            "ensembles/report.html",
            ensemble=ensemble,
            parent=ensemble.parent_id and session.get(Ensemble, ensemble.parent_id),
            snapshot=ensemble.snapshot_id and session.get(Snapshot, ensemble.snapshot_id),
        )


@pages.post("/<int:version>/promote")
@allow("lead")
def promote(project: Project, version: int) -> ResponseReturnValue:
    with home().db.write() as session:
        promotion.promote(session, project, version)
    flash(f"Version {version} is current.", "success")
    return redirect(url_for(".ensembles", project=project.name))
