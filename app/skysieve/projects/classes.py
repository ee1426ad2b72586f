"""Projects with classes of their own, for labelling and export."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.accounts.models import User
from skysieve.audit.services import audit
from skysieve.errors import Conflict, Forbidden, Refused
from skysieve.labels.tables import RESERVED_COLUMNS
from skysieve.labels.taxonomy import Choice, Taxonomy
from skysieve.labels.vocabulary import classes_of
from skysieve.names import checked_name
from skysieve.projects.models import Project
from skysieve.projects.services import roles_of, set_member

KIND = "image"
MAX_CLASSES = 36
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
) -> Project:
    """With no `lead`, as from the command line, only admins see it until they add members."""
    if lead and not may_create(session, lead):
        raise Forbidden("Only a lead or an admin can make a project.")
    name = checked_name(name, "project")
    if re.fullmatch(ZWICKYVERSE_ID, name):
        raise Refused("A project's name cannot be 24 hexadecimal digits, which is the form of an id.")
    if is_taken(session, name):
        raise Conflict(f"There is already a project called {name}.")
    questions = _questions(classes, multiple=multiple)
    project = Project(name=name, kind=KIND, description=_checked(description), questions=questions)
    session.add(project)
    session.flush()
    audit(session, f"made the project {name}")
    if lead:
        set_member(session, project, lead.name, "lead")
    return project


def is_taken(session: Session, name: str) -> bool:
    return bool(session.scalar(sa.select(Project.id).where(Project.name == name)))


def change_project(
    session: Session, project: Project, description: str | None, classes: Sequence[str]
) -> Project:
    """New classes go last, so that the old keep their keys. None is ever removed, since labels use them."""
    project = session.get_one(Project, project.id)
    if description is not None:
        project.description = _checked(description)
    old = classes_of(project.taxonomy)
    if new := [name for name in classes if name.strip() not in old]:
        if project.kind != KIND:
            raise Refused(f"The questions of {project.name} are fixed.")
        project.questions = _questions([*old, *new], multiple=project.taxonomy.multiple)
    return project


def _checked(description: str) -> str:
    if len(description) > 2000 or not "".join(description.split()).isprintable():
        raise Refused("A description is at most 2,000 printable characters.")
    return description.strip()


def _questions(classes: Sequence[str], *, multiple: bool) -> dict[str, object]:
    names = [name.strip() for name in classes]
    if not (1 if multiple else 2) <= len(names) <= MAX_CLASSES:
        raise Refused(f"A project has up to {MAX_CLASSES} classes, and a single choice needs at least two.")
    if not all(0 < len(name) <= 100 and name.isprintable() for name in names):
        raise Refused("A class's name needs 1 to 100 printable characters.")
    questions = {name: (name, f"not {name}") for name in names} if multiple else {"class": tuple(names)}
    spelled = [*names, *(f"not {name}" for name in names if multiple)]
    for word, count in Counter(word.casefold() for word in spelled).items():
        if count > 1:
            raise Refused(f"The classes give the word {word!r} two meanings.")
        if multiple and word in RESERVED_COLUMNS:
            raise Refused(f"A class cannot be called {word!r}, which is a column of label tables.")
    keys = "1234567890"[: len(names)]
    choices = [
        Choice(key=key, title=name, words=(name,)) for key, name in zip_longest(keys, names, fillvalue="")
    ]
    return Taxonomy(questions=questions, choices=tuple(choices), multiple=multiple).model_dump(mode="json")
