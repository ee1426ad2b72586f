from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.database import update_rows
from skysieve.errors import NotFound
from skysieve.home import Home
from skysieve.items.models import Dataset, Entry, Item
from skysieve.kinds import kind_of
from skysieve.kinds.contract import Picture
from skysieve.names import checked_name
from skysieve.projects.models import Project


def find_dataset(session: Session, project: Project, name: str) -> Dataset | None:
    name = checked_name(name, "dataset")
    return session.scalar(sa.select(Dataset).where(Dataset.project_id == project.id, Dataset.name == name))


def get_dataset(session: Session, project: Project, name: str) -> Dataset:
    dataset = find_dataset(session, project, name)
    if not dataset:
        raise NotFound(f"{project.name} has no dataset called {name}.")
    return dataset


def ensure_dataset(session: Session, project: Project, name: str) -> Dataset:
    dataset = find_dataset(session, project, name)
    if not dataset:
        dataset = Dataset(project_id=project.id, name=checked_name(name, "dataset"))
        session.add(dataset)
        session.flush()
    return dataset


def list_datasets(session: Session, project: Project) -> Sequence[Dataset]:
    """The most recently added to first."""
    query = sa.select(Dataset).where(Dataset.project_id == project.id)
    return session.scalars(query.order_by(Dataset.grown_at.desc(), Dataset.id.desc())).all()


def best_entries(session: Session, dataset: Dataset, count: int) -> Sequence[Entry]:
    query = sa.select(Entry).where(Entry.dataset_id == dataset.id, Entry.verdict.is_not(None))
    return session.scalars(query.order_by(Entry.verdict.desc()).limit(count)).all()


def get_item(session: Session, project: Project, item_id: int) -> Item:
    item = session.get(Item, item_id)
    if not item or item.project_id != project.id:
        raise NotFound(f"{project.name} has no item {item_id}.")
    return item


def picture_of(home: Home, project: Project, item: Item) -> Picture:
    return kind_of(project).picture(home.storage.read(item.location))


def merge_metadata(session: Session, additions: Mapping[int, Mapping[str, Any]]) -> None:
    """Add facts to items, given by id. A fact that is given again is replaced."""
    stored = session.execute(sa.select(Item.id, Item.meta).where(Item.id.in_(additions)))
    changed = {
        id_: {"meta": merged} for id_, meta in stored if (merged := {**meta, **additions[id_]}) != meta
    }
    update_rows(session, Item, changed)
