"""Training the paper's 5-7-3-1 network."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from skysieve_ml.backend import keras
from skysieve_ml.contract import Progress
from skysieve_ml.orbits import simulate
from skysieve_ml.orbits.elements import Flags, Floats, Orbits
from skysieve_ml.orbits.ensemble import BENIGN, IMPACTOR, Singles, Weights, logits, sigmoid
from skysieve_ml.orbits.features import HOI_INPUTS
from skysieve_ml.orbits.labelled import LabelledOrbits
from skysieve_ml.orbits.moid import PHA_MOID_AU, moid

PAPER_FLOOR_KM_S = 15.0

# The paper's schedule: five subsets of 100,000 an epoch.
_ROWS_PER_EPOCH = 500_000
_MAX_EPOCHS = 20
_BATCH = 250
_VALIDATION_ROWS = 40_000
# Each scanner's answer takes the first share of the training, and all together at most the second.
_ONE_ANSWER, _ALL_ANSWERS = 0.001, 0.1
# Launches of 11.3 to 45 km/s that are slower than the paper's floor, as a share of those that survive.
_SLOW_SHARE = 0.18
_GRAZING_SHARE = 0.1


@dataclass(frozen=True)
class Recipe:
    floor_km_s: float
    impactor_share: float
    # Training stops after an epoch that lowers the loss by less than this share.
    least_gain: float
    # Whether the output has a bias. The paper's count of 69 parameters implies that it has none.
    output_bias: bool
    # What each epoch multiplies the learning rate by. A fixed threshold needs the weights to settle.
    cooling: float


# The paper does not say how it mixed its classes. Its data were 31% impactors, and its validation set 50%.
RECIPES = {
    "paper": Recipe(PAPER_FLOOR_KM_S, 0.5, 0.01, False, 0.2),
    "risk": Recipe(0.0, 0.31, 0.001, True, 1.0),
}


class Fitted(NamedTuple):
    weights: Weights
    # For each epoch: the training loss, the validation loss and the share of PHAs found.
    history: list[tuple[float, float, float]]


def network(output_bias: bool) -> Any:
    # With no bias, output weights of one sign cannot score both sides of 0.5, and training can die there.
    first_weights = "glorot_uniform" if output_bias else keras.initializers.Constant([[1.0], [-1.0], [0.0]])
    return keras.Sequential(
        [
            keras.Input((5,)),
            keras.layers.Dense(7, "sigmoid"),
            keras.layers.Dense(3, "sigmoid"),
            keras.layers.Dense(1, use_bias=output_bias, kernel_initializer=first_weights),
        ],
        name="hoi",
    )


def impactors_for(recipe: str, data: LabelledOrbits) -> Flags:
    return data.impactor & ~(data.orbits["launch_km_s"] < RECIPES[recipe].floor_km_s)


def fit(recipe: str, data: LabelledOrbits, effort: float, rng: Generator, progress: Progress) -> Fitted:
    keras.utils.set_random_seed(int(rng.integers(2**31)))
    model = network(RECIPES[recipe].output_bias)
    loss = keras.losses.BinaryCrossentropy(from_logits=True)
    model.compile(keras.optimizers.Adam(0.02), loss, steps_per_execution=100)
    training = data.within("train")
    chances, inputs, labels = (
        _chances(recipe, training),
        HOI_INPUTS[recipe](training.orbits),
        _labels(training),
    )
    if recipe != "paper":
        grazing = HOI_INPUTS[recipe](_grazing(rng))
        inputs, labels = (
            np.vstack([inputs, grazing]),
            np.pad(labels, (0, len(grazing)), constant_values=IMPACTOR),
        )
        chances = np.append(
            chances * (1 - _GRAZING_SHARE), np.full(len(grazing), _GRAZING_SHARE / len(grazing))
        )
    validation = data.within("validation")
    validation = validation[rng.choice(len(validation), _VALIDATION_ROWS, p=_chances(recipe, validation))]
    phas = data.orbits[data.stored_if_enough(data.pha)]

    history: list[tuple[float, float, float]] = []
    rows = max(round(_ROWS_PER_EPOCH * effort), _ROWS_PER_EPOCH // 2)
    while len(history) < _MAX_EPOCHS:
        progress(len(history) / _MAX_EPOCHS, f"Training hoi, epoch {len(history) + 1}")
        drawn = rng.choice(len(inputs), rows, p=chances)
        trained = model.fit(inputs[drawn], labels[drawn], _BATCH, verbose=0, shuffle=False).history["loss"][0]
        model.optimizer.learning_rate *= RECIPES[recipe].cooling
        checked, found = (
            logits(model.get_weights(), HOI_INPUTS[recipe](orbits), sigmoid)
            for orbits in (validation.orbits, phas)
        )
        history.append((trained, float(loss(_labels(validation), checked)), float(np.mean(found >= 0))))
        if len(history) > 1 and trained > (1 - RECIPES[recipe].least_gain) * history[-2][0]:
            break
    return Fitted(model.get_weights(), history)


def calibrated(weights: Weights, data: LabelledOrbits, completeness: float) -> Weights:
    """Shift the output so that 0.5 keeps a share of the observed orbits whose MOID is within 1/16 au.

    That is a quarter more than a PHA's may be, so the share that is kept of PHAs is higher.
    """
    scores = logits(weights, HOI_INPUTS["risk"](data.orbits[_beside_earth(data)]), sigmoid)
    return [*weights[:-1], weights[-1] - np.quantile(scores, 1 - completeness).astype(np.float32)]


def _grazing(rng: Generator) -> Orbits:
    """Simulated near-Earth orbits with a PHA's MOID.

    Launches in every direction seldom give the low, grazing orbits that many PHAs have.
    """
    orbits = simulate.observed(simulate.Family.NEAR_EARTH, 20_000, rng)
    return orbits[moid(orbits) <= PHA_MOID_AU]


def _beside_earth(data: LabelledOrbits) -> Flags:
    return np.asarray(
        (data.split != "test") & (data.moid_au <= 1.25 * PHA_MOID_AU) & ~data.simulated_impactor
    )


def _labels(data: LabelledOrbits) -> Singles:
    return np.where(data.impactor, IMPACTOR, BENIGN).astype(np.float32)


def _chances(recipe: str, data: LabelledOrbits) -> Floats:
    """How often each row is drawn."""
    impactors = impactors_for(recipe, data)
    slow = impactors & (data.orbits["launch_km_s"] < PAPER_FLOOR_KM_S)
    # Slow impactors keep their share even beside a large set that was made without them.
    of_impactors = _evenly(slow) * _SLOW_SHARE + _evenly(impactors & ~slow) * (1 - _SLOW_SHARE)
    share = RECIPES[recipe].impactor_share
    of_observed = data.mix_weights(with_stand_ins=True)
    if recipe != "paper":
        # An orbit this close to the Earth's would be a PHA's if the object were larger, so it must not be
        # taught as benign.
        of_observed *= ~(data.moid_au <= PHA_MOID_AU)
    chances = share * of_impactors / of_impactors.sum() + (1 - share) * of_observed / of_observed.sum()
    chances += _evenly(data.answered) * min(_ONE_ANSWER * data.answered.sum(), _ALL_ANSWERS)
    return np.asarray(chances / chances.sum())


def _evenly(chosen: Flags) -> Floats:
    return np.asarray(chosen / max(int(chosen.sum()), 1))
