from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from skysieve.accounts.visitor import me
from skysieve.core.errors import Forbidden
from skysieve.kinds import projects
from skysieve.kinds.contract import Kind
from skysieve.kinds.registry import kind_of, offered_kinds
from skysieve.projects import services
from skysieve.projects.models import ROLES, Project
from skysieve.projects.visitor import my_roles
from skysieve.projects.vocabulary import classes_of, shortest
from skysieve.training.mapping import get_target, map_classes
from skysieve.training.project_setup import NewProject, change_settings, start_project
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
        names = [line for line in form.get("classes", "").splitlines() if line.strip()]
        kind = next((each for each in offered_kinds() if each.title == form.get("kind")), None)
        settings = _settings_sent(kind) if kind else {}
        wanted = NewProject(
            form["name"], form.get("description", ""), form.get("kind"), names, "multiple" in form, settings
        )
        with flashing_refusals(), home().db.write() as session:
            project = start_project(home(), session, me(), wanted)
            return redirect(url_for(".overview", project=project.name))
    return render_template("projects/new.html", kinds=offered_kinds())


def _settings_sent(kind: Kind) -> dict[str, str | None]:
    """The form's fields that are settings of the kind. An empty one returns to its default."""
    return {name: request.form[name] or None for name in kind.settings.described() if name in request.form}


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
        rescoring = change_settings(home(), session, project, _settings_sent(kind_of(project)))
        flash("Saved. The images are being scored again." if rescoring else "Saved.", "success")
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
