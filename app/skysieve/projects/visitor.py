"""The roles of whoever is making the current request, for pages and endpoints."""

from flask import g
from sqlalchemy.orm import Session

from skysieve.accounts.models import User
from skysieve.projects.models import Project
from skysieve.projects.services import is_only_lead
from skysieve.web.forms import ask_first


def my_roles() -> dict[Project, str]:
    roles: dict[Project, str] = g.roles
    return roles


def ask_if_only_lead(session: Session, project: Project, user: User) -> None:
    """For a form that is about to remove a member, or to make them a scanner."""
    if is_only_lead(session, project, user):
        ask_first(
            f"{user.name} is the only lead of {project.name}. "
            "After this, only an admin can manage the project or give it a new lead.",
            "Leave it without a lead",
        )
