"""Measuring a streak by fitting a trailed Gaussian PSF to its pixels (Veres et al. 2012, equation 3).

A least-squares fit alone stops short on a faint streak, or at a star. So each fit starts from a search along
the whole line for the stretch that stands out most, and the two take turns until they agree.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special

Floats = NDArray[np.float64]
# A place in an image as (x, y), which are the column and the row. A pixel's centre is a whole number.
Point = tuple[float, float]

FWHM_PER_SIGMA = 2.3548
_ROUNDS = 3
# In the search, no step along the line counts for more than this many sigmas, so that a star cannot
# outweigh a faint streak, nor a streak's bright part its faint part.
_STEP_CAP = 4.0
# A pixel further from the model than this many sigmas, plus this share of the model, loses weight.
_OUTLIER, _MODEL_ERROR = 3.0, 0.1
_MIN_PIXELS = 20


@dataclass(frozen=True)
class Trail:
    ends: tuple[Point, Point]
    # The standard errors of each end, along the trail and across it.
    along_errors_px: tuple[float, float]
    across_errors_px: tuple[float, float]
    # Whether each end shows. One that does not is where the trail meets a mask or the image's edge.
    ends_seen: tuple[bool, bool]
    # The sum of the trail's pixels and its error, in sky sigmas.
    flux: float
    flux_error: float
    # The full width at half maximum, across the trail.
    width_px: float
    # The signal-to-noise through a matched filter.
    snr: float
    # The mean squared residual on the trail, which is about 1 for a good fit to a faint streak.
    chi2: float

    @property
    def length_px(self) -> float:
        return math.dist(*self.ends)

    @property
    def peak(self) -> float:
        """The brightness along the trail's axis, in sky sigmas."""
        return self.flux / (max(self.length_px, 1) * self.width_px / FWHM_PER_SIGMA * math.sqrt(math.tau))

    @property
    def middle(self) -> Point:
        (x1, y1), (x2, y2) = self.ends
        return (x1 + x2) / 2, (y1 + y2) / 2


def fit(
    sigmas: NDArray[np.floating],
    ends: tuple[Point, Point] | None = None,
    seeing_px: float = 2.5,
    *,
    ceiling: float = math.inf,
) -> Trail | None:
    """Fit the streak that overlaps `ends`, or else the one through the middle of the image.

    `sigmas` is brightness above the sky in sky sigmas, with NaN where it is masked. Only a strip along the
    line is read, so it may be a whole frame. `seeing_px` is a first guess at the full width at half maximum,
    and a pixel at `ceiling` or above is saturated. The ends come back in the order of the guess. The result
    is None where the fit finds no light.
    """
    sigma = seeing_px / FWHM_PER_SIGMA
    guess = _through_middle(sigmas, sigma) if ends is None else np.array(ends, float)
    trail, start = None, guess
    for _ in range(_ROUNDS):
        last_start, start = start, _best_stretch(sigmas, guess, sigma)
        # A fit reads only so far beyond its start, so an end that seems hidden may have been out of reach.
        settled = guess if trail and all(trail.ends_seen) else last_start
        if trail and np.abs(start - settled).max() < 2 * sigma + 1:
            break
        if (better := _least_squares(sigmas, start, sigma, ceiling)) is None:
            break
        trail, guess, sigma = better, np.array(better.ends), better.width_px / FWHM_PER_SIGMA
    return trail


def model(x: Floats, y: Floats, ends: tuple[Point, Point], width_px: float) -> Floats:
    """The brightness at some places of a trail whose flux is 1."""
    sigma = width_px / FWHM_PER_SIGMA
    along, across, length = _coordinates(x, y, np.array(ends, float))
    shape: Floats = _bell(across, sigma) * (
        special.ndtr(along / sigma) - special.ndtr((along - length) / sigma)
    )
    return shape / (length * sigma * math.sqrt(math.tau))


def _bell(offset: Floats, sigma: float) -> Floats:
    return np.exp(-0.5 * (offset / sigma) ** 2)


