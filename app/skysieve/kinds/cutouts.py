"""Streak cutouts: images known by their content."""

import hashlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from skysieve.errors import Rejection
from skysieve.kinds import ztf
from skysieve.kinds.contract import File, Metadata, Picture, Record, name_of
from skysieve_ml.contract import Outcome, Progress, Scorer, TrainingRun, Unreadable
from skysieve_ml.streaks import ensemble, images
from skysieve_ml.streaks.manifest import Manifest


class Cutouts:
    recipes = ("fast",)
    starter = ensemble.STARTER
    max_file_bytes = 64 << 20

    def read(self, file: File) -> Iterator[Record | Metadata | Rejection]:
        name = name_of(file.path)
        if ztf.is_metadata(name):
            yield from ztf.read_metadata(file)
            return
        try:
            pixels = images.decode(file.content)
        except Unreadable as error:
            yield Rejection(file.path, str(error))
            return
        key = hashlib.sha256(file.content).hexdigest()[:32]
        yield Record(file.path, key, ztf.exposure_of(name) or key, file.content, pixels)

    def decode(self, content: bytes) -> Any:
        return images.decode(content)

    def picture(self, content: bytes) -> Picture:
        return Picture(content, "image/png" if content.startswith(b"\x89PNG") else "image/jpeg")

    def thresholds(self, folder: Path, /) -> Mapping[str, float]:
        return Manifest.read(folder).thresholds

    def load(self, folder: Path, /) -> Scorer:
        return ensemble.load(folder)

    def train(self, run: TrainingRun, progress: Progress) -> Outcome:
        # Importing Keras takes seconds, and the web process must never do it.
        from skysieve_ml.streaks.training import train

        return train(run, progress)
