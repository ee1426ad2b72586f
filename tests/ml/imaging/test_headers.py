import pytest
from astropy.io import fits
from astropy.time import Time
from hypothesis import given
from hypothesis import strategies as st

from skysieve_ml.imaging import facts, times
from skysieve_ml.imaging.headers import Header

START = Time("2025-03-04T07:12:30")
HALF_MINUTE = 30 / 86_400


def header(cards):
    made = fits.Header()
    made.update(cards)
    return Header.parse(made.tostring().encode())


@pytest.mark.parametrize(
    "cards",
    [
        {"DATE-OBS": "2025-03-04T07:12:30"},
        {"DATE-OBS": "2025-03-04 07:12:30.0Z", "EXPTIME": "30 s"},
        {"DATE-OBS": "2025-03-04T09:12:30+02:00", "EXPTIME": (30000, "[ms]")},
        {"DATE-OBS": "2025-03-04", "TIME-OBS": "7:12:30", "EXPTIME": "30.0"},
        {"DATE-OBS": "2025-03-04T00:00:00", "UT": "07:12:30"},
        {"DATE-OBS": "04/03/125", "UTSTART": "07:12:30"},
        {"DATE-OBS": "2025-03-04", "MJD-OBS": START.mjd},
        {"DATE-OBS": "2025-03-04T07:13:07", "TIMESYS": "TAI"},
        {"MJD-OBS": (START.tai.mjd, "TAI at start")},
        {"MJD-BEG": START.tt.mjd, "TIMESYS": "TT"},
        {"DATE-AVG": "2025-03-04T07:12:45"},
        {"DATE-OBS": "2025-03-04T07:13:00", "JD": (START.jd + HALF_MINUTE, "Time at end of exposure")},
        {"DATE-OBS": "2025-03-04T07:12:30", "DATE-END": "2025-03-04T07:13:09"},
        {"DATE-OBS": "2025-03-04T07:12:30", "DATE-END": "2025-03-04T07:13:00", "EXPTIME": 0},
        {"DATE-OBS": "2025-03-04T07:12:30", "JD": (START.jd + 0.004, "heliocentric")},
    ],
    ids=str,
)
def test_the_time_is_read_as_real_headers_give_it(cards):
    start_mjd, end_mjd, doubt = times.times_of(header({"EXPTIME": 30} | cards))
    assert (start_mjd, end_mjd) == pytest.approx((START.mjd, START.mjd + HALF_MINUTE), abs=1e-8)
    assert not doubt


@pytest.mark.parametrize(
    ("cards", "cause"),
    [
        ({}, "gives none"),
        ({"DATE": "2025-03-04T07:12:30"}, "gives none"),
        ({"DATE-OBS": "2025-03-04"}, "DATE-OBS does not give a clear date with a time of day"),
        ({"DATE-OBS": "2025-03-04", "MJD-OBS": 60738.0}, "time of day"),
        ({"DATE-OBS": "03/04/2025", "TIME-OBS": "07:12:30"}, "clear date"),
        ({"DATE-OBS": ("2025-03-04T07:12:30", "local time")}, "clear date"),
        ({"DATE-OBS": "2025-03-04T07:12:30", "MJD-OBS": START.mjd + 0.3}, "disagree"),
        ({"DATE-OBS": "2025-03-04T07:12:30", "TIMESYS": "LOCAL"}, "time system"),
    ],
    ids=str,
)
def test_an_unclear_time_is_left_empty_with_its_reason(cards, cause):
    start_mjd, end_mjd, doubt = times.times_of(header({"EXPTIME": 30} | cards))
    assert (start_mjd, end_mjd) == (None, None) and cause in doubt


def test_the_scale_the_seeing_and_the_zero_point_follow_their_units():
    wcs = {"CTYPE1": "RA---TAN", "CTYPE2": "DEC--TAN", "CRVAL1": 10, "CRVAL2": 20, "CUNIT1": "degree"}
    for cards in [
        wcs | {"CDELT1": -0.5 / 3600, "CDELT2": 0.5 / 3600, "PIXSCALE": 9},
        wcs | {"CD1_2": 0.5 / 3600, "CD2_1": 0.5 / 3600},
        wcs | {"PC1_1": -0.5 / 3600, "PC2_2": 0.5 / 3600, "CDELT1": 1, "CDELT2": 1},
        {"CDELT1": 1, "CDELT2": 1, "XPIXSZ": 4.848, "FOCALLEN": 2000},
    ]:
        assert facts.pixel_scale_of(header(cards)) == pytest.approx(0.5, rel=1e-3)
    seeings = [
        {"SEEING": 2},
        {"SEEING": (4, "FWHM (pixels)")},
        {"FWHM": (2, "arcsec")},
        {"FWHM": 4},
        {"SEEING": 0},
    ]
    assert [facts.seeing_px_of(header(cards), 0.5) for cards in seeings] == [4, 4, 4, 4, None]
    assert facts.zero_point_of(header({"MAGZERO": (20, "for 1 count/s"), "EXPTIME": 100})) == 25


KEYWORDS = [
    "DATE-OBS",
    "TIME-OBS",
    "MJD-OBS",
    "JD",
    "DATE-END",
    "EXPTIME",
    "TIMESYS",
    "PIXSCALE",
    "MPCCODE",
    "FILTER",
]
VALUES = st.one_of(
    st.text("0123456789-+:./TEZ' \0é", max_size=26),
    st.floats().map(str),
    st.sampled_from(["'2025-03-04'", "'9999-12-31T23:59:59'", "'07:12:30'", "'TAI'", "99999.99", "30"]),
)


@given(st.dictionaries(st.sampled_from(KEYWORDS), VALUES))
def test_any_header_gives_facts_that_a_database_can_hold(cards):
    text = "".join(f"{keyword:8}={value:71}" for keyword, value in cards.items())
    meta = facts.metadata_of(Header.parse(text.encode("latin-1")))
    assert all(value.isprintable() if isinstance(value, str) else 0 <= value < 1e6 for value in meta.values())
