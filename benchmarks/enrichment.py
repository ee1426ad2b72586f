"""False positives at fixed completeness against labels spent, for each sampler, with a scripted scanner.

    python -m benchmarks.enrichment --out enrichment.svg               # a simulated night
    python -m benchmarks.enrichment --real DATA/ztf --out pool.svg     # the real pool

Each point is one campaign and one retrain from the starter, measured on cutouts that no campaign draws.
"""

import argparse
import csv
import shutil
import tempfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from numpy.random import Generator

from skysieve.accounts.services import command_line_author
from skysieve.campaigns.drawing import create_campaign
from skysieve.campaigns.requests import CampaignRequest
from skysieve.campaigns.services import list_draws
from skysieve.ensembles.scoring import scoring_arrivals
from skysieve.ensembles.snapshots import gather
from skysieve.installation import open_home
from skysieve.items.ingest import ingest
from skysieve.kinds.contract import File
from skysieve.labels.services import submit
from skysieve.projects.services import get_project
from skysieve.settings import Settings
from skysieve_ml.contract import Scorer, TrainingRun
from skysieve_ml.streaks import ensemble, simulate
from skysieve_ml.streaks.images import decode
from skysieve_ml.streaks.rendering import GREY_PER_SIGMA, Grey, to_grey
from skysieve_ml.streaks.simulate import shapes
from skysieve_ml.streaks.simulate.copies import to_jpeg
from skysieve_ml.streaks.simulate.cutouts import cutout
from skysieve_ml.streaks.training import train

COMPLETENESS = 0.97
BOGUS = frozenset({"bogus", "ditch"})
# Made-up faults that the starter has never seen, and how common each is among them.
FAULTS = {"tramlines": 0.7, "echo": 0.15, "crossbar": 0.1, "hooked": 0.05}


@dataclass
class Night:
    files: Iterator[File]
    truth: dict[str, frozenset[str]]
    streaks: list[Grey]
    others: list[Grey]


def fault(rng: Generator) -> Grey:
    kind = rng.choice(list(FAULTS), p=list(FAULTS.values()))
    at, angle, length = shapes.near(rng, (78, 78), 1.5), shapes.any_angle(rng), rng.uniform(18, 45)
    width, across = rng.uniform(0.9, 1.4), angle + np.pi / 2
    extra = {
        "tramlines": lambda: shapes.trail(shapes.step(at, across, rng.uniform(7, 11)), angle, length, width),
        "echo": lambda: -shapes.trail(shapes.step(at, across, rng.uniform(7, 11)), angle, length, width),
        "crossbar": lambda: shapes.trail(at, across, rng.uniform(9, 13), width),
        "hooked": lambda: 2 * shapes.trail(shapes.step(at, angle, length / 2), across, 5, 2 * width),
    }[kind]()
    light = rng.uniform(4, 12) * (shapes.trail(at, angle, length, width) + extra)
    background = cutout("blank", rng)
    return to_grey(background - GREY_PER_SIGMA * light[: background.shape[0], : background.shape[1]])


