"""Pages of tiles: by a filter, or by likeness to one item."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel, Field
from sqlalchemy.orm import Session

from skysieve.core.batching import CHUNK, chunked
from skysieve.core.errors import Refused
from skysieve.core.home import Home
from skysieve.core.lists import among
from skysieve.ensembles.lookalikes import most_alike
from skysieve.items.editions import is_the_latest_entry
from skysieve.items.models import Dataset, Entry, Item
from skysieve.items.services import get_dataset, get_item, in_project
from skysieve.kinds.registry import kind_of
from skysieve.labels.exposures import in_bad_exposure
from skysieve.labels.models import Consensus
from skysieve.review.blindness import Viewer
from skysieve.review.browsing.filters import (
    Filter,
    clauses_of,
    conditions_of,
    conditions_on_the_blind,
    find_shortlist,
)
from skysieve.review.browsing.metadata import find_slip
from skysieve.review.browsing.tiles import Tile, tiles_of
from skysieve.review.browsing.walking import ENTRIES, Walk, cursor_at

# "More like this" goes no further down the ranking than this.
MAX_RANK = 20_000
# The items whose metadata is looked at to explain a search that finds nothing.
_SAMPLE = 2000


class TilePage(BaseModel):
    results: list[Tile]
    next_cursor: str | None = Field(description="The `cursor` of the next page, or null on the last.")
    note: str | None = Field(
        default=None, description="A likely slip in a filter that has found nothing yet."
    )


def browse(session: Session, viewer: Viewer, wanted: Filter) -> TilePage:
    """The matches in the order wanted. The viewer's blind items follow by id, since that order is hidden."""
    dataset_ids = _scope(session, viewer, wanted.dataset)
    after, _, part = (wanted.cursor or "0").partition("_")
    rows: list[Any] = []
    cursor = None
    shortlist = find_shortlist(session, viewer, wanted, dataset_ids)
    if part != "blind":
        rows, cursor = _seen(session, viewer, wanted, dataset_ids, shortlist)
    if not cursor and (conditions := conditions_on_the_blind(session, viewer, wanted)) is not None:
        last_id, room = int(after) if part == "blind" else 0, wanted.limit - len(rows)
        blind = ENTRIES.where((Entry.dataset_id + 0).in_(dataset_ids), *_once_each(viewer, wanted.dataset))
        if shortlist is None:
            blind = blind.where(viewer.among_the_blind(Entry.item_id))
        else:
            blind = blind.where(Entry.item_id.in_(shortlist), viewer.is_blind_to(Entry.item_id))
        blind = blind.where(Entry.id + 0 > last_id, *conditions).order_by(Entry.id + 0).limit(room + 1)
        found = session.connection().execute(blind).all()
        rows += found[:room]
        if len(found) > room:
            cursor = f"{rows[-1].id if room else last_id}_blind"
    note = None
    if wanted.meta and not rows and not wanted.cursor:
        note = find_slip(clauses_of(viewer, wanted), _some_metadata(session, viewer, dataset_ids))
        if note and not cursor:
            raise Refused(note)
    return TilePage(results=tiles_of(session, viewer, rows), next_cursor=cursor, note=note)


def _some_metadata(session: Session, viewer: Viewer, dataset_ids: Sequence[int]) -> Sequence[dict[str, Any]]:
    query = (
        sa.select(Item.meta).join(Entry).where(Entry.dataset_id.in_(dataset_ids), viewer.sees(Entry.item_id))
    )
    return session.scalars(query.limit(_SAMPLE)).all()


def _seen(
    session: Session,
    viewer: Viewer,
    wanted: Filter,
    dataset_ids: Sequence[int],
    shortlist: Sequence[int] | None,
) -> tuple[list[Any], str | None]:
    """Test the filter on entries in the order wanted, until the page is full or the request's windows end."""
    by_score, others = conditions_of(session, viewer, wanted)
    is_shown = viewer.sees(Entry.item_id), *_once_each(viewer, wanted.dataset)
    walk = Walk(session, dataset_ids, shortlist, by_score, is_shown, wanted.order)
    windows = walk.limited_windows if others and shortlist is None else walk.whole_sections

    rows: list[Any] = []
    cursor = None
    for window in windows(wanted.cursor):
        # One more than a page shows whether there is a next.
        rows += walk.read(window.section, ENTRIES.where(*others), wanted.limit + 1 - len(rows))
        if len(rows) > wanted.limit:
            rows.pop()
            return rows, cursor_at(rows[-1].id, rows[-1].verdict)
        cursor = window.cut_at
    return rows, cursor


def like(
    home: Home, viewer: Viewer, item_id: int, *, unlabelled: bool, dataset: str | None, start: int, limit: int
) -> TilePage:
    """Look-alikes from rank `start` on, leaving out bad exposures."""
    with home.db.read() as session:
        item = get_item(session, viewer.project, item_id)
        query = ENTRIES.where((Entry.dataset_id + 0).in_(_scope(session, viewer, dataset)))
    query = query.where(~in_bad_exposure(Entry.item_id), *_once_each(viewer, dataset))
    if dataset and kind_of(viewer.project).has_label_sets:  # The dataset says what its items are.
        query = query.where(viewer.sees(Entry.item_id))
    if unlabelled:
        query = query.where(
            ~sa.exists().where(Consensus.item_id == Entry.item_id, viewer.sees(Consensus.item_id))
        )
    ranked = most_alike(home, viewer.project, item, MAX_RANK)
    rows: list[Any] = []
    with home.db.read() as session:
        # The first chunk fills the page, unless the query keeps few. Then the rest go in large ones.
        ranks, first = range(start, len(ranked)), max(limit + 1, 250)
        for chunk in (ranks[:first], *chunked(ranks[first:], 2 * CHUNK)):
            found = session.connection().execute(
                query.where(among(Entry.item_id, [ranked[rank] for rank in chunk]))
            )
            entries = {entry.item_id: entry for entry in found}
            for rank in chunk:
                if entry := entries.get(ranked[rank]):
                    if len(rows) == limit:
                        return TilePage(results=tiles_of(session, viewer, rows), next_cursor=str(rank))
                    rows.append(entry)
        return TilePage(results=tiles_of(session, viewer, rows), next_cursor=None)


def _once_each(viewer: Viewer, dataset: str | None) -> list[sa.ColumnElement[bool]]:
    """Across datasets, an object that has several editions is shown by its latest."""
    return (
        [is_the_latest_entry(viewer.project)] if kind_of(viewer.project).has_editions and not dataset else []
    )


def _scope(session: Session, viewer: Viewer, dataset: str | None) -> list[int]:
    if dataset:
        return [get_dataset(session, viewer.project, dataset).id]
    return list(session.scalars(sa.select(Dataset.id).where(in_project(viewer.project))))
