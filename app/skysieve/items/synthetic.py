"""What SkySieve made up, such as implants, which is never a night, a candidate or a keeper."""

from collections.abc import Sequence
from pathlib import PurePosixPath

import sqlalchemy as sa
from sqlalchemy.orm import Session, aliased

from skysieve.core.names import MAX_NAME_LENGTH
from skysieve.items.models import Dataset, Entry, Item
from skysieve.items.services import list_datasets
from skysieve.kinds.registry import kind_of, mapping_target
from skysieve.projects.models import Project

NO_NAME = "unnamed"


def in_place_of(name: str, item_id: int) -> str:
    """What a synthetic item is called where its name would say what it was made to be."""
    return f"{NO_NAME}-{item_id}{PurePosixPath(name).suffix}"


def is_synthetic(project: Project, item_id: sa.SQLColumnExpression[int]) -> sa.ColumnElement[bool]:
    if not (key := kind_of(project).synthetic_key):
        return sa.false()
    item = aliased(Item)
    marked = sa.exists().where(item.id == item_id, item.meta[key].as_string().is_not(None))
    return marked.correlate_except(item)


def name_of_copies(source: Project) -> str:
    """The dataset that takes copies of the labelled images of a project whose classes are mapped."""
    return f"from {source.name}"[:MAX_NAME_LENGTH]


def observed_datasets(session: Session, project: Project) -> Sequence[Dataset]:
    """`list_datasets` without the made-up or copied ones, for whatever speaks of nights or picks a default.

    Those that only test come last, so that none is the default while there is another.
    Synthetic items are made in a dataset of their own, so its first and last entries stand for the rest.
    """
    ends = (
        sa.select(Entry.item_id).where(Entry.dataset_id == Dataset.id).order_by(order).limit(1)
        for order in (Entry.path, Entry.path.desc())
    )
    both = (is_synthetic(project, end.correlate(Dataset).scalar_subquery()) for end in ends)
    synthetic = set(session.scalars(sa.select(Dataset.id).where(Dataset.project_id == project.id, *both)))
    copies = set()
    if project.name == mapping_target().default_project:
        copies = set(
            map(name_of_copies, session.scalars(sa.select(Project).where(Project.mapping.is_not(None))))
        )
    observed = (
        each
        for each in list_datasets(session, project)
        if each.id not in synthetic and each.name not in copies
    )
    return sorted(observed, key=lambda each: each.test_only)
