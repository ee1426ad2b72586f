"""FITS files that belong to another beside them: its mask or weights, or the rest of its triplet.

They are told by a word at the end or the start of the name, as in `a.fits` with `a_mask.fits`.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skysieve_ml.contract import Unreadable
from skysieve_ml.imaging import files, fits_files, planes, unpacking
from skysieve_ml.imaging.planes import Image, Pixels

_WORDS = {
    "MASK": "mask msk mskimg bpm dq flag flags",
    "WEIGHT": "weight weights wht ivar invvar",
    "OTHER": "variance err error unc uncert rms",
    "SCIENCE": "science sci sciimg",
    "REFERENCE": "reference ref refimg template tmpl",
    "DIFFERENCE": "difference diff diffimg scimrefdiffimg",
}
_ROLES = {word: role for role, words in _WORDS.items() for word in words.split()}
# Of the other words, some begin the names of stars and fields, such as DQ Herculis.
_FIRST_WORDS = "mask|weight|science|sci|reference|ref|difference|diff"
_NAME = re.compile(
    rf"(?P<folder>.*/)?(?P<base>(?P<before>[^/]*?)(?:^|(?<=/)|[-_.])(?P<last>{'|'.join(_ROLES)})"
    rf"|(?P<first>{_FIRST_WORDS})[-_.](?P<after>[^/]+?)|[^/]+?)\.(?:fits?|fts)(?:\.fz|\.gz)?(?:\[[\d,]+\])?",
    re.IGNORECASE,
)
# Every name that it matches has one of these endings, unless it is of a part of a file.
SUFFIXES = tuple(f".{fits}{packed}" for fits in ("fits", "fit", "fts") for packed in ("", ".fz", ".gz"))
_ANY_WORD = re.compile("|".join(_ROLES))


class _Name(NamedTuple):
    # The path without its ending, and without its role's word as well.
    whole: str
    stem: str
    # Empty where the name has no such word.
    role: str


class Joined(NamedTuple):
    images: list[Image]
    # The paths of the companions that fitted.
    used: list[str]


def among(paths: Sequence[str]) -> dict[int, list[int]]:
    """The places in the list of the files that have companions, each with the places of those."""
    # Parsing every name of a night would take as long as a tenth of its decoding.
    fits = {place: path for place, path in enumerate(paths) if ".f" in path or ".F" in path}
    if not any(_ANY_WORD.search(path.rpartition("/")[2].lower()) for path in fits.values()):
        return {}
    names = {place: name for place, path in fits.items() if (name := _parsed(path))}
    by_role: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
    for place, name in names.items():
        by_role[name.stem, name.role or "SCIENCE"].append(place)
    # Two files of one stem and role would leave it unclear which is meant.
    only = {key: places[0] for key, places in by_role.items() if len(places) == 1}
    owners: dict[int, int] = {}
    for (stem, role), place in only.items():
        if role in planes.TRIPLET[:2] and all((stem, each) in only for each in planes.TRIPLET):
            owners[place] = only[stem, "DIFFERENCE"]
    skies = {names[place].whole: place for (_, role), place in only.items() if role in planes.TRIPLET}
    for (stem, role), place in only.items():
        if role in ("MASK", "WEIGHT"):
            owner = only.get((stem, "DIFFERENCE"), only.get((stem, "SCIENCE"), skies.get(stem)))
            if owner is not None:
                owners[place] = owners.get(owner, owner)
    found = defaultdict(list)
    for place, owner in owners.items():
        found[owner].append(place)
    return dict(found)


def join(images: list[Image], companions: Sequence[tuple[str, bytes]]) -> Joined:
    """A file's images with those of its companions that can be read, and that have the same shapes."""
    shapes, used = [image.shape for image in images], []
    others: dict[str, tuple[str, list[Image]]] = {}
    for path, file in companions:
        # One that is not used is read by itself afterwards, and then refused with its reason.
        with suppress(Unreadable):
            if (role := _role_of(path)) in planes.TRIPLET:
                its = files.images_in(file)
                if [each.shape for each in its if each.bands == 1] == shapes and len(its) == len(shapes):
                    others[role] = path, its
                continue
            masks = fits_files.masks_in(unpacking.gunzipped(file), role)
            if [mask.shape for mask in masks] == shapes:
                images = [
                    replace(image, read=partial(_blanked, image, mask))
                    for image, mask in zip(images, masks, strict=True)
                ]
                used.append(path)
    if len(others) == 2 and all(image.bands == 1 for image in images):
        (science_path, science), (reference_path, reference) = others["SCIENCE"], others["REFERENCE"]
        images = [planes.triplet(*three) for three in zip(science, reference, images, strict=True)]
        used += [science_path, reference_path]
    return Joined(images, used)


def doubt_about(path: str, image: Image) -> str | None:
    """Refuse a mask or the like that was not joined to its image. Of a sky that is named like one, say so."""
    if not _ANY_WORD.search(path.lower()) or (role := _role_of(path)) in ("", *planes.TRIPLET):
        return None
    if role == "OTHER":
        raise Unreadable("by its name it is a map of errors, and not of the sky, so it is not used")
    if role == "WEIGHT" or fits_files.are_flags(image.judged()):
        raise Unreadable(
            f"it is a {'mask' if role == 'MASK' else 'weight map'}, and was not applied, "
            "since no image of the same name and size came with it"
        )
    return "It is named like a mask, but its pixels are not flags, so it is read as an image of the sky."


def _blanked(image: Image, mask: NDArray[np.bool_]) -> Pixels:
    pixels = image.read()
    np.copyto(pixels, np.nan, where=mask)
    return pixels


def _role_of(path: str) -> str:
    return name.role if (name := _parsed(path)) else ""


def _parsed(path: str) -> _Name | None:
    if not (parts := _NAME.fullmatch(path)):
        return None
    folder, word = parts["folder"] or "", parts["last"] or parts["first"] or ""
    stem = parts["before"] or parts["after"] or "" if word else parts["base"]
    return _Name(folder + parts["base"], folder + stem, _ROLES.get(word.lower(), ""))
