from flask import Blueprint, render_template
from flask.typing import ResponseReturnValue

from skysieve.projects.models import Project
from skysieve.review.teams.agreement import count_disputes, count_gold
from skysieve.review.teams.api import visible_records
from skysieve.web.access import allow, home

pages = Blueprint("teams", __name__, url_prefix="/projects/<project>")


@pages.get("/team")
@allow("scanner")
def team(project: Project) -> ResponseReturnValue:
    with home().db.read() as session:
        (tied, contested), gold = count_disputes(session, project), count_gold(session, project)
    return render_template(
        "review/teams/team.html", records=visible_records(project), tied=tied, contested=contested, gold=gold
    )


@pages.get("/disputes")
@allow("lead")
def disputes(project: Project) -> ResponseReturnValue:
    with home().db.read() as session:
        tied, contested = count_disputes(session, project)
    return render_template("review/teams/disputes.html", tied=tied, contested=contested)
