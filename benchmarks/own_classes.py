"""Projects with their own classes, through the commands and with no settings.

- **Radio galaxies** are the FIRST survey's, in four classes that astronomers labelled (Griese et al.). Labels
  come from a pool of 1,758, and accuracy is on 200 test images. Each figure is the mean of five seeds.
- **The baseline** is a frozen ResNet-50 (`timm/resnet50.a1_in1k`, whose `model.safetensors` must be in the
  data's folder `resnet50`) with a cross-validated linear head. It sees the middle 35% at 128 px.
- **The hunt** thins bent galaxies to 2.5% of the pool, labels five of them and nothing else, and then draws
  four campaigns of 50 with `--find`, retraining between them.
- **Samplers** draw three campaigns and retrain after each. ZTF's cutouts are classed by their `kind` column,
  which is model-labelled, without the unsure ones, and are tested on other nights.
- **Scoring** is of simulated colour JPEGs of 64 px, start-up included.

![Accuracy against labels](own-classes.svg)
"""

import csv
import io
import shutil
import tarfile
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from benchmarks import pretrained
from benchmarks.harness import Bench, Figure, Run, command
from matplotlib import figure, rc_context
from PIL import Image

from skysieve.core.settings import Settings
from skysieve.jobs.running import run_job
from skysieve.projects.services import get_project
from skysieve.review.suspects.services import list_suspects, queue_ranking
from skysieve.site.installation import open_home
from skysieve_ml.pictures import simulate

ROUNDS = (100, 200, 300)
STRATEGIES = ("spread", "random")
# By set of pictures and strategy: for each seed, the accuracy in per cent by the number of labels.
Curves = dict[tuple[str, str], list[dict[int, float]]]


class Pictures(NamedTuple):
    name: str
    pool: Path
    test: Path
    pool_labels: dict[str, str]
    test_labels: dict[str, str]


def real_pictures(data: Path) -> tuple[Pictures, Pictures]:
    def labels(path: Path, column: str) -> dict[str, str]:
        rows = csv.DictReader(path.read_text().splitlines())
        return {row["name"]: row[column] for row in rows if row[column] not in ("", "unsure")}

    def pictures(name: str, folder: Path, suffix: str, column: str) -> Pictures:
        tables = (labels(folder / f"{part}-labels.csv", column) for part in ("pool", "test"))
        return Pictures(name, folder / f"pool{suffix}", folder / f"test{suffix}", *tables)

    return pictures("Radio galaxies", data / "radio", ".zip", "label"), pictures(
        "ZTF", data / "ztf", "", "kind"
    )


class Trial:
    """A new home whose project holds a pool, and a scanner who knows its labels."""

    def __init__(self, bench: Bench, pictures: Pictures, seed: int) -> None:
        def fill(home: Path) -> None:
            classes = ",".join(sorted(set(pictures.pool_labels.values())))
            command(home, "project", "create", "own", "--classes", classes)
            command(home, "import", pictures.pool, "--dataset", "pool", "--project", "own")

        self.pictures, self.seed, self.folder = pictures, seed, Path(tempfile.mkdtemp(dir=bench.scratch))
        self.home = shutil.copytree(bench.cached(f"own-{pictures.name}", fill), self.folder / "home")

    def run(self, *arguments: object) -> Run:
        return command(self.home, *arguments, "--project", "own")

    def label(self, names: Iterable[str], wrong: Mapping[str, str] | None = None) -> None:
        labels = {**self.pictures.pool_labels, **(wrong or {})}
        self.run("labels", "import", self._table("name,label", (f"{name},{labels[name]}" for name in names)))

    def draw(self, size: int, among: Iterable[str], *options: object) -> list[str]:
        items = self._table("name", among)
        drawn = self.run(
            "campaign",
            "create",
            "--items",
            items,
            "--size",
            size,
            "--seed",
            self.seed,
            "--out",
            "-",
            *options,
        )
        return [row["name"] for row in csv.DictReader(drawn.output.splitlines())]

    def train(self) -> Run:
        return self.run("train", "--seed", self.seed)

    def accuracy(self) -> float:
        rows = csv.DictReader(self.run("score", self.pictures.test, "--out", "-").output.splitlines())
        predicted = {row["name"]: row["predicted"] for row in rows}
        return 100 * float(
            np.mean([predicted[name] == label for name, label in self.pictures.test_labels.items()])
        )

    def _table(self, header: str, lines: Iterable[str]) -> Path:
        (path := self.folder / "table.csv").write_text("\n".join([header, *lines]))
        return path


