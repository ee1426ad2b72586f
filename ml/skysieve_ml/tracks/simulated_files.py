"""Made-up streaks as ZTF's pipeline would deliver them: named cutouts, and a table of their places."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from skysieve_ml.imaging.rendering import SIDE_PX, render
from skysieve_ml.streaks import trails
from skysieve_ml.streaks.simulate.copies import to_jpeg
from skysieve_ml.tracks import sky
from skysieve_ml.tracks.measuring import CENTRE, ZTF_PIXEL_ARCSEC
from skysieve_ml.tracks.sky import ARCSEC, Streaks

FIRST_NIGHT_MJD = 57_754
_SEEING_PX = 2.4


def name_of(streak: np.void, number: int) -> str:
    pid = f"{int((streak['mjd'] - streak['days'] / 2 - FIRST_NIGHT_MJD) * 100_000):08}0015"
    return f"strkid{pid}{number:04}_pid{pid}_scimref.jpg"


def cutout_of(streak: np.void, rng: Generator, peak: float = 7.0) -> bytes:
    """A streak on plain sky, with its peak in sky sigmas."""
    offsets = sky.offsets(streak["ends"], sky.middles(streak)) / (ZTF_PIXEL_ARCSEC * ARCSEC)
    first, second = (CENTRE + offsets * [-1, 1]).tolist()
    y, x = np.mgrid[:SIDE_PX, :SIDE_PX].astype(float)
    light = trails.model(x, y, (tuple(first), tuple(second)), _SEEING_PX)
    return to_jpeg(render(peak * light / light.max() + rng.normal(size=light.shape)))


def table_of(names: Sequence[str], streaks: Streaks) -> bytes:
    """The pipeline's `_streaks.txt` for the cutouts with these names."""
    lines = ["streakid|pid|strid|ra1|dec1|ra2|dec2|startmjd|endmjd"]
    for name, streak in zip(names, streaks, strict=True):
        streak_id, pid = name.removeprefix("strkid").removesuffix("_scimref.jpg").split("_pid")
        numbers = (
            *sky.ra_dec(streak["ends"]).ravel(),
            *(streak["mjd"] + streak["days"] * np.array([-0.5, 0.5])),
        )
        lines.append("|".join([streak_id, pid, streak_id[-4:], *(f"{number:.9f}" for number in numbers)]))
    return "\n".join(lines).encode()
