"""Who is making the current request, for pages and endpoints."""

import hmac
import secrets

from flask import current_app, g, request
from flask import session as cookie
from flask_login import UserMixin, current_user, login_user

from skysieve.accounts import logins
from skysieve.accounts.models import User
from skysieve.web.access import home


class Visitor(UserMixin):  # type: ignore[misc]
    """A user as Flask-Login knows them. The id that it keeps in the cookie is the secret of one login."""

    def __init__(self, user: User, secret: str) -> None:
        self.user, self.id = user, secret


def me() -> User:
    user: User = g.user
    return user


def check_password(name: str, password: str) -> User:
    return logins.authenticate(home(), name, password, request.remote_addr or "")


def load_login(secret: str) -> Visitor | None:
    with home().db.read() as session:
        user = logins.find_owner(session, secret)
    return Visitor(user, secret) if user else None


def start_login(user: User) -> None:
    """The CSRF token is that of this person in this browser.

    So their pages that are still open from an earlier login go on working, and nobody else's do.
    """
    end_login()
    with home().db.write() as session:
        login_user(Visitor(user, logins.begin(session, user)))
    who = f"{cookie['browser']}:{user.id}"
    cookie["csrf_token"] = hmac.new(str(current_app.secret_key).encode(), who.encode(), "sha256").hexdigest()


def end_login() -> None:
    if current_user.is_authenticated:
        with home().db.write() as session:
            logins.end(session, current_user.id)
    browser = cookie.get("browser") or secrets.token_hex(16)
    cookie.clear()
    cookie["browser"] = browser
