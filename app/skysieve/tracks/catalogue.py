"""The orbits that streaks are compared with: those of every dataset of the projects of orbits."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa

from skysieve.core.home import Home
from skysieve.items.editions import is_listed
from skysieve.items.models import Item
from skysieve.orbits import stored
from skysieve.orbits.designations import keys_of
from skysieve.tracks.queueing import catalogue_datasets, catalogue_stamp
from skysieve_ml.contract import Progress
from skysieve_ml.orbits.elements import NEAR_EARTH_Q_AU, Orbits, is_simulated_impactor, make_orbits
from skysieve_ml.tracks import catalogues, sky
from skysieve_ml.tracks.sky import Indices, Streaks
from skysieve_ml.tracks.stations import MJD_ZERO, Station

# Objects are discovered every night, so a catalogue that is older than this cannot say that one is new.
FRESH_DAYS = 7
# Catalogues move their epoch every 200 days, so one was made at most about this long after its epoch.
_AFTER_EPOCH_DAYS = 120
# Every near-Earth orbit passes within this of the Earth's. Slower streaks double it as often as they need.
_LEAST_REACH_AU = 0.4
# Anything shorter is hardly longer than a star is wide, and says nothing of a rate.
_SHORTEST_STREAK = 4 * sky.ARCSEC


class Catalogue(NamedTuple):
    item_ids: list[int]
    names: list[str]
    # The editions of one object share a number.
    objects: Indices
    orbits: Orbits
    # When orbits were last imported.
    imported_mjd: float

    def usable_on(self, mjd: float) -> Indices:
        """For each object, the precise enough orbit whose epoch is nearest to a date."""
        usable = np.flatnonzero(catalogues.can_identify(self.orbits, mjd))
        usable = usable[np.argsort(np.abs(self.orbits["epoch"][usable] - MJD_ZERO - mjd), kind="stable")]
        return np.sort(usable[np.unique(self.objects[usable], return_index=True)[1]])

    def standing_on(self, mjd: float) -> tuple[bool, str]:
        """Whether a streak of this date that matches nothing is new, and a sentence that says why."""
        near = (self.orbits["q"] < NEAR_EARTH_Q_AU) & ~is_simulated_impactor(self.orbits)
        usable = near & catalogues.can_identify(self.orbits, mjd)
        listed, count = (len(np.unique(self.objects[chosen])) for chosen in (near, usable))
        advice = "Import a recent MPCORB.DAT or NEA.txt into the orbits project."
        if not listed:
            return (
                False,
                f"Not checked for known objects: there is no catalogue of near-Earth orbits. {advice}",
            )
        if 2 * count < listed:
            reason = "most of the catalogue's orbits have too few digits, or too distant an epoch"
            return False, f"Not checked for known objects: {reason}. {advice}"
        latest = np.full(len(self.orbits), -np.inf)
        np.maximum.at(latest, self.objects[usable], self.orbits["epoch"][usable] - MJD_ZERO)
        made = min(float(np.median(latest[latest > -np.inf])) + _AFTER_EPOCH_DAYS, self.imported_mjd)
        if mjd > made + FRESH_DAYS:
            reason = f"the catalogue dates from {sky.time_of(made):%Y-%m-%d} or earlier"
            return False, f"Not checked for recent discoveries: {reason}. {advice}"
        return True, f"Checked against {count:,} near-Earth orbit{'s' * (count != 1)}."


def load_catalogue(home: Home, slowest: float) -> Catalogue:
    """The orbits that come close enough to the Earth's to move at this many radians a day."""
    with home.db.read() as session:
        current = catalogue_stamp(session)
    doublings = max(math.ceil(math.log2(catalogues.reach_au(slowest) / _LEAST_REACH_AU)), 0)
    return _load(home, current, _LEAST_REACH_AU * 2**doublings)


@lru_cache(maxsize=1)
def _load(home: Home, _stamp: str, reach_au: float) -> Catalogue:
    """A night arrives in many parts, and each needs the same orbits."""
    with home.db.read() as session:
        datasets = session.scalars(catalogue_datasets()).all()
    near = (
        Item.project_id.in_({each.project_id for each in datasets}),
        Item.meta["moid_au"].as_float() < reach_au,
    )
    # PostgreSQL may cast before it has chosen the project, and other items' metadata is not numbers.
    chosen = sa.case((near[0], near[1]), else_=sa.false())
    parts = list(stored.load(home, sa.and_(near[0], chosen, is_listed(Item.id))))
    keys = [key for part in parts for key in part.keys]
    return Catalogue(
        [item_id for part in parts for item_id in part.item_ids],
        [name for part in parts for name in part.names],
        np.unique(np.array(keys, object), return_inverse=True)[1],
        np.concatenate([make_orbits(0), *(part.orbits for part in parts)]),
        max((sky.mjd_of(each.grown_at) for each in datasets), default=0.0),
    )


def slowest_of(streaks: Streaks, percentile: float = 0) -> float:
    """The least rate at which an object could have made one of these streaks, with room to spare."""
    rates = np.maximum(sky.lengths(streaks), _SHORTEST_STREAK) / streaks["days"]
    return 0.7 * float(np.percentile(rates, percentile))


def matches_in(
    catalogue: Catalogue, streaks: Streaks, station: Station, slowest: float, progress: Progress
) -> dict[int, dict[str, Any]]:
    """For each streak that could be an object's, the nearest such object and what its orbit predicts."""
    usable = catalogue.usable_on(float(np.median(streaks["mjd"])))
    if not len(usable):
        return {}
    found = catalogues.identify(catalogue.orbits[usable], streaks, station, slowest, progress)
    return {
        match.streak: {
            "item_id": catalogue.item_ids[usable[match.orbit]],
            "title": (title := catalogue.names[usable[match.orbit]]),
            "designation": keys_of(title)[0],
            "offset_arcsec": match.offset_arcsec,
            "length_arcsec": match.length_arcsec,
            "distance_au": match.distance_au,
            "magnitude": None if math.isnan(match.magnitude) else match.magnitude,
        }
        for match in sorted(found, key=lambda match: -match.offset_arcsec)
    }
