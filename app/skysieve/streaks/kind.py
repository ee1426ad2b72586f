"""Streak cutouts."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from types import MappingProxyType
from typing import Any

from skysieve.core.errors import Refused
from skysieve.kinds.contract import Picture, Survey
from skysieve.kinds.images import ImageKind
from skysieve.kinds.registry import register_kind
from skysieve.projects.models import Project
from skysieve.streaks import ztf
from skysieve.streaks.questions import STREAKS
from skysieve.streaks.telescope import Telescope
from skysieve_ml.contract import Example, Outcome, Progress, Scorer, TrainingRun
from skysieve_ml.imaging import images
from skysieve_ml.imaging.deep import Sigmas
from skysieve_ml.streaks import deep_images, ensemble
from skysieve_ml.streaks.manifest import Manifest
from skysieve_ml.streaks.recipes import FAMILIES, RECIPES


class Cutouts(ImageKind):
    name = "cutout"
    title = "streaks"
    purpose = "Find asteroid streaks in another telescope's images, with an ensemble of its own."
    settings: Telescope = Telescope()
    order = 1
    default_project = "streaks"
    questions = STREAKS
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

    def decode_plain(self, content: bytes) -> Any:
        return images.decode(content)

    def read_deep(self, content: bytes) -> Sigmas:
        """Of a wide image, only the cutout that is scored is shown and labelled."""
        return deep_images.sigmas(content)

    def guide_picture(self, example: str, number: int) -> Picture | None:
        return _simulated(example, number)

    def thresholds(self, folder: Path, /) -> Mapping[str, float]:
        return Manifest.read(folder).thresholds

    def load(self, folder: Path, /) -> Scorer:
        return ensemble.load(folder)

    def train(self, run: TrainingRun, progress: Progress) -> Outcome:
        # Importing Keras takes seconds, and the web process must never do it.
        from skysieve_ml.streaks.training import train

        def pictured(example: Example) -> Example:
            return replace(example, read=lambda: self.picture(example.read()).content)

        labelled, sample = [*map(pictured, run.labelled)], [*map(pictured, run.sample)]
        return train(replace(run, labelled=labelled, sample=sample), progress)


@lru_cache(maxsize=64)
def _simulated(example: str, number: int) -> Picture | None:
    # The simulator brings in SciPy, which scoring does not need.
    from skysieve_ml.streaks import simulate

    if example not in simulate.KINDS:
        return None
    return Picture(simulate.example(example, number).jpeg, "image/jpeg")


def telescope_of(project: Project) -> Telescope:
    return Telescope.model_validate(project.settings)


def require_streaks(project: Project) -> None:
    if project.kind != Cutouts.name:
        raise Refused(f"{project.name} has no streak ensemble.")


register_kind(Cutouts())
