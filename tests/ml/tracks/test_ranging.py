import numpy as np

from skysieve_ml.tracks import catalogues, ranging, simulate, sky, stations
from skysieve_ml.tracks.sky import ARCSEC

MJD = 58153.3


def test_the_circle_holds_the_object_and_is_no_wider_than_it_must_be(palomar):
    rng, shares = np.random.default_rng(3), []
    for _ in range(20):
        speeds = rng.lognormal(1.9, 0.5), rng.normal(0, 6)
        flyby = simulate.flyby(
            palomar, MJD, simulate.zenith(palomar, MJD), rng.uniform(10, 50), rng.uniform(0, 360), speeds
        )
        times = MJD + np.sort(rng.uniform(0, 0.1, 4))
        cloud = ranging.range_track(simulate.measured(flyby.streaks(palomar, times), rng), palomar)
        for mjd in times[-1] + np.array([1 / 24, 1]):
            predicted = ranging.predict(cloud, mjd, palomar)
            shares.append(
                sky.separation(predicted.direction, flyby.directions(palomar, np.array([mjd])))
                / predicted.radius
            )
    assert np.mean(np.less(shares, 1)) >= 0.9 and np.median(shares) > 0.15


def test_a_prediction_for_another_station_agrees_with_the_precise_integrator(palomar):
    flyby, tenerife = (
        simulate.flyby(palomar, MJD, simulate.zenith(palomar, MJD), 40, 300),
        stations.find_station("J04"),
    )
    cloud = ranging.range_track(flyby.streaks(palomar, MJD + np.linspace(-0.12, 0.12, 12)), palomar)
    true = catalogues.ephemeris(flyby.orbit(), np.array([MJD + 0.7]), tenerife).direction[0]
    there, here = (ranging.predict(cloud, MJD + 0.7, station) for station in (tenerife, palomar))
    assert sky.separation(there.direction, true) < there.radius < 120 * ARCSEC
    assert sky.separation(here.direction, true) > 2 * there.radius


def test_a_shorter_arc_gives_a_wider_circle(palomar):
    flyby = simulate.flyby(palomar, MJD, simulate.zenith(palomar, MJD), 25, 70)
    short, long = (
        ranging.predict(
            ranging.range_track(flyby.streaks(palomar, MJD - np.linspace(0, days, 3)), palomar),
            MJD + 1,
            palomar,
        )
        for days in (0.002, 0.1)
    )
    assert short.radius > 10 * long.radius
