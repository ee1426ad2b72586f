"""Storing a stream of files as a dataset's items, one pack and one transaction at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from itertools import chain, islice

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.aliases.services import under_known_keys
from skysieve.batching import CHUNK, chunked, one_ahead
from skysieve.database import insert_rows, now
from skysieve.errors import Rejection
from skysieve.home import Home
from skysieve.items.contents import item_ids, store_contents, unseen_contents
from skysieve.items.models import Dataset, EarlyMetadata, Entry, Item
from skysieve.items.services import ensure_dataset, find_writable, merge_metadata
from skysieve.items.sources import in_batches
from skysieve.kinds import kind_of
from skysieve.kinds.contract import File, Kind, Metadata, Record, name_of
from skysieve.projects.models import Project

_CHUNK_BYTES = 64 << 20
_FILES_PER_TURN = 16

Found = Record | Metadata | Rejection
# Sees what each file holds, and gives what to store of it.
Sift = Callable[[File, Iterable[Found]], Iterable[Found]]
# Called inside each chunk's transaction with the number of paths added. It returns their import's id.
Ledger = Callable[[Session, Dataset, int], int]


@dataclass
class Chunk:
    records: list[Record] = field(default_factory=list)
    metadata: list[Metadata] = field(default_factory=list)
    rejections: list[Rejection] = field(default_factory=list)


@dataclass
class IngestReport:
    new: int = 0
    # Already in the project, in this dataset or another.
    known: int = 0
    rejections: list[Rejection] = field(default_factory=list)
    # None when nothing could be stored, so that a failed upload leaves no empty dataset.
    dataset: Dataset | None = None


def read_chunks(kind: Kind, files: Iterable[File | Rejection]) -> Iterator[Chunk]:
    return in_chunks(found for file in files for found in _contents(kind, file))


def read_on_threads(kind: Kind, files: Iterable[File | Rejection], sift: Sift | None) -> Iterator[Found]:
    """Checking an image is half the work of storing it, and needs no lock of Python's."""

    def read(some: list[File | Rejection]) -> list[tuple[File | Rejection, Iterable[Found]]]:
        return [(file, _contents(kind, file)) for file in some]

    with ThreadPoolExecutor(2) as threads:
        for batch in in_batches(files):
            for file, found in chain.from_iterable(threads.map(read, chunked(batch, _FILES_PER_TURN))):
                yield from sift(file, found) if sift and isinstance(file, File) else found


def _contents(kind: Kind, file: File | Rejection) -> Iterable[Found]:
    """The first is made now, which for an image is all. The rest of a catalogue waits until it is wanted."""
    contents = iter([file]) if isinstance(file, Rejection) else kind.read(file)
    return chain(list(islice(contents, 1)), contents)


def in_chunks(contents: Iterable[Found]) -> Iterator[Chunk]:
    chunk, size = Chunk(), 0
    for found in contents:
        if isinstance(found, Record):
            chunk.records.append(found)
            size += len(found.content)
        elif isinstance(found, Metadata):
            chunk.metadata.append(found)
        else:
            chunk.rejections.append(found)
        if max(len(chunk.records), len(chunk.metadata)) >= CHUNK or size >= _CHUNK_BYTES:
            yield chunk
            chunk, size = Chunk(), 0
    yield chunk


