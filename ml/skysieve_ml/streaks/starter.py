"""Makes the starter ensemble from the simulator alone: `python -m skysieve_ml.streaks.starter`."""

import argparse
import multiprocessing
import tempfile
from concurrent.futures import Executor, ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from numpy.random import Generator
from tqdm import tqdm

from skysieve_ml.streaks import calibration, training_data
from skysieve_ml.streaks.ensemble import STARTER
from skysieve_ml.streaks.frames import pad
from skysieve_ml.streaks.training_data import LabelledFrames

_BATCH = 64
# Each round simulates fresh cutouts, so that memory stays flat and nothing is learnt by heart.
_CUTOUTS_PER_ROUND = 30_000
_STEPS_PER_ROUND = 1_000
_PIECES_PER_ROUND = 20
# The share of stamps from other telescopes. The rest are ZTF's cutouts.
_OTHER_TELESCOPES = 0.48
# Whole cutouts of pure noise are added in this share. Without them, one in 400 passes for a faint streak.
_NOISE = 0.08
# Each stage's rounds and peak learning rate. Polishing takes in a change to the simulator.
_STAGES = {"learning": (15, 2.5e-3), "polishing": (10, 1.6e-3), "settling": (3, 4e-4)}
_CALIBRATION_STREAKS = 6_000
_COMPLETENESS = 0.99


def make(
    folder: Path, seed: int, effort: float, precision: str, start: Path | None, checkpoints: Path
) -> None:
    """Train in every stage. Given the folder of an ensemble to `start` from, leave out the first."""
    # Imported here so that the simulating processes, which import this module, stay light.
    from skysieve_ml.backend import keras
    from skysieve_ml.streaks import eight_bit, networks
    from skysieve_ml.streaks.fitting import Fitter

    keras.utils.set_random_seed(seed)
    keras.config.set_dtype_policy(precision)
    builders = (networks.screen, networks.judge)
    screen, judge = models = [build() for build in builders]
    if start:
        for model in models:
            model.set_weights(networks.load(start / f"{model.name}.keras").get_weights())
    steps = max(round(effort * _STEPS_PER_ROUND), 1)
    checkpoints.mkdir(parents=True, exist_ok=True)
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        for stage in list(_STAGES)[1 if start else 0 :]:
            rounds, peak_rate = _STAGES[stage]
            fitter = Fitter(screen, judge, rounds * steps, peak_rate)
            if (checkpoint := checkpoints / f"{stage}.npz").exists():
                fitter.resume(checkpoint)
            for number in (bar := tqdm(range(fitter.steps_taken // steps, rounds), stage, unit="round")):
                rng = np.random.default_rng([seed, rounds, number])
                data = _simulated_round(pool, effort, rng)
                chances = fitter.chances(data)
                losses = [fitter.step(data.draw(_BATCH, rng, chances)) for _ in range(steps)]
                fitter.save(checkpoint)
                bar.set_postfix(loss=np.mean(losses))

    # Whatever the training precision, what is stored must run well on any processor.
    keras.config.set_dtype_policy("float32")
    folder.mkdir(parents=True, exist_ok=True)
    frames = _simulated_piece(eight_bit.SAMPLE_SIZE, np.random.default_rng(seed)).frames
    for build, model in zip(builders, models, strict=True):
        portable = build()
        portable.set_weights(model.get_weights())
        eight_bit.write(portable, folder, frames)
    calibrate(folder, seed, effort)


def calibrate(folder: Path, seed: int, effort: float) -> None:
    rng = np.random.default_rng([seed, 1])
    streaks = training_data.asteroids([], max(round(effort * _CALIBRATION_STREAKS), 100), rng)
    scores = calibration.uncalibrated(folder).score(streaks)
    calibration.calibrate(scores.questions, scores.members, _COMPLETENESS).write(folder)


def _simulated_round(pool: Executor, effort: float, rng: Generator) -> LabelledFrames:
    size = max(round(effort * _CUTOUTS_PER_ROUND / _PIECES_PER_ROUND), 2)
    piece = partial(_simulated_piece, size)
    return training_data.join(list(pool.map(piece, rng.spawn(_PIECES_PER_ROUND))))


def _simulated_piece(size: int, rng: Generator) -> LabelledFrames:
    others = round(_OTHER_TELESCOPES * size)
    parts = (
        training_data.simulate(size - others, rng),
        training_data.simulate_stamps(others, rng),
        training_data.noise(round(_NOISE * size), rng),
    )
    return training_data.join([LabelledFrames(pad(images), kinds) for images, kinds in parts])


def main() -> None:
    parser = argparse.ArgumentParser(description="Train the starter ensemble on simulated cutouts.")
    parser.add_argument("--out", type=Path, default=STARTER, help="default: the package's own starter")
    parser.add_argument("--polish", type=Path, metavar="FOLDER", help="start from this ensemble's weights")
    parser.add_argument(
        "--checkpoints", type=Path, metavar="FOLDER", help="save each round here, and resume from the last"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--effort", type=float, default=1.0, help="scales the steps and the cutouts")
    parser.add_argument(
        "--precision",
        choices=["float32", "mixed_bfloat16"],
        default="float32",
        help="mixed_bfloat16 halves the time on a processor that has it, and is far slower on others",
    )
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        checkpoints = arguments.checkpoints or Path(scratch)
        make(
            arguments.out,
            arguments.seed,
            arguments.effort,
            arguments.precision,
            arguments.polish,
            checkpoints,
        )


if __name__ == "__main__":
    main()
