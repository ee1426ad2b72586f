"""The third step of an upload: a chunk's contents into a pack, and then its rows."""

from collections.abc import Sequence

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.core.database import insert_rows, now
from skysieve.core.home import Home
from skysieve.items.checking import Checked
from skysieve.items.contents import Packed, item_ids, store_contents, unseen_contents
from skysieve.items.mending import mend
from skysieve.items.models import Dataset, EarlyMetadata, Entry
from skysieve.items.services import merge_metadata
from skysieve.kinds.contract import Metadata, Record, name_of
from skysieve.projects.models import Project


def write_pack(home: Home, project: Project, records: Sequence[Record]) -> Packed:
    """Call it before taking the writer's turn, so that no scanner waits for the disk."""
    mend(home, project, records)
    with home.db.read() as session:
        unseen = unseen_contents(session, project, records)
    locations = home.storage.write_pack([record.content for record in unseen.values()]) if unseen else []
    return dict(zip(unseen, locations, strict=True))


def store(
    session: Session,
    project: Project,
    dataset: Dataset,
    checked: Checked,
    packed: Packed,
    import_id: int | None,
) -> None:
    if packed:
        store_contents(session, project, checked.added + checked.repeated, packed)
    _add_entries(session, project, dataset, checked.added, import_id)
    _attach_metadata(session, dataset, checked.metadata, [name_of(record.path) for record in checked.added])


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
