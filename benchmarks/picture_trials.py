"""A project with its own classes, whose scanner knows the labels of a real set of pictures."""

import csv
import shutil
import tempfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from benchmarks.harness import Bench, Run, command


class Pictures(NamedTuple):
    name: str
    pool: Path
    test: Path
    pool_labels: dict[str, str]
    test_labels: dict[str, str]

    def some(self, count: int, seed: int) -> list[str]:
        """Names from the pool, at random."""
        return np.random.default_rng(seed).permutation(list(self.pool_labels))[:count].tolist()


def radio_galaxies(data: Path) -> Pictures:
    return _real("Radio galaxies", data / "radio", ".zip", "label")


def ztf_kinds(data: Path) -> Pictures:
    return _real("ZTF", data / "ztf", "", "kind")


def _real(name: str, folder: Path, suffix: str, column: str) -> Pictures:
    def labels(part: str) -> dict[str, str]:
        rows = csv.DictReader((folder / f"{part}-labels.csv").read_text().splitlines())
        return {row["name"]: row[column] for row in rows if row[column] not in ("", "unsure")}

    return Pictures(name, folder / f"pool{suffix}", folder / f"test{suffix}", labels("pool"), labels("test"))


def home_with(bench: Bench, pictures: Pictures) -> Path:
    """A home whose project `own` holds the pool, with no labels."""

    def fill(home: Path) -> None:
        classes = ",".join(sorted(set(pictures.pool_labels.values())))
        command(home, "project", "create", "own", "--classes", classes)
        command(home, "import", pictures.pool, "--dataset", "pool", "--project", "own")

    return bench.cached(f"own-{pictures.name}", fill)


class Trial:
    """A copy of that home, and the commands that a lead would run in it."""

    def __init__(
        self, bench: Bench, pictures: Pictures, seed: int, runner: Callable[..., Run] = command
    ) -> None:
        self.pictures, self.seed, self.folder = pictures, seed, Path(tempfile.mkdtemp(dir=bench.scratch))
        self.home, self._runner = shutil.copytree(home_with(bench, pictures), self.folder / "home"), runner

    def run(self, *arguments: object) -> Run:
        return self._runner(self.home, *arguments, "--project", "own")

    def label(self, names: Iterable[str], wrong: Mapping[str, str] | None = None) -> None:
        labels = {**self.pictures.pool_labels, **(wrong or {})}
        self.run("labels", "import", self._table("name,label", (f"{name},{labels[name]}" for name in names)))

    def draw(self, size: int, among: Iterable[str], *options: object) -> list[str]:
        wanted = "--items", self._table("name", among), "--size", size, "--seed", self.seed
        drawn = self.run("campaign", "create", *wanted, *options, "--out", "-")
        return [row["name"] for row in csv.DictReader(drawn.output.splitlines())]

    def train(self) -> Run:
        return self.run("train", "--seed", self.seed)

    def accuracy(self) -> float:
        """In per cent, on the test images."""
        rows = csv.DictReader(self.run("score", self.pictures.test, "--out", "-").output.splitlines())
        predicted = {row["name"]: row["predicted"] for row in rows}
        right = [predicted[name] == label for name, label in self.pictures.test_labels.items()]
        return 100 * float(np.mean(right))

    def _table(self, header: str, lines: Iterable[str]) -> Path:
        (path := self.folder / "table.csv").write_text("\n".join([header, *lines]))
        return path
