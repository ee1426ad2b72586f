"""Makes the starter ensemble from the simulator alone: `python -m skysieve_ml.streaks.starter`."""

import argparse
import multiprocessing
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat
from pathlib import Path

import numpy as np
from numpy.random import Generator
from tqdm import tqdm

from skysieve_ml.streaks import calibration, training_data
from skysieve_ml.streaks.ensemble import STARTER

_BATCH = 64
# Each round simulates fresh cutouts, so that memory stays flat and nothing is learnt by heart.
_CUTOUTS_PER_ROUND = 45_000
_STEPS_PER_ROUND = 1_500
_PIECES_PER_ROUND = 20
# Each stage's rounds and peak learning rate. Polishing alone takes in a change to the simulator.
_LEARNING, _POLISHING = (10, 2.5e-3), (2, 7e-4)
_CALIBRATION_STREAKS = 20_000
_COMPLETENESS = 0.99


def make(folder: Path, seed: int, effort: float, precision: str, start: Path | None = None) -> None:
    """Train from nothing and then polish; given the folder of an ensemble to `start` from, only polish."""
    # Imported here so that the simulating processes, which import this module, stay light.
    from skysieve_ml.backend import keras
    from skysieve_ml.streaks import export, networks
    from skysieve_ml.streaks.fitting import Fitter

    keras.utils.set_random_seed(seed)
    keras.config.set_dtype_policy(precision)
    builders = (networks.screen, networks.judge)
    models = [build() for build in builders]
    if start:
        for model in models:
            model.set_weights(networks.load(start / f"{model.name}.keras").get_weights())
    steps = max(round(effort * _STEPS_PER_ROUND), 1)
    for rounds, peak_rate in [_POLISHING] if start else [_LEARNING, _POLISHING]:
        rng = np.random.default_rng([seed, rounds])
        fitter = Fitter(models[0], models[1], rounds * steps, peak_rate)
        for data in (bar := tqdm(_simulated_rounds(rounds, effort, rng), total=rounds, unit="round")):
            chances = fitter.chances(data)
            losses = [fitter.step(data.draw(_BATCH, rng, chances)) for _ in range(steps)]
            bar.set_postfix(loss=np.mean(losses))

    # Whatever the training precision, what is stored must run well on any processor.
    keras.config.set_dtype_policy("float32")
    folder.mkdir(parents=True, exist_ok=True)
    for build, model in zip(builders, models, strict=True):
        portable = build()
        portable.set_weights(model.get_weights())
        export.write(portable, folder)
    calibrate(folder, seed, effort)


def calibrate(folder: Path, seed: int, effort: float) -> None:
    rng = np.random.default_rng([seed, 1])
    streaks = training_data.asteroids([], max(round(effort * _CALIBRATION_STREAKS), 100), rng)
    scores = calibration.uncalibrated(folder).score(streaks)
    calibration.calibrate(scores.questions, scores.members, _COMPLETENESS).write(folder)


def _simulated_rounds(rounds: int, effort: float, rng: Generator) -> Iterator[training_data.LabelledFrames]:
    size = max(round(effort * _CUTOUTS_PER_ROUND / _PIECES_PER_ROUND), 1)
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        for _ in range(rounds):
            pieces = pool.map(training_data.simulated, repeat(size), rng.spawn(_PIECES_PER_ROUND))
            yield training_data.join(list(pieces))


def main() -> None:
    parser = argparse.ArgumentParser(description="Train the starter ensemble on simulated cutouts.")
    parser.add_argument("--out", type=Path, default=STARTER, help="default: the package's own starter")
    parser.add_argument("--polish", type=Path, metavar="FOLDER", help="run the last stage on this ensemble")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--effort", type=float, default=1.0, help="scales the steps and the cutouts")
    parser.add_argument(
        "--precision",
        choices=["float32", "mixed_bfloat16"],
        default="float32",
        help="mixed_bfloat16 halves the time on a processor that has it, and is far slower on others",
    )
    arguments = parser.parse_args()
    make(arguments.out, arguments.seed, arguments.effort, arguments.precision, arguments.polish)


if __name__ == "__main__":
    main()
