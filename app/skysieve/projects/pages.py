from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from skysieve.errors import Forbidden
from skysieve.projects import services
from skysieve.projects.models import ROLES, Project
from skysieve.web.access import allow, home, my_roles
from skysieve.web.failures import flashing_refusals

pages = Blueprint("projects", __name__)


@pages.get("/")
@allow("user")
def start() -> ResponseReturnValue:
    if not my_roles():
        raise Forbidden("You belong to no project yet. Ask a lead to add you.")
    return overview(next(iter(my_roles())))


@pages.get("/projects/<project>")
@allow("scanner")
def overview(project: Project) -> ResponseReturnValue:
    """Where the member's work starts."""
    page = "items.datasets" if my_roles()[project] == "lead" else "campaigns.campaigns"
    return redirect(url_for(page, project=project.name))


@pages.get("/projects/<project>/members")
@allow("lead")
def members(project: Project) -> ResponseReturnValue:
    with home().db.read() as session:
        found = services.list_members(session, project)
    return render_template("projects/members.html", members=found, roles=ROLES)


@pages.post("/projects/<project>/members")
@allow("lead")
def set_member(project: Project) -> ResponseReturnValue:
    with flashing_refusals(), home().db.write() as session:
        services.set_member(session, project, request.form["name"], request.form["role"])
    return redirect(url_for(".members", project=project.name))


@pages.post("/projects/<project>/members/<name>/remove")
@allow("lead")
def remove_member(project: Project, name: str) -> ResponseReturnValue:
    with flashing_refusals(), home().db.write() as session:
        services.remove_member(session, project, name)
    return redirect(url_for(".members", project=project.name))
