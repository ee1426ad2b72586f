"""The JSON file that says how an ensemble's networks make a verdict."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from itertools import chain
from pathlib import Path

from skysieve_ml.imaging.rendering import GREY_PER_SIGMA, SKY
from skysieve_ml.streaks.frames import BEYOND, FRAME_PX, RESIZED_PX

FILE_NAME = "manifest.json"
# The networks of format 1 knew only ZTF's cutouts, padded with sky and without their end marks.
FORMAT = 2
_PADDED = {"frame_px": FRAME_PX, "fit": "pad", "sky": SKY, "grey_per_sigma": GREY_PER_SIGMA}
_PREPROCESSING = {1: _PADDED, 2: {**_PADDED, "beyond": BEYOND}}
_FAMILY_PREPROCESSING = {"frame_px": RESIZED_PX, "fit": "bilinear"}


@dataclass(frozen=True)
class Stage:
    """A step of the cascade: a network, whose logits are averaged over flips of the cutout."""

    name: str
    # The stem of its `.keras` file, and of the `.onnx` graph exported from that.
    network: str
    views: tuple[int, ...]
    # A cutout whose kd is below this goes no further. The last stage of `fast` has none.
    gate: float = 0.0
    # A cutout whose kd is above this needs no later stage.
    sure: float = 1.0


@dataclass(frozen=True)
class Manifest:
    recipe: str
    stages: tuple[Stage, ...]
    thresholds: Mapping[str, float]
    # The share of streaks that the thresholds were asked to keep.
    completeness: float
    # The `paper` recipe's networks, which follow the stages: by family, the cheapest first.
    families: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    format: int = FORMAT

    @property
    def beyond(self) -> int:
        """The grey level of a frame beyond its cutout."""
        return SKY if self.format == 1 else BEYOND

    @property
    def members(self) -> list[str]:
        """The names of the stages and the family members, each of which gives a cutout a score."""
        return [*(stage.name for stage in self.stages), *chain.from_iterable(self.families.values())]

    def write(self, folder: Path) -> None:
        fields = {"format": self.format, "preprocessing": _PREPROCESSING[self.format], **asdict(self)}
        if self.families:
            fields["family_preprocessing"] = _FAMILY_PREPROCESSING
        (folder / FILE_NAME).write_text(json.dumps(fields, indent=2) + "\n")

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        fields = json.loads((folder / FILE_NAME).read_text())
        if (fields.get("format"), fields.get("preprocessing")) not in _PREPROCESSING.items():
            raise ValueError(f"the ensemble in {folder} has a format that this version cannot read")
        stages = tuple(Stage(**stage | {"views": tuple(stage["views"])}) for stage in fields["stages"])
        families = {family: tuple(names) for family, names in fields.get("families", {}).items()}
        names = chain((stage.network for stage in stages), *families.values())
        if not all(name.isidentifier() for name in names):
            raise ValueError(f"the ensemble in {folder} names a network outside its folder")
        return cls(
            fields["recipe"], stages, fields["thresholds"], fields["completeness"], families, fields["format"]
        )
