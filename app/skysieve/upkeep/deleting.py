"""Deleting a dataset: hidden at once, and gone for good once it can no longer be undone."""

from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.accounts.audit.services import audit
from skysieve.campaigns.models import Campaign, Draw, Lease, Skip
from skysieve.core.batching import CHUNK
from skysieve.core.database import now
from skysieve.core.errors import NotFound
from skysieve.core.home import Home
from skysieve.core.schema import METADATA
from skysieve.ensembles.first_looks.models import FirstLook
from skysieve.items.editions import editions_of, is_edition_of, stands_for_its_object
from skysieve.items.models import Dataset, Entry, Item
from skysieve.items.services import find_dataset, get_dataset, in_project
from skysieve.labels.census import Census, census_of_dataset
from skysieve.labels.models import Consensus, Gold, Label, Note
from skysieve.projects.models import Project
from skysieve.review.suspects.models import Suspect
from skysieve.training.sets.labels import as_set

UNDO_DAYS = 30
# What goes with an item's last dataset. Its row, scores, finds and places in snapshots stay, as history.
GONE_WITH_AN_ITEM = (Consensus, Label, Note, Gold, Suspect, Draw, Lease, Skip, FirstLook)


class Loss(NamedTuple):
    """The labels that only this dataset keeps."""

    labels: Census
    # What it calls all its members, as a label set.
    word: str | None


def loss_from_deleting(session: Session, project: Project, dataset: Dataset) -> Loss:
    others = sa.select(Dataset.id).where(in_project(project), Dataset.id != dataset.id)
    # "+ 0" keeps the database to the index on the item.
    elsewhere = sa.select(sa.func.count()).where(
        is_edition_of(project, Entry.item_id, Consensus.item_id), (Entry.dataset_id + 0).in_(others)
    )
    only_here = elsewhere.scalar_subquery() == 0, stands_for_its_object(project, Consensus.item_id)
    return Loss(
        census_of_dataset(session, dataset, *only_here), as_set(session, project, dataset).labelling.word
    )


def delete_dataset(session: Session, project: Project, name: str) -> None:
    dataset = get_dataset(session, project, name)
    dataset.deleted_at = now()
    for campaign in _campaigns_of(session, dataset):
        if not campaign.closed:
            campaign.closed = campaign.closed_by_deletion = True
    audit(session, f"deleted the dataset {dataset.name} of {project.name}")


def undelete_dataset(session: Session, project: Project, name: str) -> None:
    dataset = find_dataset(session, project, name)
    if not dataset or dataset not in undoable(session, project):
        raise NotFound(f"No dataset called {name} was deleted in the last {UNDO_DAYS} days.")
    dataset.deleted_at = None
    for campaign in _campaigns_of(session, dataset):
        if campaign.closed_by_deletion and not any(each.deleted_at for each in campaign.datasets):
            campaign.closed = campaign.closed_by_deletion = False
    audit(session, f"restored the dataset {dataset.name} of {project.name}")


def _campaigns_of(session: Session, dataset: Dataset) -> Sequence[Campaign]:
    return session.scalars(sa.select(Campaign).where(Campaign.datasets.contains(dataset))).all()


def undoable(session: Session, project: Project) -> Sequence[Dataset]:
    recent = Dataset.deleted_at > now() - timedelta(days=UNDO_DAYS)
    query = sa.select(Dataset).where(Dataset.project_id == project.id, recent)
    return session.scalars(query.order_by(Dataset.id)).all()


def purge_datasets(home: Home, project: Project) -> int:
    """Remove what can no longer be undone, with the labels of items that no other dataset lists."""
    expired = Dataset.deleted_at <= now() - timedelta(days=UNDO_DAYS)
    with home.db.read() as session:
        datasets = session.scalars(sa.select(Dataset).where(Dataset.project_id == project.id, expired)).all()
    for dataset in datasets:
        while _purge_chunk(home, project, dataset):
            pass
        with home.db.write() as session:
            its_own = Campaign.datasets.contains(dataset), ~Campaign.datasets.any(Dataset.id != dataset.id)
            campaign_ids = session.scalars(sa.select(Campaign.id).where(*its_own)).all()
            delete_with_dependents(session, Campaign.__table__, Campaign.id.in_(campaign_ids))
            delete_with_dependents(session, Dataset.__table__, Dataset.id == dataset.id)
            audit(session, f"removed the deleted dataset {dataset.name} of {project.name} for good")
    return len(datasets)


def _purge_chunk(home: Home, project: Project, dataset: Dataset) -> bool:
    with home.db.write() as session:
        query = sa.select(Entry.id, Entry.item_id).where(Entry.dataset_id == dataset.id).limit(CHUNK)
        entries = {entry_id: item_id for entry_id, item_id in session.execute(query)}
        delete_with_dependents(session, Entry.__table__, Entry.id.in_(entries))
        objects = editions_of(session, project, set(entries.values())).values()
        item_ids = {item_id for editions in objects for item_id in editions}
        if dataset.test_only:  # which is for good, so its items must now remember it themselves
            session.connection().execute(sa.update(Item).where(Item.id.in_(item_ids)).values(split="test"))
        listed = set(session.scalars(sa.select(Entry.item_id).where(Entry.item_id.in_(item_ids))))
        orphans = {item_id for editions in objects if listed.isdisjoint(editions) for item_id in editions}
        for model in GONE_WITH_AN_ITEM:
            delete_with_dependents(session, model.__table__, model.item_id.in_(orphans))
    return bool(entries)


def delete_with_dependents(session: Session, table: sa.FromClause, which: sa.ColumnElement[bool]) -> None:
    for other in METADATA.sorted_tables:
        for key in other.foreign_key_constraints:
            if key.referred_table is table:
                doomed = sa.select(*(element.column for element in key.elements)).where(which)
                delete_with_dependents(session, other, sa.tuple_(*key.columns).in_(doomed))
    session.connection().execute(METADATA.tables[table.description].delete().where(which))
