"""`spread` against random, in projects with their own classes.

A new project draws three campaigns of 100 items from a pool of real pictures, is given their labels,
and retrains after each. The radio galaxies are those of the last section. ZTF's cutouts are classed by their
`kind` column, which is model-labelled, without the unsure ones, and are tested on other nights.

Each figure is the mean over three seeds and the three rounds. Training is at 0.3 of the default effort, so
the accuracies are lower than a project would see. `spread` does not beat random, so it is the default only
until a project has a version.

![Accuracy against labels](own-classes.svg)
"""

import multiprocessing
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from benchmarks.harness import Bench, Figure, Run
from benchmarks.picture_trials import Pictures, Trial, home_with, radio_galaxies, ztf_kinds
from click.testing import CliRunner
from matplotlib import figure, rc_context
from numpy.typing import NDArray

from skysieve.site.cli import main
from skysieve_ml.machine import usable_cores

SEEDS, ROUNDS = 3, (100, 100, 100)
EFFORT = 0.3
COLOURS = {"spread": "#2a82d9", "random": "#e07b00"}
# By strategy, the accuracy in per cent of each seed after each round.
Curves = dict[str, NDArray[np.float64]]


def in_this_process(home: Path, *arguments: object) -> Run:
    """Nothing here is timed, so TensorFlow need not be imported again for each retrain."""
    start = time.perf_counter()
    result = CliRunner().invoke(
        main, [*map(str, arguments)], env={"SKYSIEVE_HOME": str(home)}, catch_exceptions=False
    )
    if result.exit_code:
        raise RuntimeError(result.output)
    return Run(time.perf_counter() - start, 0, result.stdout)


def sampled(bench: Bench, pictures: Pictures, strategy: str, rounds: Sequence[int], seed: int) -> list[float]:
    trial, curve = Trial(bench, pictures, seed, in_this_process), []
    for size in rounds:
        trial.label(trial.draw(size, pictures.pool_labels, "--strategy", strategy))
        trial.train()
        curve.append(trial.accuracy())
    print(f"{pictures.name}, {strategy}, seed {seed}: {np.round(curve, 1)}", flush=True)
    return curve


def plot(curves: Mapping[str, Curves], labels: Sequence[int], path: Path) -> None:
    picture = figure.Figure((4.2 * len(curves), 3.2), layout="constrained")
    for axes, name in zip(picture.subplots(1, len(curves), squeeze=False)[0], curves, strict=True):
        for strategy, values in curves[name].items():
            axes.plot(labels, values.mean(axis=0), "o-", color=COLOURS[strategy], label=strategy)
            axes.plot(labels, values.T, ".", color=COLOURS[strategy], alpha=0.4)
        axes.set(title=name, xlabel="Labels", xticks=labels, ylabel="Right on the test images (%)")
        axes.legend(title="Lines are means, and dots seeds", title_fontsize="small", loc="lower right")
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "own classes"}):
        picture.savefig(path, metadata={"Date": None, "Creator": None})


def measure(bench: Bench) -> Iterator[Figure]:
    if not bench.data:
        return
    os.environ["SKYSIEVE_TRAINING_EFFORT"] = str(EFFORT * bench.scale)
    os.environ.update(TF_NUM_INTRAOP_THREADS="1", OMP_NUM_THREADS="1")  # there is a process for each core
    seeds, rounds = range(bench.size(SEEDS)), [bench.size(size, 20) for size in ROUNDS]
    sets = radio_galaxies(bench.data), ztf_kinds(bench.data)
    with ProcessPoolExecutor(usable_cores(), multiprocessing.get_context("spawn")) as processes:

        def over_seeds(pictures: Pictures, strategy: str) -> Iterator[list[float]]:
            home_with(bench, pictures)  # here, so that no two processes make it at once
            return processes.map(partial(sampled, bench, pictures, strategy, rounds), seeds)

        coming = {each.name: {strategy: over_seeds(each, strategy) for strategy in COLOURS} for each in sets}
    curves = {
        name: {strategy: np.array([*each]) for strategy, each in by_strategy.items()}
        for name, by_strategy in coming.items()
    }
    plot(curves, np.cumsum(rounds).tolist(), bench.pictures / "own-classes.svg")
    for pictures in sets:
        spread, random = (each.mean(axis=1) for each in curves[pictures.name].values())
        name = f"{pictures.name}: right on {len(pictures.test_labels)} test images, with `spread`"
        yield Figure(name, spread.mean(), "%", random.mean(), "random")
        if len(seeds) > 1:
            error = np.hypot(spread.std(ddof=1), random.std(ddof=1)) / len(seeds) ** 0.5
            yield Figure("The standard error of that difference, over the seeds", error, "points")
