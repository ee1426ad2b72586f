"""The JSON file that says what a version's networks predict, and how pictures are framed for them."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from skysieve_ml.classes import Classes
from skysieve_ml.pictures.framing import Framing
from skysieve_ml.pictures.symmetry import Symmetry

FILE_NAME = "manifest.json"
GRAPH_NAME = "networks.onnx"


class Manifest(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    format: Literal[1] = 1
    classes: Classes
    framing: Framing
    symmetry: Symmetry
    # The logits are divided by this, which makes the confidence agree with the accuracy.
    temperature: float = Field(gt=0)

    def write(self, folder: Path) -> None:
        (folder / FILE_NAME).write_text(self.model_dump_json(indent=2) + "\n", "utf-8")

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        return cls.model_validate_json((folder / FILE_NAME).read_bytes())
