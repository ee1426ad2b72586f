"""What a training run learns from and is judged on: the installation's labels, topped up by simulation."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from skysieve_ml.contract import Example, Progress
from skysieve_ml.orbits import simulate
from skysieve_ml.orbits.elements import (
    Flags,
    Floats,
    Orbits,
    is_oriented,
    is_simulated_impactor,
    stored_orbits,
)
from skysieve_ml.orbits.moid import is_pha, moid
from skysieve_ml.orbits.simulate import MIX, Family, family_of
from skysieve_ml.splits import split_of

# Simulated orbits are added to any family that has fewer members than this.
_LEAST_FAMILY = 3000
# Once a group has this many stored orbits, its figures leave the simulated ones out.
_ENOUGH_TO_REPORT = 50


@dataclass(frozen=True)
class LabelledOrbits:
    orbits: Orbits
    moid_au: Floats
    impactor: Flags
    split: NDArray[np.str_]
    # True if a person gave the label, and false if it was presumed from a label set.
    answered: Flags
    # True of the installation's items, and false of the simulated orbits that stand in for missing ones.
    stored: Flags

    def __len__(self) -> int:
        return len(self.orbits)

    def __getitem__(self, chosen: Any) -> "LabelledOrbits":
        return LabelledOrbits(*(column[chosen] for column in vars(self).values()))

    @property
    def pha(self) -> Flags:
        return is_pha(self.orbits, self.moid_au)

    @property
    def simulated_impactor(self) -> Flags:
        return self.impactor & is_simulated_impactor(self.orbits)

    @property
    def observed(self) -> Flags:
        """The paper's "other observed objects"."""
        return ~self.impactor & ~self.pha

    def within(self, split: str) -> "LabelledOrbits":
        return self[self.split == split]

    def stored_if_enough(self, chosen: Flags) -> Flags:
        return chosen & self.stored if np.count_nonzero(chosen & self.stored) >= _ENOUGH_TO_REPORT else chosen

    def mix_weights(self, with_stand_ins: bool = False) -> Floats:
        """Weights on the observed objects that add up to 1, with each family at its share of `MIX`."""
        weights, families, observed = np.zeros(len(self)), family_of(self.orbits), self.observed
        for family, share in enumerate(MIX):
            members = observed & (families == family)
            members = members if with_stand_ins else self.stored_if_enough(members)
            weights[members] = share / max(np.count_nonzero(members), 1)
        return np.asarray(weights / weights.sum())


def from_examples(examples: Sequence[Example], rng: Generator, progress: Progress) -> LabelledOrbits:
    contents = []
    for number, example in enumerate(examples):
        if not number % 1000:
            progress(number / len(examples), "Reading the labelled orbits")
        contents.append(example.read())
    impactor = np.array(["impactor" in example.words for example in examples], bool)
    answered = np.array([not example.presumed for example in examples], bool)
    return assemble(stored_orbits(contents), impactor, [e.split for e in examples], answered, rng)


def assemble(
    orbits: Orbits, impactor: Flags, splits: Sequence[str], answered: Flags, rng: Generator
) -> LabelledOrbits:
    stored_moid = moid(orbits)
    stored_phas = is_pha(orbits, stored_moid)
    teaching = ~impactor & ~stored_phas & is_oriented(orbits) & (np.array(splits, str) != "test")
    wanted = _LEAST_FAMILY - np.bincount(family_of(orbits[teaching]), minlength=len(Family))
    if stored_phas.sum() < _ENOUGH_TO_REPORT:  # a catalogue without H has none
        wanted[Family.NEAR_EARTH] = _LEAST_FAMILY
    simulated = (simulate.observed(family, max(wanted[family], 0), rng) for family in Family)
    stand_ins = np.concatenate([simulate.shipped_impactors(), *simulated])
    everything, moid_au = np.concatenate([orbits, stand_ins]), np.concatenate([stored_moid, moid(stand_ins)])
    split = np.array([*splits, *(split_of(str(number)) for number in range(len(stand_ins)))])
    # As in the paper, a potentially hazardous asteroid only ever tests, whatever set or answer it has.
    split[is_pha(everything, moid_au)] = "test"
    return LabelledOrbits(
        everything,
        moid_au,
        np.concatenate([impactor, is_simulated_impactor(stand_ins)]),
        split,
        np.pad(answered, (0, len(stand_ins))),
        np.arange(len(everything)) < len(orbits),
    )
