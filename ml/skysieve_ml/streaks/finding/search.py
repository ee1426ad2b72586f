"""From a frame's pixels to its streaks: each line that the filter finds is fitted, checked and kept once."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from skysieve_ml.contract import Unreadable
from skysieve_ml.imaging.planes import Pixels
from skysieve_ml.streaks import trails
from skysieve_ml.streaks.finding import checks, geometry, sky, stars, sweeps
from skysieve_ml.streaks.finding.checks import LONG, MIN_SNR, WIDEST, Pass
from skysieve_ml.streaks.trails import Floats, Trail

MAX_STREAKS = 2000
# What was recognised as stars, galaxies or cosmic rays, and what was only too bright to leave in.
STARS, OTHER_LIGHT = 1, 2

# A frame is binned until its seeing is under twice this, in pixels.
_FINEST_SEEING_PX = 2.4
# A first pass, at this much lower a resolution, finds trails that are far wider than the stars.
_COARSE = 3
# In its own widths. With a known seeing, a wide thing is a galaxy unless it is this long.
_SHORTEST_WIDE_TRAIL = 12
# So many streaks of one length and direction are trailed stars, if they outnumber the round ones.
_LEAST_TRAILED_STARS, _MANY_STARS = 6, 35
_STARS_FLUX_RANGE = 2.5


@dataclass(frozen=True)
class Search:
    # Brightest first, in the frame's own pixels and sky sigmas.
    streaks: list[Trail]
    seeing_px: float
    seeing_is_measured: bool
    # Where the search blanked `STARS` and `OTHER_LIGHT`, with one value for each `binning` pixels a side.
    blanked: NDArray[np.uint8]
    binning: int


def search(sigmas: Pixels, seeing_px: float, *, is_guess: bool) -> Search:
    """Search a flattened frame. Its stars outrank `seeing_px`, and a guess also admits other widths."""
    measured = stars.measure(sigmas)
    if measured.seeing_px:
        seeing_px, is_guess = measured.seeing_px, False
    # A guess that is too wide would bin the real streaks away, and the coarse pass covers wide ones.
    sought_px = min(seeing_px, 1.9 * _FINEST_SEEING_PX) if is_guess else seeing_px
    binning = max(int(sought_px / _FINEST_SEEING_PX), 1)
    fine = Pass(sky.binned(sigmas, binning), binning, sought_px / binning, has_stars=bool(measured.seeing_px))
    coarse = Pass(
        sky.binned(fine.sigmas, _COARSE), binning * _COARSE, fine.seeing_px, least_snr=1.2 * MIN_SNR
    )
    if not is_guess:
        coarse = coarse._replace(least_snr=3 * MIN_SNR, shortest=_SHORTEST_WIDE_TRAIL)
    wide, _ = _streaks(coarse, [], measured.round_sources)
    wide = [trail for trail in wide if trail.width_px > 0.7 * WIDEST * sought_px]
    narrow, blanked = _streaks(fine, wide, measured.round_sources)
    found = sorted(geometry.joined(wide + narrow, LONG * seeing_px), key=lambda trail: -trail.snr)
    return Search(found, seeing_px, bool(measured.seeing_px), blanked, binning)


def _streaks(at: Pass, known: list[Trail], round_sources: int) -> tuple[list[Trail], NDArray[np.uint8]]:
    """The streaks, and where the clutter lies."""
    guesses, noise_excess, crowding, cleared = sweeps.for_bright(at.sigmas, at.seeing_px)
    at = at._replace(sigmas=cleared, noise_excess=noise_excess, crowding=crowding)
    blanked = np.isnan(cleared).view(np.uint8)
    for trail in known:
        geometry.paint(cleared, geometry.rescaled(trail, 1 / at.binning), np.nan)
    found: list[Trail] = []
    _follow(at, guesses, found, blanked, round_sources)
    guesses, noise_excess, _, cleared = sweeps.for_faint(at.sigmas, at.seeing_px)
    for flags, before, after in zip(blanked, at.sigmas, cleared, strict=True):
        flags[np.isnan(after) & ~np.isnan(before)] = OTHER_LIGHT
    at = at._replace(sigmas=cleared, noise_excess=noise_excess)
    _follow(at, guesses, found, blanked, round_sources)
    _refuse_trailed_stars(found, round_sources)
    return found, blanked


def _follow(
    at: Pass, lines: Floats, found: list[Trail], blanked: NDArray[np.uint8], round_sources: int
) -> None:
    """Fit each line in turn, and add the streaks to `found`. What is recognised is blanked for the next."""
    guesses = lines[:, 1:].reshape(-1, 2, 2)
    waiting, middles = np.ones(len(guesses), bool), KDTree(guesses.mean(axis=1))
    lengths = np.hypot(*(guesses[:, 1] - guesses[:, 0]).T)
    for index, guess in enumerate(guesses):
        if not waiting[index] or not checks.is_worth_a_fit(at, guess):
            continue
        waiting[middles.query_ball_point(guess.mean(axis=0), 2 * at.seeing_px)] = False
        fitted, is_streak = _judged(at, guess)
        if not fitted:
            continue
        near = np.array(
            middles.query_ball_point(fitted.middle, fitted.length_px / 2 + 9 * fitted.width_px), int
        )
        on_it = near[geometry.lie_on(guesses[near], fitted)]
        # A fit that has wandered off its guess says nothing about the lines that it came to lie on.
        explains_it = index in on_it and fitted.width_px < WIDEST * at.seeing_px
        if is_streak:
            found.append(geometry.rescaled(fitted, at.binning))
            geometry.paint(at.sigmas, fitted, np.nan)
            if len(found) == 2 * _MANY_STARS:
                _refuse_trailed_stars(found, round_sources)
        elif checks.is_clutter(at, fitted) if explains_it else checks.is_galaxy(at, fitted):
            geometry.paint(at.sigmas, fitted, np.nan)
            geometry.paint(blanked, fitted, STARS)
        elif fitted.snr > 2 * MIN_SNR:
            # It may have spanned two streaks, each of which a shorter line will find.
            on_it = on_it[lengths[on_it] > 0.4 * fitted.length_px]
        if is_streak or explains_it:
            waiting[on_it] = False
        if len(found) > MAX_STREAKS:
            raise Unreadable(f"it has over the limit of {MAX_STREAKS:,} streaks; is it an image of the sky?")


def _judged(at: Pass, guess: Floats) -> tuple[Trail | None, bool]:
    """The fit that begins at a line, and whether it is a streak."""
    if not (fitted := _fit(at, guess)):
        return None, False
    if checks.is_streak(at, fitted):
        return fitted, True
    if fitted.length_px < 1.5 * math.dist(*guess) + 4 * at.seeing_px or checks.is_clutter(at, fitted):
        return fitted, False
    # It may have run on to another source that lies in line with this one.
    nearby = _fit_nearby(at, guess)
    return nearby, bool(nearby and checks.is_streak(at, nearby))


def _fit(at: Pass, guess: Floats) -> Trail | None:
    """One fit reaches only so far beyond its guess, so a long trail takes several."""
    trail = trails.fit(at.sigmas, ends := geometry.as_ends(guess), at.seeing_px)
    while trail and trail.length_px > max(2 * math.dist(*ends), LONG * at.seeing_px):
        ends, trail = trail.ends, trails.fit(at.sigmas, trail.ends, trail.width_px) or trail
    if not trail or not trail.length_px:  # a fit to a star can shrink to a point
        return None
    # A source on the line lifts the pixels' own signal-to-noise, but not that of the fitted model.
    model_snr = trail.flux / math.sqrt(1.5 * trail.length_px * trail.width_px)
    return replace(trail, snr=min(trail.snr, 1.1 * model_snr) / at.noise_excess)


def _fit_nearby(at: Pass, guess: Floats) -> Trail | None:
    margin = 0.4 * math.dist(*guess) + 5 * at.seeing_px
    left, top = corner = (guess.min(axis=0) - margin).clip(0).astype(int)
    right, bottom = (guess.max(axis=0) + margin).astype(int)
    trail = _fit(at._replace(sigmas=at.sigmas[top:bottom, left:right]), guess - corner)
    return trail and replace(trail, ends=geometry.as_ends(trail.ends + corner))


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
