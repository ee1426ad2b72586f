"""Making and changing projects, whose questions come from their kind."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import ValidationError
from sqlalchemy.orm import Session

from skysieve.accounts.audit.services import audit
from skysieve.accounts.models import User
from skysieve.accounts.services import add_user
from skysieve.core.errors import Conflict, Forbidden, Refused
from skysieve.core.names import checked_name
from skysieve.core.validation import explain
from skysieve.kinds.contract import Kind
from skysieve.kinds.registry import every_kind, kind_of
from skysieve.projects.models import Project
from skysieve.projects.services import get_project, list_projects, roles_of, set_member
from skysieve.projects.vocabulary import classes_of

# Zwickyverse's routes share our URLs, and are told from them by this shape of id.
ZWICKYVERSE_ID = "[0-9a-f]{24}"


def may_create(session: Session, user: User) -> bool:
    return user.is_admin or "lead" in roles_of(session, user).values()


def create_project(
    session: Session,
    lead: User | None,
    name: str,
    description: str,
    classes: Sequence[str],
    *,
    multiple: bool,
    kind: Kind | None = None,
) -> Project:
    """With no `lead`, as from the command line, only admins see it until they add members.

    The default kind is the one whose projects have classes of their own.
    """
    if lead and not may_create(session, lead):
        raise Forbidden("Only a lead or an admin can make a project.")
    name = checked_name(name, "project")
    if re.fullmatch(ZWICKYVERSE_ID, name):
        raise Refused("A project's name cannot be 24 hexadecimal digits, which is the form of an id.")
    if is_taken(session, name):
        raise Conflict(f"There is already a project called {name}. Choose another name.")
    kind = kind or next(each for each in every_kind() if not each.questions)
    questions = kind.questions_for(classes, multiple=multiple).model_dump(mode="json")
    project = Project(name=name, kind=kind.name, description=_checked(description), questions=questions)
    session.add(project)
    session.flush()
    audit(session, f"made the project {name}")
    if lead:
        set_member(session, project, lead.name, "lead")
    return project


def is_taken(session: Session, name: str) -> bool:
    """Capitals make no difference, since people would take Streaks for streaks."""
    return any(project.name.casefold() == name.casefold() for project in list_projects(session))


def change_project(
    session: Session, project: Project, description: str | None, classes: Sequence[str]
) -> Project:
    """New classes go last, so that the old keep their keys. None is ever removed, since labels use them."""
    project = session.get_one(Project, project.id)
    if description is not None:
        project.description = _checked(description)
    old = classes_of(project.taxonomy)
    if new := [name for name in classes if name.strip() not in old]:
        if (kind := kind_of(project)).questions:
            raise Refused(f"The questions of {project.name} are fixed.")
        questions = kind.questions_for([*old, *new], multiple=project.taxonomy.multiple)
        project.questions = questions.model_dump(mode="json")
    return project


def checked_settings(project: Project, changes: Mapping[str, object]) -> dict[str, Any]:
    """The project's settings with these changes, as they are stored. None returns one to its default."""
    kind = kind_of(project)
    if unknown := sorted(changes.keys() - kind.settings.described()):
        raise Refused(f"{project.name} has no setting called {unknown[0]}.")
    chosen = {name: value for name, value in {**project.settings, **changes}.items() if value is not None}
    try:
        return kind.configured(chosen).settings.model_dump(mode="json", exclude_unset=True)
    except ValidationError as error:
        raise Refused(explain(error)) from None


def default_projects() -> dict[str, Kind]:
    """The projects that every home starts with, by name."""
    return {kind.default_project: kind for kind in every_kind() if kind.default_project}


def enrol(session: Session, name: str, password: str, role: str) -> User:
    """Make an account that belongs to the default projects. The role may also be `admin`.

    An admin leads every project by being one, and is left a scanner on ceasing to be.
    """
    user = add_user(session, name, password, is_admin=role == "admin")
    for project in default_projects():
        set_member(session, get_project(session, project), user.name, "scanner" if user.is_admin else role)
    return user


def _checked(description: str) -> str:
    if len(description) > 2000 or not "".join(description.split()).isprintable():
        raise Refused("A description is at most 2,000 printable characters.")
    return description.strip()
