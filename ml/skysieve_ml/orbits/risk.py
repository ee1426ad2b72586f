"""Training `risk` on what integrations show: which orbits pass within 0.05 au in 1,000 years."""

from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from skysieve_ml.backend import keras
from skysieve_ml.contract import Progress
from skysieve_ml.orbits import features, simulate
from skysieve_ml.orbits.dynamics.approaches import closest_ahead
from skysieve_ml.orbits.elements import NEAR_EARTH_Q_AU, Flags, Orbits, can_be_followed
from skysieve_ml.orbits.ensemble import CLOSE_AU, HORIZON_YEARS, Weights, logits
from skysieve_ml.orbits.labelled import LabelledOrbits
from skysieve_ml.orbits.moid import moid

_WIDTH = 48
_BATCH = 256
# A randomly turned orbit is given this magnitude. Objects this bright are found without passing close to the
# Earth, so the network does not take the magnitude as a sign of a close pass.
_FOUND_ANYWHERE_H = 15


class FollowedOrbits(NamedTuple):
    inputs: features.Inputs
    came_close: Flags

    def loss(self, weights: Weights) -> float:
        scores = logits(weights, self.inputs, np.tanh)
        return float(np.logaddexp(0, np.where(self.came_close, -scores, scores)).mean())


def network(inputs: int) -> Any:
    hidden = [keras.layers.Dense(_WIDTH, "tanh") for _ in range(2)]
    return keras.Sequential([keras.Input((inputs,)), *hidden, keras.layers.Dense(1)], name="risk")


def follow(orbits: Orbits, progress: Progress) -> FollowedOrbits:
    closest_au = closest_ahead(orbits, HORIZON_YEARS, progress)
    return FollowedOrbits(features.geometry(orbits, moid(orbits)), closest_au < CLOSE_AU)


def sample(data: LabelledOrbits, count: int, rng: Generator) -> Orbits:
    """Choose orbits to integrate, most of them near-Earth.

    Up to half are stored orbits as they are. The rest are turned to face at random, which gives more distinct
    orbits than any catalogue holds.
    """
    bound = data.orbits["e"] < 1
    near = bound & ~data.simulated_impactor & (data.orbits["q"] < NEAR_EARTH_Q_AU)
    as_they_are = rng.permutation(data.orbits[near & data.stored & can_be_followed(data.orbits)])[
        : count // 2
    ]
    families = simulate.family_of(data.orbits)
    chances = np.where(near, 8 / near.sum(), 0.5 * bound / np.bincount(families)[families])
    chosen = rng.choice(len(data), count - len(as_they_are), p=chances / chances.sum())
    turned = simulate.turned(data.orbits[chosen], rng)
    turned["H"] = _FOUND_ANYWHERE_H
    return np.concatenate([as_they_are, turned])


def fit(
    followed: FollowedOrbits, start: Weights | None, epochs: int, rng: Generator, progress: Progress
) -> Weights:
    """Train on the outcomes in their true proportions, so that the output is a calibrated chance."""
    keras.utils.set_random_seed(int(rng.integers(2**31)))
    model = network(followed.inputs.shape[1])
    if start:
        model.set_weights(start)
    steps = epochs * -(-len(followed.inputs) // _BATCH)
    rate = keras.optimizers.schedules.CosineDecay(2e-4 if start else 5e-3, steps)
    optimizer = keras.optimizers.AdamW(rate, weight_decay=0.02)
    model.compile(optimizer, keras.losses.BinaryCrossentropy(from_logits=True), steps_per_execution=50)
    report = keras.callbacks.LambdaCallback(
        on_epoch_begin=lambda epoch, _: progress(epoch / epochs, "Training risk")
    )
    model.fit(
        followed.inputs, followed.came_close.astype(np.float32), _BATCH, epochs, verbose=0, callbacks=[report]
    )
    return list(model.get_weights())
