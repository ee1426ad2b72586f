"""Images of anything, for projects with their own classes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from skysieve.kinds.contract import Survey
from skysieve.kinds.images import ImageKind
from skysieve.kinds.registry import mapping_target, register_kind
from skysieve.pictures.classes import questions_from
from skysieve.projects.taxonomy import Taxonomy
from skysieve_ml.classes import Classes
from skysieve_ml.contract import Outcome, Progress, Scorer, TrainingRun
from skysieve_ml.pictures import features, reading
from skysieve_ml.pictures.classifier import Classifier
from skysieve_ml.pictures.framing import Pixels
from skysieve_ml.pictures.manifest import Manifest


class Pictures(ImageKind):
    name = "image"
    title = "images"
    purpose = "Label any images with classes of your own, and train a model on them."
    templates = "pictures"
    dashboard = "pictures.predictions"
    recipes = ("pictures",)
    predicts_classes = True

    @property
    def survey(self) -> Survey | None:
        """That of the project which these can be mapped onto, so that both group an image alike."""
        return mapping_target().survey

    def questions_for(self, classes: Sequence[str], *, multiple: bool) -> Taxonomy:
        return questions_from(classes, multiple=multiple)

    def decode(self, content: bytes) -> Pixels:
        return reading.decode(content)

    def load(self, folder: Path, /) -> Scorer:
        return Classifier(folder)

    def train(self, run: TrainingRun, progress: Progress) -> Outcome:
        # Importing Keras takes seconds, and the web process must never do it.
        from skysieve_ml.pictures.training import train

        return train(run, progress)

    def first_looks(self, decoded: Sequence[Pixels]) -> NDArray[np.float32]:
        return features.first_looks(decoded)

    def classes_predicted_by(self, folder: Path, /) -> Classes:
        return Manifest.read(folder).classes

    def respell_classes(self, folder: Path, classes: Classes, /) -> None:
        manifest = Manifest.read(folder)
        manifest.model_copy(update={"classes": manifest.classes.in_the_case_of(classes)}).write(folder)

    def held_out_scores(
        self, folder: Path, chunks: Iterable[Sequence[Pixels]]
    ) -> Iterator[Mapping[str, float]]:
        classifier = Classifier(folder)
        for chunk in chunks:
            for chances in classifier.held_out(chunk).tolist():
                yield dict(zip(classifier.classes.names, chances, strict=True))


register_kind(Pictures())
