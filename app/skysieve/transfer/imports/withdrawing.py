"""Withdrawing an import, so that everything is as if it had never been made."""

from collections.abc import Collection
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy.orm import Session, aliased

from skysieve.accounts.audit.services import audit
from skysieve.campaigns.models import Draw
from skysieve.core.batching import chunked
from skysieve.core.database import now
from skysieve.core.home import Home
from skysieve.ensembles.services import queue_scoring
from skysieve.items.aliases.sources import forget_aliases
from skysieve.items.editions import is_edition_of
from skysieve.items.entries import hand_over, remove_entries
from skysieve.items.facts import pipeline_source, remove_facts, table_source
from skysieve.items.models import Claim, Dataset, EarlyMetadata, Entry, Fact
from skysieve.items.services import in_project
from skysieve.labels.models import Consensus, Label, Note, Submission
from skysieve.labels.services import withdraw
from skysieve.projects.models import Project
from skysieve.training.sets.models import LabelSet
from skysieve.transfer.imports.ledger import get_import
from skysieve.transfer.imports.models import Import


class Withdrawal(NamedTuple):
    labels: int
    removed: int
    # Items that no other import gave, and that stay because people's work rests on them.
    kept: int

    def __str__(self) -> str:
        kept = f" {self.kept:,} stay for their other labels, their notes, a campaign or a frozen set."
        return f"Withdrew {self.labels:,} labels and {self.removed:,} items.{kept if self.kept else ''}"


def withdraw_import(home: Home, project: Project, import_id: int) -> Withdrawal:
    """Take back an import's labels, metadata and items. If it is interrupted, doing it again finishes it."""
    with home.db.read() as session:
        found = get_import(session, project, import_id)
        its_own = sa.select(Submission).where(
            Submission.author_id == found.author_id, Submission.key.startswith(found.submission_prefix)
        )
        submissions = session.scalars(its_own.order_by(Submission.id)).all()
        left_over = _kept_for(session, project, found, submissions)
    relabelled = set[int]().union(*(withdraw(home, project, submission) for submission in submissions))
    _remove_metadata(home, found)
    _remove_claims(home, found)
    forget_aliases(home, project, found.id)

    with home.db.read() as session:
        entries = sa.select(Entry.id).where(Entry.dataset_id == found.dataset_id, Entry.import_id == found.id)
        entry_ids = session.scalars(entries).all()
    removed, kept = _give_up(home, project, found.dataset_id, entry_ids)
    for dataset_id, others in left_over.items():
        removed += _give_up(home, project, dataset_id, others)[0]
    with home.db.write() as session:
        session.get_one(Import, found.id).withdrawn_at = found.withdrawn_at or now()
        audit(session, f"withdrew import {found.id} of {project.name}")
    return Withdrawal(len(relabelled), removed, kept)


def count_kept(session: Session, found: Import) -> int:
    """How many entries a withdrawn import has left behind. Withdrawing it again removes those that can go."""
    its_own = Entry.dataset_id == found.dataset_id, Entry.import_id == found.id
    return session.scalars(sa.select(sa.func.count()).where(*its_own)).one() if found.withdrawn_at else 0


def _remove_metadata(home: Home, found: Import) -> None:
    with home.db.read() as session:
        item_ids = set(session.scalars(sa.select(Fact.item_id).where(Fact.import_id == found.id)))
    for chunk in chunked(item_ids):
        with home.db.write() as session:
            for source in (table_source(found.id), pipeline_source(found.id)):
                remove_facts(session, source, chunk)


def _remove_claims(home: Home, found: Import) -> None:
    """Remove what it gave that does not count at present: claims on entries, and metadata that is waiting."""
    for model in (Claim, EarlyMetadata):
        with home.db.read() as session:
            row_ids = session.scalars(sa.select(model.id).where(model.import_id == found.id)).all()
        for chunk in chunked(row_ids):
            with home.db.write() as session:
                session.execute(sa.delete(model).where(model.id.in_(chunk)))


def _kept_for(
    session: Session, project: Project, found: Import, submissions: Collection[Submission]
) -> dict[int, list[int]]:
    """By dataset, the entries of earlier withdrawals that may have stayed only for this import's sake."""
    withdrawn = sa.select(Import.id).where(Import.project_id == project.id, Import.withdrawn_at.is_not(None))
    labelled = sa.select(Label.item_id).where(Label.submission_id.in_([each.id for each in submissions]))
    claimed = sa.select(Claim.item_id).where(Claim.import_id == found.id)
    query = sa.select(Entry.dataset_id, Entry.id).where(Entry.item_id.in_(sa.union(labelled, claimed)))
    by_dataset: dict[int, list[int]] = {}
    for dataset_id, entry_id in session.execute(
        query.where(Entry.import_id.in_(withdrawn), Entry.import_id != found.id)
    ):
        by_dataset.setdefault(dataset_id, []).append(entry_id)
    return by_dataset


def _give_up(
    home: Home, project: Project, dataset_id: int | None, entry_ids: Collection[int]
) -> tuple[int, int]:
    """Hand entries to the other sources that gave them, or remove them. Return how many went and stayed."""
    removed = kept = 0
    for chunk in chunked(entry_ids):
        with home.db.write() as session:
            dataset = session.get_one(Dataset, dataset_id)
            unclaimed = hand_over(session, dataset, chunk)
            if len(unclaimed) < len(chunk):  # one may have gone back to an edition that needs its score
                queue_scoring(session, project, dataset)
            unneeded = sa.select(Entry.id).where(Entry.id.in_(unclaimed), ~is_needed(project))
            going = session.scalars(unneeded).all()
            remove_entries(session, dataset, going)
        removed, kept = removed + len(going), kept + len(unclaimed) - len(going)
    return removed, kept


def is_needed(project: Project) -> sa.ColumnElement[bool]:
    """The condition that removing an entry would change a frozen set, or hide someone's work."""
    other = aliased(Entry)
    listed_elsewhere = sa.exists().where(
        is_edition_of(project, other.item_id, Entry.item_id),
        other.import_id.is_distinct_from(Entry.import_id),
        (other.dataset_id + 0).in_(sa.select(Dataset.id).where(in_project(project))),
    )
    has_work = sa.or_(
        sa.exists().where(Consensus.item_id == Entry.item_id, Consensus.is_by_people()),
        sa.exists().where(Note.item_id == Entry.item_id),
        sa.exists().where(Draw.item_id == Entry.item_id),
    )
    is_frozen = sa.exists().where(LabelSet.dataset_id == Entry.dataset_id, Entry.id <= LabelSet.last_entry_id)
    return is_frozen | (has_work & ~listed_elsewhere)
