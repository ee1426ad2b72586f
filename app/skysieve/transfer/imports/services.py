"""An upload or a table of labels, from its arrival to its report."""

import uuid
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import IO

import sqlalchemy as sa
from sqlalchemy.orm import Session, aliased

from skysieve.accounts.models import User
from skysieve.core.batching import chunked
from skysieve.core.bulk import take_turn
from skysieve.core.errors import Refused, Rejection
from skysieve.core.home import Home
from skysieve.ensembles.arrivals import ArrivalScorer
from skysieve.ensembles.services import queue_scoring
from skysieve.items.checking import Checked, Unstored, check
from skysieve.items.contents import Packed
from skysieve.items.ingest import IngestReport, take_chunks
from skysieve.items.models import Dataset, Entry
from skysieve.items.reading import Chunk, Opened, open_files
from skysieve.items.services import dataset_or_all, ensure_dataset, find_writable
from skysieve.items.storing import in_storing_lane, store, write_pack
from skysieve.kinds.contract import File
from skysieve.kinds.registry import kind_of
from skysieve.labels.tables import LabelRow, read_labels
from skysieve.projects.models import Project
from skysieve.projects.vocabulary import WordMapping
from skysieve.transfer.imports.labelled_sets import LabelledSet
from skysieve.transfer.imports.ledger import note_rejected_files, note_rejected_rows, open_import
from skysieve.transfer.imports.models import Import
from skysieve.transfer.imports.voting import (
    LabelReport,
    Matched,
    NothingMatches,
    cast_votes,
    fingerprint_of,
    match_labels,
)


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
    home: Home, project: Project, author: User, upload: Upload, *, score_here: bool = False
) -> tuple[UploadReport, LabelReport | None]:
    """Store files, and then their labels. Scoring is left to a worker, unless `score_here` is set."""
    with home.db.read() as session:
        existing = find_writable(session, project, upload.dataset)
    labels = LabelledSet(project, upload.mapping, folder_labels=upload.folder_labels)
    labels.notice(upload.folders)
    if upload.labels:
        labels.table_rows += read_labels(upload.labels, project.taxonomy, upload.mapping)

    files = labels.gather(open_files(kind_of(project), upload.files))
    report, unstored = _store_files(home, project, author, upload, files, score_here)
    if not (report.dataset or report.rejections or report.notes.remarks or (labels.table_rows and existing)):
        lone = (
            " Import the images that the table is about, with it or before it." if labels.table_rows else ""
        )
        raise Refused(f"There are no files to import.{lone}")
    report.dataset = report.dataset or existing
    report.unsure_folders, report.other_folders = labels.unsure_folders, labels.other_folders
    if not report.dataset:
        return report, None

    refused = {rejection.name for rejection in report.rejections}
    if not upload.dry_run:
        entry = _record_rejections(home, project, author, upload, report)
        refused.update(entry.rejected_files)
        if report.known and labels.folder_rows:
            for path in _twins(home, entry, labels.folder_rows):
                labels.add_path(path)
    if not (labels.table_rows or labels.folder_rows):
        return report, None

    rows = [*labels.table_rows, *(row for row in labels.folder_rows if row.name not in refused)]
    try:
        matched = match_labels(
            home, project, rows, report.dataset, refused_paths=refused, unstored=unstored.item_at_path()
        )
    except NothingMatches as error:
        nothing = LabelReport(rejected=len(rows), rejections=[Rejection("labels", str(error))])
        matched = Matched({}, nothing, fingerprint_of(rows))
    return report, _vote(home, project, author, report.dataset, matched, upload)


def _store_files(
    home: Home, project: Project, author: User, upload: Upload, files: Iterable[Opened], score_here: bool
) -> tuple[UploadReport, Unstored]:
    """Read, check, store, record and score, a chunk at a time. A dry run stops each chunk after its check."""
    report, unstored, dry_run = UploadReport(), Unstored(), upload.dry_run

    def store_chunk(chunk: Chunk, packed: Packed, session: Session) -> tuple[Checked, int]:
        checked = check(session, project, upload.dataset, chunk, unstored)
        checked.dataset = dataset = ensure_dataset(session, project, upload.dataset)
        entry = open_import(session, project, author, dataset, upload.import_key)
        store(session, project, dataset, checked, packed, entry.id)
        entry.added += len(checked.added)
        if not score_here:
            take_turn(session)
            queue_scoring(session, project, dataset)
        return checked, entry.id

    def keep(chunk: Chunk) -> Checked:
        packed = write_pack(home, project, chunk.records)
        checked, report.import_id = in_storing_lane(home, project, partial(store_chunk, chunk, packed))
        return checked

    def only_check(chunk: Chunk) -> Checked:
        with home.db.read() as session:
            checked = check(session, project, upload.dataset, chunk, unstored)
        checked.dataset = checked.dataset or Dataset(id=0, name=upload.dataset)
        unstored.add(checked)
        return checked

    take, for_scoring = only_check if dry_run else keep, score_here and not dry_run
    with ArrivalScorer(home, project) as scorer:
        for checked in take_chunks(
            home, project, upload.dataset, files, take, for_scoring=for_scoring, dry_run=dry_run
        ):
            report.add(checked)
            if for_scoring:
                scorer.score(checked)
    return report, unstored


def _record_rejections(
    home: Home, project: Project, author: User, upload: Upload, report: UploadReport
) -> Import:
    """Return the upload's import, which is begun here if it stored nothing."""
    if report.import_id and not report.rejections:
        with home.db.read() as session:
            return session.get_one(Import, report.import_id)
    with home.db.write() as session:
        entry = open_import(session, project, author, report.dataset, upload.import_key)
        note_rejected_files(entry, report.rejections)
    report.import_id = entry.id
    return entry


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
        return cast_votes(home, project, author, matched, None)
    with home.db.write() as session:
        entry = open_import(session, project, author, dataset, options.import_key)
    report = cast_votes(home, project, author, matched, entry)
    with home.db.write() as session:
        entry = session.get_one(Import, entry.id)
        entry.labelled += report.changed
        note_rejected_rows(entry, matched)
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
