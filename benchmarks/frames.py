"""Whole frames.

`skysieve find` runs on FITS frames with known streaks, in a project that is given only the seeing. A streak
counts as found if a plausible candidate's middle lies on it, and any other plausible candidate is false.
Signal-to-noise is that of a matched filter. Simulated streaks are 12 to 100 px long, in a seeing of 2.5 px.
Real streaks are the model-labelled ones of `ztf/test`, pasted into white noise with the sky around them.
The stars of a simulated field have Moffat profiles, and are counted down to a peak of one sigma.
Implants in the real frames go in four at a time, as wide as their stars and 5 to 25 times as long.
Their signal-to-noise is what it would be on empty sky with independent pixels, and can be lower.
Smoothed to the seeing, the skies of `subaru.fits` and `long.fits` are about 9% noisier than that. Implants
also fall under stars and satellite trails, which hide about a fifth of `subaru.fits`.

The baseline follows the paper's account of its finder: connected pixels over 1.5 sigma that lie along a line,
by their correlation. Its candidates are cut out and scored by the same networks.
"""

import csv
import io
import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from benchmarks.harness import Bench, Figure, command
from scipy import ndimage

from skysieve_ml.imaging import files, fits_files, images
from skysieve_ml.imaging.headers import Header
from skysieve_ml.imaging.planes import Pixels
from skysieve_ml.imaging.rendering import GREY_PER_SIGMA, SIDE_PX, SKY
from skysieve_ml.streaks import ensemble, stamps, trails
from skysieve_ml.streaks.finding import geometry, sky, stars
from skysieve_ml.streaks.simulate.exposures import Streak, add_streak, scattered, star_field
from skysieve_ml.streaks.trails import Floats, Point

SIDE, SEEING_PX, LENGTHS_PX = 3072, 2.5, (12, 100)
STREAKS_A_FRAME = 64
SNRS = (7, 8, 10, 12, 15, 20, 30)
STARS = {"a plain field": 5_000, "a crowded field": 50_000}
# Subaru's frame has too few stars to measure, so its seeing is a typical 0.8 arcsec.
REAL_FRAMES = {"frames/two-trails.fits": None, "frames/subaru.fits": 4.7, "fits/long.fits": None}

# A moving star's profile is no Gaussian, and the one that fits it best is this much wider.
_FITTED_OVER_TRUE_WIDTH = 1.19
_THRESHOLD, _LEAST_PIXELS, _LEAST_CORRELATION = 1.5, 10, 0.5


class Frame(NamedTuple):
    sigmas: Pixels
    streaks: Sequence[Streak]


class Tally(NamedTuple):
    percent: float
    false_a_frame: float


def measure(bench: Bench) -> Iterator[Figure]:
    count, rng = bench.size(4), np.random.default_rng(0)
    yield from _in_white_noise(bench, count, rng)
    yield from _speed(bench, rng)
    for name, density in STARS.items():
        for snr in (10, 20):
            frames = [_simulated(snr, rng, density) for _ in range(bench.size(2))]
            yield from _compared(bench, f"{name} of {density:,} stars, signal-to-noise {snr}", frames)
    if not bench.data:
        return
    frames = list(_pasted(bench.data, rng))
    total = sum(len(frame.streaks) for frame in frames)
    yield from _compared(bench, f"{total} real streaks, pasted in", frames, at_least=97, most_false=1)
    for name, seeing_px in REAL_FRAMES.items():
        sigmas = files.first_image((bench.data / name).read_bytes()).judged()
        sky.flatten(sigmas)
        seeing_px = seeing_px or stars.measure(sigmas).seeing_px or SEEING_PX
        for snr in (10, 20):
            frames = [_implanted(sigmas, snr, seeing_px, rng) for _ in range(bench.size(25, 4))]
            yield from _compared(
                bench, f"implants in {name}, signal-to-noise {snr}", frames, seeing_px=seeing_px
            )


