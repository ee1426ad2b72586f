"""An orbit ensemble, run in plain NumPy: `hoi` flags potential impactors, and `risk` ranks them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from skysieve_ml.contract import Scores
from skysieve_ml.orbits import features
from skysieve_ml.orbits.elements import Flags, Floats, Orbits, stored_orbits
from skysieve_ml.orbits.moid import moid

STARTER = Path(__file__).parent / "starter_ensemble"
QUESTION = "hazard"
THRESHOLD = 0.5
# The paper's soft labels.
IMPACTOR, BENIGN = 0.9, 0.1
# `risk` is the chance of passing within this distance of the Earth in this time.
CLOSE_AU, HORIZON_YEARS = 0.05, 1000
# The paper's Figures 3 and 4 count closest approaches; these bins end at each distance, and one lies beyond.
DISTANCE_BINS_AU = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0, 2.0)

Singles = NDArray[np.float32]
# Each dense layer's kernel and then its bias, in Keras's order. The paper's last layer has no bias.
Weights = list[Singles]

_FORMAT = 1


class HazardScores(NamedTuple):
    hoi: Singles
    # These two are NaN for an orbit whose node or perihelion was not given.
    moid_au: Floats
    risk: Singles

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


@dataclass(frozen=True)
class Ensemble:
    recipe: str
    hoi: Weights
    risk: Weights

    @classmethod
    def read(cls, folder: Path) -> "Ensemble":
        manifest = json.loads((folder / "manifest.json").read_text())
        if manifest.get("format") != _FORMAT:
            raise ValueError(f"the ensemble in {folder} has a format that this version cannot read")
        with np.load(folder / "hoi.npz") as hoi, np.load(folder / "risk.npz") as risk:
            return cls(manifest["recipe"], list(hoi.values()), list(risk.values()))

    def write(self, folder: Path) -> None:
        (folder / "manifest.json").write_text(json.dumps({"format": _FORMAT, "recipe": self.recipe}) + "\n")
        np.savez(folder / "hoi.npz", *self.hoi)
        np.savez(folder / "risk.npz", *self.risk)

    @property
    def thresholds(self) -> dict[str, float]:
        return {QUESTION: THRESHOLD}

    def hoi_of(self, orbits: Orbits) -> Singles:
        return sigmoid(logits(self.hoi, features.HOI_INPUTS[self.recipe](orbits), sigmoid))

    def assess(self, orbits: Orbits) -> HazardScores:
        moid_au = moid(orbits)
        return HazardScores(self.hoi_of(orbits), moid_au, risk_of(self.risk, orbits, moid_au))

    def score(self, items: Sequence[bytes], *, every_member: bool = False) -> Scores:
        orbits = stored_orbits(items)
        found = self.assess(orbits)
        # The flagged are ordered by risk, and the rest by `hoi`, stretched so that the benign label is 0.
        below = THRESHOLD * np.maximum(found.hoi - BENIGN, 0) / (THRESHOLD - BENIGN)
        verdict = np.where(
            found.flagged, THRESHOLD + np.nan_to_num(found.risk) / 2, np.minimum(below, 0.4999)
        )
        members = {"hoi": found.hoi, "risk": found.risk}
        return Scores(
            {QUESTION: found.hoi}, members, verdict.astype(np.float32), found.flagged, _likeness(orbits)
        )


def _likeness(orbits: Orbits) -> NDArray[np.int8]:
    """q, e and i each as an angle, so that the cosine between two orbits falls as any of them differs."""
    shares = [np.tanh(orbits["q"] / 3), np.minimum(orbits["e"], 1), np.sqrt(orbits["i"] / 180)]
    angles = np.pi * np.column_stack(shares)
    return np.asarray(np.round(127 * np.hstack([np.cos(angles), np.sin(angles)])).astype(np.int8))
