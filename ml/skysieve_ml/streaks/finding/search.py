"""From a frame's pixels to its streaks: each line that the filter finds is fitted, checked and kept once."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from skysieve_ml.contract import Unreadable
from skysieve_ml.imaging.planes import Pixels
from skysieve_ml.streaks import trails
from skysieve_ml.streaks.finding import geometry, lines, sky, stars
from skysieve_ml.streaks.trails import Floats, Trail

MIN_SNR = 7.0
MAX_STREAKS = 2000

# A frame is binned until its seeing is under twice this, in pixels.
_FINEST_SEEING_PX = 2.4
# A first pass, at this much lower a resolution, finds trails that are far wider than the stars.
_COARSE = 3
# The shape of a streak, in seeings.
_SHORTEST, _WIDEST = 2.4, 3.0
# Stars seldom line up so evenly for more seeings than this.
_LONGEST_BLEND = 9
# In sigmas, by a measure that is rougher than the filter's.
_LEAST_LIT = 2.5
# A trail of this many seeings is a satellite's, or else too long for one cutout.
_LONG = 70
# So many streaks of one length and direction are trailed stars, if they outnumber the round ones.
_LEAST_TRAILED_STARS, _MANY_STARS = 6, 35
_STARS_FLUX_RANGE = 2.5


@dataclass(frozen=True)
class Search:
    # Brightest first, in the frame's own pixels and sky sigmas.
    streaks: list[Trail]
    seeing_px: float
    seeing_is_measured: bool


class _Pass(NamedTuple):
    """The frame at one resolution, with the seeing that is looked for in it."""

    sigmas: Pixels
    binning: int
    seeing_px: float
    has_stars: bool
    noise_excess: float = 1.0


def search(sigmas: Pixels, seeing_px: float, *, is_guess: bool) -> Search:
    """Search a flattened frame. Its stars outrank `seeing_px`, and a guess also admits other widths."""
    measured = stars.measure(sigmas)
    if measured.seeing_px:
        seeing_px, is_guess = measured.seeing_px, False
    # A guess that is too wide would bin the real streaks away, and the coarse pass covers wide ones.
    sought_px = min(seeing_px, 1.9 * _FINEST_SEEING_PX) if is_guess else seeing_px
    binning = max(int(sought_px / _FINEST_SEEING_PX), 1)
    fine = _Pass(sky.binned(sigmas, binning), binning, sought_px / binning, measured.seeing_px is not None)
    coarse = _Pass(sky.binned(fine.sigmas, _COARSE), binning * _COARSE, fine.seeing_px, False)
    wide = [
        trail
        for trail in _streaks(coarse, [], measured.round_sources, least_snr=2 * MIN_SNR)
        if trail.width_px > 0.7 * _WIDEST * sought_px
        and trail.length_px > (3 if is_guess else 12) * trail.width_px
    ]
    found = geometry.joined(wide + _streaks(fine, wide, measured.round_sources, MIN_SNR), _LONG * seeing_px)
    return Search(sorted(found, key=lambda trail: -trail.snr), seeing_px, bool(measured.seeing_px))


def _streaks(at: _Pass, known: list[Trail], round_sources: int, least_snr: float) -> list[Trail]:
    """Each streak is blanked once it is found, so that its light cannot lift a line that crosses it."""
    filtered = lines.find_lines(at.sigmas, at.seeing_px)
    at, guesses = at._replace(sigmas=filtered.starless, noise_excess=filtered.noise_excess), filtered.lines
    waiting = np.ones(len(guesses), bool)
    for trail in known:
        waiting &= ~geometry.lie_on(guesses, trail := geometry.rescaled(trail, 1 / at.binning))
        geometry.paint(at.sigmas, trail, np.nan)
    found: list[Trail] = []
    for index, guess in enumerate(guesses):
        if not waiting[index] or not _is_still_lit(at, guess):
            continue
        waiting &= np.hypot(*(guesses.mean(axis=1) - guess.mean(axis=0)).T) > 2 * at.seeing_px
        fitted = _fit(at, guess)
        is_streak = _is_streak(at, fitted, least_snr)
        # The fit may have run on to another source that lies in line with this one.
        if fitted and not is_streak and fitted.length_px > 1.5 * math.dist(*guess) + 4 * at.seeing_px:
            fitted = _fit_nearby(at, guess)
            is_streak = _is_streak(at, fitted, least_snr)
        if not fitted:
            continue
        on_it = geometry.lie_on(guesses, fitted)
        # A fit that has wandered off its guess says nothing about the lines that it came to lie on.
        if is_streak or (on_it[index] and fitted.width_px < _WIDEST * at.seeing_px):
            waiting &= ~on_it
        if is_streak:
            geometry.paint(at.sigmas, fitted, np.nan)
            found.append(geometry.rescaled(fitted, at.binning))
            if len(found) == 10 * _LEAST_TRAILED_STARS:
                _refuse_trailed_stars(found, round_sources)
        if len(found) > MAX_STREAKS:
            raise Unreadable(
                f"it has over the limit of {MAX_STREAKS:,} streaks, so something is wrong with it"
            )
    _refuse_trailed_stars(found, round_sources)
    return found


def _is_still_lit(at: _Pass, guess: Floats) -> bool:
    """Whether a line stands out without the stars and the streaks that have been blanked. It spares a fit."""
    spine = _profile(at, guess, at.seeing_px)
    return bool(spine.mean() * math.sqrt(len(spine) * at.seeing_px**2 / 3) > _LEAST_LIT)


def _fit(at: _Pass, guess: Floats) -> Trail | None:
    """One fit reaches only so far beyond its guess, so a long trail takes several."""
    trail = trails.fit(at.sigmas, ends := geometry.as_ends(guess), at.seeing_px)
    while trail and trail.length_px > max(2 * math.dist(*ends), _LONG * at.seeing_px):
        ends, trail = trail.ends, trails.fit(at.sigmas, trail.ends, trail.width_px) or trail
    if not trail:
        return None
    # A source on the line lifts the pixels' own signal-to-noise, but not that of the fitted model.
    model_snr = trail.flux / math.sqrt(1.5 * trail.length_px * trail.width_px)
    return replace(trail, snr=min(trail.snr, 1.1 * model_snr) / at.noise_excess)


def _fit_nearby(at: _Pass, guess: Floats) -> Trail | None:
    margin = 0.4 * math.dist(*guess) + 5 * at.seeing_px
    left, top = corner = (guess.min(axis=0) - margin).clip(0).astype(int)
    right, bottom = (guess.max(axis=0) + margin).astype(int)
    trail = _fit(at._replace(sigmas=at.sigmas[top:bottom, left:right]), guess - corner)
    return trail and replace(trail, ends=geometry.as_ends(trail.ends + corner))


def _is_streak(at: _Pass, trail: Trail | None, least_snr: float) -> bool:
    """Whether it has a streak's shape and is lit all along, as a row of stars is not."""
    if not trail or trail.snr < least_snr:
        return False
    # Whatever comes through the telescope is as wide as a star, and a cosmic ray is far thinner.
    if not min(0.5 * at.seeing_px, 1.2) < trail.width_px < _WIDEST * at.seeing_px:
        return False
    if trail.length_px < _SHORTEST * max(at.seeing_px, 0.9 * trail.width_px):
        return False
    profile = _profile(at, np.array(trail.ends), trail.width_px)
    level, noise = np.median(profile), 0.9 * at.noise_excess / at.seeing_px
    if level < 0.4 * trail.flux / trail.length_px / trail.width_px:
        return False
    if trail.length_px > _LONG * at.seeing_px:
        return True
    if at.has_stars and not _is_unlike_stars(at, trail):
        return False
    return bool(np.mean(profile < 0.5 * level - 1.7 * noise) < 0.15)


