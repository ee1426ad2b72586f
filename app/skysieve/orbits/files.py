"""Answers for a catalogue on disk, storing nothing: scores, and precise close approaches."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

import numpy as np
from sqlalchemy.orm import Session

from skysieve.core.batching import one_ahead
from skysieve.core.errors import Refused, Rejection
from skysieve.core.home import Home
from skysieve.core.spreadsheets import write_table
from skysieve.ensembles import models
from skysieve.ensembles.services import current_ensemble, get_ensemble, require_networks, with_networks
from skysieve.orbits.reading.catalogues import read_catalogue
from skysieve.orbits.reading.columns import Block
from skysieve.orbits.writing import places_for, to_places
from skysieve.projects.models import Project
from skysieve_ml.contract import Progress
from skysieve_ml.orbits.elements import AU_KM, calendar_date, can_be_followed, julian_date
from skysieve_ml.orbits.ensemble import Ensemble

# The planets are good to tens of kilometres over decades, which eight places of an au allow for.
_DISTANCE_PLACES, _TIME_PLACES = 8, 5
# An approach whose range is wider than this share of it is not given as one number.
_TOO_WIDE = 0.1
APPROACH_YEARS = (1550, 2650)


@dataclass
class Remarks:
    """What is said beside a table, once it has been written."""

    rejections: list[Rejection] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def find_version(session: Session, project: Project, version: int | None) -> models.Ensemble:
    """That version, or the last current one that has networks."""
    if version:
        return require_networks(get_ensemble(session, project, version))
    return require_networks(with_networks(session, project) or current_ensemble(session, project))


def load_ensemble(home: Home, project: Project, version: int | None) -> Ensemble:
    with home.db.read() as session:
        found = find_version(session, project, version)
    return Ensemble.read(home.storage.ensemble_folder(found.folder))


def score_table(path: Path, ensemble: Ensemble, remarks: Remarks, progress: Progress) -> Iterator[str]:
    def rows() -> Iterator[tuple[object, ...]]:
        unoriented = 0
        for block in one_ahead(_blocks(path, remarks, progress)):
            found = ensemble.assess(block.orbits)
            unoriented += int(np.isnan(found.moid_au).sum())
            hoi, *others = (
                ["" if value != value else f"{value:.6f}" for value in column.tolist()] for column in found
            )
            yield from zip(block.names, hoi, found.flagged.astype(int).tolist(), *others, strict=True)
        if unoriented:
            remarks.notes.append(f"moid_au and risk are empty in {unoriented:,} rows: they need om and w.")

    return write_table(["designation", "hoi", "potential_impactor", "moid_au", "risk", "expected_au"], rows())


def approach_table(
    path: Path, days: tuple[date, date], ranges: bool, remarks: Remarks, progress: Progress
) -> Iterator[str]:
    """Each object's closest approach from the start of one day to the end of another, in TDB."""
    if days[0] > days[1]:
        raise Refused("The last date comes before the first.")
    if days[0].year < APPROACH_YEARS[0] or days[1].year > APPROACH_YEARS[1]:
        raise Refused("The dates must lie in the years {} to {}.".format(*APPROACH_YEARS))
    begin, end = julian_date(days[0]), julian_date(days[1]) + 1
    header = ["designation", "jd", "distance_au", *(["low_au", "high_au"] if ranges else [])]
    blocks = _blocks(path, remarks, lambda *_: None)
    rows = (row for block in blocks for row in _approaches(block, begin, end, ranges, remarks, progress))
    return write_table(header, (row[: len(header)] for row in rows))


def _blocks(path: Path, remarks: Remarks, progress: Progress) -> Iterator[Block]:
    with path.open("rb") as file:
        for block in read_catalogue(file):
            remarks.rejections += block.rejections(path.name)
            progress(file.tell() / path.stat().st_size, "Scoring")
            yield block


def _approaches(
    block: Block, begin: float, end: float, ranges: bool, remarks: Remarks, progress: Progress
) -> Iterator[tuple[object, ...]]:
    from skysieve_ml.orbits.dynamics.approaches import with_ranges  # scoring has no use for numba
    from skysieve_ml.orbits.dynamics.planets import PRECISE

    complete = can_be_followed(block.orbits)
    nominal, *extremes = with_ranges(
        PRECISE, block.orbits[complete], begin, end, progress
    ).with_what_lies_between()
    results = zip(*(column.tolist() for column in (*nominal, *extremes)), strict=True)
    for name, followed in zip(block.names, complete, strict=True):
        if not followed:
            remarks.rejections.append(Rejection(name, "an approach needs om, w, ma (or tp) and epoch"))
            continue
        distance, jd, hits, low, high, first, last = next(results)
        if np.isnan(distance):
            reason = "it meets the Sun, the Moon or a planet between its epoch and these dates"
            remarks.rejections.append(Rejection(name, reason))
            continue
        span = f"{low * AU_KM:,.0f} to {high * AU_KM:,.0f} km"
        bounds = to_places(low, _DISTANCE_PLACES), to_places(high, _DISTANCE_PLACES)
        if high - low <= _TOO_WIDE * distance:
            if hits:
                remarks.notes.append(f"{name} hits the Earth on {calendar_date(jd)}.")
            when = to_places(jd, max(places_for((last - first) / 2, _TIME_PLACES), 1))
            yield name, when, to_places(distance, places_for((high - low) / 2, _DISTANCE_PLACES)), *bounds
        elif ranges:
            yield name, "", "", *bounds
        else:
            reason = f"its elements are too coarse for this approach, which could be at about {span}."
            remarks.rejections.append(
                Rejection(name, f"{reason} Give more digits or a nearer epoch, or use --ranges")
            )
