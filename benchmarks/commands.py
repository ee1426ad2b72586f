"""Commands, from start to exit.

Each runs as a process of its own, on SQLite. Start-up times are the median of five, on a home that exists.
The items of the big homes share the pixels of 1,000 cutouts, so those rows time the database; the last three
time 10,000 cutouts with pixels of their own, 220 MB, which the operating system has in memory.
"""

import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import requests
from benchmarks.big_home import DATASET, big_home
from benchmarks.harness import Bench, Figure, command
from benchmarks.night import in_memory, simulated, write_piece
from tests.support import Server

from skysieve.core.home import Home


def measure(bench: Bench) -> Iterator[Figure]:
    small, pictures = big_home(bench, items=10_000), simulated(bench)
    bare = _median(lambda: _seconds(sys.executable, "-c", "pass")), "starting Python"
    importing = sys.executable, "-c", "import flask, numpy, pydantic, sqlalchemy.orm"
    libraries = _median(lambda: _seconds(*importing)), "importing Flask, NumPy, pydantic and SQLAlchemy"
    yield Figure("`--help`", _median(lambda: command(small.path, "--help").seconds), "s", *bare, at_most=0.3)
    yield Figure("`serve`, until it answers", _median(lambda: _serving(small)), "s", *libraries, at_most=3)
    write_piece(three := bench.scratch / "three", range(3), pictures)
    scoring = "score", *three.glob("*.jpg"), "--out", "-"
    seconds = _median(lambda: command(small.path, *scoring).seconds)
    yield Figure("`score`, three files", seconds, "s", *libraries, at_most=5)
    seconds = command(bench.scratch / "new", *scoring).seconds
    yield Figure("`score`, three files, on the very first start", seconds, "s", *libraries, at_most=5)

    items, few = bench.size(1000, least=10) * 1000, dict(_upkeep(small.path) | _exports(small.path))
    big = big_home(bench).path
    for name, seconds in (_upkeep(big) | _exports(big)).items():
        baseline = few[name], "10,000 items"
        yield Figure(
            f"`{name}`, {items:,} items", seconds, "s", *baseline, at_most=items / 10**4, relative=True
        )

    cutouts, home = bench.size(10_000), bench.scratch / "pixels" / "home"
    with in_memory() as night:
        write_piece(night, range(cutouts), pictures)
        command(home, "import", night, "--dataset", "night")
    copy = bench.scratch / "plain.tar"
    plain = (
        _seconds("tar", "-cf", copy, "-C", home, ".") + _seconds("sync", copy),
        "`tar` and `sync` of the home",
    )
    for name, seconds in _upkeep(home).items():
        yield Figure(f"`{name}`, {cutouts:,} cutouts", seconds, "s", *plain)


def _upkeep(home: Path) -> dict[str, float]:
    file, restored = home.parent / "backup.tar", home.parent / "restored"
    seconds = {
        "backup": command(home, "backup", file).seconds,
        "restore": command(restored, "restore", file).seconds,
        "verify": command(restored, "verify").seconds,
    }
    file.unlink()
    shutil.rmtree(restored)
    return seconds


def _exports(home: Path) -> dict[str, float]:
    out = "--out", home.parent / "out.csv"
    commands = {
        "labels export": out,
        "export scores": ("--dataset", DATASET, *out),
        "campaign create": ("--dataset", DATASET, "--size", 300),
        "token create": ("lead",),
    }
    return {name: command(home, *name.split(), *options).seconds for name, options in commands.items()}


def _serving(home: Home) -> float:
    server = Server(["serve"], home.settings.as_environment(), home.path.parent / "server.log")
    start = time.perf_counter()
    server.start()
    try:
        requests.get(f"{server.url}/login", timeout=60).raise_for_status()
        return time.perf_counter() - start
    finally:
        server.stop()


def _seconds(*words: str | Path) -> float:
    start = time.perf_counter()
    subprocess.run(words, check=True)
    return time.perf_counter() - start


def _median(timed: Callable[[], float]) -> float:
    return statistics.median(timed() for _ in range(5))
