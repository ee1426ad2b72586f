"""Joining a night's streaks into tracks.

A streak gives a place and a velocity, though not its sign. Streaks are joined when one smoothly curving path
explains them much better than chance does, given how crowded that part of the night's sky is. That evidence
is a log of odds, so one threshold serves a sparse night and a crowded one, and short gaps and long.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from skysieve_ml.tracks import sky
from skysieve_ml.tracks.sky import DAY_S, Floats, Indices, Streaks

MAX_GAP_DAYS = 0.5
MAX_ARC = math.radians(50)
# How fast a path bends, as a share of its rate in a day. The observer's ride on the Earth causes most of it.
_BENDING = 0.6
# Along the path an object also speeds up as it nears, by about this many times its rate in radians.
_NEARING = 2.5
# Most objects bend less than that and a few much more: these are the factors, and how common each is.
_BENDS, _BEND_SHARES = np.array([0.4, 1.3, 5.0]), np.array([0.6, 0.36, 0.04])
# The share of streaks that are measured much too short.
_SHORT_SHARE = 0.03
# Chance candidates are counted within this distance, and their velocities fill this many times rate squared.
_CROWD_RADIUS, _VELOCITY_SPREAD = math.radians(4), 6.0
# The evidence that starts a track. Adding to one takes more, since a wrong member spoils its orbit.
_TO_START, _TO_ADD = 2.0, 3.5
# A track of three or more needs this much more than a pair.
_FOR_THREE = 3.5
_MIN_CROWD = 20
_BLOCK = 256
# A ZTF exposure has about 30 rejected candidates in a square degree.
_REJECTED_A_STERADIAN = 1e5
_MOST_SEARCHED = math.radians(0.1)

# Two streaks, by their indices.
Pair = tuple[int, int]


def link(
    streaks: Streaks, together: Sequence[Indices] = (), identities: NDArray[np.int64] | None = None
) -> Indices:
    """The track of each streak, as the index of one of its members. A lone streak is its own.

    Each group in `together` stays whole, and may grow. Two streaks whose `identities` are different and not
    zero are never in one track.
    """
    track_of = np.arange(len(streaks))
    if len(streaks) < 2:
        return track_of
    night = _Night(streaks, np.zeros(len(streaks), np.int64) if identities is None else identities)
    members = {index: [index] for index in range(len(streaks))}
    evidence = dict.fromkeys(members, 0.0)
    given: set[int] = set()

    def join(first: int, second: int, score: float) -> None:
        members[first] += members.pop(second)
        track_of[members[first]], evidence[first] = first, score

    for group in together:
        first, *others = dict.fromkeys(track_of[group].tolist())
        for other in others:
            join(first, other, 0.0)
        evidence[first] = night.evidence(members[first])
        given.update(group.tolist() if others else [])
    refused = set()
    for pair in night.likely_pairs():
        first, second = sorted(track_of[list(pair)].tolist())
        state = first, second, len(members[first]), len(members[second])
        if first == second or state in refused:
            continue
        both = members[first] + members[second]
        score = night.evidence(both) if night.may_be_one(both) else -math.inf
        needed = _TO_START if len(both) == 2 else max(_TO_ADD, math.log(night.crowd[first]) - _FOR_THREE)
        if score - evidence[first] - evidence[second] > needed:
            join(first, second, score)
        else:
            refused.add(state)
    for first, joined in members.items():
        # Among n candidates, chance gives evidence of ln(n) about once. A pair may be that one; a longer
        # track, which a scanner will trust, may not.
        needed = math.log(max(night.crowd[first], _MIN_CROWD)) + _FOR_THREE * (len(joined) > 2)
        if len(joined) > 1 and evidence[first] < needed and given.isdisjoint(joined):
            track_of[joined] = joined
    return track_of


class _Night:
    def __init__(self, streaks: Streaks, identities: NDArray[np.int64]) -> None:
        self.streaks, self.identities = streaks, identities
        self.middles, self.rates = sky.middles(streaks), np.maximum(sky.rates(streaks), 1e-9)
        self.exposures = sky.exposures(streaks)[1]
        times = np.sort(streaks["mjd"])
        within = np.searchsorted(times, streaks["mjd"] + np.array([[-MAX_GAP_DAYS], [MAX_GAP_DAYS]]))
        self.crowd = within[1] - within[0]
        # Nights are set far apart on a fourth axis, so that each is counted alone.
        starts = times[np.diff(times, prepend=-np.inf) > MAX_GAP_DAYS]
        places = np.column_stack([self.middles, np.searchsorted(starts, streaks["mjd"], "right")])
        near = KDTree(places).query_ball_point(places, _CROWD_RADIUS, return_length=True)
        # The log of the density of chance candidates, in place and velocity.
        self.chance = np.log(near / (math.pi * _CROWD_RADIUS**2 * _VELOCITY_SPREAD * self.rates**2))

    def may_be_one(self, members: list[int]) -> bool:
        distinct = len(set(self.exposures[members].tolist())) == len(members)
        return distinct and len(set(self.identities[members].tolist()) - {0}) <= 1

    def evidence(self, members: list[int]) -> float:
        chance = self.chance[members]
        return Path(self.streaks[members]).log_likelihood - float(chance.sum() - chance.mean())

    def likely_pairs(self) -> list[Pair]:
        """The pairs that are worth a fit, the likeliest first."""
        first, second, score = (np.concatenate(column) for column in zip(*self._scored_pairs(), strict=True))
        order = np.argsort(-score, kind="stable")
        return list(zip(first[order].tolist(), second[order].tolist(), strict=True))

    def _scored_pairs(self) -> Iterator[tuple[Indices, Indices, Floats]]:
        order = np.argsort(self.streaks["mjd"], kind="stable")
        times, rates = self.streaks["mjd"][order], self.rates[order]
        places = self.middles[order]
        poles = sky.unit(np.cross(places, sky.spans(self.streaks)[order]))
        for start in range(0, len(order), _BLOCK):
            block = slice(start, start + _BLOCK)
            later = slice(start, np.searchsorted(times, times[block][-1] + MAX_GAP_DAYS))
            # Two streaks of one object lie near one great circle, and about as far apart as its rate allows.
            reach = np.minimum(4 * rates[block] * (times[later][-1] - times[block]), MAX_ARC)
            near = places[block] @ places[later].T > np.cos(reach)[:, None]
            i, j = (each + start for each in np.nonzero(near & (np.abs(poles[block] @ poles[later].T) > 0.8)))
            apart = times[j] - times[i]
            keep = (self.exposures[order[j]] > self.exposures[order[i]]) & (apart < MAX_GAP_DAYS)
            # An artefact that stays in one place has no direction of motion to compare with its streak's.
            keep &= sky.norm(places[j] - places[i]) > 0.2 * rates[i] * apart
            i, j = order[i[keep]], order[j[keep]]
            score = self._pair_evidence(i, j)
            yield i[score > 1], j[score > 1], score[score > 1]

    def _pair_evidence(self, i: Indices, j: Indices) -> Floats:
        """The evidence for many pairs at once, from how each streak differs from their mean motion."""
        days = self.streaks["mjd"][j] - self.streaks["mjd"][i]
        rate = np.maximum(sky.separation(self.middles[i], self.middles[j]) / days, 1e-9)
        pole = sky.unit(np.cross(self.middles[i], self.middles[j]))
        misses, variances = [], []
        for index in (i, j):
            ends = self.streaks[index]
            velocity = sky.spans(ends) / ends["days"][:, None]
            along = sky.dot(velocity, np.cross(pole, self.middles[index]))
            misses.append(np.array([np.abs(along) - rate, np.sign(along) * sky.dot(velocity, pole)]))
            variances.append(2 * (np.array([ends["along_error"], ends["across_error"]]) / ends["days"]) ** 2)
        # Bending changes the two velocities in opposite senses.
        bend = 1.3 * np.array(_bending(rate)) * rate * days / 2
        same, opposite = (misses[0] + misses[1]) / 2, (misses[1] - misses[0]) / 2
        # The noise is taken as twice its true variance, so that this first pass loses no pair.
        noise = (variances[0] + variances[1]) / 2
        fits = _log_normal(same, noise + (bend * days) ** 2 * 4 + (0.003 * rate) ** 2)
        fits += _log_normal(opposite, noise + bend**2) - math.log(2)
        short = _log_normal(np.maximum(*misses)[0], 2 * noise[0] + bend[0] ** 2) + np.log(_SHORT_SHARE / rate)
        along_fits = np.logaddexp(fits[0], short)
        return np.asarray(along_fits + fits[1] - 2 * np.log(days) - (self.chance[i] + self.chance[j]) / 2)


def _bending(rate: Floats) -> tuple[Floats, Floats]:
    """The usual change in velocity in a day, as a share of the rate, along the path and across it."""
    return np.hypot(_BENDING, _NEARING * rate), np.full_like(rate, _BENDING)


def _log_normal(miss: Floats, variance: Floats) -> Floats:
    return np.asarray(-0.5 * (miss**2 / variance + np.log(math.tau * variance)))


class _Fit(NamedTuple):
    log_likelihood: float
    # The polynomials along the great circle and across it, and the covariance of each.
    terms: Floats
    covariance: Floats


class Path:
    """A smooth path through two or more streaks: a polynomial in time, along a great circle and across it."""

    _POWERS = np.arange(6)

    def __init__(self, streaks: Streaks) -> None:
        streaks = streaks[np.argsort(streaks["mjd"], kind="stable")]
        places, count = sky.middles(streaks), len(streaks)
        centre = sky.unit(places[0] + places[-1])
        self.axes = np.array([centre, forward := sky.unit(places[-1] - places[0]), np.cross(centre, forward)])
        self.mjd = float(streaks["mjd"][0] + streaks["mjd"][-1]) / 2
        days = max(float(np.ptp(streaks["mjd"])), 1 / DAY_S)
        self.rate = max(float(sky.separation(places[0], places[-1])) / days, 1e-9)
        self._unit_days = days / 2
        # Each further derivative is smaller than the last by the pace of the Earth's turning, or of the pass.
        pace = math.hypot(math.tau, 3 * self.rate) * self._unit_days
        terms = np.array([1 / 2, pace / 6, pace**2 / 24, pace**3 / 120]) * self.rate * self._unit_days**2
        spreads = _BENDS[:, None, None] * np.array(_bending(np.array(self.rate)))[:, None] * terms
        self._priors = np.concatenate([np.zeros((len(_BENDS), 2, 2)), spreads**-2.0], -1)

        values, errors = self._measured(streaks)
        design = self._design(streaks)
        self._best = self._fit(design, values, errors)
        # A streak that is far too short says little about the rate, and its middle is out of place.
        expected = np.maximum(self.rate * streaks["days"], design[count:] @ self._best.terms[0])
        deficit = expected - values[0, count:]
        short = deficit > np.maximum(4 * errors[0, count:], 0.1 * values[0, count:])
        if short.any() and not short.all():
            errors[0] = np.hypot(errors[0], np.concatenate([short * deficit / 2, short * deficit]))
            other = self._fit(design, values, errors)
            rarity = math.log(_SHORT_SHARE) * np.count_nonzero(short & ~streaks["partial"])
            if other.log_likelihood + rarity > self._best.log_likelihood:
                self._best = other._replace(log_likelihood=float(other.log_likelihood + rarity))
        self.log_likelihood: float = self._best.log_likelihood

    def _measured(self, streaks: Streaks) -> tuple[Floats, Floats]:
        """Along and across, the middles and then the spans of some streaks, and their errors."""
        x, y, z = np.moveaxis(streaks["ends"] @ self.axes.T, -1, 0)
        ends = np.array([np.arctan2(y, x), np.arcsin(z)])
        spans = ends[..., 1] - ends[..., 0]
        values = np.hstack([ends.mean(-1), np.where(spans[0] < 0, -spans, spans)])
        return values, np.hstack(sky.errors(streaks))

    def _design(self, streaks: Streaks) -> Floats:
        start, end = (self._powers(streaks["mjd"] + half * streaks["days"]) for half in (-0.5, 0.5))
        return np.vstack([(start + end) / 2, end - start])

    def _powers(self, mjd: Floats) -> Floats:
        return np.asarray(((mjd - self.mjd) / self._unit_days)[:, None] ** self._POWERS)

    def _fit(self, design: Floats, values: Floats, errors: Floats) -> _Fit:
        """Solve each axis for each degree of bending, and keep the likeliest."""
        weighted, scaled = design / errors[..., None], values / errors
        normal = weighted.mT @ weighted + self._priors[..., None] * np.eye(len(self._POWERS))
        size = np.sqrt(np.diagonal(normal, axis1=-1, axis2=-2))
        scales = size[..., None] * size[..., None, :]
        covariance = np.linalg.inv(balanced := normal / scales + 1e-14 * np.eye(len(self._POWERS))) / scales
        terms = np.linalg.solve(balanced, (weighted.mT @ scaled[..., None]) / size[..., None])[..., 0] / size
        chi2 = ((terms @ design.T - values) ** 2 / errors**2).sum(-1) + (self._priors * terms**2).sum(-1)
        volume = (
            np.log(self._priors[..., 2:]).sum(-1) - np.linalg.slogdet(balanced)[1] - 2 * np.log(size).sum(-1)
        )
        # Errors are now and then twice what they are said to be.
        free = len(design) - 2
        misfit = np.logaddexp(-chi2.sum(-1) / 2, -chi2.sum(-1) / 8 - 2 * free * math.log(2) + math.log(0.1))
        likelihoods = misfit + volume.sum(-1) / 2 + np.log(_BEND_SHARES)
        # A span is a velocity times an exposure, and chance is counted in velocities.
        units = 2 * np.log(design[len(design) // 2 :, 1] * self._unit_days).sum() - 2 * math.log(
            self._unit_days
        )
        total = np.logaddexp.reduce(likelihoods) - np.log(errors).sum() - free * math.log(math.tau) + units
        return _Fit(float(total), terms[likelihoods.argmax()], covariance[likelihoods.argmax()])

    def at(self, mjd: Floats) -> tuple[Floats, Floats]:
        """The path's directions at some times, and their standard errors in radians."""
        powers = self._powers(mjd)
        along, across = self._best.terms @ powers.T
        local = np.stack([np.cos(along) * np.cos(across), np.sin(along) * np.cos(across), np.sin(across)], -1)
        variance = np.einsum("ti,aij,tj->t", powers, self._best.covariance, powers)
        return local @ self.axes, np.sqrt(np.abs(variance))


