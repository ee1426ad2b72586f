"""What a campaign buys.

Each trial draws one campaign, answers it with a scripted scanner, and retrains from the starter with the
product's own calibration and promotion. It then counts the false positives of whichever version is current,
among cutouts that no campaign could draw. The first four rows are at the default training effort, and are the
mean of five seeds. To save time the other rows and the plot are at half of it, with three seeds.

There is a simulated night of 100,000 to draw from, and another of 10,000 to count on. 3% of each are four
**made-up faults** that the starter never saw and nearly always passes: a streak with a twin (70% of them), a
white echo (15%), a crossbar (10%) or a hook (5%). The rest of the large night is the eight flips of each of
12,125 cutouts. Keeping the streaks that resemble the faults lets more of the familiar kinds through, so the
rarer the faults, the smaller the cut. On the real cutouts the starter passes too little to compare samplers.

![False positives against labels spent](enrichment.svg)
"""

import json
import multiprocessing
import os
import pickle
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
from benchmarks.cutout_files import as_delivered
from benchmarks.harness import Bench, Figure
from matplotlib import figure, rc_context
from matplotlib.axes import Axes
from numpy.random import Generator

from skysieve.accounts.services import command_line_author
from skysieve.campaigns.drawing import create_campaign
from skysieve.campaigns.requests import CampaignRequest
from skysieve.campaigns.services import list_draws
from skysieve.core.settings import Settings
from skysieve.ensembles.arrivals import ingest_and_score
from skysieve.kinds.contract import File
from skysieve.labels.services import submit
from skysieve.projects.services import get_project
from skysieve.site.installation import open_home
from skysieve.training.snapshots import gather
from skysieve_ml.contract import TrainingRun
from skysieve_ml.imaging.images import decode
from skysieve_ml.imaging.rendering import GREY_PER_SIGMA, Grey, to_grey
from skysieve_ml.machine import usable_cores
from skysieve_ml.streaks import ensemble, simulate, training_data
from skysieve_ml.streaks.frames import VIEWS, turn
from skysieve_ml.streaks.simulate import shapes
from skysieve_ml.streaks.simulate.cutouts import cutout

FAULT_SHARE = 0.03
FAULTS = {"twin": 0.7, "echo": 0.15, "crossbar": 0.1, "hook": 0.05}
# Random gets five times the labels of the others, which is the claim to test.
LABELS = {"spread": (60, 300), "bands": (60, 300), "random": (300, 1500)}

# By sampler and labels spent: for each seed, how many familiar junk, made-up faults and streaks pass.
Results = dict[tuple[str, int], np.ndarray]
STARTER = ("starter", 0)


def fault(rng: Generator) -> Grey:
    kind = rng.choice(list(FAULTS), p=list(FAULTS.values()))
    at, angle, length = shapes.near(rng, (78, 78), 1.5), shapes.any_angle(rng), rng.uniform(18, 45)
    width, across = rng.uniform(0.9, 1.4), angle + np.pi / 2
    extra = {
        "twin": lambda: shapes.trail(shapes.step(at, across, rng.uniform(7, 11)), angle, length, width),
        "echo": lambda: -shapes.trail(shapes.step(at, across, rng.uniform(7, 11)), angle, length, width),
        "crossbar": lambda: shapes.trail(at, across, rng.uniform(9, 13), width),
        "hook": lambda: 2 * shapes.trail(shapes.step(at, angle, length / 2), across, 5, 2 * width),
    }[kind]()
    light = rng.uniform(4, 12) * (shapes.trail(at, angle, length, width) + extra)
    background = cutout("blank", rng)
    return to_grey(background - GREY_PER_SIGMA * light[: background.shape[0], : background.shape[1]])


def simulated_night(bench: Bench, folder: Path) -> None:
    rng, drawn_from, counted_on = np.random.default_rng(1), bench.size(100_000), bench.size(10_000)
    familiar = list(simulate.night(round(drawn_from * (1 - FAULT_SHARE) / VIEWS), seed=21, asteroids=0.002))
    faults = {f"fault{n}.jpg": as_delivered(fault(rng), n) for n in range(round(drawn_from * FAULT_SHARE))}
    flips = (
        File(f"{v}/{c.name}", as_delivered(turn(decode(c.jpeg), v), v))
        for c in familiar
        for v in range(VIEWS)
    )
    truth = {c.name: sorted(c.words) for c in familiar} | {name: ["bogus", "ditch"] for name in faults}
    others = simulate.night(round(counted_on * (1 - FAULT_SHARE)), seed=22, asteroids=0)
    new = [fault(rng) for _ in range(round(counted_on * FAULT_SHARE))]
    files = chain(flips, map(File, faults, faults.values()))
    store(bench, folder, files, truth, [decode(each.jpeg) for each in others], new)


def store(
    bench: Bench,
    folder: Path,
    files: Iterable[File],
    truth: dict[str, list[str]],
    familiar: list[Grey],
    faults: list[Grey],
) -> None:
    """A scored home to draw from, the scanner's answers, and the cutouts to count on."""
    home = open_home(Settings(home=folder, database_url=None, storage_url=None))
    with home.db.read() as session:
        project = get_project(session, "streaks")
    ingest_and_score(home, project, "night", files)
    home.db.engine.dispose()
    (folder / "truth.json").write_text(json.dumps(truth))
    streaks = training_data.asteroids([], bench.size(1500, 100), np.random.default_rng(2))
    (folder / "held-out.pickle").write_bytes(pickle.dumps((familiar, faults, streaks)))


