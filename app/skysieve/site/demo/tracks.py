"""The demo's objects: a known one, a new one and a satellite, among the night's other candidates."""

from collections.abc import Iterator, Sequence
from io import BytesIO

import numpy as np

from skysieve.core.home import Home
from skysieve.kinds.contract import File
from skysieve.projects.models import Project
from skysieve.streaks import ztf
from skysieve.tracks.places import ZTF_STATION
from skysieve.tracks.predicting import station_called
from skysieve.tracks.satellites import add_file
from skysieve_ml.tracks import simulate, simulated_files, sky

# The middle of the simulated night.
_MJD = 58055.17
_VISITS = _MJD + np.array([-0.0561, -0.0217, 0.0093, 0.0389, 0.0571])
_STATION = station_called(ZTF_STATION)
_OVERHEAD = sky.ra_dec(simulate.zenith(_STATION, _MJD))

KNOWN = simulate.flyby(_STATION, _MJD, sky.direction(*(_OVERHEAD + np.array([20, -15]))), 22, 250)
_NEW = simulate.flyby(_STATION, _MJD, sky.direction(*(_OVERHEAD + np.array([10, 20]))), 34, 55, (6, -4))
_SATELLITE = simulate.high_satellite(_STATION, _MJD)
SATELLITE_ELEMENTS = f"SIMULATED BOOSTER\n{_SATELLITE.first_line}\n{_SATELLITE.second_line}"


def object_files() -> Iterator[File]:
    rng = np.random.default_rng(1)
    tracks = [
        KNOWN.streaks(_STATION, _VISITS[:3] + 0.002),
        _NEW.streaks(_STATION, _VISITS),
        simulate.satellite_streaks(_SATELLITE, _STATION, _VISITS[1:4] + 0.004),
    ]
    streaks = simulate.measured(np.concatenate(tracks), rng)
    names = [simulated_files.name_of(streak, 9000 + number) for number, streak in enumerate(streaks)]
    yield File("objects_streaks.txt", simulated_files.table_of(names, streaks))
    for name, streak in zip(names, streaks, strict=True):
        yield File(name, simulated_files.cutout_of(streak, rng))


def places_for(names: Sequence[str]) -> File:
    """A table that scatters the other candidates over the sky, each at the time that its name gives."""
    starts = (
        simulated_files.FIRST_NIGHT_MJD + np.array([int(ztf.exposure_of(name) or 0) for name in names]) / 1e5
    )
    rng = np.random.default_rng(2)
    streaks = simulate.scattered(rng, np.tile(sky.direction(*_OVERHEAD), (len(names), 1)), 0.8, starts)
    return File("night_streaks.txt", simulated_files.table_of(names, streaks))


def add_satellite(home: Home, project: Project) -> None:
    add_file(home, project, "simulated-satellites.tle", BytesIO(SATELLITE_ELEMENTS.encode()))
