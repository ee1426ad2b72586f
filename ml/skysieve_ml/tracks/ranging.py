"""Where a track's object will be, by ranging (Farnocchia, Chesley and Micheli 2015).

A few hours of streaks fix the place and motion on the sky, but hardly the distance. So an orbit is fitted at
each of many distances, and a cloud of orbits is drawn from those, weighted by how well each fits and by how
common such objects are. The cloud is then carried forward under the pull of the Earth, the Moon and the Sun.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.interpolate import CubicHermiteSpline, CubicSpline

from skysieve_ml.orbits.elements import AU_KM, GM_SUN, KM_S
from skysieve_ml.tracks import sky, stations
from skysieve_ml.tracks.motion import Forces, as_seen
from skysieve_ml.tracks.sky import ARCSEC, DAY_S, Floats, Streaks
from skysieve_ml.tracks.stations import LIGHT_AU_PER_DAY, Station

# Further from the streaks than this, a night's arc says nothing useful.
MAX_DAYS = 30.0
COVERAGE = 0.95
_NEAREST_AU, _FURTHEST_AU = 10_000 / AU_KM, 5.0
_GRID, _ZOOMS, _CLOUD = 48, 4, 600
# The prior on log distance grows as distance to this power. It assumes that objects are spread evenly in
# space, that their number grows tenfold in two magnitudes, and that a given error in the motion on the sky
# allows more velocities further away.
_DISTANCE_POWER = 2.5
# Their density in velocity, relative to the Earth, falls by a factor e with each step of this size.
_SPEED_SCALE = 4.0 * KM_S
# No solar orbit passes the Earth faster than this.
_FASTEST = 73 * KM_S
# The errors that a whole night shares: its clock's, and its astrometry's.
_CLOCK_DAYS, _ASTROMETRY = 0.5 / DAY_S, 0.5 * ARCSEC
# A wide Gaussian that keeps a fitted radial velocity finite. The true prior replaces it in the cloud.
_BROAD_SPEED = 15 * KM_S


class Prediction(NamedTuple):
    direction: Floats
    # The circle around it that holds the object 95% of the time, in radians.
    radius: float
    # Radians a day.
    velocity: Floats
    # The directions of the cloud's orbits, which show the region's shape.
    cloud: Floats


class Cloud(NamedTuple):
    """Equally likely orbits, as states from the Earth's centre at one time."""

    mjd: float
    states: Floats
    # The 5th, 50th and 95th percentiles of the distance from the station at that time.
    distances_au: Floats
    # The best orbit's scatter, as a multiple of the streaks' errors.
    misfit: float