def some_of(pictures: Pictures, count: int, seed: int) -> list[str]:
    return np.random.default_rng(seed).permutation(list(pictures.pool_labels))[:count].tolist()


def learnt(bench: Bench, pictures: Pictures, count: int, seed: int) -> tuple[float, Run]:
    (trial := Trial(bench, pictures, seed)).label(some_of(pictures, count, seed))
    training = trial.train()
    return trial.accuracy(), training


def hunted(bench: Bench, radio: Pictures, seed: int) -> tuple[int, float]:
    """How many bent galaxies 200 labels find, and how many chance would."""
    names = some_of(radio, len(radio.pool_labels), seed)
    others = [name for name in names if radio.pool_labels[name] != "Bent"]
    bent = [name for name in names if radio.pool_labels[name] == "Bent"][: round(len(others) * 2.5 / 97.5)]
    trial, found = Trial(bench, radio, seed), 0
    trial.label(bent[:5])
    for turn in range(4):
        if turn:
            trial.train()
        trial.label(drawn := trial.draw(50, others + bent, "--find", "Bent"))
        found += len(set(drawn) & set(bent))
    return found, 200 * (len(bent) - 5) / (len(others) + len(bent) - 5)


def sampled(
    bench: Bench, pictures: Pictures, strategy: str, seed: int, rounds: Sequence[int]
) -> dict[int, float]:
    trial, curve = Trial(bench, pictures, seed), {}
    for size, labels in zip(rounds, np.cumsum(rounds).tolist(), strict=True):
        trial.label(trial.draw(size, pictures.pool_labels, "--strategy", strategy))
        trial.train()
        curve[labels] = trial.accuracy()
    return curve


