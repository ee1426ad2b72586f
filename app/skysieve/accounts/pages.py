from collections.abc import Sequence

from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask import session as cookie
from flask.typing import ResponseReturnValue
from sqlalchemy.orm import Session

from skysieve.accounts import services
from skysieve.accounts.models import User
from skysieve.accounts.visitor import check_password, end_login, me, start_login
from skysieve.core.errors import Refused
from skysieve.kinds.projects import enrol
from skysieve.projects.models import ROLES, Project
from skysieve.projects.services import list_projects, own_roles_of, remove_member, set_member
from skysieve.projects.visitor import ask_if_only_lead
from skysieve.web.access import allow, home
from skysieve.web.failures import flashing_refusals
from skysieve.web.forms import Value, ask_first, edits, is_local, refuse_if_stale

pages = Blueprint("accounts", __name__)


@pages.route("/login", methods=["GET", "POST"])
@allow("public")
def login() -> ResponseReturnValue:
    if request.method != "POST":
        return render_template("accounts/login.html")
    if request.is_json:
        return _log_a_script_in()
    try:
        start_login(check_password(request.form["username"], request.form["password"]))
    except Refused as error:
        flash(str(error), "danger")
        return render_template("accounts/login.html"), error.status
    target = request.args.get("next", "")
    return redirect(target if is_local(target) else url_for("projects.start"))


def _log_a_script_in() -> ResponseReturnValue:
    """Zwickyverse's login, in its shapes."""
    match request.get_json(silent=True):
        case {"username": str(name), "password": str(password)}:
            try:
                start_login(check_password(name, password))
            except Refused as error:
                return {"message": str(error)}, error.status
            return {"message": "success"}
    return {"msg": "Send a username and a password."}, 400


@pages.post("/logout")
@allow("user")
def logout() -> ResponseReturnValue:
    end_login()
    return redirect(url_for(".login"))


@pages.get("/account")
@allow("user")
def account() -> ResponseReturnValue:
    with home().db.read() as session:
        tokens = services.list_tokens(session, me())
    return render_template("accounts/account.html", tokens=tokens, new_token=cookie.pop("new_token", None))


@pages.post("/account/password")
@allow("user")
def change_password() -> ResponseReturnValue:
    with flashing_refusals():
        check_password(me().name, request.form["current"])
        with home().db.write() as session:
            changed = services.set_password(session, me().name, request.form["password"])
        start_login(changed)
        flash("Your password is changed, and your other logins have ended.", "success")
    return redirect(url_for(".account"))


@pages.post("/account/tokens")
@allow("user")
def create_token() -> ResponseReturnValue:
    with home().db.write() as session:
        # Not flashed, because what a form flashes is stored for its repeats.
        cookie["new_token"] = services.create_token(session, me())
    return redirect(url_for(".account"))


@pages.post("/account/tokens/<int:token_id>/revoke")
@allow("user")
def revoke_token(token_id: int) -> ResponseReturnValue:
    _revoke(me().name, token_id)
    return redirect(url_for(".account"))


@pages.get("/users")
@allow("admin")
def users() -> ResponseReturnValue:
    with home().db.read() as session:
        projects = list_projects(session)
        people = [
            (user, _user_fields(session, user, projects), services.list_tokens(session, user))
            for user in services.list_users(session)
        ]
    return render_template("accounts/users.html", people=people, projects=projects, roles=ROLES)


@pages.post("/users")
@allow("admin")
def add_user() -> ResponseReturnValue:
    with flashing_refusals(), home().db.write() as session:
        user = enrol(session, request.form["name"], request.form["password"], request.form["role"])
        flash(f"Added {user.name}.", "success")
    return redirect(url_for(".users"))


@pages.post("/users/<name>")
@allow("admin")
def edit_user(name: str) -> ResponseReturnValue:
    with flashing_refusals(), home().db.write() as session:
        user, projects = services.get_user(session, name), list_projects(session)
        edited = edits(_user_fields(session, user, projects))
        for project in projects:
            if (role := edited.get(f"role:{project.name}")) is not None:
                _set_role(session, project, user, str(role))
        is_admin, active = (bool(edited[box]) if box in edited else None for box in ("admin", "active"))
        has_tokens = bool(services.list_tokens(session, user))
        services.set_standing(session, name, is_admin=is_admin, active=active)
        if password := request.form.get("password"):
            services.reset_password(session, me(), name, password)
        if active is False and has_tokens:
            ask_first(f"The tokens of {user.name} will be revoked for good.", f"Deactivate {user.name}")
        if is_admin is False and user.id == me().id:
            ask_first("Only another admin can make you one again.", "Stop being an admin")
        flash(f"Saved {user.name}.", "success")
        if user.id == me().id and not user.is_admin:  # Users is closed to them now
            return redirect(url_for(".account"))
    return redirect(url_for(".users"))


@pages.post("/users/<name>/tokens/<int:token_id>/revoke")
@allow("admin")
def revoke_token_of_user(name: str, token_id: int) -> ResponseReturnValue:
    _revoke(name, token_id)
    return redirect(url_for(".users"))


def _user_fields(session: Session, user: User, projects: Sequence[Project]) -> dict[str, Value]:
    roles = own_roles_of(session, user)
    standing: dict[str, Value] = {"admin": user.is_admin, "active": user.active}
    return standing | {f"role:{project.name}": roles.get(project, "") for project in projects}


def _set_role(session: Session, project: Project, user: User, role: str) -> None:
    if role != "lead":
        ask_if_only_lead(session, project, user)
    if role:
        set_member(session, project, user.name, role)
    else:
        remove_member(session, project, user.name)


def _revoke(name: str, token_id: int) -> None:
    with flashing_refusals(), home().db.write() as session:
        owner = services.get_user(session, name)
        token = services.get_token(session, owner, token_id)
        refuse_if_stale({"prefix": token.prefix})  # SQLite gives a revoked token's id to the next one
        ask_first(f"Whatever uses the token {token.prefix}… will stop working for good.", "Revoke the token")
        services.revoke_token(session, owner, token_id)
        flash(f"Revoked the token {token.prefix}…", "success")
