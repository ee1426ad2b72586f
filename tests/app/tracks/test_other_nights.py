"""Tracks in another telescope's whole frames, and in the demo."""

import csv
import io

import numpy as np
import pytest
from astropy.io import fits
from astropy.wcs import WCS
from tests.scanning import answer
from tests.track_support import MJD, add_catalogue, add_files, ids_of

from skysieve.site.demo import tracks as demo
from skysieve_ml.streaks.simulate import exposures
from skysieve_ml.tracks import simulate, sky, stations

pytestmark = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


def frame_of(streak, rng):
    wcs = WCS(naxis=2)
    wcs.wcs.ctype, wcs.wcs.crpix = ["RA---TAN", "DEC--TAN"], [150, 210]
    wcs.wcs.crval, wcs.wcs.cdelt = sky.ra_dec(sky.middles(streak)), [-1.2 / 3600, 1.2 / 3600]
    pixels = rng.normal(size=(600, 600)).astype(np.float32)
    ends = tuple(map(tuple, wcs.wcs_world2pix(sky.ra_dec(streak["ends"]), 0)))
    exposures.add_streak(pixels, exposures.Streak(ends, 50), 2.5)
    header = wcs.to_header()
    header.update({"DATE-OBS": sky.time_of(streak["mjd"] - streak["days"] / 2).isoformat(), "EXPTIME": 30})
    fits.writeto(file := io.BytesIO(), 1000 + 10 * pixels, header)
    return file.getvalue()


def test_an_observers_frames_end_in_a_report(home, api, cli, listed):
    cli("project", "set", "streaks", "--station", "G96", "--seeing", 3)
    station, rng = stations.find_station("G96"), np.random.default_rng(0)
    streaks = simulate.flyby(station, MJD, sky.direction(160, 10), 30, 300).streaks(
        station, MJD + np.arange(3) / 70
    )
    add_files(home, {f"frame-{number}.fits": frame_of(each, rng) for number, each in enumerate(streaks)})
    rows = listed()
    assert len(rows) == 3 and len({row["track"] for row in rows.values()} - {""}) == 1
    answer(api(), ids_of(home, rows), "keep")
    options = "--dataset", "night", "--submitter", "A. Observer", "--aperture", 0.4, "--out", "-"
    assert cli("tracks", "report", *options).stdout.count("<stn>G96</stn>") == 6
    (row,) = csv.DictReader(
        io.StringIO(cli("tracks", "predict", *options[:2], "--at", MJD, "--out", "-").stdout)
    )
    assert (float(row["ra_deg"]), float(row["dec_deg"])) == pytest.approx((160, 10), abs=0.005)


def test_the_demo_has_a_known_object_a_new_one_and_a_satellite(home, project, listed):
    add_catalogue(home, {"SIM-1": demo.KNOWN})
    add_files(home, {file.path: file.content for file in demo.object_files()})
    demo.add_satellite(home, project)
    states = {row["track"]: row["state"] for row in listed().values()}
    assert sorted(states.values()) == ["artificial", "known", "new"]