def simulated_night(count: int) -> Night:
    """0.2% asteroids and 0.6% made-up faults. The junk is 4,000 cutouts, repeated as distinct files."""
    rng = np.random.default_rng(1)
    junk = list(simulate.night(5000, seed=21, asteroids=0))
    asteroids = list(simulate.night(count // 500 + 1000, seed=22, asteroids=1))
    cutouts = [(each.jpeg, each.words) for each in asteroids[1000:]]
    cutouts += [(to_jpeg(fault(rng)), BOGUS) for _ in range(count * 6 // 1000)]
    cutouts += [(junk[n % 4000].jpeg, junk[n % 4000].words) for n in range(count - len(cutouts))]
    files = (File(f"{n}.jpg", jpeg + b"%d" % n) for n, (jpeg, _) in enumerate(cutouts))
    return Night(
        files,
        {f"{n}.jpg": words for n, (_, words) in enumerate(cutouts)},
        [decode(each.jpeg) for each in asteroids[:1000]],
        [decode(each.jpeg) for each in junk[4000:]] + [fault(rng) for _ in range(600)],
    )


def real_pool(ztf: Path) -> Night:
    """Half the pool's nights to draw from, and half to measure on. They are model-labelled."""
    with (ztf / "pool-labels.csv").open() as table:
        rows = {row["name"]: row for row in csv.DictReader(table)}
    files, held = [], defaultdict(list)
    for path in sorted((ztf / "pool").rglob("*.jpg")):
        if zlib.crc32(rows[path.name]["night"].encode()) % 2:
            files.append(File(path.name, path.read_bytes()))
        else:
            held[rows[path.name]["kd"]].append(decode(path.read_bytes()))
    truth = {name: frozenset(filter(None, (row["rb"], row["sl"], row["kd"]))) for name, row in rows.items()}
    return Night(iter(files), truth, held["keep"], held["ditch"])


def false_positives(scorer: Scorer, night: Night) -> int:
    cut = np.quantile(scorer.score(night.streaks).verdict, 1 - COMPLETENESS)
    return int((scorer.score(night.others).verdict >= cut).sum())


def trial(base: Path, night: Night, request: CampaignRequest, effort: float) -> int:
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copy(base / "skysieve.db", scratch)
        home = open_home(Settings(home=Path(scratch), database_url=None, storage_url=str(base)))
        with home.db.read() as session:
            project = get_project(session, "streaks")
        campaign = create_campaign(home, project, request, lambda *_: None)
        with home.db.write() as session:
            answers = {
                d.item_id: words for d in list_draws(session, campaign) if (words := night.truth[d.name])
            }
            submit(session, project, command_line_author(session), "scripted", answers)
        labelled, own, _ = gather(home, project, request.seed)
        out = Path(scratch, "challenger")
        train(
            TrainingRun("fast", ensemble.STARTER, out, labelled, own, request.seed, effort=effort),
            lambda *_: None,
        )
        home.db.engine.dispose()
        return false_positives(ensemble.load(out), night)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--real", type=Path)
    parser.add_argument("--cutouts", type=int, default=100_000)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--labels", type=int, nargs="+", default=[60, 300])
    parser.add_argument("--effort", type=float, default=1.0)
    options = parser.parse_args()
    night = real_pool(options.real) if options.real else simulated_night(options.cutouts)
    before = false_positives(ensemble.load(ensemble.STARTER), night)
    print(f"starter: {before} of {len(night.others)} pass at {COMPLETENESS:.0%} completeness", flush=True)
    axes = Figure(figsize=(6, 3.5), layout="constrained").subplots()
    with tempfile.TemporaryDirectory() as base:
        home = open_home(Settings(home=Path(base), database_url=None, storage_url=None))
        with home.db.read() as session:
            project = get_project(session, "streaks")
        with scoring_arrivals(home, project) as score:
            ingest(home, project, "night", night.files, score)
        home.db.engine.dispose()
        for strategy in ("spread", "bands", "random"):
            # Random gets five times the labels, which is the claim to test.
            sizes = [size * (5 if strategy == "random" else 1) for size in options.labels]
            means = []
            for size in sizes:
                asked = (
                    CampaignRequest(datasets=["night"], size=size, strategy=strategy, seed=n)
                    for n in range(options.seeds)
                )
                counts = [trial(Path(base), night, request, options.effort) for request in asked]
                means.append(np.mean(counts))
                print(
                    f"{strategy}, {size} labels: {counts}, {means[-1] / max(before, 1):.2f} x the starter",
                    flush=True,
                )
            axes.plot(sizes, means, "o-", label=strategy)
    axes.axhline(before, color="grey", linestyle=":", label="starter")
    axes.set(xscale="log", xlabel="labels spent", ylabel=f"false positives of {len(night.others):,}", ylim=0)
    axes.legend()
    axes.figure.savefig(options.out)


if __name__ == "__main__":
    main()
