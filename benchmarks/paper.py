"""The paper's networks.

`paper` and `fast` are trained on every label of the real pool, at the default effort and with one seed, and
then score the test nights. Both sets are **model-labelled**. `paper` starts from nothing, with
[the schedule for a machine without a GPU](methods.md#the-paper-recipe), which was chosen on the pool and on
simulation. `fast` starts from the starter. "Without our gates" runs every member on every cutout. A member
is counted on the cutouts whose label answers its own question. The weaker members are made strict on
purpose, and one that has not learnt is not listed. The night is 5,000 of the simulated files above. Times
are processor time, start-up included. The target for training supposes a processor that has bfloat16, which
one with only AVX2 lacks.
"""

import csv
import os
from collections.abc import Callable, Iterator
from functools import partial
from itertools import compress

import numpy as np
from benchmarks.accuracy import cascade_loss
from benchmarks.campaign import trained
from benchmarks.harness import Bench, Figure, Run, command
from benchmarks.scoring import night_files

from skysieve_ml.imaging.images import decode
from skysieve_ml.streaks import ensemble
from skysieve_ml.streaks.categories import CLASSES, QUESTIONS


def in_processor_time(work: Callable[[], Run]) -> Run:
    before = sum(os.times()[2:4])
    return work()._replace(seconds=sum(os.times()[2:4]) - before)


def measure(bench: Bench) -> Iterator[Figure]:
    if not bench.data:
        return
    homes = bench.scratch / "paper", bench.scratch / "fast"
    theirs, ours = (
        in_processor_time(partial(trained, bench, home, home.name, bench.scale, whole_pool=True))
        for home in homes
    )
    yield Figure("Training", theirs.seconds / 60, "core-minutes", ours.seconds / 60, "`fast`", at_most=55)
    yield Figure("Memory to train", theirs.peak_gb, "GB", ours.peak_gb, "`fast`", at_most=4)

    ztf = bench.data / "ztf"
    rows = list(csv.DictReader((ztf / "test-labels.csv").read_text().splitlines()))
    paths = {path.name: path for path in (ztf / "test").rglob("*.jpg")}
    cutouts = [decode(paths[row["name"]].read_bytes()) for row in rows]
    newest = (max((home / "ensembles").iterdir(), key=os.path.getmtime) for home in homes)
    deep, small = map(ensemble.load, newest)
    gated, whole, baseline = deep.score(cutouts), deep.score(cutouts, every_member=True), small.score(cutouts)
    keep, ditch = (np.array([row["kd"] == word for row in rows]) for word in CLASSES["kd"])
    for what, among, target in (("found", keep, {"at_least": 64}), ("passed", ditch, {"at_most": 4})):
        name = f"Real: {what} of {among.sum()}"
        yield Figure(name, gated.passed[among].sum(), "", baseline.passed[among].sum(), "`fast`", **target)
        yield Figure(f"{name}, without our gates", whole.passed[among].sum(), "", None, "", **target)
    lost = 100 * (whole.passed & keep & ~gated.passed).sum() / max((whole.passed & keep).sum(), 1)
    streaks = list(compress(cutouts, keep))
    yield Figure(
        "Real streaks lost to the cascade", lost, "%", cascade_loss(small, streaks), "`fast`", at_most=0.2
    )
    for family in QUESTIONS:
        passes, fails = (np.array([row[family] == word for row in rows]) for word in CLASSES[family])
        for member in deep.manifest.families[family]:
            for among, word in zip((passes, fails), CLASSES[family], strict=True):
                count = (whole.members[member][among] >= 0.5).sum()
                yield Figure(f"`{member}`: passed of {among.sum()} {word}", count)

    files = sorted(night_files(bench)[0].iterdir())[:5000]
    slow, quick = (in_processor_time(partial(command, home, "score", *files, "--out", "-")) for home in homes)
    yield Figure(
        "Scoring a simulated night",
        len(files) / slow.seconds,
        "a core-second",
        len(files) / quick.seconds,
        "`fast`",
    )