def along_paths(tracks: Sequence[Streaks], streaks: Streaks) -> Indices:
    """The streaks that lie where a track was in their exposure, and point its way."""
    times, exposure = sky.exposures(streaks)
    whens, places, radii, velocities = [], [], [], []
    for track in tracks:
        # Beyond its ends, a path is followed for an hour or for as long as it was seen.
        path, beyond = Path(track), max(float(np.ptp(track["mjd"])), 1 / 24)
        when = np.flatnonzero((times > track["mjd"].min() - beyond) & (times < track["mjd"].max() + beyond))
        place, errors = path.at(times[when])
        whens.append(when)
        places.append(place)
        radii.append(np.minimum(4 * errors + sky.lengths(track).max() / 2, _MOST_SEARCHED))
        velocities.append(path.at(times[when] + 1 / DAY_S)[0] - place)
    if not sum(map(len, whens)):
        return np.zeros(0, np.intp)
    rows, found = sky.within(
        streaks, exposure, np.concatenate(places), np.concatenate(whens), np.concatenate(radii)
    )
    return np.unique(found[sky.points_along(streaks[found], np.concatenate(velocities)[rows], 0.1)])


def would_join(track: Streaks, candidate: Streaks) -> bool:
    """Whether a rejected cutout's streak fits a track much better than one of its many fellows might."""
    if np.abs(track["mjd"] - candidate["mjd"]).min() < candidate["days"][0] / 2:
        return False
    chance = math.log(_REJECTED_A_STERADIAN / (_VELOCITY_SPREAD * float(sky.rates(track).mean()) ** 2))
    gain = Path(np.concatenate([track, candidate])).log_likelihood - Path(track).log_likelihood
    return bool(gain - chance > _TO_ADD)
