"""An orbit ensemble, run in plain NumPy: `hoi` flags potential impactors, and `ranking` orders them.

`risk` is a chance that most near-Earth asteroids have near 0 or 1, so it cannot tell the closest apart.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from skysieve_ml.contract import Scores
from skysieve_ml.orbits import features
from skysieve_ml.orbits.elements import Flags, Floats, Orbits, stored_orbits
from skysieve_ml.orbits.moid import moid

STARTER = Path(__file__).parent / "starter_ensemble"
STARTER_REPORT = Path(__file__).parent / "starter_report.json"
QUESTION = "hazard"
THRESHOLD = 0.5
# The paper's soft labels.
IMPACTOR, BENIGN = 0.9, 0.1
# `risk` is the chance of passing within this distance of the Earth in this time.
CLOSE_AU, HORIZON_YEARS = 0.05, 1000
# `ranking` estimates the closest approach in that time, and is judged on this distance.
VERY_CLOSE_AU = 0.01
# The paper's Figures 3 and 4 count closest approaches; these bins end at each distance, and one lies beyond.
DISTANCE_BINS_AU = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0, 2.0)

Singles = NDArray[np.float32]
# Each dense layer's kernel and then its bias, in Keras's order. The paper's last layer has no bias.
Weights = list[Singles]

# The networks that each stored format has.
_NETWORKS = {1: ("hoi", "risk"), 2: ("hoi", "risk", "ranking")}
# Chaos leaves little to learn among distances below this.
_SOFTENING_AU = 1e-3
# A flagged orbit that is expected this close has the verdict 0.75. One at `CLOSE_AU` then has 0.9.
_HALF_VERDICT_AU = 0.2


class HazardScores(NamedTuple):
    hoi: Singles
    # The rest are NaN for an orbit whose node or perihelion was not given.
    moid_au: Floats
    risk: Singles
    # Also NaN from an ensemble that has no `ranking`.
    expected_au: Singles

    @property
    def flagged(self) -> Flags:
        return self.hoi >= THRESHOLD


def count_by_distance(closest_au: Floats) -> list[int]:
    bins = np.searchsorted(DISTANCE_BINS_AU, closest_au[~np.isnan(closest_au)], "right")
    return list(np.bincount(bins, minlength=len(DISTANCE_BINS_AU) + 1).tolist())


def sigmoid(x: Singles) -> Singles:
    """Like `scipy.special.expit`, whose import would add over 0.1 s to every `skysieve score`."""
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * x))


def logits(weights: Weights, inputs: Singles, activation: Any) -> Singles:
    for layer in range(0, len(weights), 2):
        # `einsum` stays on this thread; a matrix product would wake BLAS's, which only get in the way here.
        inputs = np.einsum("ni,io->no", activation(inputs) if layer else inputs, weights[layer])
        inputs += sum(weights[layer + 1 : layer + 2])
    return inputs[:, 0]


def risk_of(weights: Weights, orbits: Orbits, moid_au: Floats) -> Singles:
    return sigmoid(logits(weights, features.geometry(orbits, moid_au), np.tanh))


def to_ranking_scale(distance_au: Floats, moid_au: Floats) -> Singles:
    """A distance against the MOID, so that a far orbit, which keeps its MOID, needs little learning."""
    return np.asarray(np.log10((distance_au + _SOFTENING_AU) / (moid_au + VERY_CLOSE_AU)), np.float32)


def expected_of(weights: Weights, orbits: Orbits, moid_au: Floats) -> Singles:
    """The closest approach to expect in `HORIZON_YEARS`, in au: about as likely to be over as under."""
    if not weights:
        return np.full(len(orbits), np.nan, np.float32)
    softened = (moid_au + VERY_CLOSE_AU) * 10 ** logits(weights, features.crossing(orbits, moid_au), np.tanh)
    # This takes the softening off again, but stays above 0 and keeps the order.
    return np.asarray(softened**2 / (softened + _SOFTENING_AU), np.float32)


@dataclass(frozen=True)
class Ensemble:
    recipe: str
    hoi: Weights
    risk: Weights
    # Empty in format 1.
    ranking: Weights = field(default_factory=list)

    @classmethod
    def read(cls, folder: Path) -> "Ensemble":
        manifest = json.loads((folder / "manifest.json").read_text())
        if manifest.get("format") not in _NETWORKS:
            raise ValueError(f"the ensemble in {folder} has a format that this version cannot read")
        networks = []
        for name in _NETWORKS[manifest["format"]]:
            with np.load(folder / f"{name}.npz") as stored:
                networks.append(list(stored.values()))
        return cls(manifest["recipe"], *networks)

    def write(self, folder: Path) -> None:
        number = 2 if self.ranking else 1
        (folder / "manifest.json").write_text(json.dumps({"format": number, "recipe": self.recipe}) + "\n")
        for name in _NETWORKS[number]:
            np.savez(folder / f"{name}.npz", *getattr(self, name))

    @property
    def thresholds(self) -> dict[str, float]:
        return {QUESTION: THRESHOLD}

    def hoi_of(self, orbits: Orbits) -> Singles:
        return sigmoid(logits(self.hoi, features.HOI_INPUTS[self.recipe](orbits), sigmoid))

    def assess(self, orbits: Orbits) -> HazardScores:
        moid_au = moid(orbits)
        risk, expected_au = risk_of(self.risk, orbits, moid_au), expected_of(self.ranking, orbits, moid_au)
        return HazardScores(self.hoi_of(orbits), moid_au, risk, expected_au)

    def score(self, items: Sequence[bytes], *, every_member: bool = False) -> Scores:
        orbits = stored_orbits(items)
        found = self.assess(orbits)
        # The flagged are ordered by how close they are expected to come, or in format 1 by `risk`.
        nearness = np.asarray(1 / (1 + found.expected_au / _HALF_VERDICT_AU), np.float32)
        above = nearness if self.ranking else found.risk
        # The rest are ordered by `hoi`, stretched so that the benign label is 0.
        below = THRESHOLD * np.maximum(found.hoi - BENIGN, 0) / (THRESHOLD - BENIGN)
        verdict = np.where(found.flagged, THRESHOLD + np.nan_to_num(above) / 2, np.minimum(below, 0.4999))
        members = {"hoi": found.hoi, "risk": found.risk}
        return Scores(
            {QUESTION: found.hoi}, members, verdict.astype(np.float32), found.flagged, _likeness(orbits)
        )


def _likeness(orbits: Orbits) -> NDArray[np.int8]:
    """q, e and i each as an angle, so that the cosine between two orbits falls as any of them differs."""
    shares = [np.tanh(orbits["q"] / 3), np.minimum(orbits["e"], 1), np.sqrt(orbits["i"] / 180)]
    angles = np.pi * np.column_stack(shares)
    return np.asarray(np.round(127 * np.hstack([np.cos(angles), np.sin(angles)])).astype(np.int8))
