"""A prediction as its page draws and writes it. East is to the left, as on the sky."""

import math
from typing import Any

import numpy as np

from skysieve.tracks.predicting import Pointing

_SHOWN_ORBITS = 200
# Each unit's name and its size in arcseconds, the largest first.
_UNITS = (("degrees", 3600), ("arcmin", 60), ("arcsec", 1))


def angle_text(arcsec: float) -> str:
    name, size = _unit_for(arcsec)
    return f"{arcsec / size:.{0 if arcsec / size >= 20 else 1}f} {name}"


def _unit_for(arcsec: float) -> tuple[str, int]:
    return next((unit for unit in _UNITS if arcsec >= 2 * unit[1]), _UNITS[-1])


def region_of(pointing: Pointing) -> dict[str, Any]:
    """The cloud and the circle, in a square whose half side is 100, with a scale bar of a round length."""
    scale = 75 / pointing.radius_arcsec
    name, size = _unit_for(pointing.radius_arcsec)
    bar = 10 ** math.floor(math.log10(pointing.radius_arcsec / size))
    cloud = pointing.cloud_arcsec[:: max(len(pointing.cloud_arcsec) // _SHOWN_ORBITS, 1)] * -scale
    return {
        "points": np.round(cloud[(np.abs(cloud) < 100).all(1)], 1).tolist(),
        "radius": 75,
        "bar": bar * size * scale,
        "bar_text": f"{bar:g} {name.removesuffix('s') if bar == 1 else name}",
    }


def sexagesimal(ra_deg: float, dec_deg: float) -> str:
    """As a telescope's console takes it."""
    tenths, seconds = round(ra_deg * 2400) % 864_000, round(abs(dec_deg) * 3600)
    ra = f"{tenths // 36_000:02} {tenths // 600 % 60:02} {tenths % 600 / 10:04.1f}"
    return f"{ra} {'-' if dec_deg < 0 else '+'}{seconds // 3600:02} {seconds // 60 % 60:02} {seconds % 60:02}"
