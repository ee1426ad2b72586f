"""What a lead can ask of a campaign."""

import secrets
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from skysieve.campaigns.models import MAX_VOTES

VERDICT = "verdict"
MAX_SIZE = 100_000
# Where the mid band starts, unless a lead says otherwise: as a confidence, and on the scale of a threshold.
UNSURE, FAR_BELOW = 0.6, 0.1


class CampaignOptions(BaseModel):
    """How to draw, whatever from."""

    model_config = ConfigDict(extra="forbid")

    find: str | None = Field(default=None, max_length=100, description="Take the likeliest of this class.")
    question: str = VERDICT
    strategy: Literal["automatic", "spread", "bands", "uncertainty", "random"] = Field(
        default="automatic",
        description="`bands` draws at random in each band. `spread` does so for half, and picks the rest to "
        "look unlike each other. `uncertainty` takes what the ensemble is least sure of. `automatic` is "
        "`spread`, but `random` for a model of a project's own classes, unless its bands are set.",
    )
    # Each band's weight in the sample.
    low: float = Field(default=1, ge=0, le=100)
    mid: float = Field(default=1, ge=0, le=100)
    high: float = Field(default=1, ge=0, le=100)
    # The edges of the mid band, on a scale that puts the threshold at 0.5, or else as confidences.
    mid_from: float | None = Field(default=None, gt=0, lt=1, description="0.1, or a confidence of 0.6.")
    mid_to: float = Field(default=0.9, gt=0, lt=1)
    disagreement: bool = Field(default=False, description="In the spread, favour what members disagree on.")
    votes: int = Field(default=1, ge=1, le=MAX_VOTES, description="How many people label each item.")
    gold: float = Field(default=0.05, ge=0, le=1, description="Gold items slipped in, per item handed out.")
    retrain: bool = Field(default=False, description="Retrain when the campaign is complete.")
    retrain_every: int | None = Field(
        default=None,
        ge=10,
        le=MAX_SIZE,
        description="Also retrain after this many items, and redraw the rest.",
    )
    seed: int = Field(default_factory=lambda: secrets.randbits(31), ge=0, lt=2**31)

    @model_validator(mode="after")
    def _has_a_band(self) -> Self:
        if not (self.low or self.mid or self.high):
            raise ValueError("at least one band needs a share above 0")
        return self


class CampaignRequest(CampaignOptions):
    datasets: list[str] = Field(min_length=1, max_length=1000)
    size: int = Field(ge=1, le=MAX_SIZE)
    item_ids: list[int] | None = Field(default=None, max_length=MAX_SIZE, description="Draw only from these.")

    def settled(self, *, by_confidence: bool) -> Self:
        """With a strategy in place of `automatic`. On real data, bands of confidence do not beat chance."""
        if self.strategy != "automatic":
            return self
        usual = CampaignOptions()
        options = ("question", "low", "mid", "high", "mid_to", "disagreement")
        sets_bands = self.mid_from not in (None, UNSURE) or any(
            getattr(self, name) != getattr(usual, name) for name in options
        )
        return self.model_copy(
            update={"strategy": "random" if by_confidence and not sets_bands else "spread"}
        )

    def as_settings(self) -> dict[str, Any]:
        """What a campaign keeps. It is read with every hand-out, so of a list it keeps only the length."""
        listed = {"listed": len(self.item_ids)} if self.item_ids else {}
        return self.model_dump(exclude={"item_ids"}) | listed
