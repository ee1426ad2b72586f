"""The record of imports, and withdrawing one."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy.orm import Session, aliased

from skysieve.accounts.audit.services import audit
from skysieve.accounts.models import User
from skysieve.campaigns.models import Draw
from skysieve.core.batching import chunked
from skysieve.core.database import now
from skysieve.core.errors import NotFound, Rejection
from skysieve.core.home import Home
from skysieve.items.models import Dataset, Entry
from skysieve.items.services import in_project
from skysieve.labels.models import Consensus, Submission
from skysieve.labels.services import withdraw
from skysieve.projects.models import Project
from skysieve.training.sets.models import LabelSet
from skysieve.transfer.imports.models import Import

REJECTIONS_KEPT = 1000


class Withdrawal(NamedTuple):
    labels: int
    removed: int
    # Items that stay, being in a campaign or a frozen set, or having other labels and no other dataset.
    kept: int

    def __str__(self) -> str:
        kept = f" {self.kept:,} stay, since they have other labels, or are in a campaign or a frozen set."
        return f"Withdrew {self.labels:,} labels and {self.removed:,} items.{kept if self.kept else ''}"


def open_import(
    session: Session, project: Project, author: User, dataset: Dataset | None, key: str
) -> Import:
    """The author's import into this dataset under this key, begun if need be."""
    identity = {"project_id": project.id, "dataset_id": dataset and dataset.id, "author_id": author.id}
    found = session.scalar(sa.select(Import).filter_by(key=key, withdrawn_at=None, **identity))
    if not found:
        found = Import(key=key, **identity)
        session.add(found)
        session.flush()
    return found


def note_rejections(entry: Import, files: Sequence[Rejection] = (), rows: Sequence[Rejection] = ()) -> None:
    """Add to an import's rejections. Those of a request that is sent again count once."""

    def merged(earlier: dict[str, str], rejections: Sequence[Rejection]) -> dict[str, str]:
        entry.rejected += sum(rejection.name not in earlier for rejection in rejections)
        reasons = earlier | {rejection.name: rejection.reason for rejection in rejections}
        return dict(islice(reasons.items(), REJECTIONS_KEPT))

    entry.rejected_files = merged(entry.rejected_files, files)
    entry.rejected_rows = merged(entry.rejected_rows, rows)


def forget_rejections(entry: Import, rows_now_used: Iterable[str]) -> None:
    """Rows that have come in since, as with a mapping, are no longer rejected."""
    if settled := entry.rejected_rows and entry.rejected_rows.keys() & rows_now_used:
        entry.rejected -= len(settled)
        entry.rejected_rows = {name: why for name, why in entry.rejected_rows.items() if name not in settled}


def select_imports(project: Project) -> sa.Select[Import]:
    shown = Import.dataset_id.in_(sa.select(Dataset.id).where(in_project(project)))
    return sa.select(Import).where(Import.project_id == project.id, shown | Import.dataset_id.is_(None))


def recent_imports(
    session: Session, project: Project, count: int, dataset: Dataset | None = None
) -> Sequence[Import]:
    query = select_imports(project).where(Import.dataset_id == dataset.id if dataset else sa.true())
    return session.scalars(query.order_by(Import.id.desc()).limit(count)).all()


def get_import(session: Session, project: Project, import_id: int) -> Import:
    found = session.scalar(select_imports(project).where(Import.id == import_id))
    if not found:
        raise NotFound(f"{project.name} has no import {import_id}.")
    return found


def withdraw_import(home: Home, project: Project, import_id: int) -> Withdrawal:
    """Take back an import's labels, then its items. If it is interrupted, doing it again finishes it."""
    with home.db.read() as session:
        found = get_import(session, project, import_id)
        its_own = sa.select(Submission).where(
            Submission.author_id == found.author_id, Submission.key.startswith(found.submission_prefix)
        )
        submissions = session.scalars(its_own.order_by(Submission.id)).all()
        added = sa.select(Entry.id).where(Entry.dataset_id == found.dataset_id, Entry.import_id == found.id)
        entry_ids = session.scalars(added).all()
    labels = sum(withdraw(home, project, submission) for submission in submissions)

    other = aliased(Entry)
    listed_elsewhere = sa.exists().where(
        other.item_id == Entry.item_id,
        other.import_id.is_distinct_from(found.id),
        (other.dataset_id + 0).in_(sa.select(Dataset.id).where(in_project(project))),
    )
    unused = sa.delete(Entry).where(
        ~sa.exists().where(Consensus.item_id == Entry.item_id) | listed_elsewhere,
        ~sa.exists().where(Draw.item_id == Entry.item_id),
        ~sa.exists().where(LabelSet.dataset_id == Entry.dataset_id, Entry.id <= LabelSet.last_entry_id),
    )
    removed = 0
    for chunk in chunked(entry_ids):
        with home.db.write() as session:
            gone = session.connection().execute(unused.where(Entry.id.in_(chunk))).rowcount
            session.get_one(Dataset, found.dataset_id).size -= gone
        removed += gone
    with home.db.write() as session:
        session.get_one(Import, found.id).withdrawn_at = found.withdrawn_at or now()
        audit(session, f"withdrew import {found.id} of {project.name}")
    return Withdrawal(labels, removed, len(entry_ids) - removed)
