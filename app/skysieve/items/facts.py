"""An item's metadata, derived from its sources.

What its own file says (`Record.meta`) is never replaced. Every other source's values are kept as a `Fact`,
and `Item.meta` is rewritten from them: a higher rank wins, and within a rank, the later source.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from enum import IntEnum
from operator import attrgetter
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.core.bulk import copy_rows
from skysieve.core.database import update_rows
from skysieve.core.events import Event
from skysieve.core.lists import among, among_given
from skysieve.items.models import Fact, Item

# Sent with the keys whose values have changed or gone, by item id.
metadata_changed = Event[[Session, Mapping[int, Collection[str]]]]()


class Rank(IntEnum):
    TABLE = 1  # the other columns of a table of labels
    MEASURED = 2  # what SkySieve works out itself
    PIPELINE = 3  # a survey's side files


class Source(NamedTuple):
    """What gave some metadata, such as `Source("trail fit")`."""

    name: str
    rank: int = Rank.MEASURED
    import_id: int | None = None


def table_source(import_id: int | None) -> Source:
    return Source("table", Rank.TABLE, import_id)


def pipeline_source(import_id: int | None) -> Source:
    return Source("pipeline", Rank.PIPELINE, import_id)


# Each source's values, with the latest source last.
_Facts = dict[Source, dict[str, Any]]

_RANK = attrgetter("rank")
_METAS = sa.select(Item.id, Item.meta).where(among_given(Item.id, "items"))
_FACTS = sa.select(Fact.item_id, Fact.meta, Fact.source, Fact.rank, Fact.import_id)
_FACTS = _FACTS.where(among_given(Fact.item_id, "items")).order_by(Fact.item_id, Fact.id)


def add_facts(session: Session, source: Source, by_item: Mapping[int, Mapping[str, Any]]) -> None:
    """Add to what a source says of up to a chunk of items. A value of None or NaN says nothing."""
    if not by_item:
        return
    metas, facts = _load(session, by_item)
    rows, derived, columns = [], {}, _columns(source)
    _delete(session, source, [item_id for item_id, known in facts.items() if source in known])
    for item_id, meta in metas.items():
        known = facts.get(item_id, {})
        own = _own(meta, known)
        given = {k: v for k, v in by_item[item_id].items() if v is not None and v == v and k not in own}
        if values := known.pop(source, {}) | given:
            known[source] = values
            rows.append({"item_id": item_id, "meta": values, **columns})
            derived[item_id] = _derive(own, known)
    copy_rows(session, Fact, rows)
    _rewrite(session, metas, derived)


def remove_facts(session: Session, source: Source, item_ids: Collection[int]) -> None:
    """Leave up to a chunk of items as if a source had said nothing of them."""
    metas, facts = _load(session, item_ids)
    derived = {}
    for item_id, meta in metas.items():
        own = _own(meta, facts[item_id])
        if facts[item_id].pop(source, None):
            derived[item_id] = _derive(own, facts[item_id])
    _delete(session, source, item_ids)
    _rewrite(session, metas, derived)


def _load(
    session: Session, item_ids: Collection[int]
) -> tuple[dict[int, dict[str, Any]], defaultdict[int, _Facts]]:
    run, wanted = session.connection().execute, {"items": list(item_ids)}
    metas = {item_id: meta for item_id, meta in run(_METAS, wanted).all()}
    facts: defaultdict[int, _Facts] = defaultdict(dict)
    for item_id, meta, name, rank, import_id in run(_FACTS, wanted).all():
        facts[item_id][Source(name, rank, import_id)] = meta
    return metas, facts


def _own(meta: dict[str, Any], facts: _Facts) -> dict[str, Any]:
    """What the item's own file said. No fact repeats one of its keys, so it is whatever no fact gave."""
    if not facts:
        return meta
    given = {key for values in facts.values() for key in values}
    return {key: value for key, value in meta.items() if key not in given}


def _derive(own: dict[str, Any], facts: _Facts) -> dict[str, Any]:
    meta = dict(own)
    for source in sorted(facts, key=_RANK):
        meta |= facts[source]
    return meta


def _columns(source: Source) -> dict[str, Any]:
    return {"source": source.name, "rank": int(source.rank), "import_id": source.import_id}


def _delete(session: Session, source: Source, item_ids: Collection[int]) -> None:
    session.connection().execute(
        sa.delete(Fact).filter_by(**_columns(source)).where(among(Fact.item_id, item_ids))
    )


def _rewrite(session: Session, old: dict[int, dict[str, Any]], new: dict[int, dict[str, Any]]) -> None:
    changed = {item_id: meta for item_id, meta in new.items() if meta != old[item_id]}
    if changed:
        update_rows(session, Item, {item_id: {"meta": meta} for item_id, meta in changed.items()})
        keys = {
            item_id: [key for key in old[item_id] | meta if old[item_id].get(key) != meta.get(key)]
            for item_id, meta in changed.items()
        }
        metadata_changed.send(session, keys)
