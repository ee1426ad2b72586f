"""Makes the orbits' starter ensemble from public catalogues."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.random import Generator

from skysieve.orbits.designations import keys_of
from skysieve.orbits.impactors import ImpactorSettings
from skysieve.orbits.reading.catalogues import read_catalogue
from skysieve_ml.contract import Progress
from skysieve_ml.orbits import labelled, simulate
from skysieve_ml.orbits.dynamics.impactors import CHUNK, make_chunk
from skysieve_ml.orbits.elements import ORBIT
from skysieve_ml.orbits.ensemble import STARTER
from skysieve_ml.splits import split_of


def piece_together(paths: Sequence[Path], rng: Generator) -> labelled.LabelledOrbits:
    """The catalogues' bound orbits as observed objects. Near-Earth ones come from the first file alone.

    Some catalogues name nothing, so an asteroid that is held out of one could otherwise train from another.
    """
    orbits = {}
    for path in paths:
        with path.open("rb") as file:
            for block in read_catalogue(file):
                wanted = (simulate.family_of(block.orbits) != simulate.Family.NEAR_EARTH) | (path == paths[0])
                for row in np.flatnonzero(wanted & (block.orbits["e"] < 1)):
                    orbits[keys_of(block.names[row])[0]] = block.orbits[row]
    nothing = np.zeros(len(orbits), bool)
    return labelled.assemble(
        np.array([*orbits.values()], ORBIT), nothing, [*map(split_of, orbits)], nothing, rng
    )


def train_starter(
    catalogues: Sequence[Path],
    out: Path | None,
    seed: int,
    effort: float,
    impactors: bool,
    progress: Progress,
) -> None:
    """With no `out`, it replaces the package's own starter."""
    from skysieve_ml.orbits.training import make_starter  # it imports Keras

    rng = np.random.default_rng(seed)
    if impactors:
        simulate.ship_impactors(make_chunk(ImpactorSettings(count=CHUNK).plan(), 0, progress))
    make_starter(piece_together(catalogues, rng), out or STARTER, effort, rng, progress)