def _is_unlike_stars(at: _Pass, trail: Trail) -> bool:
    """Whether a short trail fits its pixels better than a few stars along it do, which blend into one."""
    if trail.length_px > _LONGEST_BLEND * at.seeing_px:
        return True
    ends = np.array(trail.ends)
    left, top = (ends.min(axis=0) - 1.5 * at.seeing_px).clip(0).astype(int)
    right, bottom = (ends.max(axis=0) + 1.5 * at.seeing_px + 1).astype(int)
    y, x = np.nonzero(np.isfinite(patch := at.sigmas[top:bottom, left:right]))
    values, x, y = patch[y, x].astype(float), (x + left).astype(float), (y + top).astype(float)
    along, across = geometry.offsets(np.stack([x, y], axis=-1), trail.ends)
    near = np.abs(across) < 1.5 * at.seeing_px
    if near.sum() < 10:
        return False
    as_trail = trails.model(x[near], y[near], trail.ends, trail.width_px)
    return stars.fits_better_than_stars(as_trail, along[near], across[near], values[near], at.seeing_px)


def _profile(at: _Pass, ends: Floats, width_px: float) -> Floats:
    """The brightness along a trail's spine, between its ends' slopes, averaged over one square seeing."""
    (first, last), length_px = ends, math.dist(*ends)
    direction = (last - first) / length_px
    along = np.arange(0.4 * at.seeing_px, length_px - 0.3 * at.seeing_px, at.seeing_px / 3)
    across = width_px * np.linspace(-0.6, 0.6, 5)
    places = first + along[:, None, None] * direction + across[:, None] * direction[::-1] * [-1, 1]
    values = ndimage.map_coordinates(at.sigmas, [places[..., 1], places[..., 0]], order=1, mode="nearest")
    spine = values.mean(axis=1)
    spine = spine[np.isfinite(spine)]
    return np.convolve(spine, np.ones(2) / 2, "valid") if len(spine) > 1 else np.zeros(1)


def _refuse_trailed_stars(found: list[Trail], round_sources: int) -> None:
    """Trailed stars share one length and direction. Unlike an object's flashes, they differ in brightness."""
    whole = [trail for trail in found if all(trail.ends_seen)]
    if len(whole) < _LEAST_TRAILED_STARS:
        return
    runs = np.array([complex(*np.subtract(*trail.ends)) for trail in whole])
    # Squaring a run makes it the same whichever end comes first.
    alike = np.abs(runs[:, None] ** 2 - runs**2) < 0.2 * np.abs(runs) ** 2
    commonest = alike.sum(axis=0).argmax()
    fluxes = np.array([trail.flux for trail in whole])[alike[:, commonest]]
    faint, bright = np.quantile(fluxes, [0.1, 0.9])
    are_most = len(fluxes) >= max(_LEAST_TRAILED_STARS, 0.6 * len(whole), min(round_sources, _MANY_STARS))
    if are_most and (bright > _STARS_FLUX_RANGE * faint or len(fluxes) >= _MANY_STARS):
        raise Unreadable(
            f"it is a bad exposure: its stars are trailed by {abs(runs[commonest]):.0f} px, "
            "and each would pass for an asteroid"
        )
