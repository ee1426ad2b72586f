"""Choosing the crop, the stretch and the symmetries that suit a project's pictures.

A network is too slow to try each choice with. A kernel regression on fixed features stands in for it, since
its error on each label, with that label left out, has a closed form (Rasmussen and Williams 2006, 5.4.2).
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache
from itertools import combinations_with_replacement
from typing import get_args

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from skysieve_ml.classes import Targets
from skysieve_ml.contract import Progress
from skysieve_ml.pictures.features import Features, describe
from skysieve_ml.pictures.framing import SIDE_PX, Frames, Framing, Pixels, Stretch
from skysieve_ml.pictures.symmetry import NO_SYMMETRY, Symmetry

Errors = NDArray[np.float64]

_CROPS = (1.0, 0.7, 0.5, 0.35, 0.25)
_SMALLEST_CROP_PX = 24
# Until the labels say otherwise, the crop is the tightest that keeps this share of what stands out.
_SIGNAL_KEPT = 0.85
_RIDGE = 0.3
# The standard errors by which another crop must be better, or a symmetry worse, to change the choice.
_CROP_EVIDENCE, _SYMMETRY_EVIDENCE = 1.0, 2.5
# A smaller change in the error than this share of it is not worth acting on, however sure.
_SLIGHT = 0.02


def cut_every_way(pictures: Iterable[Pixels], planes: int, usual_side_px: float) -> dict[float, Frames]:
    """The pictures under each crop that is worth trying. Only one picture is held at a time."""
    crops = [crop for crop in _CROPS if crop == 1 or crop * usual_side_px >= _SMALLEST_CROP_PX]
    cuts = [[Framing(planes, crop).cut([pixels]) for crop in crops] for pixels in pictures]
    return {crop: np.concatenate(each) for crop, each in zip(crops, zip(*cuts, strict=True), strict=True)}


def choose_framing(cuts: Mapping[float, Frames], targets: Targets, progress: Progress) -> Framing:
    @cache
    def tried(crop: float, stretch: Stretch) -> tuple[Framing, Errors]:
        progress(0.0, "Choosing a crop and a stretch")
        framing = Framing(cuts[crop].shape[3], crop, stretch).scaled_to(cuts[crop])
        return framing, _errors([framing.finish(cuts[crop])], targets)

    def best_stretch(crop: float) -> Stretch:
        stretches: tuple[Stretch, ...] = get_args(Stretch)
        return min(stretches, key=lambda stretch: tried(crop, stretch)[1].mean())

    likely = min(crop for crop in cuts if _signal_within(cuts[1.0], crop) >= _SIGNAL_KEPT)
    stretch = best_stretch(likely)
    errors = {crop: tried(crop, stretch)[1] for crop in cuts}
    lowest = min(errors.values(), key=np.mean)
    as_good = [crop for crop in cuts if not _is_worse(errors[crop], lowest, _CROP_EVIDENCE)]
    crop = min(as_good, key=lambda crop: abs(np.log(crop / likely)))
    return tried(crop, best_stretch(crop))[0]


def choose_symmetry(frames: Frames, targets: Targets, progress: Progress) -> Symmetry:
    """Allow each move unless the classes are clearly harder to tell apart once it makes no difference."""

    def errors(symmetry: Symmetry, *angles_deg: float) -> Errors:
        progress(0.0, "Trying flips and turns")
        slanted = [
            ndimage.rotate(frames, angle, (1, 2), reshape=False, order=1, mode="reflect")
            for angle in angles_deg
        ]
        return _errors((move.apply(each) for each in slanted or [frames] for move in symmetry.moves), targets)

    untied = errors(NO_SYMMETRY)
    mirror, flip, turns = (
        not _is_worse(errors(replace(NO_SYMMETRY, **{name: True})), untied, _SYMMETRY_EVIDENCE)
        for name in ("mirror", "flip", "quarter_turns")
    )
    # With the turns, either swap gives the other, so the turns are allowed only where the two agree.
    if not turns or mirror != flip:
        return replace(NO_SYMMETRY, mirror=mirror, flip=flip)
    # Both sides of this comparison are slanted, since resampling itself changes what the features see.
    turning = replace(NO_SYMMETRY, quarter_turns=True)
    slants = not _is_worse(errors(turning, 22.5, -22.5), errors(turning, 22.5), _SYMMETRY_EVIDENCE)
    return Symmetry(mirror, flip, turns, slants)


def _signal_within(cuts: Frames, crop: float) -> float:
    """The mean share of a picture's departure from its background that lies within the crop."""
    signal = np.abs(cuts - np.median(cuts[:, ::4, ::4], axis=(1, 2), keepdims=True), dtype=float) + 1e-30
    margin = round(SIDE_PX * (1 - crop) / 2)
    inside = signal[:, margin : SIDE_PX - margin, margin : SIDE_PX - margin]
    return float(np.mean(inside.sum(axis=(1, 2, 3)) / signal.sum(axis=(1, 2, 3))))


def _is_worse(errors: Errors, others: Errors, standard_errors: float) -> bool:
    excess = errors - others
    return bool(
        excess.mean()
        > max(standard_errors * excess.std() / len(excess) ** 0.5, _SLIGHT * others.mean(), 1e-3)
    )


def _errors(views: Iterable[Frames], targets: Targets) -> Errors:
    """Each label's squared error in a fit that leaves it out, and takes a picture's views for one picture."""
    kernel = sum(_kernel(np.stack(group)) for group in zip(*map(describe, views), strict=True))
    inverse = np.linalg.inv(kernel + _RIDGE * np.eye(len(targets)))
    errors: Errors = np.square(inverse @ (targets - targets.mean(axis=0)) / np.diag(inverse)[:, None])
    return np.asarray(errors.sum(axis=1))


def _kernel(views: Features) -> NDArray[np.float64]:
    """A Gaussian kernel between pictures, as its mean over their views, with 1 on the diagonal."""
    spread = views.std(axis=(0, 1))
    views = (views - views.mean(axis=(0, 1))) / (spread + 0.1 * spread.mean() + 1e-9) / len(spread) ** 0.5
    halves = np.square(views).sum(axis=2) / 2
    kernel = np.zeros((views.shape[1],) * 2)
    for first, second in combinations_with_replacement(range(len(views)), 2):
        pair = np.exp(views[first] @ views[second].T - halves[first, :, None] - halves[second])
        kernel += pair if first == second else pair + pair.T
    return np.asarray(kernel / np.sqrt(np.outer(np.diag(kernel), np.diag(kernel))))