def held_out(night: Path) -> tuple[list[Grey], list[Grey], list[Grey]]:
    """The familiar kinds of junk, the made-up faults and the simulated streaks."""
    return pickle.loads((night / "held-out.pickle").read_bytes())


def passes(night: Path, version: Path) -> list[int]:
    cascade = ensemble.load(version)
    return [int(cascade.score(part).passed.sum()) for part in held_out(night)]


def false_positives(counts: np.ndarray) -> np.ndarray:
    return counts[..., :2].sum(axis=-1)


def trial(night: Path, effort: float, request: CampaignRequest) -> list[int]:
    os.environ["TF_NUM_INTRAOP_THREADS"] = os.environ["TF_NUM_INTEROP_THREADS"] = "1"
    from skysieve_ml.streaks.training import train

    truth = json.loads((night / "truth.json").read_text())
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copy(night / "skysieve.db", scratch)
        home = open_home(Settings(home=Path(scratch), database_url=None, storage_url=str(night)))
        with home.db.read() as session:
            project = get_project(session, "streaks")
        campaign = create_campaign(home, project, request, lambda *_: None)
        with home.db.write() as session:
            draws = list_draws(session, campaign)
            answers = {draw.item_id: frozenset(truth[draw.name]) for draw in draws if truth[draw.name]}
            submit(session, project, command_line_author(session), "scripted", answers)
        labelled, own, _ = gather(home, project, request.seed)
        run = TrainingRun(
            "fast", ensemble.STARTER, Path(scratch, "new"), labelled, own, request.seed, effort=effort
        )
        outcome = train(run, lambda *_: None)
        home.db.engine.dispose()
        return passes(night, run.out if outcome.promote else run.current)


def trials(
    bench: Bench, night: Path, labels: dict[str, tuple[int, ...]], effort: float, seeds: int
) -> Results:
    seeds, points = bench.size(seeds), [(strategy, size) for strategy in labels for size in labels[strategy]]
    requests = [
        CampaignRequest(datasets=["night"], size=size, strategy=strategy, seed=seed)
        for strategy, size in points
        for seed in range(seeds)
    ]
    # Workers are replaced to free Keras's graphs. Python 3.11's ProcessPoolExecutor hangs when it does that.
    with multiprocessing.get_context("spawn").Pool(usable_cores(), maxtasksperchild=5) as pool:
        counts = pool.map(partial(trial, night, effort * bench.scale), requests, chunksize=1)
    results = dict(zip(points, np.reshape(counts, (len(points), seeds, 3)), strict=True))
    return results | {STARTER: np.array([passes(night, ensemble.STARTER)])}


def draw(axes: Axes, results: Results, labels: dict[str, tuple[int, ...]]) -> None:
    for strategy, sizes in labels.items():
        totals = np.array([false_positives(results[strategy, size]) for size in sizes])
        axes.plot(sizes, totals.mean(axis=1), "o-", label=strategy)
        axes.fill_between(sizes, totals.min(axis=1), totals.max(axis=1), alpha=0.15)
    axes.axhline(false_positives(results[STARTER])[0], color="grey", linestyle=":", label="starter")
    axes.set(xscale="log", xlabel="labels spent", ylabel="false positives (mean and range)", ylim=0)
    axes.set_xticks(ticks := sorted({size for _, size in results if size}), map(str, ticks))
    axes.minorticks_off()
    axes.legend()


def measure(bench: Bench) -> Iterator[Figure]:
    night = bench.cached("night-with-faults-in-colour", partial(simulated_night, bench))
    after, before = (each.mean(axis=0) for each in trials(bench, night, {"spread": (300,)}, 1, 5).values())
    name = "False positives after one campaign of 300"
    yield Figure(
        name, false_positives(after), "", false_positives(before), "starter", at_most=0.25, relative=True
    )
    yield Figure("Those of familiar kinds", after[0], "", before[0], "starter", at_most=1.5, relative=True)
    yield Figure("Those of made-up faults", after[1], "", before[1], "starter")
    yield Figure("Simulated streaks found", after[2], "", before[2], "starter", at_least=0.99, relative=True)

    plot = figure.Figure(figsize=(6, 3.5), layout="constrained")
    results = trials(bench, night, LABELS, 0.5, 3)
    draw(plot.add_subplot(title="A simulated night"), results, LABELS)
    totals = {point: false_positives(counts) for point, counts in results.items()}
    for size in LABELS["spread"]:
        ours = totals["spread", size]
        for rival in (("random", 5 * size), ("bands", size)):
            name = f"`spread` with {size} labels ({ours.min()} to {ours.max()})"
            against = "`{}` with {:,} ({} to {})".format(*rival, totals[rival].min(), totals[rival].max())
            yield Figure(name, ours.mean(), "", totals[rival].mean(), against, at_most=1, relative=True)

    with rc_context({"svg.fonttype": "none"}):
        plot.savefig(bench.pictures / "enrichment.svg", metadata={"Date": None})
