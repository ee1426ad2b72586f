"""Walking entries in a page's order, from a cursor, a window at a time.

A condition on metadata or paths has no index, since one would slow every upload. It is tested on each entry
in turn, so one request looks through only a few windows of entries, and its cursor says where to go on.
"""

import operator
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.items.models import Entry

WINDOWS_PER_REQUEST, WINDOW_SIZE = 3, 5000

Entries = sa.Select[int, int, str, float | None]
ENTRIES: Entries = sa.select(Entry.id, Entry.item_id, Entry.name, Entry.verdict)


class Window(NamedTuple):
    entries: Entries
    # The cursor at its last entry, if it was cut short at `WINDOW_SIZE`.
    cut_at: str | None = None


class _Section(NamedTuple):
    """A part of the order that one index gives, such as the scored entries or the unscored ones."""

    where: sa.ColumnElement[bool]
    key: Sequence[sa.SQLColumnExpression[Any]]
    descending: bool = False

    def of(self, entries: Entries, by_score: Sequence[sa.ColumnElement[bool]], *bounds: Any) -> Entries:
        # Of two bounds on one side, SQLite seeks by the first, so the filter's wider ones come last.
        ordering = map(sa.desc, self.key) if self.descending else self.key
        return entries.where(self.where, *bounds, *by_score).order_by(*ordering)

    def up_to(self, last_key: Sequence[Any]) -> sa.ColumnElement[bool]:
        compare = operator.ge if self.descending else operator.le
        reached: sa.ColumnElement[bool] = compare(sa.tuple_(*self.key), tuple(last_key))
        return reached


def cursor_at(entry_id: int, verdict: float | None) -> str:
    return str(entry_id) if verdict is None else f"{entry_id}_{verdict:.17e}"


def whole_sections(
    session: Session,
    entries: Entries,
    by_score: Sequence[sa.ColumnElement[bool]],
    order: str,
    cursor: str | None,
) -> Iterator[Window]:
    """All that lies after the cursor, for a search that cannot be slow."""
    return (Window(section.of(entries, by_score)) for section in _sections_after(session, order, cursor))


def limited_windows(
    session: Session,
    entries: Entries,
    by_score: Sequence[sa.ColumnElement[bool]],
    order: str,
    cursor: str | None,
) -> Iterator[Window]:
    """What lies after the cursor, until it ends or `WINDOWS_PER_REQUEST` windows have been cut short."""
    for _ in range(WINDOWS_PER_REQUEST):
        for section in _sections_after(session, order, cursor):
            keys = section.of(entries, by_score).with_only_columns(
                Entry.id.label("entry_id"), Entry.verdict.label("score"), *section.key
            )
            if last := session.connection().execute(keys.offset(WINDOW_SIZE - 1).limit(1)).first():
                cursor = cursor_at(last.entry_id, last.score)
                yield Window(section.of(entries, by_score, section.up_to(last[2:])), cursor)
                break
            yield Window(section.of(entries, by_score))
        else:
            return


def _sections_after(session: Session, order: str, cursor: str | None) -> Iterator[_Section]:
    """By path: the rest of the cursor's dataset, then the later ones. By score: the scored, then the rest."""
    id_text, _, score_text = (cursor or "0").partition("_")
    after = int(id_text)
    if order == "path":
        last = session.execute(sa.select(Entry.dataset_id, Entry.path).where(Entry.id == after)).first()
        if last:
            yield _Section(sa.and_(Entry.dataset_id == last.dataset_id, Entry.path > last.path), [Entry.path])
        yield _Section(Entry.dataset_id > (last.dataset_id if last else 0), [Entry.dataset_id, Entry.path])
        return
    if score_text or not after:
        key, descending = [Entry.verdict, Entry.id], order == "best"
        scored: sa.ColumnElement[bool] = Entry.verdict.is_not(None)
        if score_text:
            scored = (operator.lt if descending else operator.gt)(sa.tuple_(*key), (float(score_text), after))
        yield _Section(scored, key, descending)
        after = 0
    yield _Section(sa.and_(Entry.verdict.is_(None), Entry.id > after), [Entry.id])
