"""The telescope of a project of streaks. What a file's own header says outranks it."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from skysieve.kinds.contract import ProjectSettings
from skysieve_ml.streaks.optics import Optics


def _station_code(text: str) -> str:
    if not re.fullmatch("[0-9A-Za-z]{3,4}", text):
        raise ValueError("An observatory's code has three or four letters and digits, such as I41.")
    return text.upper()


StationCode = Annotated[str, AfterValidator(_station_code)]


class Telescope(ProjectSettings):
    pixel_scale: float | None = Field(
        default=None, ge=0.01, le=300, title="Pixel scale", description="In arcseconds a pixel."
    )
    seeing: float | None = Field(
        default=None,
        ge=0.02,
        le=600,
        title="Seeing",
        description="A star's usual full width at half maximum, in arcseconds.",
    )
    station: StationCode | None = Field(
        default=None, title="Station", description="The Minor Planet Center's observatory code, such as I41."
    )

    @property
    def optics(self) -> Optics:
        return Optics(self.pixel_scale, self.seeing)

    def reads_like(self, other: ProjectSettings) -> bool:
        return self.model_dump(exclude={"station"}) == other.model_dump(exclude={"station"})
