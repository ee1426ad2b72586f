"""The table of some datasets as columns in memory, with what follow-ups have found."""

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray
from sqlalchemy.orm import Session

from skysieve.items.models import Dataset
from skysieve.orbits.follow_up.services import latest_follow_ups
from skysieve.orbits.models import Approach, FollowUp
from skysieve.orbits.objects.models import Block
from skysieve.orbits.objects.tabulating import ROW
from skysieve.projects.models import Project
from skysieve_ml.orbits.elements import calendar_year

Columns = dict[str, NDArray[Any]]

# A process keeps the tables that it used last, up to this many rows in all, at about 80 bytes each.
_ROWS_KEPT = 4_000_000
_MOST_KEPT = 32
_kept: dict[tuple[object, ...], Columns] = {}
_loading = threading.Lock()


def columns_of(session: Session, project: Project, datasets: Sequence[Dataset]) -> Columns:
    """A row for each object. One that is in several of the datasets has its latest elements."""
    blocks = Block.dataset_id.in_([dataset.id for dataset in datasets])
    follow_ups = list(latest_follow_ups(session, project).values())
    stamps = session.scalars(sa.select(Block.stamp).where(blocks))
    version = (sum(stamps), *((each.id, each.finished_at) for each in follow_ups))
    with _loading:
        columns = _kept.pop(version, None) or _load(session, blocks, follow_ups, len(datasets) > 1)
        _kept[version] = columns
        while len(_kept) > _MOST_KEPT or (
            len(_kept) > 1 and sum(len(each["item_id"]) for each in _kept.values()) > _ROWS_KEPT
        ):
            del _kept[next(iter(_kept))]
    return columns


def _load(
    session: Session, blocks: sa.ColumnElement[bool], follow_ups: Sequence[FollowUp], may_repeat: bool
) -> Columns:
    packed = session.scalars(sa.select(Block.rows).where(blocks).order_by(Block.dataset_id, Block.number))
    parts = [np.zeros(0, ROW), *(np.frombuffer(each, ROW) for each in packed)]
    columns = {name: np.concatenate([part[name] for part in parts]) for name in ROW.names or ()}
    editions = columns.pop("edition")
    if may_repeat:
        # Of an object's rows, the last in this order is its latest edition, with scores if it has any.
        order = np.lexsort((~np.isnan(columns["hoi"]), columns["item_id"], editions, columns["object_id"]))
        latest = order[np.diff(columns["object_id"][order], append=-1) != 0]
        _complete(columns, order)
        columns = {name: column[latest] for name, column in columns.items()}
    columns |= _approaches(session, follow_ups, columns["item_id"])
    # Objects are ranked by their followed approach, or else the expected one. An ensemble of format 1 gives
    # no expected approach, so there they are ranked by MOID.
    closest = columns["moid_au"]
    for better in (columns["expected_au"], columns["approach_au"]):
        closest = np.where(np.isnan(better), closest, better)
    return columns | {"closest_au": closest}


def _complete(columns: Columns, order: NDArray[np.intp]) -> None:
    """As within a dataset, later elements that come with no H or arc keep those of earlier ones."""
    objects = columns["object_id"][order]
    for name in ("h", "arc_days"):
        known = ~np.isnan(columns[name][order])
        last_known = np.maximum.accumulate(np.where(known, np.arange(len(order)), 0))
        lacking = ~known & (objects[last_known] == objects)
        rows, sources = order[lacking], order[last_known[lacking]]
        columns[name][rows] = columns[name][sources]
        if name == "h":  # a source that gives no H has not judged whether the object is hazardous
            columns["pha"][rows] |= columns["pha"][sources]


def _approaches(session: Session, follow_ups: Sequence[FollowUp], item_ids: NDArray[np.int64]) -> Columns:
    """By the latest follow-up of the same elements, in whichever dataset."""
    query = sa.select(Approach.item_id, Approach.distance_au, Approach.jd)
    found: dict[int, tuple[float, float]] = {}
    for follow_up in reversed(follow_ups):
        rows = session.connection().execute(query.where(Approach.follow_up_id == follow_up.id))
        found |= {item_id: (distance_au, jd) for item_id, distance_au, jd in rows}
    distance_au, year = np.full((2, len(item_ids)), np.nan, np.float32)
    followed = np.flatnonzero(np.isin(item_ids, list(found)))
    results = np.array([found[item_id] for item_id in item_ids[followed].tolist()]).reshape(-1, 2)
    distance_au[followed], year[followed] = results[:, 0], calendar_year(results[:, 1])
    return {"approach_au": distance_au, "approach_year": year}
