"""A scanner's splits and joins, which linking then respects."""

from collections.abc import Collection
from typing import Literal

import numpy as np
import sqlalchemy as sa

from skysieve.core.errors import Conflict, NotFound, Refused
from skysieve.core.home import Home
from skysieve.items.models import Dataset
from skysieve.review.blindness import Viewer
from skysieve.tracks.models import Regrouping
from skysieve.tracks.objects import SkyObject, read_sky
from skysieve.tracks.queueing import night_for
from skysieve.tracks.states import State
from skysieve.tracks.updating import relink
from skysieve_ml.tracks import linking, sky

Action = Literal["split", "join"]


def regroup(
    home: Home, viewer: Viewer, dataset: Dataset, key: str, action: Action, item_ids: Collection[int]
) -> None:
    """Split these streaks off their track, or join all their tracks. A repeated key changes nothing."""
    with home.db.read() as session:
        seen = session.scalar(sa.select(Regrouping.id).filter_by(author_id=viewer.user.id, key=key))
        objects = read_sky(session, viewer.project, dataset, viewer).objects
    if not seen:
        chosen = set(item_ids)
        touched = [each for each in objects if any(one.item_id in chosen for one in each.sightings)]
        if chosen - {one.item_id for each in touched for one in each.sightings}:
            raise Conflict("Only measured streaks can be split or joined. Keep a rejected cutout first.")
        groups = _split(touched, chosen) if action == "split" else _join(touched)
        with home.db.write() as session:
            if not session.scalar(sa.select(Regrouping.id).filter_by(author_id=viewer.user.id, key=key)):
                session.add(
                    Regrouping(dataset_id=dataset.id, author_id=viewer.user.id, key=key, groups=groups)
                )
                night_for(session, dataset).revision += 1
    relink(home, viewer.project, dataset)


def undo_regrouping(home: Home, viewer: Viewer, dataset: Dataset, key: str) -> None:
    with home.db.write() as session:
        mine = sa.select(Regrouping).filter_by(dataset_id=dataset.id, author_id=viewer.user.id, key=key)
        if not (regrouping := session.scalar(mine)):
            raise NotFound("There is no such split or join to undo.")
        regrouping.undone = True
        night_for(session, dataset).revision += 1
    relink(home, viewer.project, dataset)


def _split(touched: list[SkyObject], chosen: Collection[int]) -> list[list[int]]:
    if len(touched) != 1 or not touched[0].is_track:
        raise Refused("To split a track, mark the streaks that should leave it, and no others.")
    leaving: list[int] = []
    staying: list[int] = []
    for pieces in touched[0].pieces:
        ids = [each.item_id for each in pieces]
        (leaving if any(id_ in chosen for id_ in ids) else staying).extend(ids)
    if not staying:
        raise Refused("Every streak of the track is marked, so there is nothing to split it from.")
    return [staying, leaving]


def _join(touched: list[SkyObject]) -> list[list[int]]:
    if len(touched) < 2:
        raise Refused("To join tracks or lone streaks, mark a streak in each of two or more.")
    streaks = np.concatenate([each.streaks for each in touched])
    times = sky.exposures(streaks)[0]
    if len(times) < len(streaks):
        raise Refused("Two of those streaks are in one exposure, so they cannot be one object.")
    if np.diff(times).max() > linking.MAX_GAP_DAYS or len({each.station for each in touched}) > 1:
        raise Refused("A track is one night's streaks from one station, and those are not.")
    if len(names := {each.designation for each in touched} - {None}) > 1:
        raise Refused(f"Those are different known objects: {' and '.join(sorted(map(str, names)))}.")
    if len({each.state == State.DITCHED for each in touched}) > 1:
        raise Refused("Some of those streaks have been ditched. Keep them first.")
    return [[one.item_id for each in touched for one in each.sightings]]
