"""Streak cutouts."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from types import MappingProxyType
from typing import cast

from skysieve.core.errors import Refused
from skysieve.kinds.contract import File, Note, Picture, Record, Survey
from skysieve.kinds.images import LARGE_BYTES, Arrival, ImageKind
from skysieve.kinds.registry import kind_of, register_kind
from skysieve.projects.models import Project
from skysieve.streaks import ztf
from skysieve.streaks.questions import STREAKS
from skysieve.streaks.reading import Reader
from skysieve.streaks.telescope import Telescope
from skysieve_ml.contract import Outcome, Progress, Scorer, TrainingRun
from skysieve_ml.imaging import companions, deep, files, images
from skysieve_ml.imaging.planes import Image
from skysieve_ml.imaging.rendering import Grey
from skysieve_ml.streaks import deep_images, ensemble, stamps
from skysieve_ml.streaks.manifest import Manifest
from skysieve_ml.streaks.optics import Optics
from skysieve_ml.streaks.recipes import FAMILIES, RECIPES


class Cutouts(ImageKind):
    name = "cutout"
    title = "streaks"
    purpose = "Find asteroid streaks in another telescope's images, with an ensemble of its own."
    settings: Telescope = Telescope()
    order = 1
    default_project = "streaks"
    questions = STREAKS
    companion_suffixes = companions.SUFFIXES
    everyday_words = frozenset({"short", "long"})  # exposures are filed under these too
    synthetic_key = "implanted_in"
    recipes = RECIPES
    families = MappingProxyType({"paper": FAMILIES})
    starter = ensemble.STARTER
    training_tasks = ("import_models", "implant", "every_member")
    learns_from_mapped_projects = True
    measures_completeness = True
    templates = "streaks"
    dataset_noun = "night"
    latest_dataset = "Tonight"
    filter_example = "filter=zr, length>20"

    @property
    def survey(self) -> Survey:
        return ztf

    @property
    def optics(self) -> Optics:
        return self.settings.optics

    @property
    def reader(self) -> Reader:
        return Reader(self.optics, self.record_of)

    def read_image(self, arrival: Arrival) -> Iterator[Record | Note]:
        return self.reader.read(arrival)

    def gains_from_threads(self, file: File) -> bool:
        # Another telescope's pictures are stretched and resampled as well as decoded.
        return len(file.content) > LARGE_BYTES if self.optics.seeing_px else super().gains_from_threads(file)

    def companions_among(self, paths: Sequence[str]) -> Mapping[int, Sequence[int]]:
        return companions.among(paths)

    def is_searched(self, content: bytes) -> bool:
        image = _deep_image_in(content)
        return image is not None and deep_images.is_frame(image, self.optics)

    def decode(self, content: bytes) -> Grey:
        try:
            if files.format_of(content) in files.MEDIA_TYPES:
                return stamps.decode(content, self.optics.seeing_px)
            return deep_images.decode(files.first_image(content), self.optics)
        except stamps.TooSmall:
            # It would be refused today, but was stored before that rule, or before the seeing was changed.
            image = files.first_image(content)
            return (
                images.decode(files.standalone(image))
                if image.is_picture
                else deep.rendered(deep.above_sky(image.grey()))
            )

    def picture(self, content: bytes) -> Picture:
        if (sigmas := self.sigmas(content)) is None:
            return super().picture(content)
        return Picture(files.to_png(deep.rendered(sigmas)), "image/png")

    def has_sigmas(self, image: Image) -> bool:
        return not image.is_picture

    def sigmas(self, content: bytes) -> deep.Sigmas | None:
        """What the networks see, which of a wide image is only the part around its candidate."""
        if (image := _deep_image_in(content)) is None:
            return None
        try:
            return deep_images.view_of(image, self.optics.seeing_in(image.header)).sigmas()
        except stamps.TooSmall:
            return deep.sigmas(image)

    def guide_picture(self, example: str, number: int) -> Picture | None:
        return _simulated(example, number, self.optics.seeing_px)

    def thresholds(self, folder: Path, /) -> Mapping[str, float]:
        return Manifest.read(folder).thresholds

    def load(self, folder: Path, /) -> Scorer:
        return ensemble.load(folder)

    def train(self, run: TrainingRun, progress: Progress) -> Outcome:
        # Importing Keras takes seconds, and the web process must never do it.
        from skysieve_ml.streaks.training import train

        return train(replace(run, decode=self.decode, seeing_px=self.optics.seeing_px), progress)


def _deep_image_in(content: bytes) -> Image | None:
    """None for a picture, which has no more depth than it shows."""
    if files.format_of(content) in files.MEDIA_TYPES:  # this much is known without opening it
        return None
    image = files.first_image(content)
    return None if image.is_picture else image


@lru_cache(maxsize=64)
def _simulated(example: str, number: int, seeing_px: float | None) -> Picture | None:
    # The simulator brings in SciPy, which scoring does not need.
    from skysieve_ml.streaks import simulate

    if example not in simulate.KINDS:
        return None
    return Picture(simulate.example(example, number, seeing_px).jpeg, "image/jpeg")


def telescope_of(project: Project) -> Telescope:
    return Telescope.model_validate(project.settings)


def cutouts_of(project: Project) -> Cutouts:
    """The kind with the project's telescope. It refuses a project of another kind."""
    require_streaks(project)
    return cast(Cutouts, kind_of(project))


def optics_of(project: Project) -> Optics:
    return telescope_of(project).optics


def require_streaks(project: Project) -> None:
    if project.kind != Cutouts.name:
        raise Refused(f"{project.name} has no streak ensemble.")


register_kind(Cutouts())
