"""Training `risk` and `ranking` on what integrations show: how close each orbit comes in 1,000 years."""

from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from skysieve_ml.backend import keras
from skysieve_ml.contract import Progress
from skysieve_ml.orbits import features, simulate
from skysieve_ml.orbits.dynamics.approaches import closest_ahead
from skysieve_ml.orbits.elements import NEAR_EARTH_Q_AU, Floats, Orbits, can_be_followed
from skysieve_ml.orbits.ensemble import CLOSE_AU, HORIZON_YEARS, Singles, Weights, logits, to_ranking_scale
from skysieve_ml.orbits.labelled import LabelledOrbits
from skysieve_ml.orbits.moid import moid

_WIDTHS = {"risk": 48, "ranking": 64}
_BATCH = 256
# A randomly turned orbit is given this magnitude. Objects this bright are found without passing close to the
# Earth, so the network does not take the magnitude as a sign of a close pass.
_FOUND_ANYWHERE_H = 15


class Lesson(NamedTuple):
    """What one network is shown of some followed orbits, and what it should answer."""

    network: str
    inputs: features.Inputs
    answers: Singles

    @property
    def loss(self) -> Any:
        if self.network == "risk":
            return keras.losses.BinaryCrossentropy(from_logits=True)
        # A squared error would let the chance encounters that no network can foresee drown out the rest.
        return keras.losses.Huber(0.2)

    def loss_of(self, weights: Weights) -> float:
        return float(self.loss(self.answers, logits(weights, self.inputs, np.tanh)))


def lessons(orbits: Orbits, closest_au: Floats) -> tuple[Lesson, Lesson]:
    """For `risk` and for `ranking`. An orbit with no distance met the Sun or a planet before the start."""
    moid_au, lasted = moid(orbits), ~np.isnan(closest_au)
    return (
        Lesson("risk", features.geometry(orbits, moid_au), (closest_au < CLOSE_AU).astype(np.float32)),
        Lesson(
            "ranking",
            features.crossing(orbits, moid_au)[lasted],
            to_ranking_scale(closest_au, moid_au)[lasted],
        ),
    )


def follow(orbits: Orbits, progress: Progress) -> tuple[Lesson, Lesson]:
    return lessons(orbits, closest_ahead(orbits, HORIZON_YEARS, progress))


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


def fit(lesson: Lesson, start: Weights | None, epochs: int, rng: Generator, progress: Progress) -> Weights:
    """Train on the outcomes in their true proportions, so that the output is calibrated."""
    keras.utils.set_random_seed(int(rng.integers(2**31)))
    hidden = [keras.layers.Dense(_WIDTHS[lesson.network], "tanh") for _ in range(2)]
    model = keras.Sequential([keras.Input(lesson.inputs.shape[1:]), *hidden, keras.layers.Dense(1)])
    if start:
        model.set_weights(start)
    steps = epochs * -(-len(lesson.inputs) // _BATCH)
    rate = keras.optimizers.schedules.CosineDecay(2e-4 if start else 5e-3, steps)
    model.compile(keras.optimizers.AdamW(rate, weight_decay=0.02), lesson.loss, steps_per_execution=50)
    report = keras.callbacks.LambdaCallback(
        on_epoch_begin=lambda epoch, _: progress(epoch / epochs, f"Training {lesson.network}")
    )
    model.fit(lesson.inputs, lesson.answers, _BATCH, epochs, verbose=0, callbacks=[report])
    return list(model.get_weights())
