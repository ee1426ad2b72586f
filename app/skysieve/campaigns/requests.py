"""What a lead can ask of a campaign."""

import secrets
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from skysieve.campaigns.models import MAX_VOTES

VERDICT = "verdict"
MAX_SIZE = 100_000


class CampaignRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    datasets: list[str] = Field(min_length=1, max_length=1000)
    size: int = Field(ge=1, le=MAX_SIZE)
    question: str = VERDICT
    strategy: Literal["spread", "bands", "uncertainty", "random"] = Field(
        default="spread",
        description="`bands` draws at random in each band. `spread` does so for half, and picks the rest to "
        "look unlike each other. `uncertainty` takes what is nearest the threshold.",
    )
    # Each band's weight in the sample.
    low: float = Field(default=1, ge=0, le=100)
    mid: float = Field(default=1, ge=0, le=100)
    high: float = Field(default=1, ge=0, le=100)
    # The edges of the mid band, on a scale that puts the threshold at 0.5.
    mid_from: float = Field(default=0.1, gt=0, le=0.5)
    mid_to: float = Field(default=0.9, ge=0.5, lt=1)
    disagreement: bool = Field(default=False, description="In the spread, favour what members disagree on.")
    votes: int = Field(default=1, ge=1, le=MAX_VOTES, description="How many people label each item.")
    gold: float = Field(default=0.05, ge=0, le=1, description="Gold items slipped in, per item handed out.")
    retrain: bool = Field(default=False, description="Retrain when the campaign is complete.")
    seed: int = Field(default_factory=lambda: secrets.randbits(31), ge=0, lt=2**31)

    @model_validator(mode="after")
    def _has_a_band(self) -> Self:
        if not (self.low or self.mid or self.high):
            raise ValueError("at least one band needs a share above 0")
        return self
