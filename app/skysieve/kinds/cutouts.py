"""Streak cutouts: images known by their content."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType
from typing import Any

from skysieve.errors import Rejection
from skysieve.kinds import ztf
from skysieve.kinds.contract import File, Metadata, Picture, Record, name_of
from skysieve_ml.contract import Example, Outcome, Progress, Scorer, TrainingRun, Unreadable
from skysieve_ml.streaks import deep_images, ensemble, images
from skysieve_ml.streaks.manifest import Manifest
from skysieve_ml.streaks.recipes import FAMILIES, RECIPES

_PLAIN_TYPES = {b"\xff\xd8\xff": "image/jpeg", b"\x89PN": "image/png"}


class Cutouts:
    recipes = RECIPES
    families = MappingProxyType({"paper": FAMILIES})
    starter = ensemble.STARTER
    max_file_bytes = 64 << 20
    # Of a wide deep image, only the cutout that is scored is shown and labelled.
    shows_whole = False

    def read(self, file: File) -> Iterator[Record | Metadata | Rejection]:
        name = name_of(file.path)
        if ztf.is_metadata(name):
            yield from ztf.read_metadata(file)
            return
        try:
            pixels = self.decode(file.content)
        except Unreadable as error:
            yield Rejection(file.path, str(error))
            return
        key = hashlib.sha256(file.content).hexdigest()[:32]
        meta = {"depth": depth} if (depth := deep_images.format_of(file.content)) else {}
        yield Record(file.path, key, ztf.exposure_of(name) or key, file.content, pixels, meta)

    def decode(self, content: bytes) -> Any:
        if deep_images.format_of(content):
            return deep_images.decode(content, whole=self.shows_whole)
        if content and content[:3] not in _PLAIN_TYPES:
            raise Unreadable("not a JPEG, PNG, TIFF or FITS image")
        return self.decode_plain(content)

    def decode_plain(self, content: bytes) -> Any:
        return images.decode(content)

    def picture(self, content: bytes) -> Picture:
        if deep_images.format_of(content):
            return Picture(deep_images.to_png(self.decode(content)), "image/png")
        return Picture(content, _PLAIN_TYPES[content[:3]])

    def sigmas(self, content: bytes) -> deep_images.Sigmas | None:
        """The pixels that a picture was rendered from, if they hold more than it does."""
        return deep_images.sigmas(content, whole=self.shows_whole) if deep_images.format_of(content) else None

    def thresholds(self, folder: Path, /) -> Mapping[str, float]:
        return Manifest.read(folder).thresholds

    def load(self, folder: Path, /) -> Scorer:
        return ensemble.load(folder)

    def train(self, run: TrainingRun, progress: Progress) -> Outcome:
        # Importing Keras takes seconds, and the web process must never do it.
        from skysieve_ml.streaks.training import train

        def pictured(example: Example) -> Example:
            return replace(example, read=lambda: self.picture(example.read()).content)

        labelled, own = [*map(pictured, run.labelled)], [*map(pictured, run.own)]
        return train(replace(run, labelled=labelled, own=own), progress)
