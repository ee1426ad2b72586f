"""The paper's rates and figures for an ensemble, beside two plain rules, all on the test split."""

from typing import Any

import numpy as np
from numpy.random import Generator

from skysieve_ml.contract import Progress
from skysieve_ml.metrics import area_under_roc
from skysieve_ml.orbits.dynamics.approaches import closest_ahead
from skysieve_ml.orbits.elements import Flags, Orbits, can_be_followed, make_orbits, semi_major_axis, trace
from skysieve_ml.orbits.ensemble import (
    CLOSE_AU,
    HORIZON_YEARS,
    THRESHOLD,
    VERY_CLOSE_AU,
    Ensemble,
    count_by_distance,
)
from skysieve_ml.orbits.hoi import impactors_for
from skysieve_ml.orbits.labelled import LabelledOrbits
from skysieve_ml.orbits.simulate import Family, family_of

_POINTS = 400
_TRAJECTORIES = 40
_TYPICAL_I_DEG = 10


def rates(recipe: str, test: LabelledOrbits, flagged: Flags) -> dict[str, float]:
    """The share that is flagged of each group. The observed objects are weighted to the catalogue's mix."""
    groups = _groups(recipe, test)
    shares = {name: float(flagged[members].mean()) for name, members in groups.items() if members.any()}
    return shares | {"Other observed objects": float(test.mix_weights() @ flagged)}


def _groups(recipe: str, test: LabelledOrbits) -> dict[str, Flags]:
    return {
        "Held-out impactors": test.stored_if_enough(impactors_for(recipe, test) & test.simulated_impactor),
        "PHAs": test.stored_if_enough(test.pha),
        "Other held-out hazards": test.impactor & ~test.simulated_impactor & ~test.pha,
    }


def describe(
    ensemble: Ensemble, test: LabelledOrbits, followed: int, rng: Generator, progress: Progress
) -> dict[str, Any]:
    """Everything that the report page shows, with up to `followed` orbits integrated for each group."""
    found, groups, weights = ensemble.assess(test.orbits), _groups(ensemble.recipe, test), test.mix_weights()
    groups["Other observed objects"] = weights > 0
    rules = {
        "This version": found.flagged,
        "q < 1.05 au": test.orbits["q"] < 1.05,
        "MOID < 0.05 au": test.moid_au < CLOSE_AU,
    }

    def some(members: Flags, count: int) -> Any:
        """Draw rows at random, with observed objects in the proportions of a whole catalogue."""
        rows = np.flatnonzero(members & can_be_followed(test.orbits))
        order = rng.exponential(size=len(rows)) / np.where(weights > 0, weights, 1)[rows]
        return rows[np.argsort(order)[:count]]

    near_earth = ~test.simulated_impactor & (family_of(test.orbits) == Family.NEAR_EARTH)
    samples = {
        "Flagged": some((weights > 0) & found.flagged, followed),
        "Not flagged": some((weights > 0) & ~found.flagged, followed),
        "PHAs flagged": some(groups["PHAs"] & found.flagged, followed),
        "PHAs missed": some(groups["PHAs"] & ~found.flagged, followed),
    }
    ranked = some(test.stored_if_enough(near_earth & ~test.pha), 2 * followed)
    rows = np.unique(np.concatenate([ranked, *samples.values()]))
    closest_au = np.full(len(test), np.nan)
    closest_au[rows] = closest_ahead(test.orbits[rows], HORIZON_YEARS, progress)
    close = closest_au[ranked] < CLOSE_AU
    scores: dict[str, Any] = {
        "expected distance": -found.expected_au,
        "risk": found.risk,
        "MOID alone": -test.moid_au,
    }
    scores = {name: values[ranked] for name, values in (scores | {"hoi": found.hoi}).items()}
    scattered = {"Not flagged": samples["Not flagged"], "Flagged": samples["Flagged"]}
    impactors = some(groups["Held-out impactors"], _POINTS)
    return {
        "rates": {rule: rates(ensemble.recipe, test, flagged) for rule, flagged in rules.items()},
        "tested": {
            name: [int(g.sum()), int((g & ~test.stored).sum())] for name, g in groups.items() if g.any()
        },
        "ranked": len(ranked),
        "auc": _areas(scores, close),
        "auc_very_close": _areas(scores, closest_au[ranked] < VERY_CLOSE_AU),
        "calibration": calibration(found.risk[ranked], close),
        "approaches": {name: count_by_distance(closest_au[rows]) for name, rows in samples.items()},
        "a_e": {
            name: _a_e(test.orbits[rows[:_POINTS]])
            for name, rows in (scattered | {"Impactors": impactors}).items()
        },
        "boundary": boundary(ensemble),
        "trajectories": {
            "Observed objects": _paths(test.orbits[some(weights > 0, _TRAJECTORIES)]),
            "Impactors": _paths(test.orbits[impactors[:_TRAJECTORIES]]),
        },
    }


def _areas(scores: dict[str, Any], came: Flags) -> dict[str, float]:
    if came.all() or not came.any():
        return {}
    return {name: area_under_roc(values[came], values[~came]) for name, values in scores.items()}


def calibration(risk: Any, close: Flags) -> list[list[float]]:
    """For each fifth of the scale: how many, their mean risk, and the share that did come close."""
    fifths = np.minimum(risk * 5, 4).astype(int)
    groups = (fifths == fifth for fifth in np.unique(fifths))
    return [[int(group.sum()), float(risk[group].mean()), float(close[group].mean())] for group in groups]


def boundary(ensemble: Ensemble) -> list[list[float]]:
    """The paper's "classification boundary": for each a, the least e that is flagged at a typical tilt."""
    a, e = np.meshgrid(np.linspace(0.5, 5, 91), np.linspace(0, 0.99, 199), indexing="ij")
    grid = make_orbits(a.size, q=(a * (1 - e)).ravel(), e=e.ravel(), i=_TYPICAL_I_DEG)
    flagged = (ensemble.hoi_of(grid) >= THRESHOLD).reshape(a.shape)
    return list(np.column_stack([a[:, 0], e[0, flagged.argmax(1)]])[flagged.any(1)].round(3).tolist())


def _a_e(orbits: Orbits) -> Any:
    bound = orbits[orbits["e"] < 1]
    return np.column_stack([semi_major_axis(bound), bound["e"]]).round(3).tolist()


def _paths(orbits: Orbits) -> Any:
    return [trace(orbit, 48, 6.0)[:2].T.round(2).tolist() for orbit in orbits if orbit["q"] < 6]
