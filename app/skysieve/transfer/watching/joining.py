"""Finding the watched files that belong together, such as a frame and its mask, whenever each arrived."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress

from skysieve.items.sources import Source
from skysieve.kinds.contract import Kind


def sources_for(paths: Sequence[str], kind: Kind) -> list[Source]:
    """What to read for these files: each one itself, or else the whole of what it is a part of."""
    folders = {os.path.dirname(path) for path in paths if path.lower().endswith(kind.companion_suffixes)}
    wholes = {
        part.location: whole
        for folder in folders
        for whole in _with_companions_in(folder, kind)
        for part in (whole, *whole.companions)
    }
    return list(dict.fromkeys(wholes.get(path) or Source(path, path.rpartition("/")[2]) for path in paths))


def locations_of(source: Source) -> list[str]:
    return [source.location, *(each.location for each in source.companions)]


def location_in(source: Source, path: str) -> str:
    """The file that a path was read from. Only that one is left out, so that a restart knows of the rest."""
    return next((each.location for each in source.companions if each.path == path), source.location)


def can_be_opened(source: Source) -> bool:
    return all(os.access(location, os.R_OK) for location in locations_of(source))


def _with_companions_in(folder: str, kind: Kind) -> Iterator[Source]:
    names = []
    with suppress(OSError), os.scandir(folder) as children:  # reading the files will report an error
        fitting = (child for child in children if child.name.lower().endswith(kind.companion_suffixes))
        names = [child.name for child in fitting if not child.is_dir()]
    names = sorted(name for name in names if not name.startswith("."))
    for owner, others in kind.companions_among(names).items():
        first, *rest = (Source(os.path.join(folder, names[each]), names[each]) for each in (owner, *others))
        yield first._replace(companions=tuple(rest))
