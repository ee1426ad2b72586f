"""Choosing the crop, the stretch and the symmetries that suit a project's pictures.

A network is too slow to try each choice with. A kernel regression on fixed features stands in for it, since
its error on each label, with that label left out, has a closed form (Rasmussen and Williams 2006, 5.4.2).
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache
from itertools import combinations_with_replacement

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
# Until the labels say otherwise, the crop is the tightest that keeps this share of what stands out in three
# pictures of four. The stretch is linear unless the usual peak is this many times the usual spread.
_SIGNAL_KEPT, _HIGH_PEAK = 0.85, 12
_RIDGE = 0.3
# What it takes to change a choice: a difference of so many standard errors, and of such a share of the error.
# A symmetry that holds is worth so much to the networks that it takes more to give one up.
_FRAMING_EVIDENCE, _SYMMETRY_EVIDENCE = (2.0, 0.02), (2.5, 0.1)
# A wider crop costs the networks detail that the features hardly use, so it must gain the most.
# For the same reason, the next tighter one need gain the least.
_WIDENING_EVIDENCE, _TIGHTENING_EVIDENCE = (2.0, 0.25), (1.0, 0.01)


def cut_every_way(pictures: Iterable[Pixels], planes: int, usual_side_px: float) -> dict[float, Frames]:
    """The pictures under each crop that is worth trying. Only one picture is held at a time."""
    crops = [crop for crop in _CROPS if crop == 1 or crop * usual_side_px >= _SMALLEST_CROP_PX]
    cuts = [[Framing(planes, crop).cut([pixels]) for crop in crops] for pixels in pictures]
    return {crop: np.concatenate(each) for crop, each in zip(crops, zip(*cuts, strict=True), strict=True)}


def choose_framing(cuts: Mapping[float, Frames], targets: Targets, progress: Progress) -> Framing:
    """What the pictures themselves suggest, unless the labels clearly favour something else.

    The first pictures are those that have targets. Any others are a random sample of the project's, which
    labels that came from a hunt are not.
    """

    def framing(crop: float, stretch: Stretch) -> Framing:
        return Framing(cuts[crop].shape[3], crop, stretch).scaled_to(cuts[crop])

    @cache
    def errors(crop: float, stretch: Stretch) -> Errors:
        progress(0.0, "Choosing a crop and a stretch")
        return _errors([framing(crop, stretch).finish(cuts[crop][: len(targets)])], targets)

    def first_as_good(*choices: tuple[float, Stretch]) -> tuple[float, Stretch]:
        lowest = min((errors(*choice) for choice in choices), key=np.mean)
        return next(each for each in choices if not _is_worse(errors(*each), lowest, _FRAMING_EVIDENCE))

    usual = cuts[1.0][len(targets) :] if len(cuts[1.0]) > len(targets) else cuts[1.0]
    likely = min(crop for crop in cuts if np.quantile(_signal_within(usual, crop), 0.25) >= _SIGNAL_KEPT)
    _, stretch = first_as_good(*((likely, each) for each in _likely_stretches(cuts[likely])))
    tighter = max((crop for crop in cuts if crop < likely), default=likely)
    if _is_worse(errors(likely, stretch), errors(tighter, stretch), _TIGHTENING_EVIDENCE):
        likely = tighter
    by_nearness = [
        crop
        for crop in sorted(cuts, key=lambda crop: abs(np.log(crop / likely)))
        if crop <= likely or _is_worse(errors(likely, stretch), errors(crop, stretch), _WIDENING_EVIDENCE)
    ]
    return framing(*first_as_good(*((crop, stretch) for crop in by_nearness)))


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


def _signal_within(cuts: Frames, crop: float) -> NDArray[np.float64]:
    """The share of each picture's departure from its background that lies within the crop."""
    signal = np.abs(cuts - _backgrounds(cuts)) + 1e-20
    margin = round(SIDE_PX * (1 - crop) / 2)
    inside = signal[:, margin : SIDE_PX - margin, margin : SIDE_PX - margin]
    return np.asarray(inside.sum(axis=(1, 2, 3), dtype=float) / signal.sum(axis=(1, 2, 3), dtype=float))


def _likely_stretches(cuts: Frames) -> tuple[Stretch, ...]:
    """Every stretch, with the one first that the pictures' ranges of values call for."""
    backgrounds = _backgrounds(cuts)
    above = np.abs(cuts - backgrounds, dtype=float)
    spreads = np.sqrt(np.square(above).mean(axis=(1, 2, 3))) + 1e-20
    usual, high = np.quantile(spreads, [0.5, 0.9])
    # Exposures whose skies or scales differ widely have no one scale in common.
    if backgrounds.std(axis=0).max() > 3 * usual or high > 10 * usual:
        return "noise", "square root", "linear"
    if np.median(above.max(axis=(1, 2, 3)) / spreads) > _HIGH_PEAK:
        return "square root", "noise", "linear"
    return "linear", "square root", "noise"


def _backgrounds(cuts: Frames) -> Frames:
    return np.asarray(np.median(cuts[:, ::4, ::4], axis=(1, 2), keepdims=True))


def _is_worse(errors: Errors, others: Errors, evidence: tuple[float, float]) -> bool:
    standard_errors, share = evidence
    excess = errors - others
    return bool(
        excess.mean() > max(standard_errors * excess.std() / len(excess) ** 0.5, share * others.mean(), 1e-3)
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
