"""Whole cutouts of each kind: a candidate in the middle of whatever else shares its frame."""

import math
from collections.abc import Callable

from numpy.random import Generator

from skysieve_ml.imaging.rendering import Grey
from skysieve_ml.streaks.categories import Category
from skysieve_ml.streaks.simulate import detector, ghosts, shapes, stars, streaks
from skysieve_ml.streaks.simulate.scene import Scene, develop, draw_seeing
from skysieve_ml.streaks.simulate.shapes import CENTRE, Point

Artefact = Callable[[Scene, Point], None]

# An artefact that is listed twice is drawn twice as often.
_BOGUS: dict[str, tuple[Artefact, ...]] = {
    "bad_subtraction": (stars.bad_subtraction,),
    "masked_star": (stars.saturated_star,) * 5 + (stars.distant_spike,),
    "masked_edge": (detector.edge_mask, detector.edge_mask, detector.square_masks),
    "dementor": (
        *(ghosts.wisps,) * 4,
        *(ghosts.folds,) * 4,
        *(ghosts.cusps, ghosts.tendrils) * 2,
        *(ghosts.smear, ghosts.caustics),
    ),
    "ghost": (ghosts.horseshoe, ghosts.horseshoe, ghosts.arc, ghosts.fringes, detector.crosstalk),
    "bad_column": (detector.bad_column,),
    "point_source": (stars.point_source, stars.point_source, stars.close_pair, stars.galaxy),
    "blank": (),
}
_BYSTANDERS = (detector.hot_pixels, *(artefact for group in _BOGUS.values() for artefact in group))

CATEGORIES = {
    "asteroid": Category.MOVING_OBJECT,
    "cosmic_ray": Category.SHORT_ARTEFACT,
    "satellite": Category.LONG_TRAIL,
    **dict.fromkeys(_BOGUS, Category.NO_STREAK),
}
KINDS = tuple(CATEGORIES)


def cutout(kind: str, rng: Generator, *, typical: bool = True) -> Grey:
    """Frames are as crowded, and streaks as bright, as on a real night; unless `typical`, they are harder."""
    category, crowding = CATEGORIES[kind], 0.3 if typical else 1.0
    while True:
        scene = _surroundings(rng, crowding)
        if _BOGUS.get(kind):
            draw_artefact(kind, rng)(scene, shapes.near(rng, (CENTRE, CENTRE), 2))
        image = develop(scene)
        if category == Category.MOVING_OBJECT and rng.random() < 0.04 * crowding:
            image = streaks.add_satellite(image, rng, scene.seeing_px, passing_by=True)
        if category in (Category.MOVING_OBJECT, Category.LONG_TRAIL) and rng.random() < 0.04 * crowding:
            image = streaks.add_cosmic_ray(image, rng, passing_by=True)
        if (finished := implant(image, category, rng, scene.seeing_px, typical=typical)) is not None:
            return finished


def draw_artefact(kind: str, rng: Generator) -> Artefact:
    return _BOGUS[kind][int(rng.integers(len(_BOGUS[kind])))]


def implant(
    background: Grey,
    category: Category,
    rng: Generator,
    seeing_px: float | None = None,
    *,
    typical: bool = True,
    max_clutter: float = math.inf,
) -> Grey | None:
    """Turn a cutout with no streak into one of the given category; None where a streak would be hidden."""
    seeing_px = seeing_px or draw_seeing(rng)
    match category:
        case Category.MOVING_OBJECT:
            return streaks.add_asteroid(background, rng, seeing_px, typical=typical, max_clutter=max_clutter)
        case Category.SHORT_ARTEFACT:
            return streaks.add_cosmic_ray(background, rng)
        case Category.LONG_TRAIL:
            return streaks.add_satellite(background, rng, seeing_px)
        case Category.NO_STREAK:
            return background


def _surroundings(rng: Generator, crowding: float) -> Scene:
    scene = Scene(rng, draw_seeing(rng))
    dense = rng.random() < 0.06 + 0.15 * crowding
    stars.star_field(scene, int(shapes.log_uniform(rng, 5, 60) if dense else rng.poisson(1.5)))
    if rng.random() < 0.35 * crowding:
        at = shapes.step((CENTRE, CENTRE), shapes.any_angle(rng), rng.uniform(12, 85))
        _BYSTANDERS[rng.integers(len(_BYSTANDERS))](scene, at)
    if rng.random() < 0.1:
        detector.edge_mask(scene, (CENTRE, CENTRE))
    return scene
