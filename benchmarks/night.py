"""A night through `skysieve watch`.

The watcher, on SQLite, stores and scores 10^6 distinct files (5,000 pictures, repeated, half in colour) and
their metadata tables. They come in folders of 20,000, each written to `/dev/shm` with the clock stopped and
deleted once it is taken in. The packs go to disk, and take 22 GB.

Then single files arrive in one flat folder, as in ZTF's production layout, which already holds 10^6 names.
Each is timed until its score is stored; the Candidates page adds its own polling, under a second.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa
from benchmarks.cutout_files import half_in_colour
from benchmarks.harness import Bench, Figure

from skysieve.core.batching import chunked
from skysieve.core.home import Home
from skysieve.core.settings import Settings
from skysieve.items.models import Entry
from skysieve.projects.services import get_project
from skysieve.site.installation import open_home
from skysieve.transfer.watching.tree import Tree
from skysieve_ml.streaks import simulate

_PER_QUADRANT, _SINGLES = 50, 10
_COLUMNS = (
    "pid streakid strid jd fid diffmaglim programid ra1 dec1 ra2 dec2 startmjd endmjd flux bg length sigma "
    "lengtherr sigmaerr paerr bgerr fitmagerr apsnr apmagerr dmag dmagerr chi2 numfit prob "
    "ra1err dec1err corr1 ra2err dec2err corr2"
)


def measure(bench: Bench) -> Iterator[Figure]:
    pieces, pictures = bench.size(50, least=10), simulated(bench)
    piece = bench.size(10**6) // pieces
    count, times = piece * pieces, []
    home = open_home(Settings(home=bench.scratch / "home", database_url=None, storage_url=None))
    with in_memory() as root, _watching(home, root) as watcher:
        staged = root / ".staged"
        for first in range(0, count, piece):
            write_piece(staged, range(first, first + piece), pictures)
            start = time.perf_counter()
            staged.rename(root / str(first))
            _wait(home, watcher, entry_id=first + piece, logged=first + piece)
            times.append(time.perf_counter() - start)
            shutil.rmtree(root / str(first - piece), ignore_errors=True)
        status = Path(f"/proc/{watcher.pid}/status").read_text()
    tenth = pieces // 10
    yield Figure(f"{count:,} cutouts stored and scored", sum(times), "s", at_most=240 * count / 10**6)
    yield Figure("cutouts a second", count / sum(times))
    first_tenth = sum(times[:tenth]), "the first tenth"
    yield Figure("the last tenth", sum(times[-tenth:]), "s", *first_tenth, at_most=1.2, relative=True)
    yield Figure("peak memory", int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e9, "GB", at_most=2)
    worst = max(_delays(home, flat_folder(bench, count), bench.scratch / "staged", count, pictures))
    polling = 60, "DeepStreaks' polling interval, quoted"
    yield Figure(f"one more file, the slowest of {_SINGLES}", worst, "s", *polling, at_most=5)


@contextmanager
def in_memory() -> Iterator[Path]:
    """A folder for many files: on some disks, deleting them takes longer than the benchmark."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        yield Path(folder)


def simulated(bench: Bench) -> list[bytes]:
    def make(folder: Path) -> None:
        for cutout in simulate.night(bench.size(5000, least=100), seed=11, asteroids=0.002):
            (folder / cutout.name).write_bytes(cutout.jpeg)

    return half_in_colour(
        [path.read_bytes() for path in sorted(bench.cached("night-pictures", make).iterdir())]
    )


def flat_folder(bench: Bench, count: int) -> Path:
    def make(folder: Path) -> None:
        for number in range(count):
            os.mknod(folder / f"strkid{number:016d}_pid{number:012d}_earlier.jpg")

    return bench.cached("night-names", make)


def write_piece(folder: Path, numbers: Iterable[int], pictures: Sequence[bytes]) -> None:
    """Cutouts and their tables, in the production layout. A JPEG comment makes each file distinct."""
    folder.mkdir(exist_ok=True)
    tables: dict[str, list[str]] = {}
    for number in numbers:
        quadrant, strid = divmod(number, _PER_QUADRANT)
        pid = f"911{10_000 + quadrant // 64:05d}{quadrant % 64:02d}15"
        picture = pictures[number % len(pictures)]
        content = picture[:2] + b"\xff\xfe\x00\x0e" + b"%012d" % number + picture[2:]
        (folder / f"strkid{pid}{strid:04d}_pid{pid}_scimref.jpg").write_bytes(content)
        row = f"{pid}|{pid}{strid:04d}|{strid}" + f"|{number / 7:.11g}" * (_COLUMNS.count(" ") - 2)
        tables.setdefault(pid, [_COLUMNS.replace(" ", "|"), "---"]).append(row)
    for pid, lines in tables.items():
        name = f"ztf_20190701{pid[3:8]}0_0000{pid[8:10]}_zr_c01_o_q1_streaks.txt"
        (folder / name).write_text("\n".join([*lines, f"({len(lines) - 2} rows)\n"]))


def _delays(home: Home, flat: Path, staged: Path, count: int, pictures: Sequence[bytes]) -> Iterator[float]:
    with home.db.read() as session:
        tree = Tree(home, get_project(session, "streaks"), flat)
    for arrivals in chunked(tree.look(), 10_000):
        tree.record(arrivals, [])
    del tree
    added = []
    try:
        with _watching(home, flat) as watcher:
            for single in range(_SINGLES + 1):
                write_piece(staged, [count + single], pictures)
                (file,) = staged.glob("*.jpg")
                start = time.perf_counter()
                added.append(file.rename(flat / f"{file.stem}{start}.jpg"))
                _wait(home, watcher, entry_id=count + single + 1, logged=single + 1)
                if single:  # the first waits for the watcher to start
                    yield time.perf_counter() - start
                time.sleep(single * 0.07)
    finally:
        for file in added:
            file.unlink()


@contextmanager
def _watching(home: Home, root: Path) -> Iterator[subprocess.Popen[bytes]]:
    command, variables = (
        [sys.executable, "-m", "skysieve", "watch", str(root)],
        home.settings.as_environment(),
    )
    with (home.path / "watch.log").open("w") as log:
        watcher = subprocess.Popen(command, env=os.environ | variables, stderr=log)
    try:
        yield watcher
    finally:
        watcher.kill()
        watcher.wait()


def _wait(home: Home, watcher: subprocess.Popen[bytes], entry_id: int, logged: int) -> None:
    """Until the last cutout is scored, and the log shows that its batch, tables and all, is done."""
    deadline = time.monotonic() + 300
    while True:
        log = (home.path / "watch.log").read_text()
        assert watcher.poll() is None and time.monotonic() < deadline, log[-2000:]
        if sum(int(line.split()[-4]) for line in log.splitlines() if line.endswith("known")) == logged:
            with home.db.read() as session:
                if session.scalar(sa.select(Entry.verdict).where(Entry.id == entry_id)) is not None:
                    return
        time.sleep(0.05)
