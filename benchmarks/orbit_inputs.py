"""A simulated MPCORB.DAT, with the families in a real one's proportions, and a home that has imported it."""

import os
import shutil
from pathlib import Path

import numpy as np
from benchmarks.harness import Bench, command
from tests.support import PASSWORD

from skysieve.core.home import Home
from skysieve.core.settings import Settings
from skysieve.kinds.projects import enrol
from skysieve.site.installation import open_home
from skysieve_ml.orbits import simulate
from skysieve_ml.orbits.elements import mean_anomaly, mean_motion, semi_major_axis

_PIECE = 10_000
_ROW = (
    "{:05}   {:5.2f}  0.15 K2669 {:9.5f}  {:9.5f}  {:9.5f}  {:9.5f}  {:9.7f} {:11.8f} {:11.7f}"
    "  0 MPO980521   297  12 2001-2026 0.83 M-v 30k MPCLINUX   0000 {:28}20260103\n"
)


def mpcorb(bench: Bench, rows: int) -> Path:
    return bench.cached(f"mpcorb-{rows}", lambda folder: _write(folder / "MPCORB.DAT", rows)) / "MPCORB.DAT"


def orbit_home(bench: Bench, rows: int) -> Home:
    """A fresh copy. It has the account `lead`, the followed-up catalogue `MPCORB`, and its `PHOs`."""

    def fill(folder: Path) -> None:
        _write(catalogue := bench.scratch / "MPCORB.DAT", rows)
        command(folder, "import", catalogue, "--project", "orbits", "--dataset", "MPCORB")
        command(folder, "orbits", "sets", "phos", "MPCORB", "--into", "PHOs")
        command(folder, "orbits", "follow-up", "--dataset", "MPCORB", "--years", 100)

    path = shutil.copytree(bench.cached(f"orbit-home-{rows}", fill), bench.scratch / "orbit-home")
    os.sync()  # or the first commit would wait for the whole copy to reach the disk
    home = open_home(Settings(home=path, database_url=None, storage_url=None))
    with home.db.write() as session:
        enrol(session, "lead", PASSWORD, "lead")
    return home


def _write(path: Path, rows: int) -> None:
    rng, shares = np.random.default_rng(0), [*simulate.MIX[:2], 1 - simulate.MIX[:2].sum()]
    with path.open("w") as file:
        for first in range(0, rows, _PIECE):
            counts = zip(simulate.Family, rng.multinomial(min(_PIECE, rows - first), shares), strict=False)
            orbits = np.concatenate([simulate.observed(family, count, rng) for family, count in counts])
            a, middle = semi_major_axis(orbits), (orbits[name] for name in ("peri", "node", "i", "e"))
            columns = orbits["H"], mean_anomaly(orbits), *middle, mean_motion(a), a
            for number, row in enumerate(np.column_stack(columns).tolist(), first + 1):
                file.write(_ROW.format(number % 100_000, *row, f"({number})"))
