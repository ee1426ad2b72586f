"""Scoring a night.

50,000 distinct JPEG files: the eight flips of 6,250 cutouts, 0.2% of them asteroids and a third satellites
and cosmic rays. Half are in colour with red end marks, as production cutouts are. The real night is made in
the same way from the test nights' cutouts, repeated. The FITS stamps are 20,000 of the simulated cutouts, as
32-bit counts, in a project that has been given its telescope.

Each command is timed as a process, start-up included. The baseline is the paper's way: its
nine networks through Keras `predict`, in batches of 32, on every cutout. That would take an hour, so it is
timed on 512 files and scaled; its networks are untrained, which costs the same.
"""

import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from benchmarks.cutout_files import as_delivered, as_fits, counts
from benchmarks.harness import Bench, Figure, command
from PIL import Image

from skysieve_ml.imaging.images import decode
from skysieve_ml.streaks.frames import VIEWS, resize, turn
from skysieve_ml.streaks.simulate.cutouts import cutout

STREAKS = {"asteroid": 0.002, "satellite": 1 / 6, "cosmic_ray": 1 / 6}
# Of the rest, after the DeepStreaks team's labels of 2018-05-11.
BOGUS = {"masked_star": 0.45, "masked_edge": 0.09, "blank": 0.19, "bad_subtraction": 0.19, "dementor": 0.05}
BOGUS["ghost"] = 1 - sum(BOGUS.values())
BATCH = 32


def write_night(folder: Path, count: int) -> None:
    """Each simulated cutout gives eight files: its flips and transposes."""
    rng = np.random.default_rng(0)
    shares = STREAKS | {kind: share * (1 - sum(STREAKS.values())) for kind, share in BOGUS.items()}
    originals = -(-count // VIEWS)
    bounds = np.cumsum(list(shares.values())) * originals
    kinds = [list(shares)[place] for place in np.searchsorted(bounds, np.arange(originals) + 0.5)]
    numbers = iter(rng.permutation(originals * VIEWS).tolist())
    for kind in kinds:
        image = cutout(kind, rng)
        for view in range(VIEWS):
            if (number := next(numbers)) < count:
                (folder / f"{number:07}_{kind}.jpg").write_bytes(as_delivered(turn(image, view), number))


def write_real_night(folder: Path, source: Path, count: int) -> None:
    images = [decode(path.read_bytes()) for path in sorted(source.rglob("*.jpg"))]
    for number in range(count):
        view, place = divmod(number, len(images))
        # What follows a JPEG's end is not read, and makes each file distinct.
        content = as_delivered(turn(images[place], view % VIEWS), number) + b"%d" % number
        (folder / f"{number:07}.jpg").write_bytes(content)


def write_fits_night(folder: Path, source: Path, count: int) -> None:
    for path in sorted(source.iterdir())[:count]:
        (folder / f"{path.stem}.fits").write_bytes(as_fits(counts(decode(path.read_bytes()))))


def night_files(bench: Bench) -> tuple[Path, int]:
    count = bench.size(50_000)
    return bench.cached("night-half-in-colour", partial(write_night, count=count)), count


def nine_networks(folder: Path, sample: int) -> float:
    """The seconds that the sample takes, once the networks are loaded and warm."""
    from skysieve_ml.streaks.architectures import ARCHITECTURES

    # One of each, run three times: the three families' copies differ only in their weights.
    models, paths = [build(name) for name, build in ARCHITECTURES.items()], sorted(folder.iterdir())
    for count, families in ((BATCH, 1), (sample, 3)):
        start = time.perf_counter()
        frames = resize([np.asarray(Image.open(path).convert("L")) for path in paths[:count]])[..., None]
        for model in models * families:
            model.predict(frames, batch_size=BATCH, verbose=0)
    return time.perf_counter() - start


def measure(bench: Bench) -> Iterator[Figure]:
    (files, count), home, sample = night_files(bench), bench.scratch / "home", bench.size(512, BATCH)
    nine = command(home, files, sample, module="benchmarks.scoring")
    baseline = count / (nine.seconds + float(nine.output) * (count / sample - 1))
    out, stamps = ("--out", bench.scratch / "scores.csv"), bench.size(20_000)
    fits = bench.cached("night-fits", partial(write_fits_night, source=files, count=stamps))
    command(home, "project", "create", "ztf", "--kind", "streaks", "--pixel-scale", 1.012, "--seeing", 2.5)
    runs = [
        ("`skysieve score`", ("score", files, *out), count, 350),
        ("`skysieve import`", ("import", files, "--dataset", "night"), count, 250),
        ("`skysieve score`, FITS stamps", ("score", fits, *out, "--project", "ztf"), stamps, 175),
    ]
    if bench.data:
        real = bench.cached(
            "night-real", partial(write_real_night, source=bench.data / "ztf/test", count=count)
        )
        runs += [
            ("`skysieve score`, real", ("score", real, *out), count, 350),
            ("`skysieve import`, real", ("import", real, "--dataset", "real"), count, 250),
        ]
    for name, arguments, size, times in runs:
        run = command(home, *arguments)
        yield Figure(name, size / run.seconds, "/s", baseline, "nine networks", at_least=times, relative=True)
        yield Figure(f"{name}: memory", run.peak_gb, "GB", nine.peak_gb, "three of them", at_most=1)


if __name__ == "__main__":
    print(nine_networks(Path(sys.argv[1]), int(sys.argv[2])))
