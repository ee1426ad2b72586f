import uuid
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import IO

import sqlalchemy as sa
from sqlalchemy.orm import Session, aliased

from skysieve.accounts.models import User
from skysieve.batching import chunked
from skysieve.ensembles.services import queue_scoring
from skysieve.errors import Refused, Rejection
from skysieve.home import Home
from skysieve.imports.labelled_sets import LabelledSet
from skysieve.imports.ledger import forget_rejections, note_rejections, open_import
from skysieve.imports.models import Import
from skysieve.items.ingest import IngestReport, ingest
from skysieve.items.models import Dataset, Entry
from skysieve.items.rehearsal import rehearse
from skysieve.items.services import dataset_or_all, find_writable
from skysieve.kinds.contract import File, Record
from skysieve.labels.importing import LabelReport, Matched, NothingMatches, cast_votes, match_labels
from skysieve.labels.tables import LabelRow, read_labels
from skysieve.labels.vocabulary import WordMapping
from skysieve.projects.models import Project


@dataclass(frozen=True, kw_only=True)
class Options:
    mapping: WordMapping = field(default_factory=dict)
    # Report what would happen, and store nothing.
    dry_run: bool = False
    # Requests with one key are one import. With none, the request is an import of its own.
    key: str = ""

    @cached_property
    def import_key(self) -> str:
        return self.key or uuid.uuid4().hex


@dataclass(frozen=True)
class Upload(Options):
    dataset: str
    files: Iterable[File | Rejection]
    labels: IO[bytes] | None = None
    # Whether a folder that is named after a class labels its files. None leaves it to `LabelledSet`.
    folder_labels: bool | None = None
    # The folders of the import's other requests.
    folders: Sequence[str] = ()


@dataclass
class UploadReport(IngestReport):
    import_id: int | None = None
    # As `LabelledSet` gives them.
    unsure_folders: dict[str, int] = field(default_factory=dict)
    other_folders: dict[str, int] = field(default_factory=dict)


def import_upload(
    home: Home,
    project: Project,
    author: User,
    upload: Upload,
    score: Callable[[Dataset, Sequence[Record]], None] | None = None,
) -> tuple[UploadReport, LabelReport | None]:
    """Store files, then their labels. Scoring is left to a worker unless the caller does it in `score`."""
    with home.db.read() as session:
        existing = find_writable(session, project, upload.dataset)
    found = LabelledSet(project, upload.mapping, folder_labels=upload.folder_labels)
    found.notice(upload.folders)
    if upload.labels:
        found.table_rows += read_labels(upload.labels, project.taxonomy, upload.mapping)
    entry: Import | None = None

    def note(session: Session, dataset: Dataset, added: int) -> int:
        nonlocal entry
        entry = open_import(session, project, author, dataset, upload.import_key)
        entry.added += added
        if not score:
            queue_scoring(session, project, dataset)
        return entry.id

    if upload.dry_run:
        stored, unstored = rehearse(home, project, upload.dataset, upload.files, found.sift)
    else:
        stored, unstored = ingest(home, project, upload.dataset, upload.files, score, found.sift, note), {}
    dataset = stored.dataset or existing
    if not (stored.dataset or stored.rejections or (found.table_rows and existing)):
        lone = " Import the images that the table is about, with it or before it." if found.table_rows else ""
        raise Refused(f"There are no files to import.{lone}")
    if dataset and not upload.dry_run and (stored.rejections or not entry):
        with home.db.write() as session:
            entry = open_import(session, project, author, dataset, upload.import_key)
            note_rejections(entry, files=stored.rejections)
    report = UploadReport(stored.new, stored.known, stored.rejections, dataset, entry.id if entry else None)
    report.unsure_folders, report.other_folders = found.unsure_folders, found.other_folders
    if not dataset or not (found.table_rows or found.folder_rows):
        return report, None

    if entry and stored.known and found.folder_rows:
        for path in _twins(home, entry, found.folder_rows):
            found.add_path(path)
    refused = {rejection.name for rejection in stored.rejections}.union(entry.rejected_files if entry else ())
    rows = [*found.table_rows, *(row for row in found.folder_rows if row.name not in refused)]
    try:
        matched = match_labels(home, project, rows, dataset, refused_paths=refused, unstored=unstored)
    except NothingMatches as error:
        matched = Matched({}, LabelReport(rejected=len(rows), rejections=[Rejection("labels", str(error))]))
    return report, _vote(home, project, author, dataset, matched, upload)


def import_table(
    home: Home, project: Project, author: User, table: IO[bytes], dataset_name: str | None, options: Options
) -> LabelReport:
    """Import labels for items that are already stored, in one dataset or anywhere in the project."""
    with home.db.read() as session:
        dataset = dataset_or_all(session, project, dataset_name)
    matched = match_labels(home, project, read_labels(table, project.taxonomy, options.mapping), dataset)
    return _vote(home, project, author, dataset, matched, options)


def _vote(
    home: Home, project: Project, author: User, dataset: Dataset | None, matched: Matched, options: Options
) -> LabelReport:
    if options.dry_run:
        return cast_votes(home, project, author, matched, dry_run=True)
    with home.db.write() as session:
        entry = open_import(session, project, author, dataset, options.import_key)
    report = cast_votes(home, project, author, matched, entry.submission_prefix)
    with home.db.write() as session:
        entry = session.get_one(Import, entry.id)
        entry.labelled += report.changed
        forget_rejections(entry, (row.name for rows in matched.by_item.values() for row in rows))
        note_rejections(entry, rows=report.rejections)
    return report


def _twins(home: Home, entry: Import, rows: Sequence[LabelRow]) -> set[str]:
    """Where else this import has put the same pixels, so that one image in two classes is noticed."""
    twin, paths = aliased(Entry), {row.name for row in rows}
    query = sa.select(twin.path).join_from(Entry, twin, twin.item_id == Entry.item_id)
    query = query.where(Entry.dataset_id == entry.dataset_id, twin.import_id == entry.id)
    with home.db.read() as session:
        found = {
            path for chunk in chunked(paths) for path in session.scalars(query.where(Entry.path.in_(chunk)))
        }
    return found - paths
