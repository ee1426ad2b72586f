"""Embeddings from a kind's fixed descriptions. They are made on demand, so that no upload waits for them."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from skysieve.core.batching import chunked, on_every_core
from skysieve.core.database import insert_rows
from skysieve.core.home import Home
from skysieve.ensembles.first_looks.models import FirstLook
from skysieve.items.damage import IS_WHOLE, read_contents
from skysieve.items.editions import is_listed
from skysieve.items.models import Item
from skysieve.jobs.models import Job
from skysieve.jobs.registry import Done
from skysieve.jobs.services import queue
from skysieve.kinds.registry import kind_of
from skysieve.projects.models import Project
from skysieve_ml.contract import Progress
from skysieve_ml.likeness import embedded

# A search covers this many of the project's latest items.
SEARCHED = 50_000
# How much is described while someone waits: a few seconds' work. A job describes the rest.
_ITEMS_AT_ONCE, _BYTES_AT_ONCE = 4000, 64 << 20
_BATCH = 32


def latest_items(home: Home, project: Project) -> list[int]:
    query = sa.select(Item.id).where(Item.project_id == project.id, IS_WHOLE, is_listed(Item.id))
    with home.db.read() as session:
        return list(session.scalars(query.order_by(Item.id.desc()).limit(SEARCHED)))


def first_embeddings(home: Home, project: Project, item_ids: Sequence[int]) -> dict[int, NDArray[np.int8]]:
    """Vectors that can be compared with each other, but not with those of another call.

    Items that there was no time to describe are left out, so the most wanted should come first.
    """
    found = _stored(home, item_ids)
    missing = [item_id for item_id in item_ids if item_id not in found]
    items = _whole_items(home, missing[:_ITEMS_AT_ONCE])
    bytes_before = accumulate((item.size for item in items), initial=0)
    affordable = [item for item, before in zip(items, bytes_before, strict=False) if before < _BYTES_AT_ONCE]
    found |= _describe(home, project, affordable)
    if len(affordable) < len(items) or len(missing) > _ITEMS_AT_ONCE:
        with home.db.write() as session:
            queue(session, project, "first_looks", "Find what looks alike")
    if not found:
        return {}
    features = np.frombuffer(b"".join(found.values()), "<f2").reshape(len(found), -1)
    return dict(zip(found, embedded(features), strict=True))


def describe_task(home: Home, project: Project, job: Job, progress: Progress) -> Done:
    item_ids = latest_items(home, project)
    for number, chunk in enumerate(chunks := list(chunked(item_ids, 4 * _BATCH))):
        progress(number / len(chunks), "Describing the pictures")
        _describe(home, project, _whole_items(home, list(set(chunk) - _stored(home, chunk).keys())))
    return Done(f"Look-alikes can now be found among {len(item_ids):,} items.", {"items": len(item_ids)})


def _stored(home: Home, item_ids: Sequence[int]) -> dict[int, bytes]:
    query = sa.select(FirstLook.item_id, FirstLook.features)
    with home.db.read() as session:
        return {
            item_id: features
            for chunk in chunked(item_ids)
            for item_id, features in session.execute(query.where(FirstLook.item_id.in_(chunk)))
        }


def _whole_items(home: Home, item_ids: Sequence[int]) -> list[Item]:
    with home.db.read() as session:
        queries = (sa.select(Item).where(Item.id.in_(chunk), IS_WHOLE) for chunk in chunked(item_ids))
        by_id = {item.id: item for query in queries for item in session.scalars(query)}
    return [by_id[item_id] for item_id in item_ids if item_id in by_id]


def _describe(home: Home, project: Project, items: Sequence[Item]) -> dict[int, bytes]:
    kind = kind_of(project)

    def describe(contents: dict[int, bytes]) -> dict[int, bytes]:
        features = kind.first_looks([*map(kind.decode, contents.values())]).astype("<f2")
        return {item_id: row.tobytes() for item_id, row in zip(contents, features, strict=True)}

    batches = (
        read_contents(home, {each.id: each.location for each in batch}) for batch in chunked(items, _BATCH)
    )
    described: dict[int, bytes] = {}
    for batch in on_every_core(
        describe, filter(None, batches), lambda contents: sum(map(len, contents.values()))
    ):
        described |= batch
    for chunk in chunked(described):
        with home.db.write() as session:
            # Another request may have described some of them meanwhile.
            known = set(session.scalars(sa.select(FirstLook.item_id).where(FirstLook.item_id.in_(chunk))))
            rows = [{"item_id": id_, "features": described[id_]} for id_ in chunk if id_ not in known]
            insert_rows(session, FirstLook, rows)
    return described
