"""The record of imports."""

from collections.abc import Sequence
from itertools import islice

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.accounts.models import User
from skysieve.core.errors import NotFound, Rejection
from skysieve.items.models import Dataset
from skysieve.items.services import in_project
from skysieve.projects.models import Project
from skysieve.transfer.imports.models import Import
from skysieve.transfer.imports.voting import Matched

REJECTIONS_KEPT = 1000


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


def note_rejected_files(entry: Import, rejections: Sequence[Rejection]) -> None:
    """Those of a request that is sent again count once."""
    entry.rejected += sum(rejection.name not in entry.rejected_files for rejection in rejections)
    entry.rejected_files = _merged(entry.rejected_files, rejections)


def note_rejected_rows(entry: Import, table: Matched) -> None:
    """Count every row that was left out, though one message may speak for many.

    A table that is sent again counts once, and rows that have come in since, as with a mapping, no longer do.
    """
    before = len(entry.rejected_rows) + sum(entry.unnamed_rows.values())
    used = {row.name for rows in table.by_item.values() for row in rows} if entry.rejected_rows else set()
    earlier = {name: reason for name, reason in entry.rejected_rows.items() if name not in used}
    entry.rejected_rows = _merged(earlier, table.report.rejections)
    named = len(entry.rejected_rows.keys() & {rejection.name for rejection in table.report.rejections})
    unnamed = entry.unnamed_rows | {table.fingerprint: table.report.rejected - named}
    entry.unnamed_rows = {fingerprint: count for fingerprint, count in unnamed.items() if count}
    entry.rejected += len(entry.rejected_rows) + sum(entry.unnamed_rows.values()) - before


def _merged(earlier: dict[str, str], rejections: Sequence[Rejection]) -> dict[str, str]:
    reasons = earlier | {rejection.name: rejection.reason for rejection in rejections}
    return dict(islice(reasons.items(), REJECTIONS_KEPT))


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
