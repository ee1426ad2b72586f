import csv
import os
from dataclasses import dataclass
from pathlib import Path

import pytest

from skysieve_ml.streaks import ensemble


@dataclass(frozen=True)
class RealCutout:
    path: Path
    # Model-labelled; empty where the answer is unsure.
    words: frozenset[str]


@pytest.fixture(scope="session")
def starter():
    return ensemble.load(ensemble.STARTER)


@pytest.fixture(scope="session")
def first_starter() -> Path:
    """The folder of the starter that 0.1.0 shipped, which is of format 1."""
    return (
        Path(__file__).parents[1] / "homes/0.1.0-revision-2/home/ensembles/0ff1ea33eecf4ee8a7741e3eba65a2bd"
    )


@pytest.fixture(scope="session")
def ztf() -> Path:
    if "SKYSIEVE_TEST_DATA" not in os.environ:
        pytest.skip("set SKYSIEVE_TEST_DATA to a folder with real ZTF cutouts")
    return Path(os.environ["SKYSIEVE_TEST_DATA"]) / "ztf"


@pytest.fixture(scope="session")
def real_cutouts(ztf):
    """Reads the `pool` or the `test` part."""

    def read(part: str) -> list[RealCutout]:
        paths = {path.name: path for path in (ztf / part).rglob("*.jpg")}
        with (ztf / f"{part}-labels.csv").open() as table:
            return [
                RealCutout(paths[row["name"]], frozenset({row["rb"], row["sl"], row["kd"]} - {""}))
                for row in csv.DictReader(table)
            ]

    return read
