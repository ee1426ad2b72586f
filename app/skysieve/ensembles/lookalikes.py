"""Look-alikes, by the cosine between the current networks' embeddings, or between first looks before any."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from skysieve.core.batching import chunked
from skysieve.core.errors import Refused
from skysieve.core.home import Home
from skysieve.ensembles.first_looks.services import first_embeddings, latest_items
from skysieve.ensembles.models import Embeddings, Ensemble
from skysieve.ensembles.scoring import scorer_of
from skysieve.ensembles.services import with_networks
from skysieve.items.damage import read_contents
from skysieve.items.models import Item
from skysieve.kinds.registry import kind_of
from skysieve.projects.models import Project

# The search covers this many of the items scored last: about 90 MB in each web process that has searched.
SEARCHED = 2_000_000
_BLOCK = 1 << 14  # rows that fit the processor's cache as floats


class _Block(NamedTuple):
    ids: NDArray[np.int64]
    vectors: NDArray[np.int8]
    lengths: NDArray[np.float32]


@dataclass
class _Index:
    """An ensemble's newest embeddings, in blocks. Each use reads only what has been scored since the last."""

    home: Home
    ensemble_id: int
    blocks: list[_Block] = field(default_factory=list)
    last_row: int = 0
    lock: threading.Lock = field(default_factory=threading.Lock)

    def refreshed(self) -> list[_Block]:
        with self.lock:
            rows = self._new_rows()
            if rows:
                ids = np.frombuffer(b"".join(ids for ids, _ in rows), "<i8")
                vectors = np.frombuffer(b"".join(each for _, each in rows), np.int8).reshape(len(ids), -1)
                blocks = list(self.blocks)
                if blocks and len(blocks[-1].ids) < _BLOCK:
                    last = blocks.pop()
                    ids, vectors = np.concatenate([last.ids, ids]), np.concatenate([last.vectors, vectors])
                for start in range(0, len(ids), _BLOCK):
                    part = vectors[start : start + _BLOCK].copy()
                    blocks.append(_Block(ids[start : start + _BLOCK].copy(), part, _lengths(part)))
                self.blocks = blocks[-(SEARCHED // _BLOCK + 1) :]
            return self.blocks

    def _new_rows(self) -> list[tuple[bytes, bytes]]:
        query = sa.select(Embeddings.id, Embeddings.item_ids, Embeddings.vectors)
        query = query.where(Embeddings.ensemble_id == self.ensemble_id, Embeddings.id > self.last_row)
        rows, count, newest = [], 0, self.last_row
        with (
            self.home.db.read() as session,
            session.execute(query.order_by(Embeddings.id.desc()).execution_options(yield_per=100)) as found,
        ):
            for row_id, ids, vectors in found:
                rows.append((ids, vectors))
                count, newest = count + len(ids) // 8, max(newest, row_id)
                if count >= SEARCHED:
                    break
        self.last_row = newest
        return rows[::-1]


@lru_cache(maxsize=2)
def _index(home: Home, ensemble_id: int) -> _Index:
    return _Index(home, ensemble_id)


def most_alike(home: Home, project: Project, item: Item, count: int) -> list[int]:
    """The ids of up to `count` items, the most like this one first. It is among them itself."""
    if ensemble := _embedder(home, project):
        blocks = _index(home, ensemble.id).refreshed()
        vector = _vectors(home, project, ensemble, blocks, [item.id]).get(item.id)
    else:
        looks = first_embeddings(home, project, list(dict.fromkeys([item.id, *latest_items(home, project)])))
        vectors = np.array(list(looks.values()), np.int8, ndmin=2)
        blocks, vector = [_Block(np.array(list(looks)), vectors, _lengths(vectors))], looks.get(item.id)
    if vector is None:
        raise Refused("This item has neither pixels nor a score from the current ensemble.")
    if not blocks:
        return [item.id]
    # einsum, since BLAS would wake every core for a product this thin.
    wanted = vector.astype(np.float32)
    unlike = -np.concatenate(
        [np.einsum("ij,j", b.vectors.astype(np.float32), wanted) / b.lengths for b in blocks]
    )
    nearest = np.argpartition(unlike, min(count, len(unlike)) - 1)[:count]
    ids = np.concatenate([block.ids for block in blocks])[nearest]
    return list(dict.fromkeys([item.id, *ids[np.lexsort((ids, unlike[nearest]))].tolist()]))


def in_order_of_likeness(home: Home, project: Project, item_ids: Sequence[int]) -> list[int]:
    """The same items, each followed by the one most like it that is left."""
    known = embeddings_of(home, project, item_ids)
    ids, order = list(known), []
    if ids:
        vectors = np.stack(list(known.values()))
        units = vectors / _lengths(vectors)[:, None]
        likeness = np.einsum("ik,jk->ij", units, units)
        place = int(likeness.sum(axis=1).argmax())  # the most ordinary comes first, and oddities last
        for _ in ids:
            order.append(ids[place])
            likeness[:, place] = -np.inf
            place = int(likeness[place].argmax())
    return order + [item_id for item_id in item_ids if item_id not in known]


def embeddings_of(home: Home, project: Project, item_ids: Sequence[int]) -> dict[int, NDArray[np.int8]]:
    """By item id, leaving out any that has neither a stored embedding nor pixels."""
    if ensemble := _embedder(home, project):
        return _vectors(home, project, ensemble, _index(home, ensemble.id).refreshed(), item_ids)
    return first_embeddings(home, project, item_ids) if kind_of(project).predicts_classes else {}


def _embedder(home: Home, project: Project) -> Ensemble | None:
    with home.db.read() as session:
        return with_networks(session, project)


def _vectors(
    home: Home, project: Project, ensemble: Ensemble, blocks: Sequence[_Block], item_ids: Sequence[int]
) -> dict[int, NDArray[np.int8]]:
    """The items' embeddings, made on the spot for those of older nights."""
    found, wanted = {}, np.array(item_ids, np.int64)
    for block in blocks:
        for place in np.flatnonzero(np.isin(block.ids, wanted)):
            found[int(block.ids[place])] = block.vectors[place]
    for missing in chunked(sorted(set(item_ids) - found.keys())):
        with home.db.read() as session:
            items = session.scalars(sa.select(Item).where(Item.id.in_(missing), Item.pack.is_not(None))).all()
        if contents := read_contents(home, {item.id: item.location for item in items}):
            scores = scorer_of(home, project, ensemble).score(
                list(map(kind_of(project).decode, contents.values()))
            )
            found.update(zip(contents, scores.embedding, strict=True))
    return found


def _lengths(vectors: NDArray[np.int8]) -> NDArray[np.float32]:
    floats = vectors.astype(np.float32)
    lengths: NDArray[np.float32] = np.sqrt(np.maximum(np.einsum("ij,ij->i", floats, floats), 1))
    return lengths
