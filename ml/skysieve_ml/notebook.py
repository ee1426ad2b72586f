"""Scoring with an exported version, outside the app and with the same preprocessing."""

import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skysieve_ml import versions
from skysieve_ml.classes import Classes
from skysieve_ml.contract import Scorer, Scores, Unreadable
from skysieve_ml.imaging import files, planes
from skysieve_ml.orbits import elements
from skysieve_ml.orbits import ensemble as orbits
from skysieve_ml.pictures import reading
from skysieve_ml.pictures.classifier import Classifier
from skysieve_ml.streaks import deep_images, stamps
from skysieve_ml.streaks import ensemble as streaks
from skysieve_ml.streaks.optics import Optics

# A path, an array, or any number of either.
Inputs = str | PathLike[str] | NDArray[Any] | Iterable[str | PathLike[str] | NDArray[Any]]
# From a file's bytes or an array to each item in it: what tells it from the others there, and the item.
_Reader = Callable[[bytes | NDArray[Any]], Iterator[tuple[str, Any]]]

_CHUNK = 512


class Model:
    def __init__(
        self, card: versions.Card, scorer: Scorer, read: _Reader, classes: Classes | None = None
    ) -> None:
        self.card, self._scorer, self._read, self._classes = card, scorer, read, classes

    def __repr__(self) -> str:
        return f"<version {self.card.version} of {self.card.project}>"

    def score(self, inputs: Inputs) -> dict[str, NDArray[Any]]:
        """The columns that `skysieve score` writes, by name, which `pandas.DataFrame` takes as they are.

        A folder stands for the files in it. An array is one image, or a stack of them, and is read as a .npy
        file would be. What cannot be read raises `ValueError`, with its name and the reason.
        """
        parts = [
            {"name": np.array(names, object), **self._columns(scores)}
            for names, scores in self._scored(inputs)
        ]
        return {column: np.concatenate([part[column] for part in parts]) for column in parts[0]}

    def embed(self, inputs: Inputs) -> NDArray[np.int8]:
        """A row for each item. Look-alikes have a high cosine similarity."""
        return np.concatenate([scores.embedding for _, scores in self._scored(inputs)])

    def _columns(self, scores: Scores) -> dict[str, NDArray[Any]]:
        if not self._classes:
            return {**scores.questions, "plausible": scores.passed.astype(int)}
        chances = self._classes.chances_in(scores.questions)
        columns = np.array(self._classes.spelled(chances), object), *chances.T
        return dict(zip(self._classes.header, columns, strict=True))

    def _scored(self, inputs: Inputs) -> Iterator[tuple[list[str], Scores]]:
        items = self._items(inputs)
        chunk = list(islice(items, _CHUNK))
        if not chunk:
            raise Unreadable("there is nothing to score")
        while chunk:
            yield [name for name, _ in chunk], self._scorer.score([item for _, item in chunk])
            chunk = list(islice(items, _CHUNK))

    def _items(self, inputs: Inputs) -> Iterator[tuple[str, Any]]:
        is_one = isinstance(inputs, str | PathLike) or (
            isinstance(inputs, np.ndarray) and inputs.dtype.kind not in "OU"
        )
        for number, source in enumerate([inputs] if is_one else inputs):  # type: ignore[arg-type]
            for name, content in _contents(source, "" if is_one else str(number)):
                try:
                    for part, item in self._read(content):
                        yield f"{name}[{part}]" if name and part else name or part or "0", item
                except Unreadable as error:
                    raise Unreadable(f"{name or 'the array'}: {error}") from None


def open_version(path: str | PathLike[str]) -> Model:
    # Some networks are loaded only when they are first needed, so the folder lasts as long as the model.
    scratch = tempfile.TemporaryDirectory()
    try:
        card = versions.unpack(Path(path), folder := Path(scratch.name))
        model = _model_in(folder, card)
    except Unreadable as error:
        scratch.cleanup()
        raise Unreadable(f"{path} cannot be loaded: {error}") from None
    weakref.finalize(model, scratch.cleanup)
    return model


def _model_in(folder: Path, card: versions.Card) -> Model:
    match card.kind:
        case "image":
            classifier = Classifier(folder)
            return Model(card, classifier, _pictures_in, classifier.classes)
        case "cutout":
            optics = Optics(card.settings.get("pixel_scale"), card.settings.get("seeing"))
            return Model(card, streaks.load(folder), lambda source: _stamps_in(source, optics))
        case "orbit":
            return Model(card, orbits.Ensemble.read(folder), _orbits_in)
    raise Unreadable(f"it scores {card.kind}s, which this release cannot read")


def _contents(source: Any, number: str) -> Iterator[tuple[str, bytes | NDArray[Any]]]:
    if not isinstance(source, str | PathLike):
        yield number, np.asarray(source)
        return
    within = (each for each in Path(source).rglob("*") if each.is_file() and not each.name.startswith("."))
    for path in sorted(within) if Path(source).is_dir() else [Path(source)]:
        yield path.name, path.read_bytes()


def _images_in(source: bytes | NDArray[Any]) -> list[planes.Image]:
    return files.images_in(source) if isinstance(source, bytes) else planes.images_of(source)


def _is_plain(source: bytes) -> bool:
    return files.format_of(source) in files.MEDIA_TYPES


def _pictures_in(source: bytes | NDArray[Any]) -> Iterator[tuple[str, Any]]:
    if isinstance(source, bytes) and _is_plain(source):
        yield "", reading.decode(source)
    else:
        yield from ((image.part, reading.decode_image(image)) for image in _images_in(source))


def _stamps_in(source: bytes | NDArray[Any], optics: Optics) -> Iterator[tuple[str, Any]]:
    if isinstance(source, bytes) and _is_plain(source):
        yield "", stamps.decode(source, optics.seeing_px)
        return
    for image in _images_in(source):
        if deep_images.is_frame(image, optics):
            raise Unreadable("it is a whole frame and not a stamp; search it with `skysieve find`")
        yield image.part, deep_images.decode(image, optics)


def _orbits_in(source: bytes | NDArray[Any]) -> Iterator[tuple[str, Any]]:
    if isinstance(source, bytes) or source.dtype != elements.ORBIT:
        raise Unreadable("orbits are given as an array from skysieve_ml.orbits.elements.make_orbits")
    yield from ((str(number), orbit.tobytes()) for number, orbit in enumerate(np.atleast_1d(source)))
