"""A whole night through `skysieve watch`: speed from first tenth to last, memory, and delay at a real pace.

    python -m benchmarks.night [--cutouts 1000000]

The packs take 22 kB a cutout. The input is written in pieces, with the clock stopped, and deleted as it goes.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

import sqlalchemy as sa

from skysieve.home import Home
from skysieve.installation import open_home
from skysieve.items.models import Entry
from skysieve.settings import Settings
from skysieve_ml.streaks import simulate

PIECE = 20_000
PER_QUADRANT = 50
SIMULATED = 5_000
TARGET_PER_S = 10**6 / 600
_COLUMNS = (
    "pid streakid strid jd fid diffmaglim programid ra1 dec1 ra2 dec2 startmjd endmjd flux bg length sigma "
    "lengtherr sigmaerr paerr bgerr fitmagerr apsnr apmagerr dmag dmagerr chi2 numfit prob "
    "ra1err dec1err corr1 ra2err dec2err corr2"
)


def write_piece(folder: Path, numbers: Iterable[int], pictures: Sequence[bytes]) -> None:
    """Cutouts and their tables, in the production layout. A JPEG comment makes each file distinct."""
    folder.mkdir()
    tables: dict[str, list[str]] = {}
    for number in numbers:
        quadrant, strid = divmod(number, PER_QUADRANT)
        pid = f"911{10_000 + quadrant // 64:05d}{quadrant % 64:02d}15"
        picture = pictures[number % len(pictures)]
        content = picture[:2] + b"\xff\xfe\x00\x0e" + b"%012d" % number + picture[2:]
        (folder / f"strkid{pid}{strid:04d}_pid{pid}_scimref.jpg").write_bytes(content)
        row = f"{pid}|{pid}{strid:04d}|{strid}" + f"|{number / 7:.11g}" * (_COLUMNS.count(" ") - 2)
        tables.setdefault(pid, [_COLUMNS.replace(" ", "|"), "---"]).append(row)
    for pid, lines in tables.items():
        name = f"ztf_20190701{pid[3:8]}0_0000{pid[8:10]}_zr_c01_o_q1_streaks.txt"
        (folder / name).write_text("\n".join([*lines, f"({len(lines) - 2} rows)\n"]))


def seconds_to_take_in(home: Home, staged: Path, target: Path, total: int) -> float:
    """From a piece's arrival until its last cutout is scored and its last table read."""
    log = home.path / "watch.log"
    start = time.perf_counter()
    staged.rename(target)
    while True:
        with home.db.read() as session:
            scored = session.scalar(sa.select(Entry.verdict).where(Entry.id == total)) is not None
        if (
            scored
            and sum(int(line.split()[-4]) for line in log.read_text().splitlines() if "known" in line)
            == total
        ):
            return time.perf_counter() - start
        time.sleep(0.05)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cutouts", type=int, default=10**6)
    count = parser.parse_args().cutouts
    pictures = [cutout.jpeg for cutout in simulate.night(SIMULATED, seed=11, asteroids=0.002)]
    piece = min(PIECE, count // 10)
    with tempfile.TemporaryDirectory() as scratch:
        home = open_home(Settings(home=Path(scratch, "home"), database_url=None, storage_url=None))
        (root := Path(scratch, "stamps")).mkdir()
        with (home.path / "watch.log").open("w") as log:
            command = [sys.executable, "-m", "skysieve", "watch", str(root)]
            watcher = subprocess.Popen(command, env=os.environ | home.settings.as_environment(), stderr=log)
        try:
            times, delays = [], []
            for first in range(0, count, piece):
                write_piece(Path(scratch, "staged"), range(first, first + piece), pictures)
                times.append(
                    seconds_to_take_in(home, Path(scratch, "staged"), root / str(first), first + piece)
                )
                shutil.rmtree(root / str(first - piece), ignore_errors=True)
            for number in range(len(times) * piece, len(times) * piece + 20):
                write_piece(Path(scratch, "staged"), [number], pictures)
                delays.append(
                    seconds_to_take_in(home, Path(scratch, "staged"), root / str(number), number + 1)
                )
                time.sleep(0.37)
        finally:
            watcher.terminate()
            peak_kb = os.wait4(watcher.pid, 0)[2].ru_maxrss
    tenth, rate = len(times) // 10, len(times) * piece / sum(times)
    print(
        f"{count:,} cutouts in {sum(times):.0f} s: {rate:,.0f} a second, {rate / TARGET_PER_S:.2f} x target"
    )
    print(f"last tenth / first tenth: {sum(times[-tenth:]) / sum(times[:tenth]):.2f} (target: at most 1.2)")
    print(f"peak memory: {peak_kb / 1e6:.2f} GB (target: at most 2)")
    print(f"one more file, until it is scored: at most {max(delays):.2f} s")


if __name__ == "__main__":
    main()
