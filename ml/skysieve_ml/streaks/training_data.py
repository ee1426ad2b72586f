"""Sets of labelled frames to learn from, and of streaks to measure completeness on."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from skysieve_ml.imaging.images import has_pipeline_noise
from skysieve_ml.imaging.rendering import SIDE_PX, Grey, render
from skysieve_ml.streaks.categories import Category, allowed
from skysieve_ml.streaks.frames import VIEWS, Fit, pad, turn
from skysieve_ml.streaks.simulate import cameras
from skysieve_ml.streaks.simulate.copies import sometimes_copied
from skysieve_ml.streaks.simulate.cutouts import CATEGORIES, cutout, implant
from skysieve_ml.streaks.simulate.pictures import picture
from skysieve_ml.streaks.simulate.streaks import add_asteroid

# Weighted by how easily a kind is confused with an asteroid, not by how common it is.
_KIND_SHARES = {
    "asteroid": 0.29,
    "cosmic_ray": 0.08,
    "satellite": 0.11,
    "dementor": 0.24,
    "bad_subtraction": 0.065,
    "masked_star": 0.06,
    "ghost": 0.05,
    "point_source": 0.035,
    "bad_column": 0.02,
    "masked_edge": 0.015,
    "blank": 0.015,
    "picture": 0.02,
}
_STAMP_SHARES = {
    "asteroid": 0.35,
    "galaxy": 0.17,
    "satellite": 0.16,
    "cosmic_ray": 0.07,
    "stars_in_a_row": 0.065,
    "blank": 0.06,
    "star": 0.04,
    "dipole": 0.035,
    "dementor": 0.015,
    "bad_subtraction": 0.015,
    "bad_column": 0.01,
    "masked_star": 0.01,
}
# The share of implants in each category. Backgrounds also appear bare and with the other kinds of streak, or
# the networks would learn that any implant means `keep`.
_IMPLANT_SHARES = (0.5, 0.12, 0.13, 0.25)
_TYPICAL_SHARE = 0.3
# A streak that measures completeness is put where the sky is at most this many times as uneven as usual.
_CLEAR_SKY = 1.15
# The limit for training is looser. It still keeps streaks out of the middle of a dementor (a fibrous ghost),
# where they would teach the networks that its sharpest fibre is a streak.
_FAIR_SKY = 1.5
_MIN_BACKGROUND_PX = 20
_ONLY = np.eye(len(Category), dtype=bool)


@dataclass(frozen=True)
class LabelledFrames:
    frames: Grey
    # For each frame, the categories that its label allows, or else the share that each should be given.
    allowed: NDArray[Any]

    def __len__(self) -> int:
        return len(self.frames)

    def draw(
        self, count: int, rng: Generator, chances: NDArray[np.float64] | None = None
    ) -> "LabelledFrames":
        """A random batch, each frame flipped at random."""
        places = rng.choice(len(self), count, p=chances)
        frames = self.frames[places]
        for frame, view in zip(frames, rng.integers(VIEWS, size=count), strict=True):
            frame[:] = turn(frame, int(view))
        return LabelledFrames(frames, self.allowed[places])


def join(parts: Sequence[LabelledFrames]) -> LabelledFrames:
    return LabelledFrames(
        np.concatenate([data.frames for data in parts]),
        np.concatenate([data.allowed for data in parts]),
    )


def simulated(count: int, rng: Generator, fit: Fit = pad, seeing_px: float | None = None) -> LabelledFrames:
    """Hard cutouts from the telescope with this seeing, or else from ZTF."""
    images, categories = simulate_stamps(count, rng, seeing_px) if seeing_px else simulate(count, rng)
    return LabelledFrames(fit(images), categories)


def simulate(count: int, rng: Generator) -> tuple[list[Grey], NDArray[np.bool_]]:
    """Simulate cutouts, favouring the hard kinds, and return them with the category of each."""
    kinds = rng.choice(list(_KIND_SHARES), count, p=list(_KIND_SHARES.values()))
    images = [
        picture(rng)
        if kind == "picture"
        else sometimes_copied(cutout(kind, rng, typical=rng.random() < _TYPICAL_SHARE), rng)
        for kind in kinds
    ]
    return images, _ONLY[[CATEGORIES.get(kind, Category.NO_STREAK) for kind in kinds]]


def simulate_stamps(
    count: int, rng: Generator, seeing_px: float | None = None
) -> tuple[list[Grey], NDArray[np.bool_]]:
    """Like `simulate`, for a telescope with this seeing, or else for any but ZTF."""
    kinds = rng.choice(list(_STAMP_SHARES), count, p=list(_STAMP_SHARES.values()))
    images = [cameras.stamp(kind, rng, seeing_px, typical=False) for kind in kinds]
    return images, _ONLY[[cameras.CATEGORIES[kind] for kind in kinds]]


def noise(count: int, rng: Generator) -> tuple[list[Grey], NDArray[np.bool_]]:
    """Like `simulate`, for whole cutouts of nothing but white noise."""
    images = [render(rng.standard_normal((SIDE_PX, SIDE_PX))) for _ in range(count)]
    return images, _ONLY[[Category.NO_STREAK] * count]


def implies(categories: NDArray[np.bool_], word: str) -> NDArray[np.bool_]:
    """Which labels, given as the categories that each allows, make the word certain."""
    return ~np.asarray(categories[:, ~allowed(frozenset({word}))].any(axis=1))


def takes_implants(image: Grey) -> bool:
    """Whether a streak's brightness in sky sigmas means anything in this image."""
    return min(image.shape) >= _MIN_BACKGROUND_PX and has_pipeline_noise(image)


