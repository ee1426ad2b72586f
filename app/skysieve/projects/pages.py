from collections.abc import Mapping

from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from skysieve.accounts.services import get_user, list_users
from skysieve.accounts.visitor import me
from skysieve.core.errors import Forbidden
from skysieve.items.services import list_datasets
from skysieve.kinds import projects
from skysieve.kinds.contract import Kind
from skysieve.kinds.registry import kind_of, offered_kinds
from skysieve.projects import services
from skysieve.projects.models import ROLES, Project
from skysieve.projects.visitor import ask_if_only_lead, my_roles
from skysieve.projects.vocabulary import classes_of, shortest
from skysieve.training.mapping import get_target, map_classes
from skysieve.training.project_setup import NewProject, change_settings, start_project
from skysieve.web.access import allow, home
from skysieve.web.failures import flashing_refusals
from skysieve.web.forms import Value, ask_first, edits

pages = Blueprint("projects", __name__)


@pages.get("/")
@allow("user")
def start() -> ResponseReturnValue:
    if not my_roles():
        raise Forbidden("You belong to no project yet. Ask a lead to add you.")
    # Every home begins with two projects, and most people leave at least one of them empty.
    with home().db.read() as session:
        first = next((each for each in my_roles() if list_datasets(session, each)), next(iter(my_roles())))
    return redirect(url_for("overview.overview", project=first.name))


@pages.get("/new-project")
@allow("user")
def new() -> ResponseReturnValue:
    return render_template("projects/new.html", kinds=offered_kinds())


@pages.post("/new-project")
@allow("user")
def create() -> ResponseReturnValue:
    form = request.form
    names = [line for line in form.get("classes", "").splitlines() if line.strip()]
    kind = next((each for each in offered_kinds() if each.title == form.get("kind")), None)
    settings = _settings_among(kind, form) if kind else {}
    wanted = NewProject(
        form["name"], form.get("description", ""), form.get("kind"), names, "multiple" in form, settings
    )
    with home().db.write() as session:
        project = start_project(home(), session, me(), wanted)
    return redirect(url_for("overview.overview", project=project.name))


def _settings_among(kind: Kind, fields: Mapping[str, Value]) -> dict[str, Value | None]:
    """The fields that are settings of the kind. An empty one returns to its default."""
    return {name: fields[name] or None for name in kind.settings.described() if name in fields}


@pages.get("/projects/<project>/members")
@allow("lead")
def members(project: Project) -> ResponseReturnValue:
    with home().db.read() as session:
        found, target = services.list_members(session, project), get_target(session)
        admins = [user for user in list_users(session) if user.is_admin]
    return render_template(
        "projects/members.html",
        admins=admins,
        members=[member for member in found if not member.user.is_admin],
        roles=ROLES,
        settings=_settings_fields(project),
        mapping=_mapping_fields(project, target),
        target=target,
        is_default=project.name in projects.default_projects(),
    )


def _settings_fields(project: Project) -> dict[str, str]:
    names = kind_of(project).settings.described()
    return {"description": project.description} | {
        name: str(project.settings.get(name, "")) for name in names
    }


def _mapping_fields(project: Project, target: Project) -> dict[str, str]:
    """For each of the project's own classes, its fewest words in the target, joined by "+"."""
    mapping = project.mapping or {}
    return {
        f"class:{name}": "+".join(shortest(target.taxonomy, frozenset(mapping.get(name, ()))))
        for name in ([] if kind_of(project).questions else classes_of(project.taxonomy))
    }


@pages.post("/projects/<project>/settings")
@allow("lead")
def change(project: Project) -> ResponseReturnValue:
    added = [name for name in request.form.getlist("class") if name.strip()]
    with flashing_refusals(), home().db.write() as session:
        edited = edits(_settings_fields(session.get_one(Project, project.id)))
        description = request.form["description"] if "description" in edited else None
        projects.change_project(session, project, description, added)
        if added:
            ask_first(f"A class can never be removed or renamed. Add {', '.join(added)}?", "Add the class")
        rescoring = change_settings(home(), session, project, _settings_among(kind_of(project), edited))
        flash("Saved. The images are being scored again." if rescoring else "Saved.", "success")
    return redirect(url_for(".members", project=project.name))


@pages.post("/projects/<project>/mapping")
@allow("lead")
def set_mapping(project: Project) -> ResponseReturnValue:
    with home().db.read() as session:
        stored = _mapping_fields(project, get_target(session))
    with flashing_refusals():
        wanted = stored | edits(stored)
        mapping = {name.removeprefix("class:"): str(words) for name, words in wanted.items() if words}
        flash(str(map_classes(home(), project, me(), mapping)), "success")
    return redirect(url_for(".members", project=project.name))


@pages.post("/projects/<project>/members")
@allow("lead")
def set_member(project: Project) -> ResponseReturnValue:
    return _change_role(project, request.form["name"], request.form["role"])


@pages.post("/projects/<project>/members/<name>/remove")
@allow("lead")
def remove_member(project: Project, name: str) -> ResponseReturnValue:
    return _change_role(project, name, None)


def _change_role(project: Project, name: str, role: str | None) -> ResponseReturnValue:
    with flashing_refusals(), home().db.write() as session:
        user = get_user(session, name)
        if role != "lead":
            ask_if_only_lead(session, project, user)
        services.change_role(session, project, name, role)
        flash(f"{user.name} is {f'a {role}' if role else 'no longer a member'} of {project.name}.", "success")
        if user.id == me().id and role != "lead":  # Settings is closed to them now
            return redirect(url_for("accounts.account"))
    return redirect(url_for(".members", project=project.name))
