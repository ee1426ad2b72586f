"""Small frames with known streaks, as an observer's software saves them."""

import io

import numpy as np
from astropy.io import fits

from skysieve_ml.streaks.simulate.exposures import Streak, add_streak, star_field

SKY_NOISE = 12.0
WCS = {"CTYPE1": "RA---TAN", "CTYPE2": "DEC--TAN", "CRVAL1": 359.98, "CRVAL2": 41.3, "CRPIX1": 200.0}
WCS |= {"CRPIX2": 250.0, "CD1_1": -1.2 / 3600, "CD1_2": 1e-5, "CD2_1": 1e-5, "CD2_2": 1.2 / 3600}
HEADER = WCS | {"DATE-OBS": "2025-03-04T07:12:30.25", "EXPTIME": 30.0, "FILTER": "R", "MAGZP": 26.0}
ASTEROID = Streak(((100.3, 380.6), (131.8, 401.2)), 40)
SATELLITE = Streak(((0, 60), (511, 210)), 150)


def sky(*streaks, seed=0, shape=(512, 512), seeing_px=2.6, stars=0, trailed_px=0):
    """Counts on a sloping sky, with the first row first."""
    rng = np.random.default_rng(seed)
    sigmas = rng.standard_normal(shape, np.float32)
    if stars:
        sigmas += star_field(shape[0], seeing_px / 1.19, stars, rng, trailed_px=trailed_px)
    for streak in streaks:
        add_streak(sigmas, streak, seeing_px)
    return 900 + SKY_NOISE * sigmas + np.linspace(0, shape[1] / 20, shape[1], dtype=np.float32)


def as_fits(*units):
    content = io.BytesIO()
    fits.HDUList(list(units)).writeto(content)
    return content.getvalue()


def frame(counts, header=HEADER):
    return as_fits(fits.PrimaryHDU(counts, fits.Header(header)))


def ends_match(ends, streak, within_px=1.5):
    return min(np.abs(np.subtract(each, streak.ends)).max() for each in (ends, ends[::-1])) < within_px
