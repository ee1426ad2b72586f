"""The paper's networks, barely trained.

`paper` and `fast` are trained on one campaign of 300 from the real pool, which is **model-labelled**. Here
`paper` has a token schedule (`SKYSIEVE_TRAINING_EFFORT=0.005`), of a few hundred cutouts for each network,
against the paper's 150 to 300 epochs of 25,000. Its rows show what those networks cost, and say nothing of
their rates when fully trained. `fast` starts from the starter.
"""

from collections.abc import Iterator

from benchmarks.accuracy import on_test_nights
from benchmarks.campaign import trained
from benchmarks.harness import Bench, Figure, command
from benchmarks.scoring import night_files

TOKEN_EFFORT = 0.005


def measure(bench: Bench) -> Iterator[Figure]:
    if not bench.data:
        return
    paper, fast = bench.scratch / "paper", bench.scratch / "fast"
    theirs, ours = trained(bench, paper, "paper", TOKEN_EFFORT), trained(bench, fast, "fast", bench.scale)
    yield Figure("Training", theirs.seconds, "s", ours.seconds, "`fast`")
    yield Figure("Memory to train", theirs.peak_gb, "GB", ours.peak_gb, "`fast`")
    counts = on_test_nights(bench, paper), on_test_nights(bench, fast)
    for name, count, baseline in zip(("found of 66", "passed of 674"), *counts, strict=True):
        yield Figure(f"Real: {name}", count, "", baseline, "`fast`")
    files, count = night_files(bench)
    slow, quick = (count / command(home, "score", files, "--out", "-").seconds for home in (paper, fast))
    yield Figure("Scoring a simulated night", slow, "/s", quick, "`fast`")
