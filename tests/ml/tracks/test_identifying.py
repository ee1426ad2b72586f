import numpy as np
import pytest
from astropy import units
from astropy.coordinates import GCRS, TEME, CartesianRepresentation, EarthLocation
from astropy.time import Time
from astropy.utils import iers

from skysieve_ml.orbits.elements import AU_KM
from skysieve_ml.tracks import catalogues, satellites, simulate, sky
from skysieve_ml.tracks.sky import ARCSEC

MJD = 58153.3


def quiet(*_):
    pass


def test_a_station_is_where_astropy_puts_it(palomar):
    with iers.conf.set_temp("auto_download", False):
        place = EarthLocation.from_geodetic(-116.85978, 33.35734, 1680).get_gcrs_posvel(
            Time(MJD, format="mjd")
        )
    assert np.linalg.norm(palomar.position(MJD) * AU_KM - place[0].xyz.to_value("km")) < 1


def test_a_streak_is_named_only_if_it_lies_where_the_object_was_and_points_its_way(palomar):
    flyby = simulate.flyby(palomar, MJD, sky.direction(160, 10), 25, 70)
    crossing = simulate.flyby(palomar, MJD, sky.direction(160, 10), 25, 140)
    aside = simulate.flyby(palomar, MJD, sky.direction(160, 10.2), 25, 70)
    times = MJD + np.array([0, 0.1, 1.0])
    streaks = np.concatenate(
        [flyby.streaks(palomar, times), *(each.streaks(palomar, times[:1]) for each in (crossing, aside))]
    )
    matches = catalogues.identify(flyby.orbit(), streaks, palomar, 0.1, quiet)
    assert sorted(match.streak for match in matches) == [0, 1, 2]
    assert max(match.offset_arcsec for match in matches) < 2


def test_an_orbit_given_to_four_digits_identifies_nothing(palomar):
    orbit = simulate.flyby(palomar, MJD, sky.direction(160, 10), 25, 70).orbit()
    assert catalogues.can_identify(orbit, MJD).all()
    orbit["rounding"] = [3e-4, 5e-5, 5e-3, 0.05, 0.05, 0.05]
    assert not catalogues.can_identify(orbit, MJD).any()


def test_a_satellite_is_where_astropy_puts_it(palomar):
    record = simulate.high_satellite(palomar, MJD).record
    _, place, _ = record.sgp4(2_400_000.5, MJD)
    time = Time(MJD, format="mjd")
    with iers.conf.set_temp("auto_download", False):
        theirs = TEME(CartesianRepresentation(place * units.km), obstime=time).transform_to(
            GCRS(obstime=time)
        )
    ours = satellites.seen_from([record], palomar, np.array([MJD]))[0, 0] + palomar.position(MJD) * AU_KM
    assert sky.separation(sky.unit(ours), sky.unit(theirs.cartesian.xyz.value)) < ARCSEC


def test_a_short_streak_on_a_satellites_path_is_its_own_only_if_an_end_is_hidden(palomar):
    satellite = simulate.high_satellite(palomar, MJD)
    streaks = np.repeat(simulate.satellite_streaks(satellite, palomar, np.array([MJD])), 3)
    streaks["ends"][1:, 1] = sky.unit(streaks["ends"][1:, 0] + sky.spans(streaks)[1:] / 2)
    streaks["partial"][2] = True
    assert satellites.identify([satellite], streaks, palomar) == {0: satellite.name, 2: satellite.name}
    streaks["mjd"] += 30
    assert satellites.identify([satellite], streaks, palomar) == {}


def test_elements_are_read_with_or_without_names_and_damage_is_refused(palomar):
    _, first, second = simulate.high_satellite(palomar, MJD)
    text = f"0 OLD BOOSTER\r\n{first}\r\n{second}\r\n\r\n{first}\n{second}"
    assert [each.name for each in satellites.read_elements(text)] == [
        "OLD BOOSTER (NORAD 99001)",
        "NORAD 99001",
    ]
    for damaged in (first, f"{first}\n{second[:40]}", f"{first}\n{second.replace('.', '.9', 1)}", "a,b\n1,2"):
        with pytest.raises(ValueError, match="line 1"):
            list(satellites.read_elements(damaged))
