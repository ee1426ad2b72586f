"""Finding streaks.

The real cutouts are ZTF's from 2017-18, **model-labelled**. Unsure cases and trailed star fields are left
out, which flatters the rates. A campaign is one draw of 300 from the pool, imported, answered and trained
with the commands in the README. The test nights train nothing, but they are **not blind**: the errors of
earlier weights on them led to calibrating on streaks of realistic widths, and to simulating folds and
cusps, which were modelled on the pool. "Lost to the cascade" is of the cutouts that pass when every member
is run.
"""

import csv
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
from benchmarks.campaign import trained, was_promoted
from benchmarks.harness import Bench, Figure, command

from skysieve_ml.contract import Unreadable
from skysieve_ml.imaging import images
from skysieve_ml.imaging.rendering import GREY_PER_SIGMA, SIDE_PX, SKY, Grey, to_grey
from skysieve_ml.streaks import ensemble, training_data
from skysieve_ml.streaks.simulate import pictures
from skysieve_ml.streaks.simulate.cutouts import cutout


def on_test_nights(bench: Bench, home: Path) -> tuple[int, int]:
    """How many asteroid streaks are plausible, and how many others."""
    ztf = bench.data / "ztf"
    truth = {r["name"]: r["kd"] for r in csv.DictReader((ztf / "test-labels.csv").read_text().splitlines())}
    scores = csv.DictReader(command(home, "score", ztf / "test", "--out", "-").output.splitlines())
    passed = [truth[row["name"]] for row in scores if row["plausible"] == "1"]
    return passed.count("keep"), passed.count("ditch")


def cascade_loss(cascade: ensemble.Cascade, cutouts: list[Grey]) -> float:
    whole = cascade.score(cutouts, every_member=True).passed
    return 100 * float((whole & ~cascade.score(cutouts).passed).sum() / whole.sum())


def real(bench: Bench) -> Iterator[Figure]:
    found, false = on_test_nights(bench, bench.scratch / "starter")
    paper = "the paper on other nights, quoted"
    yield Figure("Real, starter: found of 66 streaks", found, "", 0.97 * 66, paper, at_least=64)
    yield Figure("Real, starter: passed of 674 others", false, "", 0.005 * 674, paper, at_most=5)
    home = bench.scratch / "fast"
    run = trained(bench, home, "fast", bench.scale)
    after = on_test_nights(bench, home)
    promoted = [after] if was_promoted(run) else []
    for seed in range(2, bench.size(5) + 1):
        if was_promoted(trained(bench, other := bench.scratch / f"seed-{seed}", "fast", bench.scale, seed)):
            promoted.append(on_test_nights(bench, other))
    yield Figure(f"Real: promoted of {bench.size(5)} campaigns", len(promoted), at_least=1)
    if promoted:
        fewest, most = min(each[0] for each in promoted), max(each[1] for each in promoted)
        yield Figure("Real, the worst of those: found", fewest, "", found, "starter", at_least=found)
        yield Figure("Real, the worst of those: passed", most, "", false, "starter", at_most=false)
    yield Figure("`skysieve train`", run.seconds, "s", at_most=45)
    yield Figure("`skysieve train`: memory", run.peak_gb, "GB", at_most=4)
    every = [images.decode(path.read_bytes()) for path in (bench.data / "ztf").rglob("*.jpg")]
    yield Figure(
        "Real, starter: lost to the cascade",
        cascade_loss(ensemble.load(ensemble.STARTER), every),
        "%",
        at_most=0.2,
    )


def simulated(bench: Bench) -> Iterator[Figure]:
    starter, rng, count = ensemble.load(ensemble.STARTER), np.random.default_rng(31), bench.size(2000)
    asteroids = [cutout("asteroid", rng) for _ in range(3 * count)]
    drawings = []
    for _ in range(count):
        with suppress(Unreadable):
            drawings.append(images.restore(pictures.original(rng)))
    noise = [to_grey(rng.normal(SKY, GREY_PER_SIGMA, (SIDE_PX, SIDE_PX))) for _ in range(count)]
    for name, cutouts, most in (
        ("asteroids, in any seeing and beside any artefact", asteroids, None),
        ("artefacts, of every kind equally", training_data.artefacts(count, rng), None),
        ("frames of pure noise", noise, 0),
        ("flat frames, drawings and other pictures, many with short lines", drawings, 0),
    ):
        passed = 100 * float(starter.score(cutouts).passed.mean())
        yield Figure(f"Starter: passed of {len(cutouts):,} {name}", passed, "%", at_most=most)
    yield Figure(
        "Starter: those asteroids lost to the cascade", cascade_loss(starter, asteroids), "%", at_most=0.2
    )


def measure(bench: Bench) -> Iterator[Figure]:
    if bench.data:
        yield from real(bench)
    yield from simulated(bench)
