from flask import Blueprint, render_template
from flask.typing import ResponseReturnValue

from skysieve.projects.models import Project
from skysieve.streaks.kind import require_streaks
from skysieve.web.access import allow

pages = Blueprint("frames", __name__, url_prefix="/projects/<project>")


@pages.get("/find")
@allow("lead")
def find(project: Project) -> ResponseReturnValue:
    require_streaks(project)
    return render_template("streaks/find.html")
