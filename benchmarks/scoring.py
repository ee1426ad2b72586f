"""Scoring speed against the paper's way: its nine networks through Keras `predict`, on every cutout.

    python -m benchmarks.scoring [--cutouts 50000] [--paper HOME] [--files FOLDER]

Each command is timed as a process, start-up included. The baseline would take an hour, so it is timed on a
sample and scaled; its networks are untrained, which costs the same. `--paper` names a home whose current
ensemble is a `paper` one: how much it can skip depends on its training. `--files` keeps the input for reuse.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from skysieve_ml.streaks.frames import VIEWS, turn
from skysieve_ml.streaks.simulate.copies import to_jpeg
from skysieve_ml.streaks.simulate.cutouts import cutout

STREAKS = {"asteroid": 0.002, "satellite": 1 / 6, "cosmic_ray": 1 / 6}
# Of the rest, after the DeepStreaks team's labels of 2018-05-11.
BOGUS = {"masked_star": 0.45, "masked_edge": 0.09, "blank": 0.19, "bad_subtraction": 0.19, "dementor": 0.05}
BOGUS["ghost"] = 1 - sum(BOGUS.values())
TARGETS = {"skysieve score": 200, "skysieve import": 120, "skysieve score, paper": 25}
BATCH = 32


def write_night(folder: Path, count: int) -> None:
    """Each simulated cutout gives eight files: its flips and transposes."""
    rng = np.random.default_rng(0)
    shares = STREAKS | {kind: share * (1 - sum(STREAKS.values())) for kind, share in BOGUS.items()}
    originals = -(-count // VIEWS)
    bounds = np.cumsum(list(shares.values())) * originals
    kinds = [list(shares)[place] for place in np.searchsorted(bounds, np.arange(originals) + 0.5)]
    numbers = iter(rng.permutation(originals * VIEWS).tolist())
    folder.mkdir(parents=True)
    for kind in kinds:
        image = cutout(kind, rng)
        for view in range(VIEWS):
            if (number := next(numbers)) < count:
                (folder / f"{number:07}_{kind}.jpg").write_bytes(to_jpeg(turn(image, view)))


def run_baseline(folder: Path, sample: int) -> None:
    """Print the seconds that the sample takes, once the networks are loaded and warm."""
    from PIL import Image

    from skysieve_ml.streaks.architectures import ARCHITECTURES
    from skysieve_ml.streaks.frames import resize

    # One of each, run three times: the three families' copies differ only in their weights.
    models = [build(name) for name, build in ARCHITECTURES.items()]
    for paths in (sorted(folder.iterdir())[:count] for count in (BATCH, sample)):
        start = time.perf_counter()
        frames = resize([np.asarray(Image.open(path).convert("L")) for path in paths])[..., None]
        for model in models * (3 if len(paths) == sample else 1):
            model.predict(frames, batch_size=BATCH, verbose=0)
    print(time.perf_counter() - start)


def timed(arguments: list[str | Path], home: Path) -> tuple[float, float, str]:
    """A Python process's seconds, peak memory in GB, and output."""
    start = time.perf_counter()
    environment = os.environ | {"SKYSIEVE_HOME": str(home)}
    with subprocess.Popen(
        [sys.executable, "-m", *arguments], env=environment, stdout=subprocess.PIPE
    ) as process:
        output = process.stdout.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{arguments} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1e6, output


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--cutouts", type=int, default=50_000)
    parser.add_argument("--sample", type=int, default=256, help="cutouts that the baseline is timed on")
    parser.add_argument("--paper", type=Path, metavar="HOME")
    parser.add_argument("--files", type=Path, metavar="FOLDER")
    parser.add_argument("--baseline-only", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.baseline_only:
        run_baseline(options.files, options.sample)
        return

    with tempfile.TemporaryDirectory(prefix="skysieve-scoring-") as scratch:
        files, home = options.files or Path(scratch, "night"), Path(scratch, "home")
        if not files.exists():
            write_night(files, options.cutouts)
        count = len(os.listdir(files))
        arguments = [
            "benchmarks.scoring",
            "--baseline-only",
            "--files",
            files,
            "--sample",
            str(options.sample),
        ]
        whole, _, output = timed(arguments, home)
        baseline = whole + float(output) * (count / options.sample - 1)
        print(f"{count:,} files. Baseline: {count / baseline:.1f} a second, or {baseline:,.0f} s in all.")

        score = ["skysieve", "score", files, "--out", Path(scratch, "scores.csv")]
        runs = [
            (score, home),
            (["skysieve", "import", files, "--dataset", "night"], home),
            (score, options.paper),
        ]
        for (name, target), (arguments, where) in zip(TARGETS.items(), runs, strict=True):
            if where:
                seconds, memory, _ = timed(arguments, where)
                print(
                    f"{name}: {seconds:.1f} s, {count / seconds:,.0f} a second, {memory:.2f} GB, "
                    f"{baseline / seconds:.0f} times the baseline (target {target})",
                    flush=True,
                )


if __name__ == "__main__":
    main()
