"""Storing files that nobody uploaded, such as the watcher's or a simulation's: read, check and store.

An upload takes the same steps, and also records itself: see `transfer.imports.services`.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial

from sqlalchemy.orm import Session

from skysieve.core.batching import one_ahead
from skysieve.core.errors import Rejection
from skysieve.core.home import Home
from skysieve.items.aliases.services import under_known_keys
from skysieve.items.checking import Checked, Unstored, check
from skysieve.items.contents import Packed
from skysieve.items.models import Dataset
from skysieve.items.notes import Notes
from skysieve.items.reading import Chunk, Opened, in_chunks, open_files
from skysieve.items.refreshing import with_what_is_known
from skysieve.items.services import ensure_dataset, find_writable
from skysieve.items.storing import in_storing_lane, store, write_pack
from skysieve.kinds.contract import File
from skysieve.kinds.registry import kind_of
from skysieve.projects.models import Project


@dataclass
class IngestReport:
    new: int = 0
    # Already in the project, in this dataset or another.
    known: int = 0
    rejections: list[Rejection] = field(default_factory=list)
    notes: Notes = field(default_factory=Notes)
    # A failed upload leaves no empty dataset, so there may be none.
    dataset: Dataset | None = None

    def add(self, checked: Checked) -> None:
        new = checked.new_items
        self.new += new
        self.known += len(checked.added) + len(checked.repeated) - new
        self.rejections += checked.rejections
        self.notes.add(checked.notes)
        self.dataset = checked.dataset or self.dataset


def ingest(
    home: Home, project: Project, dataset_name: str, files: Iterable[File | Rejection]
) -> IngestReport:
    """Store what can be read, and report the rest."""
    report = IngestReport()
    for stored in ingest_by_chunk(home, project, dataset_name, files, for_scoring=False):
        report.add(stored)
    return report


def ingest_by_chunk(
    home: Home, project: Project, dataset_name: str, files: Iterable[File | Rejection], *, for_scoring: bool
) -> Iterator[Checked]:
    """Yield each chunk once it is durable."""
    with home.db.read() as session:
        find_writable(session, project, dataset_name)  # refuse a deleted dataset before any pack is written

    def keep(chunk: Chunk) -> Checked:
        packed = write_pack(home, project, chunk.records)
        return in_storing_lane(home, project, partial(_store_chunk, project, dataset_name, chunk, packed))

    opened = open_files(kind_of(project), files)
    yield from take_chunks(home, project, dataset_name, opened, keep, for_scoring=for_scoring)


def take_chunks(
    home: Home,
    project: Project,
    dataset_name: str,
    files: Iterable[Opened],
    take: Callable[[Chunk], Checked],
    *,
    for_scoring: bool,
    dry_run: bool = False,
) -> Iterator[Checked]:
    """Complete each chunk from what the project knows, and `take` it while the next is read."""
    for chunk in one_ahead(in_chunks(files, for_scoring=for_scoring)):
        if not chunk.records and not chunk.metadata:
            yield Checked([], chunk.rejections, {}, notes=chunk.notes)
            continue
        chunk.records = under_known_keys(home, project, chunk.records, remember=not dry_run)
        chunk.records = with_what_is_known(home, project, dataset_name, chunk.records)
        yield take(chunk)


def _store_chunk(
    project: Project, dataset_name: str, chunk: Chunk, packed: Packed, session: Session
) -> Checked:
    checked = check(session, project, dataset_name, chunk, Unstored())
    checked.dataset = ensure_dataset(session, project, dataset_name)
    store(session, project, checked.dataset, checked, packed, None)
    return checked
