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

from skysieve_ml.streaks import calibration, material
from skysieve_ml.streaks.ensemble import STARTER

_BATCH = 64
# Each round simulates fresh cutouts, so that memory stays flat and nothing is learnt by heart.
_ROUNDS = 10
_CUTOUTS_PER_ROUND = 45_000
_STEPS_PER_ROUND = 1_500
_PIECES_PER_ROUND = 20
_PEAK_RATE = 2.5e-3
_CALIBRATION_STREAKS = 20_000
_COMPLETENESS = 0.99


def make(folder: Path, seed: int, effort: float, precision: str) -> None:
    # Imported here so that the simulating processes, which import this module, stay light.
    from skysieve_ml.streaks import export, networks
    from skysieve_ml.streaks.backend import keras
    from skysieve_ml.streaks.fitting import Fitter

    rng = np.random.default_rng(seed)
    keras.utils.set_random_seed(seed)
    builders = (networks.screen, networks.judge)
    keras.config.set_dtype_policy(precision)
    steps = max(round(effort * _STEPS_PER_ROUND), 1)
    models = [build() for build in builders]
    fitter = Fitter(models[0], models[1], _ROUNDS * steps, _PEAK_RATE)
    for lesson in (rounds := tqdm(_lessons(effort, rng), total=_ROUNDS, unit="round")):
        chances = fitter.chances(lesson)
        rounds.set_postfix(
            loss=np.mean([fitter.step(lesson.draw(_BATCH, rng, chances)) for _ in range(steps)])
        )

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
    streaks = material.asteroids([], max(round(effort * _CALIBRATION_STREAKS), 100), rng)
    scores = calibration.uncalibrated(folder).score(streaks)
    calibration.calibrate(scores.questions, scores.members, _COMPLETENESS).write(folder)


def _lessons(effort: float, rng: Generator) -> Iterator[material.Lesson]:
    size = max(round(effort * _CUTOUTS_PER_ROUND / _PIECES_PER_ROUND), 1)
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        for _ in range(_ROUNDS):
            pieces = pool.map(material.simulated, repeat(size), rng.spawn(_PIECES_PER_ROUND))
            yield material.join(list(pieces))


def main() -> None:
    parser = argparse.ArgumentParser(description="Train the starter ensemble on simulated cutouts.")
    parser.add_argument("--out", type=Path, default=STARTER, help="default: the package's own starter")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--effort", type=float, default=1.0, help="scales the steps and the cutouts")
    parser.add_argument(
        "--precision",
        choices=["float32", "mixed_bfloat16"],
        default="float32",
        help="mixed_bfloat16 halves the time on a processor that has it, and is far slower on others",
    )
    arguments = parser.parse_args()
    make(arguments.out, arguments.seed, arguments.effort, arguments.precision)


if __name__ == "__main__":
    main()
