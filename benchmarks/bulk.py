"""Bulk in and out.

The client talks over HTTP to `skysieve serve` on SQLite, which answers once all is durable, while its worker
scores what has arrived. The cutouts are 300 simulated ones of 25 kB, half in colour, repeated with a serial
number that makes each file new. Every figure is taken in an empty home, and again in one that holds 10^6
items. Memory is the peak of the proportional set sizes of the server's processes added up, the worker's
included.

Label Studio Community 1.23.2 was measured apart, on two cores, with 100 files of 20 kB to a request.

For the last figure, real ZTF cutouts are turned back into counts and saved as FITS.
"""

import io
import os
import re
import shutil
import tarfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from threading import Event

import numpy as np
from astropy.io import fits
from benchmarks.big_home import big_home, served
from benchmarks.cutout_files import half_in_colour
from benchmarks.harness import Bench, Figure
from tests.support import PASSWORD

from skysieve.accounts.services import create_token
from skysieve.core.home import Home
from skysieve.core.settings import Settings
from skysieve.kinds.projects import enrol
from skysieve.kinds.registry import kind_named
from skysieve.site.installation import open_home
from skysieve_client import Client
from skysieve_ml.imaging import images
from skysieve_ml.imaging.rendering import SKY, Grey
from skysieve_ml.streaks import ensemble, simulate

ARCHIVED = 85_000
# Files to a request -> files in all.
LOOSE = {100: 5000, 500: 20_000, 1000: 10_000, 5000: 15_000}
# A second: Label Studio's rate, and our target.
UPLOAD, IMPORT, EXPORT = (500, 4000), (1600, 20_000), (1000, 50_000)


def measure(bench: Bench) -> Iterator[Figure]:
    inputs = bench.cached("bulk-half-in-colour", partial(_prepare, bench))
    os.environ["XDG_CACHE_HOME"] = str(bench.scratch)  # for the client's journal
    empty = Settings(home=bench.scratch / "empty" / "home", database_url=None, storage_url=None)
    yield from _through_the_client(open_home(empty), inputs, "an empty home")
    yield from _through_the_client(big_home(bench), inputs, "10^6 items stored")
    if bench.data:
        yield from _as_fits(sorted(bench.data.glob("ztf/test/**/*.jpg")))


def _through_the_client(home: Home, inputs: Path, state: str) -> Iterator[Figure]:
    with home.db.write() as session:
        token = create_token(session, enrol(session, "uploader", PASSWORD, "lead"))
    home.db.engine.dispose()
    archive, out = inputs / "night.tar", home.path / "out.csv"

    def rate(what: str, rates: tuple[int, int], work: Callable[[], int]) -> Figure:
        start = time.perf_counter()
        value = work() / (time.perf_counter() - start)
        return Figure(f"{what}; {state}", value, "a second", rates[0], "Label Studio, quoted", rates[1])

    with served(home) as url, Client(url, token) as sky, _memory_watched(home) as samples_gb:

        def upload(name: str, batch_size: int = 1) -> int:
            return sky.upload(name, inputs / name, batch_size=batch_size).new

        def import_labels() -> int:
            return sky.upload(archive.name, labels=inputs / "labels.csv").labels["changed"]

        def export_labels() -> int:
            sky.download("labels.csv", to=out)
            return out.read_bytes().count(b"\n") - 1

        for size in LOOSE:
            yield rate(
                f"cutouts uploaded, {size:,} files a request", UPLOAD, partial(upload, f"by-{size}", size)
            )
        whole = f"cutouts uploaded, in one archive of {archive.stat().st_size / 1e9:.1f} GB"
        yield rate(whole, UPLOAD, partial(upload, archive.name))
        yield rate("labels imported", IMPORT, import_labels)
        yield rate("labels exported", EXPORT, export_labels)
    yield Figure(f"the server's memory meanwhile; {state}", max(samples_gb), "GB", at_most=1)
    shutil.rmtree(home.path)


@contextmanager
def _memory_watched(home: Home) -> Iterator[list[float]]:
    """A list that gains a sample twice a second, of the processes that were started on this home."""
    samples_gb: list[float] = []
    done, mark = Event(), f"SKYSIEVE_HOME={home.path}\0".encode()

    def watch() -> None:
        while True:
            kib = 0
            for process in Path("/proc").glob("[0-9]*"):
                with suppress(OSError):
                    if mark in (process / "environ").read_bytes():
                        kib += sum(
                            map(int, re.findall(r"\nPss: *(\d+)", (process / "smaps_rollup").read_text()))
                        )
            samples_gb.append(kib * 1024 / 1e9)
            if done.wait(0.5):
                return

    with ThreadPoolExecutor(1) as thread:
        watching = thread.submit(watch)
        try:
            yield samples_gb
        finally:
            done.set()
        watching.result()


def _as_fits(jpegs: list[Path]) -> Iterator[Figure]:
    scorer = ensemble.load(ensemble.STARTER)

    def through_fits(cutout: Grey) -> Grey:
        content = io.BytesIO()
        fits.writeto(content, (SKY - cutout[::-1].astype(np.float32)) * 3 + 1000)
        decoded: Grey = kind_named("cutout").decode(content.getvalue())
        return decoded

    cutouts = [images.decode(path.read_bytes()) for path in jpegs]
    passed = scorer.score(cutouts).passed
    same = passed == scorer.score(list(map(through_fits, cutouts))).passed
    yield Figure(
        f"of {len(jpegs)} real cutouts, the same verdict as FITS", 100 * same.mean(), "%", at_least=99
    )


def _prepare(bench: Bench, folder: Path) -> None:
    jpegs = half_in_colour([cutout.jpeg for cutout in simulate.night(300, seed=1, asteroids=0.01)])
    files = (
        (f"strkid{n:016d}_pid{500_000_000_000 + n // 50 * 10_000}_scimref.jpg", b"%s%d" % (jpegs[n % 300], n))
        for n in range(10**9)
    )
    with tarfile.open(folder / "night.tar", "w") as archive, (folder / "labels.csv").open("w") as table:
        print("name,rb,sl,kd", file=table)
        for number, (name, content) in zip(range(bench.size(ARCHIVED)), files, strict=False):
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
            print(name, "bogus,,ditch" if number % 10 else "real,short,keep", sep=",", file=table)
    for size, count in LOOSE.items():
        (folder / f"by-{size}").mkdir()
        for _, (name, content) in zip(range(bench.size(count)), files, strict=False):
            (folder / f"by-{size}" / name).write_bytes(content)
