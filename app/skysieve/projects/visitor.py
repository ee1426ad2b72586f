"""The roles of whoever is making the current request, for pages and endpoints."""

from flask import g

from skysieve.projects.models import Project


def my_roles() -> dict[Project, str]:
    roles: dict[Project, str] = g.roles
    return roles
