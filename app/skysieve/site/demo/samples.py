"""Writes the simulated files that the tutorials use, into the current folder."""

from pathlib import Path

import click
import numpy as np

from skysieve.orbits.writing import COLUMNS, write_catalogue
from skysieve.site.demo import tracks
from skysieve_ml.orbits import simulate as orbits
from skysieve_ml.streaks import simulate as streaks

_CUTOUTS = 300
_FAMILY_SIZES = {orbits.Family.NEAR_EARTH: 60, orbits.Family.BELT: 240}


def write_night() -> None:
    """A night with the demo's three objects, the true answers, and the catalogue that names one object."""
    cutouts = list(streaks.night(_CUTOUTS, seed=1, asteroids=0.03))
    objects = list(tracks.object_files())
    others = [*((each.name, each.jpeg) for each in cutouts), tracks.places_for([c.name for c in cutouts])]
    Path("night").mkdir(exist_ok=True)
    for name, content in (*objects, *others):
        Path("night", name).write_bytes(content)
    answers = [f"{each.name},{' '.join(sorted(each.words))}\n" for each in cutouts]
    answers += [f"{each.path},keep\n" for each in objects if each.path.endswith(".jpg")]
    Path("truth.csv").write_text("".join(["name,label\n", *answers]))
    Path("known.csv").write_bytes(write_catalogue(["SIM-1"], tracks.KNOWN.orbit(), COLUMNS))
    Path("satellites.tle").write_text(tracks.SATELLITE_ELEMENTS)


def write_orbits() -> None:
    rng = np.random.default_rng(1)
    observed = np.concatenate([orbits.observed(family, size, rng) for family, size in _FAMILY_SIZES.items()])
    names = [f"SIM-{number + 1}" for number in range(len(observed))]
    Path("catalogue.csv").write_bytes(write_catalogue(names, observed, COLUMNS))


@click.command()
@click.argument("sample", type=click.Choice(["night", "orbits"]))
def main(sample: str) -> None:
    (write_night if sample == "night" else write_orbits)()


if __name__ == "__main__":
    main()
