from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from skysieve.accounts.visitor import me
from skysieve.core.errors import Forbidden
from skysieve.kinds import projects
from skysieve.kinds.registry import kind_of
from skysieve.projects import services
from skysieve.projects.models import ROLES, Project
from skysieve.projects.visitor import my_roles
from skysieve.projects.vocabulary import classes_of, shortest
from skysieve.training.mapping import get_target, map_classes
from skysieve.web.access import allow, home
from skysieve.web.failures import flashing_refusals
from skysieve.web.forms import filled_fields

pages = Blueprint("projects", __name__)


@pages.get("/")
@allow("user")
def start() -> ResponseReturnValue:
    if not my_roles():
        raise Forbidden("You belong to no project yet. Ask a lead to add you.")
    return overview(next(iter(my_roles())))


@pages.route("/new-project", methods=["GET", "POST"])
@allow("user")
def new() -> ResponseReturnValue:
    if request.method == "POST":
        form = request.form
        names = [line for line in form["classes"].splitlines() if line.strip()]
        with flashing_refusals(), home().db.write() as session:
            project = projects.create_project(
                session, me(), form["name"], form.get("description", ""), names, multiple="multiple" in form
            )
            return redirect(url_for(".overview", project=project.name))
    return render_template("projects/new.html")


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
        found, target = services.list_members(session, project), get_target(session)
    mapped = {
        name: sorted(shortest(target.taxonomy, frozenset(words)))
        for name, words in (project.mapping or {}).items()
    }
    own_classes = [] if kind_of(project).questions else classes_of(project.taxonomy)
    return render_template(
        "projects/members.html",
        members=found,
        roles=ROLES,
        own_classes=own_classes,
        mapped=mapped,
        target=target,
    )


@pages.post("/projects/<project>/settings")
@allow("lead")
def change(project: Project) -> ResponseReturnValue:
    added = [name for name in request.form.getlist("class") if name]
    with flashing_refusals(), home().db.write() as session:
        projects.change_project(session, project, request.form.get("description"), added)
        flash("Saved.", "success")
    return redirect(url_for(".members", project=project.name))


@pages.post("/projects/<project>/mapping")
@allow("lead")
def set_mapping(project: Project) -> ResponseReturnValue:
    mapping = {name.removeprefix("class:"): words for name, words in filled_fields().items()}
    with flashing_refusals():
        flash(str(map_classes(home(), project, me(), mapping)), "success")
    return redirect(url_for(".members", project=project.name))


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
