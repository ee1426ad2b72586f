from collections.abc import Sequence

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray
from sqlalchemy.orm import Session

from skysieve.core.errors import Conflict, NotFound, Refused
from skysieve.core.home import Home
from skysieve.core.names import checked_name
from skysieve.items.damage import read_content
from skysieve.items.editions import is_edition_of
from skysieve.items.models import Dataset, Entry, Item
from skysieve.kinds.contract import Kind
from skysieve.kinds.registry import kind_of
from skysieve.projects.models import IS_IN_USE, Project


def in_project(project: Project) -> sa.ColumnElement[bool]:
    """True of the project's datasets, other than deleted ones."""
    return sa.and_(Dataset.project_id == project.id, Dataset.deleted_at.is_(None))


def find_dataset(session: Session, project: Project, name: str) -> Dataset | None:
    """The dataset that holds this name, even if it is deleted."""
    name = checked_name(name, "dataset")
    return session.scalar(sa.select(Dataset).where(Dataset.project_id == project.id, Dataset.name == name))


def get_dataset(session: Session, project: Project, name: str) -> Dataset:
    dataset = find_dataset(session, project, name)
    if not dataset or dataset.deleted_at:
        raise NotFound(f"{project.name} has no dataset called {name}.")
    return dataset


def dataset_or_all(session: Session, project: Project, name: str | None) -> Dataset | None:
    """The named dataset, or None for the whole project."""
    return get_dataset(session, project, name) if name else None


def ensure_dataset(session: Session, project: Project, name: str) -> Dataset:
    dataset = find_writable(session, project, name)
    if not dataset:
        if not session.scalar(sa.select(Project.id).where(Project.id == project.id, IS_IN_USE)):
            raise NotFound("The project has been removed.")
        dataset = Dataset(project_id=project.id, name=checked_name(name, "dataset"))
        session.add(dataset)
        session.flush()
    return dataset


def find_writable(session: Session, project: Project, name: str) -> Dataset | None:
    dataset = find_dataset(session, project, name)
    if dataset and dataset.deleted_at:
        raise Conflict(f"The dataset {dataset.name} was deleted. Restore it, or choose another name.")
    return dataset


def list_datasets(session: Session, project: Project) -> Sequence[Dataset]:
    """The most recently added to first."""
    query = sa.select(Dataset).where(in_project(project))
    return session.scalars(query.order_by(Dataset.grown_at.desc(), Dataset.id.desc())).all()


def best_entries(session: Session, dataset: Dataset, count: int) -> Sequence[Entry]:
    query = sa.select(Entry).where(Entry.dataset_id == dataset.id, Entry.verdict.is_not(None))
    return session.scalars(query.order_by(Entry.verdict.desc()).limit(count)).all()


def get_item(session: Session, project: Project, item_id: int) -> Item:
    item = session.get(Item, item_id)
    if not item or item.project_id != project.id:
        raise NotFound(f"{project.name} has no item {item_id}.")
    return item


def first_entry(session: Session, project: Project, item_id: int) -> Entry:
    """The item's first entry, or another edition's if that has taken its place everywhere."""
    query = sa.select(Entry).join(Dataset).where(in_project(project))
    query = query.where(is_edition_of(project, Entry.item_id, item_id))
    entry = session.scalar(query.order_by(Entry.item_id != item_id, Entry.id).limit(1))
    if not entry:
        raise NotFound(f"{project.name} has no item {item_id}.")
    return entry


def image_kind(project: Project) -> Kind:
    """The project's kind, if its items are image files."""
    if not (kind := kind_of(project)).holds_images:
        raise Refused(f"The items of {project.name} are not images.")
    return kind


def sigmas_of(home: Home, project: Project, item: Item) -> NDArray[np.float32]:
    sigmas = image_kind(project).sigmas(read_content(home, item.location))
    if sigmas is None:
        raise NotFound(f"Item {item.id} has no more pixel depth than its picture.")
    return sigmas
