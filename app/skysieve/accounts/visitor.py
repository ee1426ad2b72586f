"""Who is making the current request, for pages and endpoints."""

from flask import g, request
from flask import session as cookie
from flask_login import UserMixin, login_user

from skysieve.accounts.logins import authenticate
from skysieve.accounts.models import User
from skysieve.web.access import home


class Login(UserMixin):  # type: ignore[misc]
    def __init__(self, user: User) -> None:
        self.user = user
        self.id = f"{user.id}:{user.login_epoch}"


def me() -> User:
    user: User = g.user
    return user


def check_password(name: str, password: str) -> User:
    return authenticate(home(), name, password, request.remote_addr or "")


def start_login(user: User) -> None:
    cookie.clear()  # a page left open under an earlier login must not hold a valid CSRF token
    login_user(Login(user))
