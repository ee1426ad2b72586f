"""Walking entries in a page's order, from a cursor, a window at a time.

A condition on metadata or paths has no index, since one would slow every upload. It is tested on each entry
in turn, so one request looks through only a few windows of entries, and its cursor says where to go on.
"""

import operator
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy.orm import InstrumentedAttribute, Session, aliased

from skysieve.core.lists import among
from skysieve.items.models import Dataset, Entry

# The first window has this size, the second twice as much, and so on. Most pages are filled by the first.
WINDOWS_PER_REQUEST, WINDOW_SIZE = 3, 1500

ENTRIES = sa.select(Entry.id, Entry.item_id, Entry.name, Entry.verdict)

Condition = sa.ColumnElement[bool]


class _Section(NamedTuple):
    """A part of the order that one index gives, such as the scored entries or the unscored ones."""

    where: Condition
    key: Sequence[InstrumentedAttribute[Any]]
    descending: bool = False
    # The ids of all its entries, if they have been found already.
    listed: Sequence[int] | None = None

    def ordering(self, columns: Iterable[Any]) -> list[Any]:
        return [column.desc() if self.descending else column for column in columns]

    def up_to(self, last: sa.Row[Any]) -> "_Section":
        compare = operator.ge if self.descending else operator.le
        reached = compare(sa.tuple_(*self.key), tuple(getattr(last, column.key) for column in self.key))
        return self.meeting(reached)

    def meeting(self, *conditions: Condition) -> "_Section":
        return self._replace(where=sa.and_(self.where, *conditions))


class Window(NamedTuple):
    section: _Section
    # The cursor at its last entry, if it was cut short.
    cut_at: str | None = None


def cursor_at(entry_id: int, verdict: float | None) -> str:
    return str(entry_id) if verdict is None else f"{entry_id}_{verdict:.17e}"


class Walk(NamedTuple):
    session: Session
    dataset_ids: Sequence[int]
    # A few items that include every match, if they are known.
    shortlist: Sequence[int] | None
    # What an entry must meet to be walked at all: the bounds on its score, and then the slower tests of
    # whether it is shown to the viewer. A window's end says nothing of the entries that fail those.
    bounds: Sequence[Condition]
    is_shown: Sequence[Condition]
    order: str

    def whole_sections(self, cursor: str | None) -> Iterator[Window]:
        """All that lies after the cursor, for a search that cannot be slow."""
        sections = _sections_after(self.session, self.order, cursor)
        return (Window(section.meeting(*self.is_shown)) for section in sections)

    def limited_windows(self, cursor: str | None) -> Iterator[Window]:
        """What lies after the cursor, until it ends or `WINDOWS_PER_REQUEST` windows have been cut short.

        A window lists its entries, so that `is_shown` is tested only once on each.
        """
        for size in range(WINDOW_SIZE, WINDOW_SIZE * (WINDOWS_PER_REQUEST + 1), WINDOW_SIZE):
            for section in _sections_after(self.session, self.order, cursor):
                keys = sa.select(*dict.fromkeys([Entry.id, Entry.verdict, *section.key]))
                found = self.read(section.meeting(*self.is_shown), keys, size)
                walked = section.up_to(found[-1]) if found else section.meeting(sa.false())
                walked = walked._replace(listed=[row[0] for row in found])
                if len(found) == size:
                    cursor = cursor_at(found[-1].id, found[-1].verdict)
                    yield Window(walked, cursor)
                    break
                yield Window(walked)
            else:
                return

    def read(self, section: _Section, query: sa.Select[*tuple[Any, ...]], count: int) -> Sequence[Any]:
        """The section's first rows of a query on entries."""
        is_sqlite = self.session.get_bind().dialect.name == "sqlite"
        query = query.order_by(*section.ordering(section.key))
        if section.listed is not None and not is_sqlite:
            query = query.where(among(Entry.id, section.listed)).limit(count)
            return self.session.connection().execute(query).all()
        # Of two bounds on one side, SQLite seeks by the first, so the filter's wider ones come last.
        query = query.where(section.where, *self.bounds)
        if section.listed is not None:  # "+ 0" keeps SQLite to the index, which is quicker than the table.
            query = query.where(among(Entry.id + 0, section.listed))
        if self.shortlist is not None:  # "+ 0" keeps SQLite from choosing a dataset's index over the item's.
            query = query.where(
                (Entry.dataset_id + 0).in_(self.dataset_ids), Entry.item_id.in_(self.shortlist)
            )
        elif section.key[0] is Entry.verdict and not is_sqlite:
            # Scores are indexed within each dataset. SQLite takes the best of each by itself, but PostgreSQL
            # sorts every entry unless it is told to.
            dataset = aliased(Dataset)
            best = query.where(Entry.dataset_id == dataset.id).limit(count).correlate(dataset).lateral()
            query = (
                sa.select(best).join_from(dataset, best, sa.true()).where(dataset.id.in_(self.dataset_ids))
            )
            query = query.order_by(*section.ordering(best.c[column.key] for column in section.key))
        else:
            query = query.where(Entry.dataset_id.in_(self.dataset_ids))
        return self.session.connection().execute(query.limit(count)).all()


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
