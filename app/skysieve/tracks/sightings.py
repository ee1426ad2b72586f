"""Measuring candidates, and turning the stored measurements into arrays."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any, NamedTuple, TypeVar

import sqlalchemy as sa

from skysieve.core.batching import chunked
from skysieve.core.home import Home
from skysieve.items.damage import read_contents
from skysieve.items.models import Dataset, Item
from skysieve.projects.models import Project
from skysieve.streaks import ztf
from skysieve.streaks.kind import telescope_of
from skysieve.tracks.models import Sighting
from skysieve.tracks.places import Place, find_place, number_in
from skysieve.tracks.queueing import night_for
from skysieve.tracks.selection import stamp
from skysieve_ml.contract import Progress, Unreadable
from skysieve_ml.imaging import images
from skysieve_ml.tracks import measuring, sky
from skysieve_ml.tracks.measuring import Measurement
from skysieve_ml.tracks.sky import Streaks

T = TypeVar("T")

_MEASURED_AT_ONCE = 200
_ERRORS = ("ra1_err", "dec1_err", "ra2_err", "dec2_err")


class Merged(NamedTuple):
    """Distinct streaks in order of time, with the sightings that each is made of."""

    streaks: Streaks
    pieces: list[list[Sighting]]


def measure(
    home: Home, project: Project, dataset: Dataset, names: Mapping[int, str], progress: Progress
) -> None:
    """Measure some items, given with their names, unless they have been since their places last changed."""
    station = telescope_of(project).station
    for done, chunk in enumerate(chunked(names, _MEASURED_AT_ONCE)):
        progress(done * _MEASURED_AT_ONCE / len(names), "Measuring streaks")
        mine = Sighting.dataset_id == dataset.id, Sighting.item_id.in_(chunk)
        with home.db.read() as session:
            items = session.scalars(sa.select(Item).where(Item.id.in_(chunk))).all()
            earlier = dict(
                session.execute(sa.select(Sighting.item_id, Sighting.measured_from).where(*mine)).all()
            )
        places = {item: find_place(names[item.id], item.meta, station) for item in items}
        due = {
            item: place for item, place in places.items() if place and earlier.get(item.id) != stamp(place)
        }
        lost = [item.id for item, place in places.items() if not place and item.id in earlier]
        if not due and not lost:
            continue
        to_fit = {
            item: item.location for item in due if item.pack and _is_ztf_cutout(names[item.id], item.meta)
        }
        contents = read_contents(home, to_fit)
        measured = {item: _measure(place, item.meta, contents.get(item)) for item, place in due.items()}
        with home.db.write() as session:
            # A sighting that has lost its place keeps its row until linking has taken back what it gave.
            session.execute(
                sa.update(Sighting).where(mine[0], Sighting.item_id.in_(lost)).values(measured_from="")
            )
            for item, place in due.items():
                session.merge(_not_yet_compared(dataset, item, place, measured[item]))
            night_for(session, dataset).revision += 1


def _not_yet_compared(dataset: Dataset, item: Item, place: Place, found: Measurement | None) -> Sighting:
    """It leaves out what linking decided, so that merging it keeps the name of the streak's track."""
    return Sighting(
        dataset_id=dataset.id,
        item_id=item.id,
        measured_from=stamp(place),
        station=place.station,
        start_mjd=place.start_mjd,
        end_mjd=place.end_mjd,
        measurement=asdict(found) if found else None,
        compared_with="",
        match=None,
        satellite=None,
        checked=False,
    )


def _is_ztf_cutout(name: str, meta: Mapping[str, Any]) -> bool:
    """Only these have a known scale, centre and orientation. Ours from whole frames are fitted already."""
    return bool(ztf.exposure_of(name)) and meta.get("fitted_by") != "skysieve"


def _measure(place: Place, meta: Mapping[str, Any], cutout: bytes | None) -> Measurement | None:
    if cutout:
        try:
            return measuring.measure_ztf(images.decode(cutout), place.ends_deg)
        except Unreadable:
            pass  # It is in a deep format, whose centre and orientation are not known.
    errors = [3600 * abs(error) for key in _ERRORS if (error := number_in(meta, key))]
    if meta.get("fitted_by") != "skysieve" or not errors:
        return Measurement(place.ends_deg)
    measured = measuring.with_errors(place.ends_deg, min(max(errors), 60), min(min(errors), 60))
    return replace(measured, snr=number_in(meta, "snr"), partial=number_in(meta, "ends_seen") in (0, 1))


def streaks_of(sightings: Sequence[Sighting]) -> Streaks:
    measured = [Measurement(**sighting.measurement or {}) for sighting in sightings]
    return sky.make_streaks(
        [each.ends_deg for each in measured],
        [sighting.start_mjd for sighting in sightings],
        [sighting.end_mjd for sighting in sightings],
        [each.along_error_arcsec for each in measured],
        [each.across_error_arcsec for each in measured],
        [each.place_error_arcsec for each in measured],
        [each.partial for each in measured],
    )


def merged(sightings: Sequence[Sighting]) -> Merged:
    """The distinct streaks among one station's measured sightings."""
    sightings = sorted(sightings, key=lambda each: (each.start_mjd + each.end_mjd, each.item_id))
    streaks, which = measuring.merge(streaks_of(sightings))
    return Merged(streaks, [[sightings[index] for index in group] for group in sky.grouped(which)])


def grouped_by(pairs: Iterable[tuple[T, Sighting]]) -> dict[T, list[Sighting]]:
    groups = defaultdict(list)
    for key, sighting in pairs:
        groups[key].append(sighting)
    return groups
