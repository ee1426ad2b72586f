"""Pages of tiles: by a filter, or by likeness to one item."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.batching import chunked
from skysieve.browsing.filters import Filter, conditions
from skysieve.browsing.tiles import Tile, Viewer, tiles_of
from skysieve.ensembles.lookalikes import most_alike
from skysieve.home import Home
from skysieve.items.models import Dataset, Entry
from skysieve.items.services import get_dataset, get_item, in_project
from skysieve.labels.exposures import in_bad_exposure
from skysieve.labels.models import Consensus

# "More like this" goes no further down the ranking than this.
MAX_RANK = 20_000

_Query = sa.Select[int, int, str, float | None]
_ENTRIES = sa.select(Entry.id, Entry.item_id, Entry.name, Entry.verdict)


class Found(NamedTuple):
    results: list[Tile]
    next_cursor: str | None


def browse(session: Session, viewer: Viewer, wanted: Filter) -> Found:
    narrowing, few = conditions(session, viewer, wanted)
    # "+ 0" keeps SQLite from choosing a dataset's index over the item's.
    dataset_id = Entry.dataset_id + 0 if few else Entry.dataset_id
    query = _ENTRIES.where(dataset_id.in_(_scope(session, viewer, wanted.dataset)), *narrowing)
    rows: list[Any] = []
    for stretch in _stretches(session, query, wanted):
        if len(rows) <= wanted.limit:
            rows += session.connection().execute(stretch.limit(wanted.limit + 1 - len(rows)))
    cursor = None
    if len(rows) > wanted.limit:
        last = rows[wanted.limit - 1]
        cursor = str(last.id) if last.verdict is None else f"{last.id}_{last.verdict:.17e}"
    return Found(tiles_of(session, viewer, rows[: wanted.limit]), cursor)


def like(
    home: Home, viewer: Viewer, item_id: int, *, unlabelled: bool, dataset: str | None, start: int, limit: int
) -> Found:
    """Look-alikes from rank `start` on, leaving out bad exposures."""
    with home.db.read() as session:
        item = get_item(session, viewer.project, item_id)
        query = _ENTRIES.where((Entry.dataset_id + 0).in_(_scope(session, viewer, dataset)))
    query = query.where(~in_bad_exposure(Entry.item_id))
    if unlabelled:
        query = query.where(~sa.exists().where(Consensus.item_id == Entry.item_id))
    ranked = most_alike(home, viewer.project, item, MAX_RANK)
    rows: list[Any] = []
    with home.db.read() as session:
        for chunk in chunked(range(start, len(ranked)), max(limit + 1, 250)):
            found = session.connection().execute(
                query.where(Entry.item_id.in_(ranked[rank] for rank in chunk))
            )
            entries = {entry.item_id: entry for entry in found}
            for rank in chunk:
                if entry := entries.get(ranked[rank]):
                    if len(rows) == limit:
                        return Found(tiles_of(session, viewer, rows), str(rank))
                    rows.append(entry)
        return Found(tiles_of(session, viewer, rows), None)


def _scope(session: Session, viewer: Viewer, dataset: str | None) -> list[int]:
    if dataset:
        return [get_dataset(session, viewer.project, dataset).id]
    return list(session.scalars(sa.select(Dataset.id).where(in_project(viewer.project))))


def _stretches(session: Session, query: _Query, wanted: Filter) -> Iterator[_Query]:
    """What lies after the cursor, as queries that each follow an index: the scored, then the unscored."""
    id_text, _, score_text = (wanted.cursor or "0").partition("_")
    after = int(id_text)
    if wanted.order == "path":
        if last := session.execute(sa.select(Entry.dataset_id, Entry.path).where(Entry.id == after)).first():
            yield query.where(Entry.dataset_id == last.dataset_id, Entry.path > last.path).order_by(
                Entry.path
            )
            query = query.where(Entry.dataset_id > last.dataset_id)
        yield query.order_by(Entry.dataset_id, Entry.path)
        return
    if score_text or not after:
        scored, place = query.where(Entry.verdict.is_not(None)), sa.tuple_(Entry.verdict, Entry.id)
        if wanted.order == "best":
            scored = scored.where(place < (float(score_text), after)) if score_text else scored
            yield scored.order_by(Entry.verdict.desc(), Entry.id.desc())
        else:
            scored = scored.where(place > (float(score_text), after)) if score_text else scored
            yield scored.order_by(Entry.verdict, Entry.id)
        after = 0
    yield query.where(Entry.verdict.is_(None), Entry.id > after).order_by(Entry.id)
