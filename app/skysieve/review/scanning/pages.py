from flask import Blueprint, render_template
from flask.typing import ResponseReturnValue

from skysieve.projects.models import Project
from skysieve.review.scanning.guide import labelled_examples
from skysieve.review.visitor import viewer_of
from skysieve.web.access import allow, home

pages = Blueprint("scanning", __name__)


@pages.get("/projects/<project>/guide")
@allow("scanner")
def guide(project: Project) -> ResponseReturnValue:
    with home().db.read() as session:
        labelled = {
            choice: labelled_examples(session, viewer_of(project), choice)
            for choice in project.taxonomy.choices
        }
    return render_template("review/scanning/guide.html", labelled=labelled)