def _direction(ends: Floats) -> tuple[Floats, float]:
    step = ends[1] - ends[0]
    length = math.hypot(*step)
    return (step / length, length) if length > 1e-6 else (np.array([1.0, 0.0]), 1e-6)


def _coordinates(x: Floats, y: Floats, ends: Floats) -> tuple[Floats, Floats, float]:
    """Distances along the trail from its first end, distances across it, and its length."""
    (cos, sin), length = _direction(ends)
    x, y = x - ends[0, 0], y - ends[0, 1]
    return x * cos + y * sin, y * cos - x * sin, length


def _strip(
    sigmas: NDArray[np.floating], ends: Floats, beyond_px: float, half_width_px: float
) -> tuple[Floats, Floats, Floats]:
    """The places and values of the unmasked pixels near a line."""
    direction, _ = _direction(ends)
    steep = abs(direction[1]) > abs(direction[0])
    image, line, (run, rise) = (
        (sigmas.T, ends[:, ::-1], direction[::-1]) if steep else (sigmas, ends, direction)
    )
    margin = beyond_px * abs(run)
    first, last = max(line[:, 0].min() - margin, 0), min(line[:, 0].max() + margin, image.shape[1] - 1)
    reach = math.ceil(half_width_px / abs(run))
    columns = np.arange(math.floor(first), math.ceil(last) + 1)[:, None]
    rows = np.rint(line[0, 1] + (columns - line[0, 0]) * rise / run).astype(int) + np.arange(
        -reach, reach + 1
    )
    inside = (rows >= 0) & (rows < image.shape[0])
    rows, columns = rows[inside], np.broadcast_to(columns, inside.shape)[inside]
    values = image[rows, columns].astype(float)
    good = np.isfinite(values)
    x, y = (rows, columns) if steep else (columns, rows)
    return x[good].astype(float), y[good].astype(float), values[good]


def _through_middle(sigmas: NDArray[np.floating], sigma: float) -> Floats:
    """A short piece of the line near the image's middle along which there is most light."""
    height, width = sigmas.shape
    middle, radius = np.array([width - 1, height - 1]) / 2, min(max(height, width) / 2, 40 * sigma)
    angles = np.linspace(0, math.pi, 120, endpoint=False)
    direction = np.stack([np.cos(angles), np.sin(angles)], -1)[:, None, None]
    normal = direction[..., ::-1] * [-1, 1]
    offsets, steps = sigma * np.arange(-4, 5)[:, None, None], np.arange(-radius, radius, 0.7 * sigma)
    places = middle + offsets * normal + steps[:, None] * direction
    x, y = np.moveaxis(np.rint(places).astype(int), -1, 0)
    values = np.nan_to_num(sigmas[y.clip(0, height - 1), x.clip(0, width - 1)]).clip(-_STEP_CAP, _STEP_CAP)
    windows = np.abs(steps)[:, None] <= radius * np.array([0.15, 0.3, 0.6, 1])
    light = values @ windows / np.sqrt(np.maximum(windows.sum(0), 1))
    angle, offset, _ = np.unravel_index(light.argmax(), light.shape)
    centre = middle + offsets[offset, 0] * normal[angle, 0, 0]
    piece: Floats = centre + np.array([[-4.0], [4.0]]) * sigma * direction[angle, 0, 0]
    return piece


