"""Which item each path of a dataset holds, derived from the sources that gave the path.

An entry records the source that counts. Every other source that gave the same path has a claim on it, and the
best claim takes over if that source is withdrawn: the highest edition, and then the latest import.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.core.bulk import copy_rows, take_turn
from skysieve.core.database import now, update_rows
from skysieve.core.events import Event
from skysieve.core.features import modules_named
from skysieve.core.lists import among
from skysieve.items.models import Claim, Dataset, Entry, Item
from skysieve.kinds.contract import Kind, Record

# Sent with the ids of a dataset's entries, before they are removed or given another item.
entries_ending = Event[[Session, Dataset, Collection[int]]]()
# Each gives the id up to which a dataset's entries must keep the items that they have, or 0.
FREEZES: list[Callable[[Session, Dataset], int]] = []


class Held(NamedTuple):
    """What a path of a dataset holds."""

    entry_id: int
    item_id: int
    import_id: int | None
    key: str
    checksum: int
    edition: float


class _Given(NamedTuple):
    item_id: int
    import_id: int | None


def held_at(session: Session, dataset: Dataset, paths: Collection[str]) -> dict[str, Held]:
    columns = Entry.id, Entry.item_id, Entry.import_id, Item.key, Item.checksum, Item.edition
    query = sa.select(Entry.path, *columns).join(Item)
    query = query.where(Entry.dataset_id == dataset.id, among(Entry.path, paths))
    return {row[0]: Held._make(row[1:]) for row in session.connection().execute(query).all()}


def last_frozen_entry(session: Session, dataset: Dataset) -> int:
    modules_named("listeners")
    return max((freeze(session, dataset) for freeze in FREEZES), default=0)


def add_entries(
    session: Session,
    kind: Kind,
    dataset: Dataset,
    records: Sequence[tuple[Record, int]],
    import_id: int | None,
) -> None:
    """List records, each given with its item's id, at paths that are new to the dataset."""
    source = {"dataset_id": dataset.id, "import_id": import_id}
    rows = [
        {"item_id": id_, "path": each.path, "name": kind.name_in(each.path), **source}
        for each, id_ in records
    ]
    copy_rows(session, Entry, rows)
    if records:
        dataset.size += len(records)
        dataset.grown_at = now()


def claim_entries(
    session: Session,
    dataset: Dataset,
    records: Sequence[tuple[Record, int]],
    import_id: int | None,
    held_before: Mapping[str, Held],
) -> None:
    """Note that a source has given these paths too. Another edition takes over, unless it is older."""
    if not records:
        return
    just_added = [record.path for record, _ in records if record.path not in held_before]
    held = {**held_before, **held_at(session, dataset, just_added)}
    claims, replaced = set(), {}
    for record, item_id in records:
        current = held[record.path]
        if item_id != current.item_id and record.edition >= current.edition:
            held[record.path] = current._replace(item_id=item_id, import_id=import_id, edition=record.edition)
            replaced[current.entry_id] = _Given(item_id, import_id)
            claims.add((current.entry_id, current.item_id, current.import_id))
        elif (item_id, import_id) != (current.item_id, current.import_id):
            claims.add((current.entry_id, item_id, import_id))
    columns = Claim.entry_id, Claim.item_id, Claim.import_id
    made = sa.select(*columns).where(among(Claim.entry_id, [claim[0] for claim in claims]))
    claims -= set(map(tuple, session.connection().execute(made)))
    copy_rows(session, Claim, [{"entry_id": e, "item_id": i, "import_id": by} for e, i, by in claims])
    _replace(session, dataset, replaced)


def hand_over(session: Session, dataset: Dataset, entry_ids: Collection[int]) -> list[int]:
    """Give each entry to its best claim, and return those that have none."""
    query = sa.select(Claim.entry_id, Claim.id, Claim.item_id, Claim.import_id, Entry.item_id)
    query = query.join(Entry, Entry.id == Claim.entry_id).join(Item, Item.id == Claim.item_id)
    may_take_over = sa.or_(Claim.item_id == Entry.item_id, Entry.id > last_frozen_entry(session, dataset))
    query = query.where(Claim.entry_id.in_(entry_ids), may_take_over)
    order = Item.edition, sa.func.coalesce(Claim.import_id, 0), Claim.id
    best = {row[0]: row[1:] for row in session.connection().execute(query.order_by(*order))}
    same, replaced = {}, {}
    for entry_id, (_, item_id, import_id, current_id) in best.items():
        if item_id == current_id:
            same[entry_id] = {"import_id": import_id}
        else:
            replaced[entry_id] = _Given(item_id, import_id)
    update_rows(session, Entry, same)
    _replace(session, dataset, replaced)
    session.connection().execute(sa.delete(Claim).where(Claim.id.in_([claim[0] for claim in best.values()])))
    return [entry_id for entry_id in entry_ids if entry_id not in best]


def remove_entries(session: Session, dataset: Dataset, entry_ids: Collection[int]) -> None:
    """Remove entries that have no claims."""
    entries_ending.send(session, dataset, entry_ids)
    removed = session.connection().execute(sa.delete(Entry).where(Entry.id.in_(entry_ids)))
    session.get_one(Dataset, dataset.id).size -= removed.rowcount


def _replace(session: Session, dataset: Dataset, given: dict[int, _Given]) -> None:
    if given:
        take_turn(session)  # the listeners must see the entries as they are now
        entries_ending.send(session, dataset, given.keys())
        unscored = {"ensemble_id": None, "verdict": None}
        update_rows(session, Entry, {id_: each._asdict() | unscored for id_, each in given.items()})
        dataset.grown_at = now()  # whatever was worked out from the dataset is now out of date
