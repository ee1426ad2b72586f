from flask import Blueprint, render_template
from flask.typing import ResponseReturnValue

from skysieve.items.damage import count_damaged, known_damage
from skysieve.projects.models import Project
from skysieve.web.access import allow, home

pages = Blueprint("damage", __name__, url_prefix="/projects/<project>")

_LISTED = 1000


@pages.get("/damage")
@allow("lead")
def damage(project: Project) -> ResponseReturnValue:
    with home().db.read() as session:
        files = session.execute(known_damage(project).limit(_LISTED)).all()
    return render_template("upkeep/damage.html", files=files, count=damaged_files(project))


@pages.app_template_global()
def damaged_files(project: Project) -> int:
    with home().db.read() as session:
        return count_damaged(session, project)
