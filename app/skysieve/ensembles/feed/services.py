"""Putting finds in the feed, and reading it from a cursor. A find's id is its position."""

import time
from collections.abc import Collection, Iterator, Mapping
from itertools import count
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.accounts.models import User
from skysieve.core.bulk import once_in_turn
from skysieve.core.database import insert_rows, update_rows
from skysieve.core.home import Home
from skysieve.core.lists import among
from skysieve.ensembles.feed.models import Find, WithheldFind
from skysieve.ensembles.models import Ensemble
from skysieve.items.editions import is_edition_of
from skysieve.items.models import Dataset, Entry, Item
from skysieve.items.synthetic import is_synthetic
from skysieve.kinds.registry import kind_of
from skysieve.projects.models import Project

_HIGHEST = sa.select(
    *(sa.select(sa.func.max(each)).scalar_subquery() for each in (Find.id, WithheldFind.position))
)


def announce(session: Session, project: Project, ensemble: Ensemble, plausible: Mapping[int, float]) -> None:
    """Add the items that have not been plausible before, given with their verdicts."""
    if not plausible or kind_of(project).predicts_classes:
        return
    news = sa.select(Item.id).where(
        among(Item.id, plausible),
        ~sa.exists().where(is_edition_of(project, Find.item_id, Item.id)),
        ~is_synthetic(project, Item.id),
    )
    source = {"project_id": ensemble.project_id, "ensemble_id": ensemble.id}
    news = news.order_by(Item.id)

    def add() -> None:
        if item_ids := session.connection().scalars(news).all():
            found = zip(_next_positions(session), item_ids, strict=False)
            rows = [{"id": n, "item_id": id_, "verdict": plausible[id_], **source} for n, id_ in found]
            insert_rows(session, Find, rows)

    once_in_turn(session, add)


def announce_again(session: Session, changed_keys: Mapping[int, Collection[str]]) -> None:
    """Move a find to the end of the feed when its time or place has changed, given the keys by item id."""
    finds = sa.select(Find.item_id, Project).join(Project).where(among(Find.item_id, changed_keys))
    moved = [
        item_id
        for item_id, project in session.execute(finds)
        if any(key in changed_keys[item_id] for key in kind_of(project).time_and_place_keys)
    ]
    announce_later(session, moved)


def announce_later(session: Session, item_ids: Collection[int]) -> None:
    """Move these items' finds to the end of the feed, so that its readers get them again."""
    if item_ids:
        moved = session.scalars(sa.select(Find.id).where(Find.item_id.in_(item_ids)).order_by(Find.id)).all()
        positions = zip(moved, _next_positions(session), strict=False)
        update_rows(session, Find, {find_id: {"id": position} for find_id, position in positions})


def finds_after(
    home: Home, project: Project, reader: User, is_hidden: sa.ColumnElement[bool], cursor: int, limit: int
) -> list[sa.RowMapping]:
    """The next finds, without those for which `is_hidden` holds. Those come later, once it no longer does.

    So do those whose import was withdrawn or whose dataset was deleted, if they ever come back.
    """
    listed = _entries_of_find(project).join(Dataset, Dataset.id == Entry.dataset_id + 0)
    is_hidden = sa.or_(is_hidden, ~listed.where(Dataset.deleted_at.is_(None)).exists())
    _release(home, project, reader, is_hidden)
    while True:
        with home.db.read() as session:
            page = session.execute(_page(project, reader, is_hidden, cursor, limit)).mappings().all()
        if hidden := [find.item_id for find in page if find.hidden]:
            _withhold(home, reader, hidden)
        if len(hidden) < limit:
            return [find for find in page if not find.hidden]


def _next_positions(session: Session) -> Iterator[int]:
    """They keep up with the clock, so that a cursor from before a restore skips no later find."""
    taken = [each or 0 for each in session.execute(_HIGHEST).one()]
    return count(max(max(taken) + 1, time.time_ns() // 1000))


def _entries_of_find(project: Project) -> sa.Select[str]:
    query = sa.select(Entry.name).where(is_edition_of(project, Entry.item_id, Find.item_id))
    return query.correlate_except(Entry, Dataset)


def _page(
    project: Project, reader: User, is_hidden: sa.ColumnElement[bool], cursor: int, limit: int
) -> sa.Select[Any]:
    withheld = sa.and_(WithheldFind.item_id == Find.item_id, WithheldFind.user_id == reader.id)
    comes_later = sa.or_(WithheldFind.position.is_(None), WithheldFind.position > Find.id)
    in_turn = (
        sa.select(Find.id.label("position"), Find.item_id)
        .where(Find.project_id == project.id, Find.id > cursor, ~sa.exists().where(withheld, comes_later))
        .order_by(Find.id)
        .limit(limit)
    )
    released = (
        sa.select(WithheldFind.position, Find.item_id)
        .join_from(WithheldFind, Find, withheld)
        .where(Find.project_id == project.id, WithheldFind.position > cursor, WithheldFind.position > Find.id)
    )
    due = sa.union_all(in_turn.subquery().select(), released).subquery()
    name = _entries_of_find(project).order_by(Entry.id).limit(1)
    return (
        sa.select(due.c.position, Find.item_id, Find.verdict, Find.found_at, Ensemble.version, Item.meta)
        .add_columns(name.scalar_subquery().label("name"), is_hidden.label("hidden"))
        .join_from(due, Find, Find.item_id == due.c.item_id)
        .join(Item, Item.id == Find.item_id)
        .join(Ensemble, Ensemble.id == Find.ensemble_id)
        .order_by(due.c.position)
        .limit(limit)
    )


def _withhold(home: Home, reader: User, item_ids: Collection[int]) -> None:
    with home.db.write() as session:
        session.execute(
            sa.delete(WithheldFind).filter_by(user_id=reader.id).where(WithheldFind.item_id.in_(item_ids))
        )
        insert_rows(session, WithheldFind, [{"user_id": reader.id, "item_id": id_} for id_ in item_ids])


def _release(home: Home, project: Project, reader: User, is_hidden: sa.ColumnElement[bool]) -> None:
    due = (
        sa.select(WithheldFind)
        .join(Find)
        .where(WithheldFind.user_id == reader.id, WithheldFind.position.is_(None))
        .where(Find.project_id == project.id, ~is_hidden)
    )
    # Most polls have nothing to release, and need not wait for the writer's turn.
    with home.db.read() as session:
        if not session.scalar(due.limit(1)):
            return
    with home.db.write() as session:
        released = session.scalars(due.order_by(Find.id)).all()
        for withheld, position in zip(released, _next_positions(session), strict=False):
            withheld.position = position
