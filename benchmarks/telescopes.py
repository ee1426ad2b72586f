"""Other telescopes.

The stamps are FITS files from a simulator that shares no code with the starter's own: Moffat seeing within
15% of what is stated, and Poisson noise. Each camera is a project that is told only its pixel scale and
seeing. Streaks are over 3.5 times as long as the seeing, at a signal-to-noise of 15 to 100. The junk is
satellites, cosmic rays, stars, dipoles and inclined discs in equal numbers. The campaign is 200 stamps drawn
from 2,000 others, of which 5% are streaks, and counts only if the product promotes its result.

The real streaks are those of the test nights that no edge has cropped, **model-labelled**. A cropped one
counts if the pipeline's length fits. A resampled one counts if its seeing still spans 1.2 px.
"""

import csv
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
from benchmarks.cutout_files import as_fits, counts
from benchmarks.harness import Bench, Figure, command
from benchmarks.other_sky import JUNK, Camera, stamp
from PIL import Image

from skysieve_ml.imaging.images import decode
from skysieve_ml.imaging.rendering import SIDE_PX

CAMERAS = (
    Camera(2.5, 1.7, 40),
    Camera(1.86, 2.0, 100),
    Camera(1.5, 1.8, 200),
    Camera(1.0, 2.6, 50),
    Camera(0.5, 4.5, 80),
    Camera(0.2, 10, 200),
)
ZTF = Camera(1.012, 2.5, SIDE_PX)


def write(folder: Path, stamps: Mapping[str, np.ndarray]) -> Path:
    folder.mkdir(parents=True)
    for name, values in stamps.items():
        (folder / f"{name}.fits").write_bytes(as_fits(values))
    return folder


def simulated(folder: Path, camera: Camera, kinds: list[str], seed: int, **options: object) -> Path:
    rng = np.random.default_rng(seed)
    return write(folder, {f"{kind}_{n}": stamp(kind, camera, rng, **options) for n, kind in enumerate(kinds)})


def project_for(home: Path, name: str, camera: Camera) -> tuple[str, str]:
    settings = ("--pixel-scale", camera.arcsec_per_px, "--seeing", camera.seeing_px * camera.arcsec_per_px)
    command(home, "project", "create", name, "--kind", "streaks", *settings)
    return "--project", name


def passed(home: Path, folder: Path, project: tuple[str, ...] = ()) -> tuple[float, float]:
    """The percentages of the streaks, and of the others."""
    rows = list(csv.DictReader(command(home, "score", folder, "--out", "-", *project).output.splitlines()))
    assert len(rows) == len(list(folder.iterdir()))
    plausible = np.array([row["plausible"] == "1" for row in rows])
    streak = np.array([row["name"].startswith("streak") for row in rows])
    found, false = (100 * plausible[part].sum() / max(part.sum(), 1) for part in (streak, ~streak))
    return found, false


def campaign(bench: Bench, home: Path, project: tuple[str, str], camera: Camera) -> None:
    kinds = ["streak", *(JUNK * 4)[:19]] * bench.size(100, least=15)
    night, answers = simulated(bench.scratch / f"{project[1]}-night", camera, kinds, 2), home / "answers.csv"
    command(home, "import", night, "--dataset", "night", *project)
    drawn = command(home, "campaign", "create", "--dataset", "night", "--size", 200, "--out", "-", *project)
    words = {"streak": "real,short,keep", "satellite": "real,long,ditch", "cosmic ray": "real,short,ditch"}
    names = [row["name"] for row in csv.DictReader(drawn.output.splitlines())]
    rows = (f"{name},{words.get(name.partition('_')[0], 'bogus,,ditch')}\n" for name in names)
    answers.write_text("name,rb,sl,kd\n" + "".join(rows))
    command(home, "labels", "import", answers, *project)
    command(home, "train", "--seed", 1, *project)


def cameras(bench: Bench, home: Path) -> Iterator[Figure]:
    kinds = (["streak"] * len(JUNK) + list(JUNK)) * bench.size(200)
    for number, camera in enumerate(CAMERAS):
        project = project_for(home, f"camera{number}", camera)
        folder = simulated(bench.scratch / project[1], camera, kinds, 1)
        found, false = passed(home, folder, project)
        yield Figure(f"{camera}: found", found, "%", at_least=95)
        yield Figure("junk passed", false, "%", at_most=2)
        # A trial of the benchmark retrains for only one camera.
        if number < bench.size(len(CAMERAS)):
            campaign(bench, home, project, camera)
            after = passed(home, folder, project)
            yield Figure("after a campaign: found", after[0], "%", found, "starter", at_least=97)
            yield Figure("after a campaign: junk passed", after[1], "%", false, "starter", at_most=1)
    kinds = ["streak", "noise"] * bench.size(1000)
    found, false = passed(home, simulated(bench.scratch / "faint", ZTF, kinds, 3, snr=(9, 30)))
    yield Figure("ZTF's sampling, signal-to-noise of 9 to 30: found", found, "%", at_least=97)
    yield Figure("pure noise passed", false, "%", at_most=0.1)


def real_streaks(folder: Path) -> Iterator[tuple[np.ndarray, float, float]]:
    """Each one's counts, and the length and the seeing in pixels that the pipeline fitted."""
    table = folder.with_name(f"{folder.name}-labels.csv").read_text().splitlines()
    keep = {row["name"] for row in csv.DictReader(table) if row["kd"] == "keep"}
    for path in sorted(path for path in folder.rglob("*.jpg") if path.name in keep):
        (fits,) = path.parents[1].glob("*_streaksqa.txt")
        rows = [line.split(", ") for line in fits.read_text().splitlines() if not line.startswith("\\")]
        (row,) = (row for row in rows if int(row[0]) == int(path.name.partition("_")[0][-4:]))
        if (image := decode(path.read_bytes())).shape == (SIDE_PX, SIDE_PX):
            yield counts(image), abs(float(row[15])), 2.355 * abs(float(row[16]))


def real(bench: Bench, home: Path) -> Iterator[Figure]:
    streaks = dict(enumerate(real_streaks(bench.data / "ztf/test")))
    cropped = {
        f"streak_{n}": image[48:108, 49:109] for n, (image, length, _) in streaks.items() if length < 55
    }
    found, _ = passed(home, write(bench.scratch / "cropped", cropped))
    yield Figure(f"Real: found of {len(cropped)} cropped to 60 px", found, "%", at_least=95)
    for scale in (0.35, 1.86):
        zoom, name = ZTF.arcsec_per_px / scale, f"scale{round(100 * scale)}"
        camera = Camera(scale, ZTF.seeing_px * zoom, round(SIDE_PX * zoom))
        kernel = Image.Resampling.BICUBIC if zoom > 1 else Image.Resampling.BOX
        resampled = {
            f"streak_{n}": np.asarray(Image.fromarray(image).resize((camera.side_px,) * 2, kernel))
            for n, (image, _, seeing) in streaks.items()
            if seeing * zoom >= 1.2
        }
        found, _ = passed(home, write(bench.scratch / name, resampled), project_for(home, name, camera))
        yield Figure(f"Real: found of {len(resampled)} at {scale} arcsec a pixel", found, "%", at_least=95)


def measure(bench: Bench) -> Iterator[Figure]:
    home = bench.scratch / "home"
    yield from cameras(bench, home)
    if bench.data:
        yield from real(bench, home)
