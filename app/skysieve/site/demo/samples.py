"""Writes the simulated files that the tutorials use, into the current folder."""

import io
from pathlib import Path

import click
import numpy as np
from PIL import Image

from skysieve.kinds.contract import File
from skysieve.orbits.writing import COLUMNS, write_catalogue
from skysieve.site.demo import tracks
from skysieve_ml.orbits import simulate as orbits
from skysieve_ml.pictures import simulate as pictures
from skysieve_ml.streaks import simulate as streaks

_CUTOUTS = 300
_GALAXIES = 400
_FAMILY_SIZES = {orbits.Family.NEAR_EARTH: 60, orbits.Family.BELT: 240}

Files = dict[Path, bytes]


def _night() -> Files:
    """A night with the demo's three objects, the true answers, and the catalogue that names one object."""
    cutouts = list(streaks.night(_CUTOUTS, seed=1, asteroids=0.03))
    objects = list(tracks.object_files())
    others = [*(File(each.name, each.jpeg) for each in cutouts), tracks.places_for([c.name for c in cutouts])]
    answers = {each.name: " ".join(sorted(each.words)) for each in cutouts}
    answers |= {each.path: "keep" for each in objects if each.path.endswith(".jpg")}
    return {Path("night", file.path): file.content for file in (*objects, *others)} | {
        Path("truth.csv"): _table(answers),
        Path("known.csv"): write_catalogue(["SIM-1"], tracks.KNOWN.orbit(), COLUMNS),
        Path("satellites.tle"): tracks.SATELLITE_ELEMENTS.encode(),
    }


def _galaxies() -> Files:
    files, answers = {}, {}
    for number, (picture, label) in enumerate(zip(*pictures.galaxies(_GALAXIES), strict=True)):
        path, png = Path("sky", f"{number:03}.png"), io.BytesIO()
        Image.fromarray(picture).save(png, "PNG")
        files[path], answers[path.name] = png.getvalue(), label
    return files | {Path("truth.csv"): _table(answers)}


def _orbits() -> Files:
    rng = np.random.default_rng(1)
    observed = np.concatenate([orbits.observed(family, size, rng) for family, size in _FAMILY_SIZES.items()])
    names = [f"SIM-{number + 1}" for number in range(len(observed))]
    return {Path("catalogue.csv"): write_catalogue(names, observed, COLUMNS)}


def _table(answers: dict[str, str]) -> bytes:
    return "".join(["name,label\n", *(f"{name},{label}\n" for name, label in answers.items())]).encode()


_SAMPLES = {"night": _night, "galaxies": _galaxies, "orbits": _orbits}


@click.command()
@click.argument("sample", type=click.Choice(list(_SAMPLES)))
def main(sample: str) -> None:
    """Write a tutorial's simulated files here. Your own files are never replaced, or mixed with them."""
    files = _SAMPLES[sample]()
    tops = list(dict.fromkeys(path.parts[0] for path in files))
    for top in map(Path, tops):
        there = (path for path in (top, *top.rglob("*")) if path.is_file())
        if any(path not in files or path.read_bytes() != files[path] for path in there):
            raise click.ClickException(f"There is another {top} here already. Run this in an empty folder.")
    for path, content in files.items():
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content)
    click.echo(f"Wrote {', '.join(tops)}.")


if __name__ == "__main__":
    main()
