"""Nights of made-up objects, for the tests of tracks."""

import numpy as np
import sqlalchemy as sa

from skysieve.ensembles.arrivals import ingest_and_score
from skysieve.items.models import Entry
from skysieve.kinds.contract import File
from skysieve.orbits.writing import COLUMNS, write_catalogue
from skysieve.projects.services import get_project
from skysieve_ml.tracks import simulate, simulated_files, sky, stations

PALOMAR = stations.find_station("I41")
MJD = 58153.3


def flyby(at=(160, 10), angle=70, rate=25, mjd=MJD):
    return simulate.flyby(PALOMAR, mjd, sky.direction(*at), rate, angle)


def add_files(home, files, dataset="night", project="streaks"):
    with home.db.read() as session:
        target = get_project(session, project)
    report = ingest_and_score(home, target, dataset, [File(*each) for each in files.items()])
    assert not report.rejections


def add_streaks(home, streaks, dataset="night", peak=7):
    """Import streaks with their cutouts and places, and return their names."""
    rng = np.random.default_rng(int(abs(streaks["ends"].sum()) * 1e9))
    streaks = simulate.measured(streaks, rng)
    names = [simulated_files.name_of(streak, rng.integers(1, 10_000)) for streak in streaks]
    cutouts = {
        name: simulated_files.cutout_of(each, rng, peak) for name, each in zip(names, streaks, strict=True)
    }
    add_files(home, {"a_streaks.txt": simulated_files.table_of(names, streaks)} | cutouts, dataset)
    return names


def add_track(home, passing, hours=(0, 0.5, 1.2), **options):
    return add_streaks(home, passing.streaks(PALOMAR, passing.mjd + np.array(hours) / 24), **options)


def add_catalogue(home, objects, dataset="catalogue"):
    """Import the orbits of some flybys, given by their designations."""
    orbits = np.concatenate([each.orbit() for each in objects.values()])
    orbits["H"] = 25
    add_files(home, {"orbits.csv": write_catalogue(list(objects), orbits, COLUMNS)}, dataset, "orbits")


def ids_of(home, names):
    with home.db.read() as session:
        return [session.scalar(sa.select(Entry.item_id).where(Entry.name == name)) for name in names]