def _best_stretch(sigmas: NDArray[np.floating], ends: Floats, sigma: float) -> Floats:
    """The stretch of the line, overlapping `ends`, that has the highest signal-to-noise."""
    direction, length = _direction(ends)
    beyond = 2 * length + 50 * sigma
    x, y, values = _strip(sigmas, ends, beyond, 7 * sigma)
    if len(values) < _MIN_PIXELS:
        return ends
    along, across, _ = _coordinates(x, y, ends)
    step = max(1.5 * sigma, 1.0, length / 200)
    bins = ((along - along.min()) / step).astype(int)
    # Taking the flanks from the core removes whatever is wider than a streak, such as a glow.
    flank = np.abs(across) > 3.5 * sigma
    flanks = np.bincount(bins, flank * values.clip(-3, 3)), np.bincount(bins, flank)
    light, count = (np.convolve(each, np.ones(7))[3:-3] for each in flanks)
    bell = _bell(across, sigma)
    values = values - (light / np.maximum(count, 1))[bins]
    signal, weight = (np.bincount(bins, bell * each).astype(float) for each in (values, bell))
    # A step counts for less where its pixels do not have a streak's profile, as on a star's residuals.
    peaks = (signal.clip(0) / np.maximum(weight, 1e-9))[bins]
    on_guess = peaks[(along > 0) & (along < length)]
    allowed = 2 + (0.3 * np.median(on_guess) if len(on_guess) else 0) ** 2
    misfit = np.bincount(bins, (values - bell * peaks) ** 2 * (bell < 0.2)) / np.maximum(np.bincount(bins), 1)
    clutter = np.maximum(misfit / allowed, 1)
    signal, weight = signal / clutter**2, weight / clutter
    signal = signal.clip(-_STEP_CAP * np.sqrt(weight), _STEP_CAP * np.sqrt(weight))
    edges = along.min() + step * np.arange(len(weight) + 1)
    signals, weights = (np.concatenate([[0], each.cumsum()]) for each in (signal, weight))
    first, last = np.flatnonzero(edges < 0.75 * length), np.flatnonzero(edges > 0.25 * length)
    if not (len(first) and len(last)):
        return ends
    spread = weights[last] - weights[first, None]
    snr = np.where(
        spread > 1, (signals[last] - signals[first, None]) / np.sqrt(np.maximum(spread, 1)), -np.inf
    )
    start, stop = np.unravel_index(snr.argmax(), snr.shape)
    if snr[start, stop] <= 0:
        return ends
    stretch: Floats = ends[0] + np.array([[edges[first[start]]], [edges[last[stop]]]]) * direction
    return stretch


class _Problem:
    """The pixels near a trail, in coordinates along and across a first guess at it.

    The parameters are each end's place along and across, the peak, the log of sigma, and the sky.
    """

    def __init__(self, along: Floats, across: Floats, values: Floats, ceiling: float) -> None:
        self.along, self.across, self.values = along, across, values
        self.saturated = values >= ceiling
        self.weights = np.ones(len(values))
        self._last: tuple[bytes, Floats, Floats] | None = None

    def evaluate(self, parameters: Floats) -> tuple[Floats, Floats]:
        """The model's excess over the pixels, and its derivatives by each parameter."""
        if self._last is None or self._last[0] != parameters.tobytes():
            u1, v1, u2, v2, peak, log_sigma, sky = parameters.clip(-1e9, 1e9)
            sigma = math.exp(min(max(log_sigma, -2), 5))
            length = max(u2 - u1, 0.1)
            share, shrink = (self.along - u1) / length, length / math.hypot(length, v2 - v1)
            v = (self.across - v1 - share * (v2 - v1)) * shrink / sigma
            a, b = (self.along - u1) / sigma, (self.along - u2) / sigma
            bell = np.exp(-0.5 * v * v)
            shape = bell * (special.ndtr(a) - special.ndtr(b))
            at_a, at_b = (peak / math.sqrt(math.tau) * bell * np.exp(-0.5 * end * end) for end in (a, b))
            sideways = peak * shape * v / sigma
            by_width = peak * shape * v * v - a * at_a + b * at_b
            by_ends = [-at_a / sigma, sideways * (1 - share), at_b / sigma, sideways * share]
            slopes = np.array([*by_ends, shape, by_width, np.ones(len(v))])
            excess = peak * shape + sky - self.values
            # A saturated pixel says only that the model must reach the ceiling.
            counts = ~(self.saturated & (excess > 0))
            self._last = parameters.tobytes(), excess * counts, slopes * counts
        return self._last[1:]

    def solve(self, start: Floats) -> Floats:
        found: Floats = optimize.leastsq(
            lambda parameters: self.evaluate(parameters)[0] * self.weights,
            start,
            Dfun=lambda parameters: self.evaluate(parameters)[1] * self.weights,
            col_deriv=True,
            full_output=True,
            ftol=1e-4,
            maxfev=25,
            factor=1,
        )[0]
        return found

    def discount_outliers(self, parameters: Floats) -> None:
        excess, slopes = self.evaluate(parameters)
        allowed = _OUTLIER + _MODEL_ERROR * abs(parameters[4]) * np.sqrt(np.abs(slopes[4]))
        self.weights = np.minimum(allowed / np.maximum(np.abs(excess), 1e-9), 1)