def ingest(
    home: Home,
    project: Project,
    dataset_name: str,
    files: Iterable[File | Rejection],
    on_stored: Callable[[Dataset, Sequence[Record]], None] | None,
    sift: Sift | None = None,
    ledger: Ledger | None = None,
) -> IngestReport:
    """Store what can be read and report the rest. `on_stored` hears of each chunk once it is durable."""
    with home.db.read() as session:
        find_writable(session, project, dataset_name)  # before any pack is written
    report, contents = IngestReport(), read_on_threads(kind_of(project), files, sift)
    if not on_stored:  # pixels that nobody will score would double the memory
        contents = (replace(each, decoded=None) if isinstance(each, Record) else each for each in contents)
    for chunk in one_ahead(in_chunks(contents)):
        report.rejections += chunk.rejections
        if not chunk.records and not chunk.metadata:
            continue
        chunk.records = under_known_keys(home, project, chunk.records)
        # The pack is written before the writer's turn is taken, so that no scanner waits for the disk.
        with home.db.read() as session:
            unseen = unseen_contents(session, project, chunk.records)
        packed = home.storage.write_pack([record.content for record in unseen.values()]) if unseen else []
        with home.db.write() as session:
            report.dataset = dataset = ensure_dataset(session, project, dataset_name)
            added, repeated = by_path(
                dataset, keys_at(session, dataset, chunk.records), chunk.records, report
            )
            places = dict(zip(unseen, packed, strict=True))
            new = store_contents(session, project, added + repeated, places) if packed else 0
            _add_entries(
                session, project, dataset, added, ledger(session, dataset, len(added)) if ledger else None
            )
            _attach_metadata(session, dataset, chunk.metadata, [name_of(record.path) for record in added])
        report.new += new
        report.known += len(added) + len(repeated) - new
        if on_stored:
            on_stored(dataset, added)
    return report


def keys_at(session: Session, dataset: Dataset, records: Sequence[Record]) -> dict[str, str]:
    """The key of the item that the dataset has at each of the records' paths."""
    query = sa.select(Entry.path, Item.key).join(Item).where(Entry.dataset_id == dataset.id)
    return {path: key for path, key in session.execute(query.where(Entry.path.in_(r.path for r in records)))}


def by_path(
    dataset: Dataset, taken: dict[str, str], records: Sequence[Record], report: IngestReport
) -> tuple[list[Record], list[Record]]:
    """The records at new paths, and those already at theirs. A path that another item holds is a conflict."""
    added, repeated = [], []
    for record in records:
        if record.path not in taken:
            taken[record.path] = record.key
            added.append(record)
        elif taken[record.path] == record.key:
            repeated.append(record)
        else:
            reason = f"conflict: {dataset.name} already has different content at this path"
            report.rejections.append(Rejection(record.path, reason))
    return added, repeated


def _add_entries(
    session: Session, project: Project, dataset: Dataset, records: Sequence[Record], import_id: int | None
) -> None:
    ids = item_ids(session, project, records)
    source = {"dataset_id": dataset.id, "import_id": import_id}
    rows = [{"item_id": ids[r.key], "path": r.path, "name": name_of(r.path), **source} for r in records]
    insert_rows(session, Entry, rows)
    if records:
        dataset.size += len(records)
        dataset.grown_at = now()


def _attach_metadata(
    session: Session, dataset: Dataset, arrived: Sequence[Metadata], added_names: Sequence[str]
) -> None:
    """Join metadata and items by name, whichever came first, and keep what is still unmatched."""
    waiting = sa.delete(EarlyMetadata).where(
        EarlyMetadata.dataset_id == dataset.id,
        EarlyMetadata.name.in_([*added_names, *(metadata.name for metadata in arrived)]),
    )
    rows = session.connection().execute(waiting.returning(EarlyMetadata.name, EarlyMetadata.meta))
    by_name = {name: meta for name, meta in rows}
    for metadata in arrived:
        by_name[metadata.name] = by_name.get(metadata.name, {}) | metadata.meta
    # Filtering on the dataset in SQL would tempt SQLite to scan it rather than look the names up.
    named = sa.select(Entry.dataset_id, Entry.name, Entry.item_id).where(Entry.name.in_(by_name))
    matches = [entry for entry in session.execute(named) if entry.dataset_id == dataset.id]
    merge_metadata(session, {entry.item_id: by_name[entry.name] for entry in matches})
    unmatched = by_name.keys() - {entry.name for entry in matches}
    insert_rows(
        session,
        EarlyMetadata,
        [{"dataset_id": dataset.id, "name": name, "meta": by_name[name]} for name in unmatched],
    )
