"""Zwickyverse's ids. What was made in SkySieve itself goes by its row id, in 24 hexadecimal digits."""

import secrets
from collections.abc import Callable, Sequence
from itertools import count

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.accounts.models import User
from skysieve.core.errors import Conflict
from skysieve.core.names import MAX_NAME_LENGTH
from skysieve.items import services as items
from skysieve.items.models import Dataset
from skysieve.kinds import projects
from skysieve.projects.models import IS_IN_USE, Project
from skysieve.zwickyverse.models import ZwickyverseId


def project_id_of(session: Session, project: Project) -> str:
    return identities(session, project)[None].id


def identities(session: Session, project: Project) -> dict[int | None, ZwickyverseId]:
    """The id and title of the project, under None, and of each of its datasets, oldest first."""
    datasets = sorted(items.list_datasets(session, project), key=lambda dataset: dataset.id)
    ours: dict[int | None, Project | Dataset] = {
        None: project,
        **{dataset.id: dataset for dataset in datasets},
    }
    query = sa.select(ZwickyverseId).where(ZwickyverseId.project_id == project.id)
    given = {row.dataset_id: row for row in session.scalars(query)}
    return {
        key: given.get(key) or ZwickyverseId(id=f"{each.id:024x}", title=each.name)
        for key, each in ours.items()
    }


def find_project(session: Session, id_: str) -> Project | None:
    known = session.get(ZwickyverseId, id_)
    project_id = known.project_id if known else int(id_, 16)
    if (known and known.dataset_id) or project_id >= 2**63:
        return None
    return session.scalar(sa.select(Project).where(Project.id == project_id, IS_IN_USE))


def find_dataset(session: Session, project: Project, id_: str) -> Dataset | None:
    found = next((key for key, each in identities(session, project).items() if key and each.id == id_), None)
    return session.get(Dataset, found) if found else None


def add_project(
    session: Session, lead: User | None, title: str, description: str, names: Sequence[str], id_: str = ""
) -> tuple[Project, str]:
    """Zwickyverse's classes are independent ticks, so the project is one of multiple choice."""
    name = _free_name(title, lambda name: projects.is_taken(session, name))
    project = projects.create_project(session, lead, name, description, sorted(set(names)), multiple=True)
    return project, _remember(session, id_, project, None, title)


def add_dataset(
    session: Session, project: Project, title: str, description: str, id_: str = ""
) -> tuple[Dataset, str]:
    name = _free_name(title, lambda name: bool(items.find_dataset(session, project, name)))
    dataset = items.ensure_dataset(session, project, name)
    dataset.description = description
    return dataset, _remember(session, id_, project, dataset, title)


def retitle(session: Session, project: Project, title: str) -> None:
    """Only Zwickyverse's clients see the change. Our own name is in URLs and scripts, so it stays."""
    session.merge(ZwickyverseId(id=project_id_of(session, project), project_id=project.id, title=title))


def _remember(session: Session, id_: str, project: Project, dataset: Dataset | None, title: str) -> str:
    removed = sa.select(Project.id).where(~IS_IN_USE)  # their ids are free again
    session.execute(sa.delete(ZwickyverseId).where(ZwickyverseId.project_id.in_(removed)))
    if session.get(ZwickyverseId, id_):
        raise Conflict(f"The id {id_} of {title} is in use by another project, or by a deleted dataset.")
    id_ = id_ or secrets.token_hex(12)
    session.add(ZwickyverseId(id=id_, project_id=project.id, dataset_id=dataset and dataset.id, title=title))
    return id_


def _free_name(title: str, is_taken: Callable[[str], bool]) -> str:
    name = " ".join(title.replace("/", "-").split())[: MAX_NAME_LENGTH - 10]
    return next(each for n in count(1) if not is_taken(each := name if n == 1 else f"{name} ({n})"))
