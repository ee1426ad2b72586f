"""Checking each request against its view's rule. A view that names no rule is closed to everyone."""

from flask import Flask, Response, flash, g, redirect, request, url_for
from flask.typing import ResponseReturnValue
from flask_login import LoginManager, current_user
from flask_wtf import CSRFProtect
from flask_wtf.csrf import CSRFError

from skysieve.accounts.audit.services import actor
from skysieve.accounts.models import User
from skysieve.accounts.services import find_token_owner
from skysieve.accounts.visitor import load_login
from skysieve.core.errors import Forbidden, NotFound, Refused, Unauthorized
from skysieve.projects.services import roles_of
from skysieve.projects.visitor import my_roles
from skysieve.web.access import Rule, home, is_api_request
from skysieve.web.forms import is_from_a_page, page_of_form, this_page
from skysieve.web.repeats import earlier_answer


def guard(app: Flask) -> None:
    LoginManager(app).user_loader(load_login)
    csrf = CSRFProtect(app)

    @app.before_request
    def check() -> ResponseReturnValue | None:
        if not request.endpoint or request.endpoint.rpartition(".")[2] == "static":
            return None
        view = app.view_functions[request.endpoint]
        rule = getattr(view, "rule", None)
        by_token = is_api_request() and "Authorization" in request.headers
        if rule != "public":
            user = _token_owner() if by_token else getattr(current_user, "user", None)
            if not user and is_api_request():
                raise Unauthorized("Send a valid token as 'Authorization: Bearer TOKEN', or log in.")
            if not user:
                return _to_login()
            try:
                _authorise(user, rule)
            except Refused:
                if answer := earlier_answer():
                    return answer
                raise
        if getattr(view, "by_origin", False) or (request.endpoint == "accounts.login" and request.is_json):
            _refuse_other_sites()
        elif not by_token:  # another site can make a browser send our cookie, but never a bearer token
            g.is_form = request.method == "POST" and not is_api_request() and "form_key" in request.form
            _check_csrf(csrf)
        return None

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers["Content-Security-Policy"] = (
            "default-src 'self'; img-src 'self' data: blob:; object-src 'none'; base-uri 'none'; "
            "form-action 'self'; frame-ancestors 'none'"
        )
        response.headers["X-Content-Type-Options"] = "nosniff"
        response.headers["Referrer-Policy"] = "same-origin"
        response.headers.setdefault("Cache-Control", "no-store")
        if response.status_code == Unauthorized.status:
            response.headers["WWW-Authenticate"] = "Bearer"
        return response


def _to_login() -> ResponseReturnValue:
    """The login page, which leads back to the page that was asked for, or that holds the form."""
    if request.endpoint == "accounts.logout":
        return redirect(url_for("accounts.login"))
    if request.method == "GET":
        return redirect(url_for("accounts.login", next=this_page()))
    flash("Your login had ended, so nothing was done. Log in, and send the form again.", "warning")
    return redirect(url_for("accounts.login", next=page_of_form()))


def _check_csrf(csrf: CSRFProtect) -> None:
    try:
        csrf.protect()
    except CSRFError:
        # Logging in or out does nothing in anyone's name, so a page of any earlier login may do it.
        is_from_here = request.headers.get("Origin", "").partition("://")[2] == request.host
        if is_from_here and request.endpoint in ("accounts.login", "accounts.logout"):
            return
        if is_from_a_page():
            raise Refused("That page was from another login, so nothing was done. Send it again.") from None
        raise Refused(
            "Nothing was done, because the request lacks this login's CSRF token. Reload the page."
        ) from None


def _refuse_other_sites() -> None:
    """Browsers say where a request comes from; scripts say nothing."""
    site, origin = request.headers.get("Sec-Fetch-Site"), request.headers.get("Origin")
    if site not in ("same-origin", "none") if site else origin and origin.partition("://")[2] != request.host:
        raise Forbidden("Requests from other sites are refused.")


def _token_owner() -> User | None:
    given = request.authorization
    if not given or given.type != "bearer" or not given.token:
        return None
    with home().db.read() as session:
        return find_token_owner(session, given.token)


def _authorise(user: User, rule: Rule | None) -> None:
    """Check the rule, and give the view its `Project` in place of the name in the URL."""
    with home().db.read() as session:
        g.user, g.roles = user, roles_of(session, user)
    actor.set(user.name)
    if rule in ("scanner", "lead") and request.view_args:
        name = request.view_args["project"]
        project = next((project for project in my_roles() if project.name == name), None)
        if not project:
            if user.is_admin:
                raise NotFound(f"There is no project called {name}.")
            raise Forbidden(f"You belong to no project called {name}. If there is one, its lead can add you.")
        g.project = request.view_args["project"] = project
        if rule == "lead" and my_roles()[project] != "lead":
            raise Forbidden(f"Only a lead of {name} can do that.")
    elif rule != "user" and not (rule == "admin" and user.is_admin):
        raise Forbidden("Only an admin can do that.")