def _in_white_noise(bench: Bench, count: int, rng: np.random.Generator) -> Iterator[Figure]:
    ours, theirs = [], []
    for snr in SNRS:
        frames = [_simulated(snr, rng) for _ in range(count)]
        name, targets = (
            f"white noise, signal-to-noise {snr}",
            {"at_least": 90, "most_false": 1} if snr == 10 else {},
        )
        found, false = _compared(bench, name, frames, **targets)
        ours.append(found.value)
        theirs.append(found.baseline or 0)
        yield from (found, false) if snr == 10 else (found,)
    limit, their_limit = (float(np.interp(90, np.maximum.accumulate(each), SNRS)) for each in (ours, theirs))
    name = "the signal-to-noise at which 90% are found"
    yield Figure(name, limit, "", their_limit, "the threshold finder", at_most=0.55, relative=True)


def _speed(bench: Bench, rng: np.random.Generator) -> Iterator[Figure]:
    for name, density in {"a difference image": 0, **STARS}.items():
        frames = [_simulated(10, rng, density, streaks=9) for _ in range(bench.size(8, 2))]
        run = command(_home(bench, SEEING_PX), "find", _written(bench, frames), "--out", "-")
        yield Figure(
            f"a 3,072 px frame, {name}, start-up included", run.seconds / len(frames), "s", at_most=2
        )
        yield Figure("its peak memory", run.peak_gb, "GB", at_most=1)


def _compared(
    bench: Bench,
    name: str,
    frames: Sequence[Frame],
    *,
    seeing_px: float = SEEING_PX,
    at_least: float | None = None,
    most_false: float | None = None,
) -> tuple[Figure, Figure]:
    table = command(_home(bench, seeing_px), "find", _written(bench, frames), "--out", "-").output
    rows = [row for row in csv.DictReader(io.StringIO(table)) if row["plausible"] == "1"]

    def found_by_us(number: int) -> list[Point]:
        ends = [
            [float(row[key]) for key in ("x1", "y1", "x2", "y2")]
            for row in rows
            if row["frame"] == f"{number}.fits"
        ]
        return [((x1 + x2) / 2, (y1 + y2) / 2) for x1, y1, x2, y2 in ends]

    ours = _tally(frames, found_by_us, seeing_px)
    theirs = _tally(frames, lambda number: _by_threshold(frames[number].sigmas, seeing_px), seeing_px)
    baseline = "the threshold finder"
    return (
        Figure(f"{name}: found", ours.percent, "%", theirs.percent, baseline, at_least=at_least),
        Figure(
            f"{name}: false, a frame",
            ours.false_a_frame,
            "",
            theirs.false_a_frame,
            baseline,
            at_most=most_false,
        ),
    )


def _tally(frames: Sequence[Frame], found_in: Callable[[int], list[Point]], seeing_px: float) -> Tally:
    found = false = 0
    for number, frame in enumerate(frames):
        middles = np.array(found_in(number)).reshape(-1, 2)
        lies_on = np.zeros((len(frame.streaks), len(middles)), bool)
        for row, streak in zip(lies_on, frame.streaks, strict=True):
            along, across = geometry.offsets(middles, streak.ends)
            row[:] = (np.abs(across) < 2 * seeing_px) & (along > -3) & (along < math.dist(*streak.ends) + 3)
        found, false = found + lies_on.any(axis=1).sum(), false + (~lies_on.any(axis=0)).sum()
    return Tally(100 * found / sum(len(frame.streaks) for frame in frames), false / len(frames))


def _by_threshold(frame: Pixels, seeing_px: float) -> list[Point]:
    sky.flatten(sigmas := frame.copy())
    groups, _ = ndimage.label(sigmas > _THRESHOLD, np.ones((3, 3)))
    groups[np.bincount(groups.ravel())[groups] < _LEAST_PIXELS] = 0
    middles = []
    for rows, columns in ndimage.value_indices(groups, ignore_value=0).values():
        # The pixels' correlation if they lay along a diagonal, so that no angle is favoured.
        across, along = np.linalg.eigvalsh(np.cov(rows, columns))
        if (along - across) / (along + across) > _LEAST_CORRELATION:
            middles.append((float(columns.mean()), float(rows.mean())))
    half = stamps.cutout_side_px(seeing_px) // 2
    cutouts = [
        stamps.prepare(
            sigmas[max(int(y) - half, 0) : int(y) + half + 1, max(int(x) - half, 0) : int(x) + half + 1],
            seeing_px,
        )
        for x, y in middles
    ]
    passed = ensemble.load(ensemble.STARTER).score(cutouts).passed
    return [middle for middle, is_plausible in zip(middles, passed, strict=True) if is_plausible]


