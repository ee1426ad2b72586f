from flask import Blueprint, render_template
from flask.typing import ResponseReturnValue

from skysieve.projects.models import Project
from skysieve.scanning.guide import own_examples
from skysieve.web.access import allow, home, me

pages = Blueprint("scanning", __name__)


@pages.get("/projects/<project>/guide")
@allow("scanner")
def guide(project: Project) -> ResponseReturnValue:
    with home().db.read() as session:
        own = {choice: own_examples(session, project, me(), choice) for choice in project.taxonomy.choices}
    return render_template("scanning/guide.html", own=own)
