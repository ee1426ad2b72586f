"""The second step of an upload: what a chunk would add, judged against what is stored. It writes nothing."""

from dataclasses import dataclass, field

from sqlalchemy.orm import Session

from skysieve.core.errors import Rejection
from skysieve.items.contents import Stored, find_stored
from skysieve.items.entries import Held, held_at, last_frozen_entry
from skysieve.items.models import Dataset
from skysieve.items.reading import Chunk
from skysieve.items.services import find_writable
from skysieve.kinds.contract import Metadata, Note, Record
from skysieve.projects.models import Project


@dataclass
class Checked:
    metadata: list[Metadata]
    rejections: list[Rejection]
    # By key, the items that the project has already.
    known_ids: dict[str, int]
    # The records at paths that are new to the dataset, and those that are already at theirs.
    added: list[Record] = field(default_factory=list)
    repeated: list[Record] = field(default_factory=list)
    # Once they are stored, the item of each added record.
    added_ids: list[int] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    # None until it has been made.
    dataset: Dataset | None = None
    # What the check read, which storing needs too: the items with its keys, and what its paths hold.
    stored: Stored = field(default_factory=dict)
    held: dict[str, Held] = field(default_factory=dict)

    @property
    def new_items(self) -> int:
        return len({record.key for record in self.added} - self.known_ids.keys())


@dataclass
class Unstored:
    """What the earlier chunks of a dry run would have stored. Items that do not exist have negative ids."""

    key_at_path: dict[str, str] = field(default_factory=dict)
    item_ids: dict[str, int] = field(default_factory=dict)

    def add(self, checked: Checked) -> None:
        for record in checked.added:
            self.key_at_path[record.path] = record.key
            self.item_ids.setdefault(record.key, checked.known_ids.get(record.key, -1 - len(self.item_ids)))

    def item_at_path(self) -> dict[str, int]:
        return {path: self.item_ids[key] for path, key in self.key_at_path.items()}


def check(session: Session, project: Project, dataset_name: str, chunk: Chunk, unstored: Unstored) -> Checked:
    """A record at a path that another item holds is a conflict."""
    dataset, records = find_writable(session, project, dataset_name), chunk.records
    known_ids = {each.key: unstored.item_ids[each.key] for each in records if each.key in unstored.item_ids}
    stored = find_stored(session, project, records)
    known_ids |= {key: item[0] for (key, _), item in stored.items()}
    held = held_at(session, dataset, [record.path for record in records]) if dataset else {}
    checked = Checked(chunk.metadata, list(chunk.rejections), known_ids, notes=chunk.notes, dataset=dataset)
    checked.stored, checked.held = stored, held
    last_frozen = last_frozen_entry(session, dataset) if dataset and held else 0
    key_at_path = {path: each.key for path, each in held.items()}
    for record in records:
        holder = key_at_path.get(record.path) or unstored.key_at_path.get(record.path)
        if holder is None:
            key_at_path[record.path] = record.key
            checked.added.append(record)
        elif holder != record.key:
            reason = f"conflict: {dataset_name} already has different content at this path"
            checked.rejections.append(Rejection(record.path, reason))
        elif (
            last_frozen
            and (now := held.get(record.path))
            and now.entry_id <= last_frozen
            and replaces(record, now)
        ):
            reason = f"{dataset_name} is frozen, so it keeps what it has; import this as another dataset"
            checked.rejections.append(Rejection(record.path, reason))
        else:
            checked.repeated.append(record)
    return checked


def replaces(record: Record, held: Held) -> bool:
    """Whether a record is another edition of what its path holds, and no older."""
    return record.key == held.key and record.edition >= held.edition and record.checksum != held.checksum
