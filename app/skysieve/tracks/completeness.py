"""How many of the known objects' streaks the ensemble passes, after Fig. 9 of Duev et al. 2019."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.ensembles.scoring import PLAUSIBLE
from skysieve.items.models import Dataset, Entry
from skysieve.projects.models import Project
from skysieve.tracks.models import Sighting
from skysieve.tracks.sightings import streaks_of
from skysieve.tracks.states import State
from skysieve_ml.rates import Share, counted
from skysieve_ml.tracks import sky, stations

# Each quantity's title, and the edges between its bins.
_BINS = {
    "length": ("Predicted length, arcsec", (15, 25, 40, 60)),
    "magnitude": ("Predicted V magnitude", (17, 18, 19, 19.5)),
    "seeing": ("Seeing, as the streak's width in arcsec", (2, 2.5, 3, 4)),
    "airmass": ("Airmass", (1.2, 1.5, 2)),
    "moon": ("Share of the Moon that was lit and up", (0.01, 0.5, 0.85)),
}


class KnownStreak(NamedTuple):
    item_id: int
    designation: str
    # Some candidate of it is plausible.
    passed: bool
    # The quantities of `_BINS`, where they are known.
    conditions: dict[str, float | None]


class Completeness(NamedTuple):
    overall: Share | None
    objects: int
    # For each quantity's title, each bin's label and share.
    tables: dict[str, list[tuple[str, Share]]]
    chart: dict[str, Any]
    missed: list[KnownStreak]


def known_streaks(session: Session, project: Project, dataset: Dataset | None) -> list[KnownStreak]:
    """Those of one dataset or of all, each counted once, and without those that people have ditched."""
    query = (
        sa.select(Sighting, Entry.verdict >= PLAUSIBLE)
        .join(Entry, sa.and_(Entry.item_id == Sighting.item_id, Entry.dataset_id + 0 == Sighting.dataset_id))
        .join(Dataset, Dataset.id == Sighting.dataset_id)
        .where(
            Dataset.project_id == project.id,
            Dataset.deleted_at.is_(None),
            Dataset.id == dataset.id if dataset else sa.true(),
        )
        .where(Sighting.confirmed, Sighting.state != State.DITCHED, (Entry.verdict + 0).is_not(None))
        .order_by(Entry.verdict + 0)
    )
    best = {
        sighting.streak_id: (sighting, passed)
        for sighting, passed in session.execute(query)
        if sighting.match
    }
    return [
        KnownStreak(each.item_id, each.identity or "", passed, _conditions(each))
        for each, passed in best.values()
    ]


def _conditions(sighting: Sighting) -> dict[str, float | None]:
    match, mjd = sighting.match or {}, (sighting.start_mjd + sighting.end_mjd) / 2
    seeing = (sighting.measurement or {})["width_arcsec"]
    found = {"length": match["length_arcsec"], "magnitude": match["magnitude"], "seeing": seeing}
    if station := stations.find_station(sighting.station):
        directions = np.array([sky.middles(streaks_of([sighting]))[0], sky.unit(stations.moon(mjd))])
        altitude, moon = station.altitude_deg(directions, mjd)
        found |= {
            "airmass": float(stations.airmass(altitude)),
            "moon": float(stations.moon_lit(mjd) * (moon > 0)),
        }
    return found


def completeness_of(streaks: Sequence[KnownStreak]) -> Completeness:
    lines = {
        name: [
            [each.conditions["length"], each.conditions["magnitude"]]
            for each in streaks
            if each.passed == passed and each.conditions["magnitude"] is not None
        ]
        for name, passed in (("passed", True), ("missed", False))
    }
    chart = {
        "title": "Known objects' streaks",
        "x": "length, arcsec",
        "y": "V magnitude",
        "lines": lines,
        "scatter": True,
    }
    return Completeness(
        _share(streaks),
        len({each.designation for each in streaks}),
        {title: _binned(streaks, quantity, edges) for quantity, (title, edges) in _BINS.items()},
        chart,
        [each for each in streaks if not each.passed],
    )


def _share(streaks: Sequence[KnownStreak]) -> Share | None:
    return counted(sum(each.passed for each in streaks), len(streaks))


def _binned(streaks: Sequence[KnownStreak], quantity: str, edges: Sequence[float]) -> list[tuple[str, Share]]:
    labels = [
        f"under {edges[0]}",
        *(f"{low} to {high}" for low, high in pairwise(edges)),
        f"{edges[-1]} or more",
    ]
    bins: dict[str, list[KnownStreak]] = {label: [] for label in labels}
    for streak in streaks:
        if (value := streak.conditions.get(quantity)) is not None:
            bins[labels[bisect_right(edges, value)]].append(streak)
    return [(label, share) for label, members in bins.items() if (share := _share(members))]
