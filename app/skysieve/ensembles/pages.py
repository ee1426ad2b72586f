from flask import Blueprint, flash, redirect, render_template, url_for
from flask.typing import ResponseReturnValue

from skysieve.ensembles import services
from skysieve.ensembles.models import Ensemble, Snapshot
from skysieve.ensembles.training import TrainingRequest, queue_training
from skysieve.jobs.services import active_jobs, recent_jobs
from skysieve.kinds import kind_of
from skysieve.labels.services import count_labelled
from skysieve.projects.models import Project
from skysieve.web.access import allow, home
from skysieve.web.failures import flashing_refusals
from skysieve.web.forms import filled_fields

pages = Blueprint("ensembles", __name__, url_prefix="/projects/<project>/ensembles")


@pages.get("")
@allow("lead")
def ensembles(project: Project) -> ResponseReturnValue:
    with home().db.read() as session:
        return render_template(
            "ensembles/ensembles.html",
            ensembles=services.list_ensembles(session, project),
            recipes=kind_of(project).recipes,
            labelled=count_labelled(session, project),
            training=active_jobs(session, project, "train") or recent_jobs(session, project, 1, "train"),
            scoring=active_jobs(session, project, "score"),
        )


@pages.post("")
@allow("lead")
def retrain(project: Project) -> ResponseReturnValue:
    with flashing_refusals(), home().db.write() as session:
        if active_jobs(session, project, "train"):
            flash("A retrain is already under way.", "info")
        else:
            queue_training(session, project, TrainingRequest.model_validate(filled_fields()))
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
        services.promote(session, project, version)
    flash(f"Version {version} is current.", "success")
    return redirect(url_for(".ensembles", project=project.name))