def _least_squares(sigmas: NDArray[np.floating], ends: Floats, sigma: float, ceiling: float) -> Trail | None:
    x, y, values = _strip(sigmas, ends, 7 * sigma + 2, 5 * sigma + 1)
    along, across, length = _coordinates(x, y, ends)
    core = (np.abs(across) < max(sigma, 0.7)) & (along > 0) & (along < length)
    if len(values) < _MIN_PIXELS or not core.any():
        return None
    problem = _Problem(along, across, values, ceiling)
    found = np.array([0, 0, length, 0, max(1.15 * np.median(values[core]), 0.3), math.log(sigma), 0])
    for _ in range(2):
        problem.discount_outliers(found)
        # On noise, the solver's own covariance can overflow. It is not used.
        with np.errstate(over="ignore", invalid="ignore"):
            found = problem.solve(found)
    u1, v1, u2, v2, peak, log_sigma, _ = found
    if not np.isfinite(found).all() or peak <= 0 or u2 - u1 < 0.1 or abs(log_sigma - math.log(sigma)) > 1.8:
        return None
    sigma = math.exp(log_sigma)
    # Nothing holds an end that is hidden, so it is put at the last of the trail that shows.
    shown = along[np.abs(across - np.interp(along, [u1, u2], [v1, v2])) < max(sigma, 0.7)]
    if not len(lit := shown[(shown > u1) & (shown < u2)]):
        return None
    seen = [bool(np.any(np.abs(shown - end) < 0.5 * sigma + 0.8)) for end in (u1 - sigma - 1, u2 + sigma + 1)]
    places = np.array([u1 if seen[0] else lit.min(), u2 if seen[1] else lit.max()])
    direction, _ = _direction(ends)
    offsets = np.interp(places, [u1, u2], [v1, v2])
    first, second = ends[0] + places[:, None] * direction + offsets[:, None] * direction[::-1] * [-1, 1]

    excess, slopes = problem.evaluate(found)
    shape = (
        _bell(across - np.interp(along, [u1, u2], [v1, v2]), sigma)
        * (along > u1 - sigma)
        * (along < u2 + sigma)
    )
    chi2 = float(np.average((excess * problem.weights) ** 2, weights=np.sqrt(shape) + 1e-12))
    weighted = slopes * problem.weights
    covariance = np.linalg.inv(weighted @ weighted.T + 1e-4 * np.eye(7)) * max(chi2, 1)
    errors = np.sqrt(np.abs(covariance.diagonal()))
    flux = peak * sigma * math.sqrt(math.tau) * math.dist(first, second)
    by_flux = np.array([0, 0, 0, 0, flux / peak, flux, 0])
    return Trail(
        ends=((float(first[0]), float(first[1])), (float(second[0]), float(second[1]))),
        along_errors_px=(float(errors[0]), float(errors[2])),
        across_errors_px=(float(errors[1]), float(errors[3])),
        ends_seen=(seen[0], seen[1]),
        flux=float(flux),
        flux_error=math.sqrt(abs(by_flux @ covariance @ by_flux)),
        width_px=sigma * FWHM_PER_SIGMA,
        snr=float(shape @ (values - found[6]) / max(np.linalg.norm(shape), 1e-9)),
        chi2=chi2,
    )
