"""Deleting a dataset: hidden at once, and gone for good once it can no longer be undone."""

from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy.orm import Session, aliased

from skysieve.audit.services import audit
from skysieve.batching import CHUNK
from skysieve.campaigns.models import Campaign, Draw
from skysieve.database import now
from skysieve.errors import NotFound
from skysieve.home import Home
from skysieve.items.models import Dataset, Entry
from skysieve.items.services import find_dataset, get_dataset
from skysieve.labels.models import Consensus, Label
from skysieve.labels.taxonomy import Words
from skysieve.projects.models import Project
from skysieve.schema import METADATA

UNDO_DAYS = 30


class Loss(NamedTuple):
    """What only this dataset holds."""

    items: int
    labels: dict[Words, int]
    # A few of the labelled items, by name.
    examples: dict[str, Words]


def loss_from_deleting(session: Session, dataset: Dataset) -> Loss:
    other = aliased(Entry)
    elsewhere = sa.select(other.id).join(Dataset, Dataset.id == other.dataset_id)
    elsewhere = elsewhere.where(
        other.item_id == Entry.item_id, Dataset.id != dataset.id, Dataset.deleted_at.is_(None)
    )
    count = sa.func.count(Entry.item_id.distinct())
    only_here = sa.select(count).select_from(Entry).where(Entry.dataset_id == dataset.id, ~elsewhere.exists())
    labelled = only_here.join(Consensus, Consensus.item_id == Entry.item_id)
    by_words = labelled.add_columns(Consensus.words).group_by(Consensus.words).order_by(count.desc())
    examples = labelled.with_only_columns(Entry.name, Consensus.words).limit(100)
    return Loss(
        session.scalars(only_here).one(),
        {words: number for number, words in session.execute(by_words)},
        {name: words for name, words in session.execute(examples)},
    )


def delete_dataset(session: Session, project: Project, name: str) -> None:
    dataset = get_dataset(session, project, name)
    dataset.deleted_at = now()
    for campaign in session.scalars(sa.select(Campaign).where(Campaign.datasets.contains(dataset))):
        campaign.closed = True
    audit(session, f"deleted the dataset {dataset.name} of {project.name}")


def undelete_dataset(session: Session, project: Project, name: str) -> None:
    dataset = find_dataset(session, project, name)
    if not dataset or dataset not in undoable(session, project):
        raise NotFound(f"No dataset called {name} was deleted in the last {UNDO_DAYS} days.")
    dataset.deleted_at = None
    audit(session, f"restored the dataset {dataset.name} of {project.name}")


def undoable(session: Session, project: Project) -> Sequence[Dataset]:
    recent = Dataset.deleted_at > now() - timedelta(days=UNDO_DAYS)
    return session.scalars(sa.select(Dataset).where(Dataset.project_id == project.id, recent)).all()


def purge_datasets(home: Home, project: Project) -> int:
    """Remove what can no longer be undone, with the labels of items that no other dataset lists."""
    expired = Dataset.deleted_at <= now() - timedelta(days=UNDO_DAYS)
    with home.db.read() as session:
        datasets = session.scalars(sa.select(Dataset).where(Dataset.project_id == project.id, expired)).all()
    for dataset in datasets:
        while _purge_chunk(home, dataset):
            pass
        with home.db.write() as session:
            _delete_with_dependents(session, Dataset.__table__, Dataset.id == dataset.id)
            _delete_with_dependents(session, Campaign.__table__, ~Campaign.datasets.any())
            audit(session, f"removed the deleted dataset {dataset.name} of {project.name} for good")
    return len(datasets)


def _purge_chunk(home: Home, dataset: Dataset) -> bool:
    with home.db.write() as session:
        query = sa.select(Entry.id, Entry.item_id).where(Entry.dataset_id == dataset.id).limit(CHUNK)
        entries = {entry_id: item_id for entry_id, item_id in session.execute(query)}
        _delete_with_dependents(session, Entry.__table__, Entry.id.in_(entries))
        listed = session.scalars(sa.select(Entry.item_id).where(Entry.item_id.in_(entries.values())))
        orphans = set(entries.values()) - set(listed)
        for model in (Consensus, Label, Draw):
            _delete_with_dependents(session, model.__table__, model.item_id.in_(orphans))
    return bool(entries)


def _delete_with_dependents(session: Session, table: sa.FromClause, which: sa.ColumnElement[bool]) -> None:
    for other in METADATA.sorted_tables:
        for key in other.foreign_key_constraints:
            if key.referred_table is table:
                doomed = sa.select(*(element.column for element in key.elements)).where(which)
                _delete_with_dependents(session, other, sa.tuple_(*key.columns).in_(doomed))
    session.connection().execute(METADATA.tables[table.description].delete().where(which))