def flipped_in_top_tenth(bench: Bench, radio: Pictures, count: int, seed: int) -> float:
    names, rng, classes = (
        some_of(radio, count, seed),
        np.random.default_rng(seed),
        set(radio.pool_labels.values()),
    )
    wrong = {name: rng.choice(sorted(classes - {radio.pool_labels[name]})) for name in names[: count // 20]}
    (trial := Trial(bench, radio, seed)).label(names, wrong)
    trial.train()
    home = open_home(Settings(home=trial.home, database_url=None))
    with home.db.write() as session:
        job = queue_ranking(session, project := get_project(session, "own"))
    run_job(home, job.id)
    with home.db.read() as session:
        return (
            100
            * sum(each.name in wrong for each in list_suspects(session, project, count // 10))
            / len(wrong)
        )


def scoring(bench: Bench) -> Iterator[Figure]:
    pictures, labels = simulate.galaxies(1000)
    counts = {"labelled": 100, "few": bench.size(20_000, 1000), "many": bench.size(100_000, 2000)}
    jpegs = []
    for picture in pictures:
        Image.fromarray(picture).save(content := io.BytesIO(), "JPEG", quality=90)
        jpegs.append(content.getvalue())
    for name, count in counts.items():
        with tarfile.open(bench.scratch / f"{name}.tar", "w") as archive:
            for number in range(count):
                member = tarfile.TarInfo(f"{number}.jpg")
                member.size = len(jpeg := jpegs[number % len(jpegs)])
                archive.addfile(member, io.BytesIO(jpeg))
    truth = {f"{number}.jpg": label for number, label in enumerate(labels[:100])}
    trial = Trial(
        bench, Pictures("Simulated", bench.scratch / "labelled.tar", bench.scratch, truth, {}), seed=0
    )
    trial.label(truth)
    trial.train()
    few, many = (
        trial.run("score", bench.scratch / f"{name}.tar", "--out", trial.folder / "out.csv")
        for name in ("few", "many")
    )
    yield Figure("Scoring stamps of 64 px", counts["many"] / many.seconds, "a second", at_least=3000)
    yield Figure("Its memory", many.peak_gb, "GB", few.peak_gb, "a fifth as many", at_most=1.2, relative=True)


def plot(curves: Curves, path: Path) -> None:
    names = list(dict.fromkeys(name for name, _ in curves))
    picture = figure.Figure((4.2 * len(names), 3.2), layout="constrained")
    for axes, name in zip(picture.subplots(1, len(names), squeeze=False)[0], names, strict=True):
        for strategy, colour in zip(STRATEGIES, ("#2a82d9", "#e07b00"), strict=True):
            seeds = curves[name, strategy]
            values = np.array([list(curve.values()) for curve in seeds])
            axes.plot(list(seeds[0]), values.mean(axis=0), "o-", color=colour, label=strategy)
            axes.plot(list(seeds[0]), values.T, ".", color=colour, alpha=0.4)
        axes.set(
            title=f"{name} (seeds: {len(seeds)})", xlabel="Labels", ylabel="Right on the test images (%)"
        )
        axes.legend()
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "own classes"}):
        picture.savefig(path, metadata={"Date": None, "Creator": None})


def measure(bench: Bench) -> Iterator[Figure]:
    yield from scoring(bench)
    if not bench.data:
        return
    seeds, (radio, ztf) = range(bench.size(5)), real_pictures(bench.data)
    weights, everything = bench.data / "resnet50/model.safetensors", len(radio.pool_labels)
    features = pretrained.features(weights, [radio.pool, radio.test]) if weights.exists() else None
    for count, target in ((300, 77), (everything, 85)):
        accuracies, runs = zip(*(learnt(bench, radio, count, seed) for seed in seeds), strict=True)
        tables = ({name: radio.pool_labels[name] for name in some_of(radio, count, seed)} for seed in seeds)
        baseline = features and float(
            np.mean([pretrained.accuracy(features, each, radio.test_labels) for each in tables])
        )
        name = f"Radio galaxies right, from {count:,} labels"
        yield Figure(
            name, float(np.mean(accuracies)), "%", baseline, "ResNet-50" if baseline else "", at_least=target
        )
        yield Figure("The longest of those retrains", max(run.seconds for run in runs), "s", at_most=120)
        yield Figure("The most memory that one took", max(run.peak_gb for run in runs), "GB", at_most=4)
    found, by_chance = np.mean([hunted(bench, radio, seed) for seed in seeds], axis=0).tolist()
    yield Figure(
        "Bent galaxies found in 200 labels", found, "", by_chance, "chance", at_least=5, relative=True
    )
    caught = float(np.mean([flipped_in_top_tenth(bench, radio, everything, seed) for seed in seeds]))
    yield Figure("Flipped labels in the top tenth of the suspects", caught, "%", 10, "chance", at_least=50)

    curves: Curves = {}
    for pictures in (radio, ztf):
        for strategy in STRATEGIES:
            curves[pictures.name, strategy] = [
                sampled(bench, pictures, strategy, seed, ROUNDS) for seed in seeds
            ]
        default, random = (
            float(np.mean([[*c.values()] for c in curves[pictures.name, each]])) for each in STRATEGIES
        )
        name = f"{pictures.name}: right with the default sampler, over the three rounds"
        yield Figure(name, default, "%", random, "random", at_least=1, relative=True)
    plot(curves, bench.pictures / "own-classes.svg")
