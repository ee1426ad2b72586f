"""What every benchmark is given, and what it gives back."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

# A process's peak memory starts at that of its parent, so a command is started by one that is small.
_LAUNCHER = """
import os, sys
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(f"\\n{usage.ru_maxrss}", end="")
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str = ""
    # In the same unit. Its name says so where it was not measured in the same run.
    baseline: float | None = None
    baseline_name: str = ""
    at_least: float | None = None
    at_most: float | None = None
    # The target is a multiple of the baseline.
    relative: bool = False

    @property
    def met(self) -> bool:
        value = self.value / self.baseline if self.relative and self.baseline else self.value
        too_low = self.at_least is not None and value < self.at_least
        return not too_low and (self.at_most is None or value <= self.at_most)


class Run(NamedTuple):
    seconds: float
    peak_gb: float
    output: str


@dataclass(frozen=True)
class Bench:
    # Inputs, which later runs reuse.
    inputs: Path
    # Empty at the start of each benchmark, and deleted at its end.
    scratch: Path
    # Where plots go.
    pictures: Path
    # The real cutouts and catalogues. Without them, their figures are left out.
    data: Path | None
    scale: float

    def size(self, full: int, least: int = 1) -> int:
        return max(round(full * self.scale), least)

    def cached(self, name: str, make: Callable[[Path], object]) -> Path:
        """A folder of input, which `make` fills unless an earlier run has."""
        folder = self.inputs / name
        if not folder.exists():
            unfinished = self.inputs / f"{name}.partial"
            shutil.rmtree(unfinished, ignore_errors=True)
            unfinished.mkdir(parents=True)
            make(unfinished)
            unfinished.rename(folder)
        return folder


def command(home: Path, *arguments: object, module: str = "skysieve") -> Run:
    """Time a command as its user meets it: a process of its own, start-up included."""
    words = [sys.executable, "-m", module, *map(str, arguments)]
    environment, start = os.environ | {"SKYSIEVE_HOME": str(home)}, time.perf_counter()
    launched = [sys.executable, "-S", "-c", _LAUNCHER, *words]
    printed = subprocess.run(launched, env=environment, stdout=subprocess.PIPE, text=True, check=True).stdout
    output, _, peak_kb = printed.rpartition("\n")
    return Run(time.perf_counter() - start, int(peak_kb) * 1024 / 1e9, output)
