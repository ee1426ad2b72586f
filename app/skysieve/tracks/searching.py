"""Looking again among a dataset's rejected cutouts, where a known object or a track passed."""

from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa

from skysieve.core.batching import CHUNK, chunked
from skysieve.core.home import Home
from skysieve.ensembles.scoring import PLAUSIBLE
from skysieve.items.models import Dataset, Entry, Item
from skysieve.projects.models import Project
from skysieve.streaks.kind import telescope_of
from skysieve.tracks.catalogue import load_catalogue, matches_in, slowest_of
from skysieve.tracks.places import find_place
from skysieve_ml.contract import Progress
from skysieve_ml.tracks import linking, sky
from skysieve_ml.tracks.sky import Indices, Streaks
from skysieve_ml.tracks.stations import find_station

# A pipeline's false candidates include absurd fits, which must not decide how far away objects are sought.
_SLOW_PERCENTILE = 10


class Rejected(NamedTuple):
    """One station's rejected cutouts, as the pipeline fitted them."""

    station: str | None
    entry_ids: Indices
    streaks: Streaks


def read_rejected(home: Home, project: Project, dataset: Dataset, progress: Progress) -> Iterator[Rejected]:
    # Plain arrays hold a night of a million in 60 MB.
    rows: defaultdict[str | None, array[float]] = defaultdict(lambda: array("d"))
    station = telescope_of(project).station
    query = sa.select(Entry.id, Entry.name, Item.meta).join(Item, Item.id == Entry.item_id)
    # "+ 0" keeps SQLite from reading the items in order of score, which would jump all over the file.
    query = query.where(Entry.dataset_id == dataset.id, Entry.verdict + 0 < PLAUSIBLE)
    with home.db.read() as session:
        found = session.connection().execute(query.execution_options(yield_per=10 * CHUNK))
        for done, part in enumerate(found.partitions()):
            progress(min(done * 10 * CHUNK / max(dataset.size, 1), 1), "Reading the rejected cutouts")
            for entry_id, name, meta in part:
                if place := find_place(name, meta, station):
                    rows[place.station].extend((entry_id, *place.ends_deg, place.start_mjd, place.end_mjd))
    for code, values in rows.items():
        table = np.frombuffer(values).reshape(-1, 7)
        yield Rejected(
            code, table[:, 0].astype(np.intp), sky.make_streaks(table[:, 1:5], table[:, 5], table[:, 6])
        )


def worth_measuring(
    home: Home, rejected: Rejected, tracks: Sequence[Streaks], progress: Progress
) -> dict[int, str]:
    """The rejected cutouts that lie along a known object's path or a track's, as names by item id."""
    chosen = set(linking.along_paths(tracks, rejected.streaks).tolist())
    if station := find_station(rejected.station):
        slowest = slowest_of(rejected.streaks, _SLOW_PERCENTILE)
        chosen |= matches_in(
            load_catalogue(home, slowest), rejected.streaks, station, slowest, progress
        ).keys()
    query = sa.select(Entry.item_id, Entry.name)
    with home.db.read() as session:
        return {
            item_id: name
            for chunk in chunked(rejected.entry_ids[sorted(chosen)].tolist())
            for item_id, name in session.execute(query.where(Entry.id.in_(chunk)))
        }
