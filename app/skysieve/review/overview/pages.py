from flask import Blueprint, render_template
from flask.typing import ResponseReturnValue

from skysieve.projects.models import Project
from skysieve.review.overview.counts import MOST_COUNTED
from skysieve.review.overview.loop import loop_for
from skysieve.review.visitor import viewer_of
from skysieve.web.access import allow, home

pages = Blueprint("overview", __name__)


@pages.app_template_filter()
def at_most_counted(count: int) -> str:
    return f"{count:,}+" if count >= MOST_COUNTED else f"{count:,}"


@pages.get("/projects/<project>")
@allow("scanner")
def overview(project: Project) -> ResponseReturnValue:
    with home().db.read() as session:
        return render_template("review/overview/overview.html", state=loop_for(session, viewer_of(project)))