def implanted(backgrounds: Sequence[Grey], count: int, rng: Generator, fit: Fit = pad) -> LabelledFrames:
    """Cutouts of every category, made from some that show no streak."""
    made = [implant_any(_pick(backgrounds, rng), rng) for _ in range(count)]
    return LabelledFrames(fit([image for image, _ in made]), _ONLY[[category for _, category in made]])


def implant_any(background: Grey, rng: Generator) -> tuple[Grey, Category]:
    category, typical = Category(rng.choice(len(Category), p=_IMPLANT_SHARES)), rng.random() < _TYPICAL_SHARE
    image = implant(background, category, rng, typical=typical, max_clutter=_FAIR_SKY)
    return (background, Category.NO_STREAK) if image is None else (image, category)


def asteroids(
    backgrounds: Sequence[Grey], count: int, rng: Generator, seeing_px: float | None = None
) -> list[Grey]:
    """Streaks like those that ZTF finds, in backgrounds that have clear sky for one, or else simulated ones.

    A bogus cutout has its artefact in the middle, where real streaks seldom find one. Thresholds set to
    keep streaks that lie on top of artefacts would pass the artefacts too. Prepared stamps all have about
    ZTF's seeing, so a telescope's own matters only to those that are simulated whole.
    """
    streaks = []
    for _ in range(count):
        # Real widths: 0.81, 1.06 and 1.46 px at the 5th, 50th and 95th percentiles, and none under 0.69.
        sigma_px = max(rng.lognormal(0.07, 0.18), 0.69)
        add = partial(add_asteroid, rng=rng, seeing_px=sigma_px, typical=True, max_clutter=_CLEAR_SKY)
        image = add(_pick(backgrounds, rng)) if backgrounds else None
        while image is None:
            image = cameras.stamp("asteroid", rng, seeing_px) if seeing_px else add(cutout("blank", rng))
        streaks.append(image)
    return streaks


def artefacts(count: int, rng: Generator, seeing_px: float | None = None) -> list[Grey]:
    """Simulated cutouts of every kind but asteroids."""
    kinds = [kind for kind in (_STAMP_SHARES if seeing_px else CATEGORIES) if kind != "asteroid"]
    make = partial(cameras.stamp, seeing_px=seeing_px) if seeing_px else cutout
    return [make(kind, rng) for kind in rng.choice(kinds, count)]


def _pick(images: Sequence[Grey], rng: Generator) -> Grey:
    return turn(images[int(rng.integers(len(images)))], int(rng.integers(VIEWS)))
