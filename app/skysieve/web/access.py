"""How a view says who may call it, and finds the home that it serves."""

from collections.abc import Callable
from typing import Any, Literal, TypeVar

from flask import current_app, request

from skysieve.core.home import Home

API_PREFIX = "/api/v1"

# "scanner" and "lead" are about the project in the URL; "user" is anyone logged in.
Rule = Literal["public", "user", "scanner", "lead", "admin"]
View = TypeVar("View", bound=Callable[..., Any])


def allow(rule: Rule, *, by_origin: bool = False) -> Callable[[View], View]:
    """`by_origin` is for Zwickyverse's client, which has a cookie but no CSRF token."""

    def mark(view: View) -> View:
        view.__dict__.update(rule=rule, by_origin=by_origin)
        return view

    return mark


def home() -> Home:
    found: Home = current_app.extensions["skysieve"]
    return found


def is_api_request() -> bool:
    return request.path.startswith(f"{API_PREFIX}/") or request.blueprint == "health"
