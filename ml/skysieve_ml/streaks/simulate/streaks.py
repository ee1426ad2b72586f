"""Asteroids, satellites and cosmic rays, implanted into a rendered cutout, simulated or real."""

import math

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from skysieve_ml.imaging.rendering import GREY_PER_SIGMA, SIDE_PX, SKY, Grey, masked, to_grey
from skysieve_ml.streaks.simulate import shapes
from skysieve_ml.streaks.simulate.shapes import CENTRE, Canvas, LightCurve, Point, any_angle, log_uniform

# The faintest streak, as its signal-to-noise through a matched filter.
MIN_SNR = 9.0
MIN_LENGTH_PX, MAX_LENGTH_PX = 8.0, 150.0
_PLACEMENT_TRIES = 4


def add_asteroid(
    background: Grey, rng: Generator, seeing_px: float, *, typical: bool, max_clutter: float = math.inf
) -> Grey | None:
    """The cutout with a streak that a scanner could see, or None where masks or glare leave no room.

    `typical` streaks follow those that ZTF finds. The others cover the whole range, faint ones most.
    """
    for _ in range(_PLACEMENT_TRIES):
        at, angle = _candidate_position(background, rng, 0.05 if typical else 0.2), any_angle(rng)
        length = min(_draw_length(rng, typical), _room(at, angle, background.shape))
        length = max(length, MIN_LENGTH_PX, 5.5 * seeing_px)
        light_curve = tumbling(rng, length) if rng.random() < 0.15 else None
        streak = _crop(shapes.trail(at, angle, length, seeing_px, light_curve), background)
        visible = streak * (~masked(background) & (background > SKY // 2))
        # Most of it must show, and still be longer than a star is wide.
        shown = float(visible.sum()) / (seeing_px * math.sqrt(math.tau))
        if visible.sum() <= 0.7 * streak.sum() or shown <= 0.9 * min(length, 12):
            continue
        if (clutter := _clutter(background, visible)) <= max_clutter:
            faintest = max(MIN_SNR / float(np.linalg.norm(visible)), 0.9) * clutter
            peak = _draw_peak(rng, faintest, typical)
            if rng.random() < 0.3:
                # A real PSF has wings, which show on a bright streak.
                wings = shapes.trail(at, angle, length, 2.2 * seeing_px, light_curve)
                streak = streak + rng.uniform(0.01, 0.08) * _crop(wings, background)
            return _implant(background, peak * streak)
    return None


def add_satellite(background: Grey, rng: Generator, seeing_px: float, *, passing_by: bool = False) -> Grey:
    """A trail that leaves the frame at one end or both; `passing_by` keeps it clear of the candidate."""
    at, angle = _candidate_position(background, rng), any_angle(rng)
    if passing_by:
        at = shapes.step(at, angle + math.pi / 2, rng.uniform(20, 70))
    length = 4.0 * SIDE_PX
    if rng.random() < 0.15 and not passing_by:
        at = shapes.step(at, angle, length / 2 - rng.uniform(10, 70))
    sigma = seeing_px * (rng.uniform(1, 3) if rng.random() < 0.15 else rng.uniform(0.85, 1.1))
    peak = log_uniform(rng, 0.9, 3) if rng.random() < 0.55 else log_uniform(rng, 2, 80)
    if rng.random() < 0.05 and not passing_by:
        # The streak finder also fires on the halo of a glaring trail, well to one side of it.
        at = shapes.step(at, angle + math.pi / 2, rng.uniform(0, 85))
        sigma, peak = rng.uniform(1.5, 3.5), log_uniform(rng, 40, 600)
    light_curve = None
    if rng.random() < 0.5:
        light_curve = glinting(rng)
        peak *= 1.3
    return _implant(background, peak * _crop(shapes.trail(at, angle, length, sigma, light_curve), background))


def add_cosmic_ray(background: Grey, rng: Generator, *, passing_by: bool = False) -> Grey:
    at = shapes.anywhere(rng) if passing_by else _candidate_position(background, rng)
    track = cosmic_track(at, rng)
    return _implant(background, log_uniform(rng, 9, 70) * _crop(track, background))


def cosmic_track(at: Point, rng: Generator) -> Canvas:
    """A track that never met the optics: thinner than a star, jagged, and sometimes curved or broken."""
    length = log_uniform(rng, 7, 30) if rng.random() < 0.8 else log_uniform(rng, 30, 150)
    count = int(4 * length)
    heading = np.full(count, any_angle(rng))
    if rng.random() < 0.25:
        heading += np.cumsum(rng.normal(rng.normal(0, 0.012), log_uniform(rng, 0.01, 0.12), count))
    x, y = np.cumsum(np.cos(heading)) / 4, np.cumsum(np.sin(heading)) / 4
    charge = np.repeat(rng.lognormal(0, rng.uniform(0.15, 0.6), count // 4 + 1), 4)[:count] / 4
    for _ in range(rng.integers(1, 3) if rng.random() < 0.2 else 0):
        start = rng.integers(count)
        charge[start : start + rng.integers(4, 4 + count // 5)] = 0
    track = shapes.path(x - x.mean() + at[0], y - y.mean() + at[1], charge)
    # Charge diffuses by a fraction of a pixel.
    leak = 0.14 * rng.random() ** 2
    for axis in (0, 1):
        track = ndimage.convolve1d(track, [leak, 1 - 2 * leak, leak], axis)
    if rng.random() < 0.5:
        # The subtraction's kernel rings around anything sharper than the PSF.
        track = track - rng.uniform(0.1, 0.6) * ndimage.uniform_filter(track, int(rng.choice([3, 5])))
    return track


def _implant(background: Grey, sigmas: Canvas) -> Grey:
    return np.where(masked(background), background, to_grey(background - GREY_PER_SIGMA * sigmas))


def _crop(canvas: Canvas, like: Grey) -> Canvas:
    return canvas[: like.shape[0], : like.shape[1]]


def _candidate_position(image: Grey, rng: Generator, off_centre_share: float = 0.2) -> Point:
    """Choose where in the frame the candidate lies.

    It is half a full cutout from an uncropped side, or further off if only part of a trail was fitted.
    """
    if _is_stamp(image.shape):
        return shapes.near(rng, ((image.shape[1] - 1) / 2, (image.shape[0] - 1) / 2), min(image.shape) / 40)
    y, x = (CENTRE if rng.random() < 0.5 else side - 1 - CENTRE for side in image.shape)
    if rng.random() > off_centre_share:
        return shapes.near(rng, (x, y), 1.5)
    return shapes.step((x, y), any_angle(rng), rng.uniform(0, 40))


def _is_stamp(shape: tuple[int, ...]) -> bool:
    """Whether an image was cut small, as opposed to being a full cutout or one that an edge has cropped."""
    return shape[0] == shape[1] < SIDE_PX or min(shape) <= SIDE_PX // 2


def _draw_length(rng: Generator, typical: bool) -> float:
    if typical:
        # Real ones: 11, 31 and 49 px at the 5th, 50th and 95th percentiles, and none under 10.
        return 10 + rng.gamma(1.6, 12)
    return log_uniform(rng, MIN_LENGTH_PX, 60) if rng.random() < 0.8 else rng.uniform(50, MAX_LENGTH_PX)


def _draw_peak(rng: Generator, faintest: float, typical: bool) -> float:
    """Draw a streak's peak brightness, in sky sigmas."""
    if typical:
        # Real ones: 2.5, 6.5 and 29 at the same percentiles.
        return faintest + rng.lognormal(1.6, 0.95)
    if rng.random() < 0.04:
        return log_uniform(rng, 60, 600)
    return float(faintest * max(60 / faintest, 2) ** rng.random() ** 1.35)


def _room(at: Point, angle: float, shape: tuple[int, ...]) -> float:
    """The longest streak with both ends inside the full frame; one that leaves it is `long`."""
    length = MAX_LENGTH_PX
    for middle, side, share in zip(at, shape[::-1], (math.cos(angle), math.sin(angle)), strict=True):
        room = (
            min(middle, side - middle) if side == SIDE_PX or _is_stamp(shape) else max(middle, side - middle)
        )
        length = min(length, 2 * (room - 4) / max(abs(share), 1e-3))
    return length


def _clutter(background: Grey, streak: Canvas) -> float:
    """How many times noisier than plain sky the streak's surroundings are, on the scale of its width."""
    rows, columns = np.nonzero(streak > 0.3)
    patch = background[max(rows.min() - 8, 0) : rows.max() + 9, max(columns.min() - 8, 0) : columns.max() + 9]
    smoothed = ndimage.uniform_filter(patch.astype(np.float32), 4)
    return float(np.clip(smoothed.std() / (1.15 * GREY_PER_SIGMA / 4), 1, 4))


def tumbling(rng: Generator, length_px: float) -> LightCurve:
    period, phase, depth = max(length_px * rng.uniform(0.2, 1.5), 6), any_angle(rng), rng.uniform(0.1, 0.6)
    return lambda along: 1 + depth * np.sin(math.tau * along / period + phase)


def glinting(rng: Generator) -> LightCurve:
    """One of the ways in which a satellite's trail is uneven."""
    return (_flashing, gaps, gaps, _flaring)[int(rng.integers(4))](rng)


def _flashing(rng: Generator) -> LightCurve:
    """Beads or dashes, repeated across the frame."""
    period, phase = log_uniform(rng, 6, 60), any_angle(rng)
    level, floor = rng.uniform(-0.8, 0.6), max(rng.uniform(-0.4, 0.6), 0)
    return lambda along: floor + shapes.soft_edge(np.sin(math.tau * along / period + phase) - level, 0.25)


def gaps(rng: Generator) -> LightCurve:
    """Short breaks, where the pipeline subtracted or masked part of the trail."""
    places = rng.uniform(-2 * SIDE_PX, 2 * SIDE_PX, rng.integers(4, 28)).astype(np.float32)
    width, depth = rng.uniform(1, 4), rng.uniform(0.6, 1.1)
    return lambda along: 1 - depth * shapes.bell(along[:, None] - places, width).max(axis=1)


def _flaring(rng: Generator) -> LightCurve:
    """A glint on a trail that goes on, fainter, to either side."""
    place, width, height = rng.normal(0, 20), rng.uniform(6, 40), log_uniform(rng, 0.5, 5)
    return lambda along: 0.8 + height * shapes.bell(along - place, width)
