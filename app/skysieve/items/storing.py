"""The third step of an upload: a chunk's contents into a pack, and then its rows."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.core.bulk import write_in_bulk
from skysieve.core.database import insert_rows
from skysieve.core.home import Home
from skysieve.core.lists import among
from skysieve.items.aliases.sources import note_aliases
from skysieve.items.checking import Checked
from skysieve.items.contents import Packed, content_id, find_stored, location_of, store_contents
from skysieve.items.entries import add_entries, claim_entries
from skysieve.items.facts import add_facts, pipeline_source
from skysieve.items.mending import mend
from skysieve.items.models import Dataset, EarlyMetadata, Entry
from skysieve.kinds.contract import Metadata, Record
from skysieve.kinds.registry import kind_of
from skysieve.projects.models import Project

T = TypeVar("T")


def write_pack(home: Home, project: Project, records: Sequence[Record]) -> Packed:
    """Call it before the transaction, so that nobody waits for the disk."""
    with home.db.read() as session:
        stored = find_stored(session, project, records)
    sent = {content_id(record): record for record in records}
    mend(home, sent, stored)
    unseen = {content: record for content, record in sent.items() if not location_of(stored.get(content))}
    contents, checksums = [record.content for record in unseen.values()], [crc for _, crc in unseen]
    locations = home.storage.write_pack(contents, checksums) if unseen else []
    return dict(zip(unseen, locations, strict=True))


def in_storing_lane(home: Home, project: Project, work: Callable[[Session], T]) -> T:
    """Check and store a chunk in bulk. A project's chunks go one at a time, so that each sees the last."""
    return write_in_bulk(home.db, work, lane=project.id)


def store(
    session: Session,
    project: Project,
    dataset: Dataset,
    checked: Checked,
    packed: Packed,
    import_id: int | None,
) -> None:
    records, new = checked.added + checked.repeated, len(checked.added)
    item_ids = store_contents(session, project, records, packed, checked.stored)
    stored, checked.added_ids = list(zip(records, item_ids, strict=True)), item_ids[:new]
    kind = kind_of(project)
    add_entries(session, kind, dataset, stored[:new], import_id)
    claim_entries(session, dataset, stored[new:], import_id, checked.held)
    note_aliases(session, project, records, import_id)
    names = [kind.name_in(record.path) for record in checked.added]
    _attach_metadata(session, dataset, checked.metadata, names, import_id)


def _attach_metadata(
    session: Session,
    dataset: Dataset,
    arrived: Sequence[Metadata],
    added_names: Sequence[str],
    import_id: int | None,
) -> None:
    """Join metadata and items by name, whichever came first, and keep what is still unmatched."""
    names = [*added_names, *(metadata.name for metadata in arrived)]
    waiting = sa.delete(EarlyMetadata).where(
        EarlyMetadata.dataset_id == dataset.id, among(EarlyMetadata.name, names)
    )
    columns = EarlyMetadata.id, EarlyMetadata.import_id, EarlyMetadata.name, EarlyMetadata.meta
    given = [row[1:] for row in sorted(session.connection().execute(waiting.returning(*columns)))]
    given += [(import_id, metadata.name, metadata.meta) for metadata in arrived]
    by_import: dict[int | None, dict[str, dict[str, Any]]] = {}
    for source, name, meta in given:
        by_import.setdefault(source, {}).setdefault(name, {}).update(meta)
    for source, by_name in by_import.items():
        # Filtering on the dataset in SQL would tempt SQLite to scan it rather than look the names up.
        named = sa.select(Entry.dataset_id, Entry.name, Entry.item_id).where(among(Entry.name, by_name))
        matches = [entry for entry in session.execute(named) if entry.dataset_id == dataset.id]
        add_facts(session, pipeline_source(source), {entry.item_id: by_name[entry.name] for entry in matches})
        unmatched = by_name.keys() - {entry.name for entry in matches}
        place = {"dataset_id": dataset.id, "import_id": source}
        insert_rows(session, EarlyMetadata, [{"name": n, "meta": by_name[n], **place} for n in unmatched])
