from flask import Blueprint, flash, redirect, request, url_for
from flask.typing import ResponseReturnValue

from skysieve.projects.models import Project
from skysieve.transfer.imports.named_rows import left_out
from skysieve.transfer.scores.services import import_scores
from skysieve.web.access import allow, home

pages = Blueprint("scores", __name__)


@pages.post("/projects/<project>/ensembles/scores")
@allow("lead")
def import_table(project: Project) -> ResponseReturnValue:
    imported = import_scores(home(), project, request.files["file"].stream, request.form["model"], None)
    flash(str(imported), "success")
    if imported.rejections:
        flash(left_out(imported.rejections), "warning")
    return redirect(url_for("ensembles.ensembles", project=project.name))
