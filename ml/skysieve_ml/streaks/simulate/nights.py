"""Simulated cutouts as the pipeline would deliver them: named JPEG files."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from skysieve_ml.streaks.categories import WORDS
from skysieve_ml.streaks.simulate import cameras
from skysieve_ml.streaks.simulate.copies import to_jpeg
from skysieve_ml.streaks.simulate.cutouts import CATEGORIES, KINDS, cutout

# Shares of everything but asteroids. After the DeepStreaks team's labels of 2018-05-11, with more
# satellites and cosmic rays, so that a small night has some.
_OTHERS = {
    "masked_star": 0.34,
    "masked_edge": 0.08,
    "bad_subtraction": 0.18,
    "blank": 0.12,
    "dementor": 0.06,
    "ghost": 0.04,
    "bad_column": 0.02,
    "point_source": 0.04,
    "satellite": 0.07,
    "cosmic_ray": 0.05,
}
_CUTOUTS_PER_EXPOSURE = 8
_MAX_EXPOSURES = 900
_FIRST_NIGHT, _NIGHTS = 300, 700
# Exposures start 45 s apart from 02:24 UT, in units of 1e-5 day.
_DUSK, _CADENCE = 10_000, 52


@dataclass(frozen=True)
class Simulated:
    name: str
    jpeg: bytes
    kind: str
    # The true label with all that it implies.
    words: frozenset[str]


def night(count: int, seed: int, asteroids: float = 0.02) -> Iterator[Simulated]:
    """A night's candidates, in order of time. The share `asteroids` of them, rounded, are asteroids."""
    rng = np.random.default_rng(seed)
    kinds = rng.choice(list(_OTHERS), count, p=list(_OTHERS.values())).tolist()
    for place in rng.choice(count, round(asteroids * count), replace=False):
        kinds[place] = "asteroid"
    exposures = min(count // _CUTOUTS_PER_EXPOSURE + 1, _MAX_EXPOSURES)
    for index, kind in enumerate(kinds):
        name = _name(seed, index * exposures // count, int(rng.integers(64)), index % 9999 + 1)
        yield Simulated(name, to_jpeg(cutout(kind, rng)), kind, WORDS[CATEGORIES[kind]])


def example(kind: str, seed: int, seeing_px: float | None = None) -> Simulated:
    """One cutout of one of `KINDS`: ZTF's, or the prepared stamp of a telescope with this seeing."""
    if kind not in KINDS:
        raise ValueError(f"no simulated kind {kind!r}; choose from {', '.join(KINDS)}")
    rng = np.random.default_rng([seed, KINDS.index(kind)])
    name = _name(seed, int(rng.integers(_MAX_EXPOSURES)), int(rng.integers(64)), int(rng.integers(1, 10_000)))
    image = cameras.stamp(kind, rng, seeing_px) if seeing_px else cutout(kind, rng)
    return Simulated(name, to_jpeg(image), kind, WORDS[CATEGORIES[kind]])


def _name(seed: int, exposure: int, channel: int, number: int) -> str:
    # Seeds that share a night start it at different moments, so that their names differ.
    start = _DUSK + exposure * _CADENCE + seed // _NIGHTS % _CADENCE
    pid = f"{_FIRST_NIGHT + seed % _NIGHTS}{start:05}{channel:02}15"
    return f"strkid{pid}{number:04}_pid{pid}_scimref.jpg"