class _Arc:
    """The ends of a track's streaks, and orbits to fit to them.

    At a given distance, an orbit's five parameters are its offset and motion along two axes on the sky, and
    its radial velocity, all at the last streak's time.
    """

    def __init__(self, track: Streaks, station: Station) -> None:
        track = sky.directed(track)
        self.mjd = float(track["mjd"][-1])
        self.days = (track["mjd"][:, None] + track["days"][:, None] * [-0.5, 0.5]).ravel() - self.mjd
        self.knots = np.linspace(0, self.days[0], 3 + int(-self.days[0] / 0.04))
        self.forces = Forces(self.mjd, self.days[0], self.days[-1])
        self.stations, self.station = station.position(self.mjd + self.days), station.position(self.mjd)
        self.earth, self.earth_velocity = stations.earth(self.mjd)
        ahead, forward = sky.middles(track)[-1], sky.headings(track)
        self.axes = np.array([forward[-1], np.cross(ahead, forward[-1]), ahead])
        self.observed = track["ends"].reshape(-1, 3)
        # Residuals are taken along each streak and across it, where their errors differ.
        across = np.cross(sky.middles(track), forward)
        self.residual_axes = np.stack([forward, across], 1).repeat(2, 0)
        middle, span = sky.errors(track)
        # A streak that is far shorter than its fellows has lost an end, and either may be the one.
        full = np.median(sky.rates(track)) * track["days"]
        lost = np.abs(full - sky.lengths(track))
        lost *= track["partial"] | (lost > 3 * span[0] + 0.2 * full)
        middle[0], span[0] = np.hypot(middle[0], lost / 2), np.hypot(span[0], lost)
        self.errors = np.stack([middle.T, span.T], 1).reshape(-1, 2)

    def states(self, distances: Floats, parameters: Floats) -> Floats:
        scaled = parameters * np.column_stack([*[distances] * 4, np.ones(len(distances))])
        place = np.column_stack([scaled[:, :2], distances]) @ self.axes + self.station
        return np.stack([place, scaled[:, 2:] @ self.axes], 1)

    def residuals(self, distances: Floats, parameters: Floats) -> tuple[Floats, Floats]:
        """Each streak's middle and span, less the orbit's, in standard errors, with their derivatives."""
        table = self.forces.carry(self.states(distances, parameters), self.knots)[::-1]
        path = CubicHermiteSpline(self.knots[::-1], table[:, :, 0], table[:, :, 1])
        away = as_seen(path(self.days), path(self.days, 1), self.stations[:, None], self.earth_velocity)
        away = away.swapaxes(0, 1)
        seen, far = sky.unit(away), sky.norm(away)[..., None]
        residuals = np.einsum("oei,eai->oea", self.observed - seen, self.residual_axes)
        # The derivatives leave out gravity, which costs a few more iterations and nothing else.
        towards = np.einsum("oei,eai->oea", seen, self.residual_axes)[..., None] * seen[:, :, None]
        by_place = (self.residual_axes - towards) @ self.axes.T / far[..., None]
        by_velocity = by_place * (self.days[:, None] - far / LIGHT_AU_PER_DAY)[..., None]
        slopes = np.concatenate([by_place[..., :2], by_velocity], -1)
        slopes[..., :4] *= distances[:, None, None, None]
        return _middles_and_spans(residuals) / self.errors, _middles_and_spans(slopes) / self.errors[
            ..., None
        ]

    def fit(self, distances: Floats, start: Floats, rounds: int) -> tuple[Floats, Floats, Floats]:
        """At each distance, the best parameters, their covariance, and the residuals."""
        parameters = start.copy()
        prior = np.diag([0, 0, 0, 0, _BROAD_SPEED**-2])
        for _ in range(rounds):
            residuals, slopes = self.residuals(distances, parameters)
            slopes = slopes.reshape(len(distances), -1, 5)
            covariance = np.asarray(np.linalg.inv(slopes.mT @ slopes + prior), float)
            gradient = slopes.mT @ residuals.reshape(len(distances), -1, 1) - (parameters @ prior)[..., None]
            change = (covariance @ gradient)[..., 0]
            residuals = residuals - (slopes @ change[..., None]).reshape(residuals.shape)
            parameters += change
            parameters[:, 4] = parameters[:, 4].clip(-_FASTEST, _FASTEST)
        return parameters, covariance, residuals


def _middles_and_spans(ends: Floats) -> Floats:
    starts, stops = ends[:, ::2], ends[:, 1::2]
    return np.stack([(starts + stops) / 2, stops - starts], 2).reshape(ends.shape)


def _log_prior(arc: _Arc, distances: Floats, parameters: Floats) -> Floats:
    states = arc.states(distances, parameters)
    bound = sky.norm(states[:, 1] + arc.earth_velocity) ** 2 < 2 * GM_SUN / sky.norm(states[:, 0] + arc.earth)
    # An unbound orbit is very unlikely, but is still the answer if nothing else fits.
    common = _DISTANCE_POWER * np.log(distances) - sky.norm(states[:, 1]) / _SPEED_SCALE - 12 * ~bound
    return np.asarray(common + (parameters[:, 4] / _BROAD_SPEED) ** 2 / 2)


def _weigh(arc: _Arc, parameters: Floats, covariance: Floats, residuals: Floats) -> Floats:
    """The log of the evidence for each distance, before the prior."""
    chi2 = (residuals**2).sum((1, 2)) + (parameters[:, 4] / _BROAD_SPEED) ** 2
    return np.asarray(np.linalg.slogdet(covariance)[1] / 2 - chi2 / 2)


