"""Pages of tiles: by a filter, or by likeness to one item."""

import operator
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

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
_RUNS, _RUN = 3, 5000

_ENTRIES = sa.select(Entry.id, Entry.item_id, Entry.name, Entry.verdict)


class _Stretch(NamedTuple):
    """Entries that an index gives in order."""

    where: Condition
    key: Sequence[sa.SQLColumnExpression[Any]]
    falling: bool = False


class Found(BaseModel):
    results: list[Tile]
    next_cursor: str | None = Field(description="The `cursor` of the next page, or null on the last.")


def browse(session: Session, viewer: Viewer, wanted: Filter) -> Found:
    scope = _scope(session, viewer, wanted.dataset)
    by_score, others, few = narrow(session, viewer, wanted, scope)
    if few is None:
        within = _ENTRIES.where(Entry.dataset_id.in_(scope))
    else:  # "+ 0" keeps SQLite from choosing a dataset's index over the item's
        within = _ENTRIES.where((Entry.dataset_id + 0).in_(scope), Entry.item_id.in_(few))
    execute, cursor, limit = session.connection().execute, wanted.cursor, wanted.limit
    rows: list[Any] = []
    for _ in range(_RUNS):
        end = None
        for where, key, falling in _stretches(session, wanted.order, cursor):
            query = within.where(where).order_by(*(map(sa.desc, key) if falling else key))
            if others and few is None:
                last = query.where(*by_score).with_only_columns(
                    *key, Entry.id.label("end"), Entry.verdict.label("score")
                )
                if end := execute(last.offset(_RUN - 1).limit(1)).first():
                    query = query.where((operator.ge if falling else operator.le)(sa.tuple_(*key), end[:-2]))
            # Of two bounds on one side, SQLite seeks by the first, so the filter's wider ones come last.
            rows += execute(query.where(*by_score, *others).limit(limit + 1 - len(rows))).all()
            if len(rows) > limit:
                cursor = _cursor(rows[limit - 1].id, rows[limit - 1].verdict)
                return Found(results=tiles_of(session, viewer, rows[:limit]), next_cursor=cursor)
            if end:
                break
        if not (cursor := _cursor(*end[-2:]) if end else None):
            break
    return Found(results=tiles_of(session, viewer, rows), next_cursor=cursor)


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


def _cursor(entry_id: int, verdict: float | None) -> str:
    return str(entry_id) if verdict is None else f"{entry_id}_{verdict:.17e}"


def _stretches(session: Session, order: str, cursor: str | None) -> Iterator[_Stretch]:
    """What lies after the cursor. The unscored come last."""
    id_text, _, score_text = (cursor or "0").partition("_")
    after = int(id_text)
    if order == "path":
        last = session.execute(sa.select(Entry.dataset_id, Entry.path).where(Entry.id == after)).first()
        if last:
            yield _Stretch(sa.and_(Entry.dataset_id == last.dataset_id, Entry.path > last.path), [Entry.path])
        yield _Stretch(Entry.dataset_id > (last.dataset_id if last else 0), [Entry.dataset_id, Entry.path])
        return
    if score_text or not after:
        key, falling = [Entry.verdict, Entry.id], order == "best"
        scored: Condition = Entry.verdict.is_not(None)
        if score_text:
            scored = (operator.lt if falling else operator.gt)(sa.tuple_(*key), (float(score_text), after))
        yield _Stretch(scored, key, falling)
        after = 0
    yield _Stretch(sa.and_(Entry.verdict.is_(None), Entry.id > after), [Entry.id])
