from flask import Blueprint, render_template
from flask.typing import ResponseReturnValue

from skysieve.ensembles.predictions import require_classes
from skysieve.pictures.overview import COUNTED, SURE, overview_of
from skysieve.projects.models import Project
from skysieve.web.access import allow, home

pages = Blueprint("pictures", __name__, url_prefix="/projects/<project>")


@pages.get("/predictions")
@allow("lead")
def predictions(project: Project) -> ResponseReturnValue:
    require_classes(project)
    with home().db.read() as session:
        overview = overview_of(session, project) if project.ensemble_id else None
    return render_template("pictures/predictions.html", overview=overview, sure=SURE, counted=COUNTED)