def range_track(track: Streaks, station: Station) -> Cloud:
    """The orbits that fit two or more streaks. The same streaks always give the same cloud."""
    arc, rng = _Arc(track, station), np.random.default_rng(0)
    rate = float(np.median(sky.rates(track)))
    logs = np.linspace(
        math.log(_NEAREST_AU), math.log(min(max(_FASTEST / rate, 3 * _NEAREST_AU), _FURTHEST_AU)), _GRID
    )
    start, misfit = np.array([0, 0, rate, 0, 0]), 1.0
    parameters = np.tile(start, (_GRID, 1))
    for zoom in range(_ZOOMS + 1):
        parameters, covariance, residuals = arc.fit(np.exp(logs), parameters, 3 if zoom else 5)
        weights = _weigh(arc, parameters, covariance, residuals) + _log_prior(arc, np.exp(logs), parameters)
        if zoom == _ZOOMS - 2:
            # The errors were only estimates, so they are enlarged where the best orbit misses by more.
            best = residuals[weights.argmax()]
            arc.errors = arc.errors * np.maximum(np.abs(best) / 2.5, 1)
            misfit = math.sqrt((best.clip(-2.5, 2.5) ** 2).sum() / (best.size - 4))
            arc.errors *= max(misfit, 1)
        elif zoom < _ZOOMS:
            alive = np.flatnonzero(weights > weights.max() - (14 if zoom == _ZOOMS - 1 else 150))
            closer = np.linspace(logs[max(alive[0] - 1, 0)], logs[min(alive[-1] + 1, _GRID - 1)], _GRID)
            parameters, logs = CubicSpline(logs, parameters)(closer), closer

    # Distances are drawn by the square roots of their weights, so that unlikely ones are sampled too.
    spread = np.exp((weights - weights.max()) / 2)
    cells = rng.choice(_GRID, 20 * _CLOUD, p=spread / spread.sum())
    drawn = (logs[cells] + rng.uniform(-0.5, 0.5, len(cells)) * (logs[1] - logs[0])).clip(logs[0], logs[-1])
    scatter = np.linalg.cholesky(covariance)[cells] @ rng.standard_normal((len(cells), 5, 1))
    orbits = CubicSpline(logs, parameters)(drawn) + scatter[..., 0]
    evidence = np.interp(drawn, logs, _weigh(arc, parameters, covariance, residuals))
    weights = evidence + _log_prior(arc, np.exp(drawn), orbits) - np.log(spread[cells])
    shares = np.exp(weights - weights.max())
    chosen = np.searchsorted(shares.cumsum() / shares.sum(), (np.arange(_CLOUD) + 0.5) / _CLOUD)
    distances = np.exp(drawn[chosen])
    return Cloud(
        arc.mjd, arc.states(distances, orbits[chosen]), np.percentile(distances, [5, 50, 95]), misfit
    )


def predict(cloud: Cloud, mjd: float, station: Station) -> Prediction:
    """Where to point from a station at a UTC time."""
    days = mjd - cloud.mjd
    # Steps are short next to the time that the nearer orbits take to pass the Earth.
    step = min(max(0.1 * cloud.distances_au[0] / (10 * KM_S), 0.01, abs(days) / 300), 0.25)
    knots = np.linspace(0, days, 2 + int(abs(days) / step))
    states = Forces(cloud.mjd, min(days, 0), max(days, 0)).carry(cloud.states, knots)[-1]
    moment, earth_velocity = 1 / DAY_S, stations.earth(mjd)[1]
    now, soon = (
        sky.unit(
            as_seen(
                states[:, 0] + later * states[:, 1],
                states[:, 1],
                station.position(mjd + later),
                earth_velocity,
            )
        )
        for later in (0, moment)
    )
    centre = _geometric_median(now)
    distances = sky.separation(now, centre)
    velocity = (soon - now)[distances.argmin()] / moment
    shared = math.hypot(_ASTROMETRY, _CLOCK_DAYS * float(sky.norm(velocity))) * special.ndtri(
        (1 + COVERAGE) / 2
    )
    return Prediction(centre, math.hypot(float(np.quantile(distances, COVERAGE)), shared), velocity, now)


def _geometric_median(directions: Floats) -> Floats:
    """The direction whose mean distance from these is least, by Weiszfeld's method."""
    centre = sky.unit(directions.mean(0))
    for _ in range(30):
        centre = sky.unit((directions / np.maximum(sky.norm(directions - centre), 1e-9)[:, None]).sum(0))
    return centre
