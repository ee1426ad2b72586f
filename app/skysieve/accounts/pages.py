from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask import session as cookie
from flask.typing import ResponseReturnValue

from skysieve.accounts import services
from skysieve.accounts.visitor import check_password, end_login, me, start_login
from skysieve.core.errors import Refused
from skysieve.kinds.projects import enrol
from skysieve.web.access import allow, home
from skysieve.web.failures import flashing_refusals
from skysieve.web.forms import is_local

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
    with flashing_refusals(), home().db.write() as session:
        services.revoke_token(session, me(), token_id)
    return redirect(url_for(".account"))


@pages.get("/users")
@allow("admin")
def users() -> ResponseReturnValue:
    with home().db.read() as session:
        return render_template("accounts/users.html", users=services.list_users(session))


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
        services.set_standing(
            session, name, is_admin="admin" in request.form, active="active" in request.form
        )
        if password := request.form.get("password"):
            services.set_password(session, name, password)
        flash(f"Saved {name}.", "success")
    return redirect(url_for(".users"))
