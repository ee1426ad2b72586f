"""`skysieve orbits score` on a whole MPCORB.DAT, against the 0.25 ms an object of the paper's network alone.

    python -m benchmarks.orbit_scoring [--rows 1500000]

The rows are simulated, in the families' proportions, and written in the Minor Planet Center's layout.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from skysieve_ml.orbits import simulate
from skysieve_ml.orbits.elements import mean_anomaly, mean_motion, semi_major_axis

PAPER_S_PER_OBJECT = 0.25e-3
PIECE = 10_000
ROW = (
    "{:05}   {:5.2f}  0.15 K2669 {:9.5f}  {:9.5f}  {:9.5f}  {:9.5f}  {:9.7f} {:11.8f} {:11.7f}"
    "  0 MPO980521   297  12 2001-2026 0.83 M-v 30k MPCLINUX   0000 {:28}20260103\n"
)


def write_mpcorb(path: Path, rows: int) -> None:
    rng = np.random.default_rng(0)
    with path.open("w") as file:
        for first in range(0, rows, PIECE):
            counts = rng.multinomial(
                min(PIECE, rows - first), [*simulate.MIX[:2], 1 - simulate.MIX[:2].sum()]
            )
            orbits = np.concatenate(
                [simulate.observed(f, n, rng) for f, n in zip(simulate.Family, counts, strict=False)]
            )
            a = semi_major_axis(orbits)
            columns = (
                orbits["H"],
                mean_anomaly(orbits),
                *(orbits[n] for n in ("peri", "node", "i", "e")),
                mean_motion(a),
                a,
            )
            for number, row in enumerate(np.column_stack(columns).tolist(), first + 1):
                file.write(ROW.format(number % 100_000, *row, f"({number})"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_500_000)
    rows = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as folder:
        write_mpcorb(Path(folder, "MPCORB.DAT"), rows)
        command = [sys.executable, "-m", "skysieve", "orbits", "score", "MPCORB.DAT", "--out", "scores.csv"]
        began = time.monotonic()
        subprocess.run(command, cwd=folder, env=os.environ | {"SKYSIEVE_HOME": f"{folder}/home"}, check=True)
        seconds, used = time.monotonic() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
        scored = Path(folder, "scores.csv").read_bytes().count(b"\n") - 1
    print(f"{scored:,} rows in {seconds:.1f} s, {used.ru_utime + used.ru_stime:.1f} s of CPU")
    print(f"Peak memory: {used.ru_maxrss / 1024:,.0f} MB")
    print(f"{rows * PAPER_S_PER_OBJECT / seconds:.0f} times as fast as the paper's published figure")


if __name__ == "__main__":
    main()
