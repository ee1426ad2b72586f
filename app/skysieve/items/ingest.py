"""Storing a stream of files as a dataset's items, one pack and one transaction at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.batching import CHUNK, one_ahead
from skysieve.database import insert_rows, now
from skysieve.errors import Rejection
from skysieve.home import Home
from skysieve.items.models import Dataset, EarlyMetadata, Entry, Item
from skysieve.items.services import ensure_dataset, merge_metadata
from skysieve.kinds import kind_of
from skysieve.kinds.contract import File, Kind, Metadata, Record, name_of
from skysieve.projects.models import Project
from skysieve.storage import Location
from skysieve_ml.splits import split_of

_CHUNK_BYTES = 64 << 20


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
    chunk, size = Chunk(), 0
    for file in files:
        for found in [file] if isinstance(file, Rejection) else kind.read(file):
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
    on_stored: Callable[[Dataset, Sequence[Record]], None],
) -> IngestReport:
    """Store what can be read and report the rest. `on_stored` hears of each chunk once it is durable."""
    report = IngestReport()
    for chunk in one_ahead(read_chunks(kind_of(project), files)):
        report.rejections += chunk.rejections
        if not chunk.records and not chunk.metadata:
            continue
        # The pack is written before the writer's turn is taken, so that no scanner waits for the disk.
        with home.db.read() as session:
            stored = _item_ids(session, project, chunk.records)
        unseen = {record.key: record.content for record in chunk.records if record.key not in stored}
        packed = home.storage.write_pack(list(unseen.values())) if unseen else []
        with home.db.write() as session:
            report.dataset = dataset = ensure_dataset(session, project, dataset_name)
            added = _add(session, project, dataset, chunk, dict(zip(unseen, packed, strict=True)), report)
        on_stored(dataset, added)
    return report


def _add(
    session: Session,
    project: Project,
    dataset: Dataset,
    chunk: Chunk,
    packed: dict[str, Location],
    report: IngestReport,
) -> list[Record]:
    """Write a chunk's rows, and return the records that the dataset did not have."""
    added = _without_repeats(session, dataset, chunk.records, report)
    ids = _item_ids(session, project, added)
    new: dict[str, Record] = {}
    for record in added:
        if record.key not in ids:
            new.setdefault(record.key, record)
    report.new += len(new)
    report.known += len(added) - len(new)

    insert_rows(session, Item, [_item_row(project, record, packed[key]) for key, record in new.items()])
    ids |= _item_ids(session, project, list(new.values()))
    insert_rows(
        session,
        Entry,
        [
            {"dataset_id": dataset.id, "item_id": ids[r.key], "path": r.path, "name": name_of(r.path)}
            for r in added
        ],
    )
    if added:
        dataset.size += len(added)
        dataset.grown_at = now()
    _attach_metadata(session, dataset, chunk.metadata, [name_of(record.path) for record in added])
    return added


def _without_repeats(
    session: Session, dataset: Dataset, records: Sequence[Record], report: IngestReport
) -> list[Record]:
    """Leave out records whose path is taken: by the same item (known) or by another (a conflict)."""
    query = sa.select(Entry.path, Item.key).join(Item).where(Entry.dataset_id == dataset.id)
    taken = {path: key for path, key in session.execute(query.where(Entry.path.in_(r.path for r in records)))}
    added = []
    for record in records:
        if record.path not in taken:
            taken[record.path] = record.key
            added.append(record)
        elif taken[record.path] == record.key:
            report.known += 1
        else:
            reason = f"conflict: {dataset.name} already has different content at this path"
            report.rejections.append(Rejection(record.path, reason))
    return added


def _item_ids(session: Session, project: Project, records: Sequence[Record]) -> dict[str, int]:
    keys = [record.key for record in records]
    query = sa.select(Item.key, Item.id).where(Item.project_id == project.id, Item.key.in_(keys))
    return {key: item_id for key, item_id in session.execute(query)}


def _item_row(project: Project, record: Record, location: Location) -> dict[str, Any]:
    return {
        "project_id": project.id,
        "key": record.key,
        "group_key": record.group,
        "split": split_of(record.group),
        "pack": location.pack,
        "pack_offset": location.offset,
        "size": location.size,
        "meta": record.meta,
    }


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