def _simulated(
    snr: float, rng: np.random.Generator, density: int = 0, streaks: int = STREAKS_A_FRAME
) -> Frame:
    sigmas = rng.standard_normal((SIDE, SIDE), np.float32)
    if density:
        sigmas += star_field(SIDE, SEEING_PX / _FITTED_OVER_TRUE_WIDTH, density, rng)
    frame = Frame(sigmas, scattered(sigmas.shape, streaks, snr, LENGTHS_PX, rng))
    for streak in frame.streaks:
        add_streak(sigmas, streak, SEEING_PX)
    return frame


def _implanted(sigmas: Pixels, snr: float, seeing_px: float, rng: np.random.Generator) -> Frame:
    frame = Frame(sigmas.copy(), scattered(sigmas.shape, 4, snr, (5 * seeing_px, 25 * seeing_px), rng))
    for streak in frame.streaks:
        add_streak(frame.sigmas, streak, seeing_px)
    return frame


def _pasted(data: Path, rng: np.random.Generator, part: str = "test") -> Iterator[Frame]:
    """Each real streak's ends come from a fit to its own cutout, and only the sky around it is pasted."""
    with (data / f"ztf/{part}-labels.csv").open() as table:
        names = {row["name"] for row in csv.DictReader(table) if row["kd"] == "keep"}
    paths = [path for path in sorted((data / "ztf" / part).rglob("*.jpg")) if path.name in names]
    for start in range(0, len(paths), 36):
        frame = Frame(rng.standard_normal((SIDE, SIDE), np.float32), streaks := [])
        for cell, path in enumerate(paths[start : start + 36]):
            sigmas = (SKY - images.decode(path.read_bytes()).astype(np.float32)) / np.float32(GREY_PER_SIGMA)
            ends = _ends_in(sigmas)
            left, top = corner = np.array(divmod(cell, 6)) * 512 + rng.integers(20, 492 - SIDE_PX, size=2)
            y, x = np.indices(sigmas.shape)
            along, across = geometry.offsets(np.stack([x, y], axis=-1), geometry.as_ends(ends))
            near = (np.abs(across) < 15) & (along > -20) & (along < math.dist(*ends) + 20)
            frame.sigmas[top : top + len(sigmas), left : left + sigmas.shape[1]][near] = sigmas[near]
            streaks.append(Streak(geometry.as_ends(ends + corner), math.nan))
        yield frame


def _ends_in(cutout: Pixels) -> Floats:
    """The streak is in the middle of its cutout, before the detector's edge cropped one side or another."""
    missing, fits = SIDE_PX - np.array(cutout.shape), []
    for before in {(0, 0), (missing[0], 0), (0, missing[1]), tuple(missing)}:
        whole = np.pad(cutout, np.transpose([before, missing - before]), constant_values=np.nan)
        if trail := trails.fit(whole, None, SEEING_PX):
            fits.append((trail.snr * (trail.length_px > 8), np.subtract(trail.ends, before[::-1])))
    return max(fits, key=lambda fit: fit[0])[1]


def _written(bench: Bench, frames: Sequence[Frame]) -> Path:
    folder = bench.scratch / "frames"
    folder.mkdir(exist_ok=True)
    for old in folder.iterdir():
        old.unlink()
    for number, frame in enumerate(frames):
        counts = 1000 + 12 * frame.sigmas + np.linspace(0, 60, frame.sigmas.shape[1], dtype=np.float32)
        (folder / f"{number}.fits").write_bytes(
            fits_files.write({"SCIENCE": counts}, Header(), bottom_up=True)
        )
    return folder


def _home(bench: Bench, seeing_px: float) -> Path:
    home = bench.scratch / f"home-{seeing_px:.2f}"
    if not home.exists():
        command(home, "project", "set", "streaks", "--pixel-scale", 1, "--seeing", round(seeing_px, 2))
    return home
