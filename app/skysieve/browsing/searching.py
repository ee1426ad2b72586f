"""Pages of tiles: by a filter, or by likeness to one item."""

from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel, Field
from sqlalchemy.orm import Session

from skysieve.batching import chunked
from skysieve.browsing.filters import Filter, narrow
from skysieve.browsing.tiles import Tile, Viewer, tiles_of
from skysieve.ensembles.lookalikes import most_alike
from skysieve.home import Home
from skysieve.items.models import Dataset, Entry
from skysieve.items.services import get_dataset, get_item, in_project
from skysieve.labels.exposures import in_bad_exposure
from skysieve.labels.models import Consensus

# "More like this" goes no further down the ranking than this.
MAX_RANK = 20_000
# A filter on metadata or paths has no index, since one would slow every upload. So one call goes through
# only this many runs of entries, until its page is full, and its cursor says where to go on.
_RUNS, _RUN = 7, 2000

_Query = sa.Select[*tuple[Any, ...]]
_ENTRIES = sa.select(Entry.id, Entry.item_id, Entry.name, Entry.verdict)


class Found(BaseModel):
    results: list[Tile]
    next_cursor: str | None = Field(description="The `cursor` of the next page, or null on the last.")


def browse(session: Session, viewer: Viewer, wanted: Filter) -> Found:
    scope = _scope(session, viewer, wanted.dataset)
    by_score, others, few = narrow(session, viewer, wanted, scope)
    order, cursor, limit = wanted.order, wanted.cursor, wanted.limit
    # "+ 0" keeps SQLite from choosing a dataset's index over the item's.
    within = _ENTRIES.where(*by_score, (Entry.dataset_id if few is None else Entry.dataset_id + 0).in_(scope))
    if few is not None or not others:
        query = within if few is None else within.where(Entry.item_id.in_(few), *others)
        rows, cursor = _next(session, query, order, cursor, limit + 1), None
    else:
        rows = []
        for _ in range(_RUNS):
            run = _next(session, within.with_only_columns(Entry.id, Entry.verdict), order, cursor, _RUN)
            ids = [entry_id for entry_id, _ in run]
            found = session.connection().execute(_ENTRIES.where(Entry.id.in_(ids), *others))
            matches = {entry[0]: entry for entry in found.all()}
            rows += [matches[entry_id] for entry_id in ids if entry_id in matches]
            cursor = _cursor_after(run[-1]) if len(run) == _RUN else None
            if not cursor or len(rows) >= limit:
                break
    if len(rows) > limit:
        cursor = _cursor_after(rows[limit - 1])
    return Found(results=tiles_of(session, viewer, rows[:limit]), next_cursor=cursor)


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
                        return Found(results=tiles_of(session, viewer, rows), next_cursor=str(rank))
                    rows.append(entry)
        return Found(results=tiles_of(session, viewer, rows), next_cursor=None)


def _scope(session: Session, viewer: Viewer, dataset: str | None) -> list[int]:
    if dataset:
        return [get_dataset(session, viewer.project, dataset).id]
    return list(session.scalars(sa.select(Dataset.id).where(in_project(viewer.project))))


def _cursor_after(entry: Any) -> str:
    return str(entry.id) if entry.verdict is None else f"{entry.id}_{entry.verdict:.17e}"


def _next(session: Session, query: _Query, order: str, cursor: str | None, count: int) -> list[Any]:
    rows: list[Any] = []
    for stretch in _stretches(session, query, order, cursor):
        rows += session.connection().execute(stretch.limit(count - len(rows))).all()
        if len(rows) == count:
            break
    return rows


def _stretches(session: Session, query: _Query, order: str, cursor: str | None) -> Iterator[_Query]:
    """What lies after the cursor, as queries that each follow an index: the scored, then the unscored."""
    id_text, _, score_text = (cursor or "0").partition("_")
    after = int(id_text)
    if order == "path":
        if last := session.execute(sa.select(Entry.dataset_id, Entry.path).where(Entry.id == after)).first():
            yield query.where(Entry.dataset_id == last.dataset_id, Entry.path > last.path).order_by(
                Entry.path
            )
            query = query.where(Entry.dataset_id > last.dataset_id)
        yield query.order_by(Entry.dataset_id, Entry.path)
        return
    if score_text or not after:
        scored, place = query.where(Entry.verdict.is_not(None)), sa.tuple_(Entry.verdict, Entry.id)
        if order == "best":
            scored = scored.where(place < (float(score_text), after)) if score_text else scored
            yield scored.order_by(Entry.verdict.desc(), Entry.id.desc())
        else:
            scored = scored.where(place > (float(score_text), after)) if score_text else scored
            yield scored.order_by(Entry.verdict, Entry.id)
        after = 0
    yield query.where(Entry.verdict.is_(None), Entry.id > after).order_by(Entry.id)
