"""Pages of tiles: by a filter, or by likeness to one item."""

import operator
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel, Field
from sqlalchemy.orm import Session

from skysieve.batching import chunked
from skysieve.browsing.filters import Condition, Filter, narrow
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
_RUNS, _RUN = 5, 3000

_ENTRIES = sa.select(Entry.id, Entry.item_id, Entry.name, Entry.verdict)


class Found(BaseModel):
    results: list[Tile]
    next_cursor: str | None = Field(description="The `cursor` of the next page, or null on the last.")


def browse(session: Session, viewer: Viewer, wanted: Filter) -> Found:
    scope = _scope(session, viewer, wanted.dataset)
    by_score, others, few = narrow(session, viewer, wanted, scope)
    if few is None:
        within = _ENTRIES.where(*by_score, Entry.dataset_id.in_(scope))
    else:  # "+ 0" keeps SQLite from choosing a dataset's index over the item's
        within = _ENTRIES.where(*by_score, (Entry.dataset_id + 0).in_(scope), Entry.item_id.in_(few), *others)
    execute, in_runs = session.connection().execute, few is None and others
    matches: dict[int, Any] = {}
    cursor = wanted.cursor
    for _ in range(_RUNS):
        end = None
        for where, order in _stretches(session, wanted.order, cursor):
            query = ahead = within.where(where).order_by(*order)
            if in_runs:
                run = ahead.with_only_columns(Entry.id).limit(_RUN).correlate(None)
                query = _ENTRIES.where(Entry.id.in_(run), *others).order_by(*order)
            matches |= {entry.id: entry for entry in execute(query.limit(wanted.limit + 1))}
            if len(matches) > wanted.limit:
                rows = list(matches.values())[: wanted.limit]
                return Found(results=tiles_of(session, viewer, rows), next_cursor=_cursor_after(rows[-1]))
            last = ahead.with_only_columns(Entry.id, Entry.verdict).offset(_RUN - 1).limit(1)
            if in_runs and (end := execute(last).first()):
                break
        if not (cursor := _cursor_after(end) if end else None):
            break
    return Found(results=tiles_of(session, viewer, list(matches.values())), next_cursor=cursor)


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


def _stretches(session: Session, order: str, cursor: str | None) -> Iterator[tuple[Condition, list[Any]]]:
    """What lies after the cursor, as conditions and orders that follow an index. The unscored are last."""
    id_text, _, score_text = (cursor or "0").partition("_")
    after = int(id_text)
    if order == "path":
        last = session.execute(sa.select(Entry.dataset_id, Entry.path).where(Entry.id == after)).first()
        if last:
            yield sa.and_(Entry.dataset_id == last.dataset_id, Entry.path > last.path), [Entry.path]
        yield Entry.dataset_id > (last.dataset_id if last else 0), [Entry.dataset_id, Entry.path]
        return
    if score_text or not after:
        beyond, direction = (operator.lt, sa.desc) if order == "best" else (operator.gt, sa.asc)
        place = sa.tuple_(Entry.verdict, Entry.id)
        scored = beyond(place, (float(score_text), after)) if score_text else sa.true()
        yield sa.and_(Entry.verdict.is_not(None), scored), [direction(Entry.verdict), direction(Entry.id)]
        after = 0
    yield sa.and_(Entry.verdict.is_(None), Entry.id > after), [Entry.id]
