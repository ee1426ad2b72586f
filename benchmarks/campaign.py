"""Homes in which the real pool has been labelled and trained on, with the commands a lead uses."""

import csv
import os
import re
from pathlib import Path

from benchmarks.harness import Bench, Run, command


def trained(
    bench: Bench, home: Path, recipe: str, effort: float, seed: int = 1, *, whole_pool: bool = False
) -> Run:
    """Draw 300, answer and train. The new version is made current, promoted or not."""
    ztf, sample, answers = bench.data / "ztf", home / "sample.csv", home / "answers.csv"
    command(home, "import", ztf / "pool", "--dataset", "pool")
    command(home, "campaign", "create", "--dataset", "pool", "--size", 300, "--seed", seed, "--out", sample)
    names = {row[0] for row in csv.reader(sample.read_text().splitlines())}
    rows = (ztf / "pool-labels.csv").read_text().splitlines(keepends=True)
    answers.write_text("".join(row for row in rows if whole_pool or row.partition(",")[0] in names))
    command(home, "labels", "import", answers)
    os.environ["SKYSIEVE_TRAINING_EFFORT"] = str(effort)
    run = command(home, "train", "--recipe", recipe, "--seed", seed)
    command(home, "promote", 2)
    return run


def was_promoted(run: Run) -> bool:
    return bool(re.search(r"Version \d+ was promoted", run.output))
