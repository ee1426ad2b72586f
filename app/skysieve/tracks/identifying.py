"""Comparing measured streaks with the catalogued orbits and satellites."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from skysieve.core.batching import chunked
from skysieve.core.home import Home
from skysieve.items.models import Dataset
from skysieve.projects.models import Project
from skysieve.tracks.catalogue import load_catalogue, matches_in, slowest_of
from skysieve.tracks.models import Sighting
from skysieve.tracks.queueing import night_for, references_stamp
from skysieve.tracks.satellites import note_on, satellites_on
from skysieve.tracks.selection import sightings_of
from skysieve.tracks.sightings import grouped_by, streaks_of
from skysieve_ml.contract import Progress
from skysieve_ml.tracks import catalogues, satellites
from skysieve_ml.tracks.stations import Station, find_station

_Notes = tuple[str, str]


def no_station(code: str | None) -> str:
    """Why nothing can be done that needs the observatory's place, as a clause."""
    if code:
        return f"the Minor Planet Center lists no fixed observatory with the code {code}"
    return "the station is not known. Give the project its observatory code under Settings"


def identify(home: Home, project: Project, dataset: Dataset, progress: Progress) -> None:
    """Compare each measured streak with the references, unless it has been since they last changed."""
    with home.db.read() as session:
        references = references_stamp(session, project)
        due = [
            each
            for each in sightings_of(session, dataset).values()
            if each.measurement and each.compared_with != references
        ]
    for code, sightings in grouped_by((each.station, each) for each in due).items():
        results = [{"match": None, "satellite": None, "checked": False} for _ in sightings]
        if station := find_station(code):
            notes = _compare(home, project, sightings, station, results, progress)
        else:
            notes = f"Not checked: {no_station(code)}.", ""
        for chunk in chunked(zip(sightings, results, strict=True)):
            with home.db.write() as session:
                for sighting, result in chunk:
                    unchanged = sa.update(Sighting).filter_by(
                        dataset_id=dataset.id, item_id=sighting.item_id, measured_from=sighting.measured_from
                    )
                    session.connection().execute(unchanged.values(compared_with=references, **result))
                night = night_for(session, dataset)
                night.catalogue_note, night.satellite_note = notes
                night.revision += 1


def _compare(
    home: Home,
    project: Project,
    sightings: Sequence[Sighting],
    station: Station,
    results: Sequence[dict[str, Any]],
    progress: Progress,
) -> _Notes:
    """Fill in each sighting's result, and return what the last night was checked against."""
    streaks = streaks_of(sightings)
    catalogue = load_catalogue(home, slowest := slowest_of(streaks))
    for index, match in matches_in(catalogue, streaks, station, slowest, progress).items():
        results[index]["match"] = match
    notes = "", ""
    for night in catalogues.nights(streaks["mjd"]):
        mjd = float(streaks["mjd"][night].max())
        with home.db.read() as session:
            orbiting = satellites_on(session, project, mjd)
        for index, name in satellites.identify(orbiting, streaks[night], station).items():
            results[night[index]]["satellite"] = name
        checked, note = catalogue.standing_on(mjd)
        for index in night.tolist():
            results[index]["checked"] = checked
        notes = note, note_on(orbiting)
    return notes
