"""What can be asked of the table of objects."""

from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, create_model

# Each column of numbers, with its heading.
NUMBERS = {
    "h": "H",
    "a": "a (au)",
    "e": "e",
    "i": "i (°)",
    "moid_au": "MOID (au)",
    "arc_days": "Arc (days)",
    "hoi": "hoi",
    "risk": "risk",
    "expected_au": "Expected (au)",
    "approach_au": "Followed (au)",
    "approach_year": "In the year",
}
Label = Literal["impactor", "benign", "tied", "none"]

if TYPE_CHECKING:
    _Bounds = BaseModel
else:
    _bounds: dict[str, Any] = {
        f"{end}_{name}": (float | None, Field(default=None, ge=-1e30, le=1e30))
        for name in NUMBERS
        for end in ("min", "max")
    }
    _Bounds = create_model("Bounds", **_bounds)


class Selection(_Bounds):
    """Some objects, in an order. An object whose number is not known fails every bound on that number."""

    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    dataset: str | None = Field(default=None, description="If left out, every object's latest elements.")
    q: str | None = Field(
        default=None,
        max_length=200,
        pattern=r"^[^\x00]*$",
        description="A number, a packed designation, or the beginning of a name or designation.",
    )
    pha: bool | None = None
    label: Label | None = Field(default=None, description="What has been answered, and not a set's label.")
    sort: str | None = Field(
        default=None,
        pattern=f"^-?({'|'.join(['closest_au', 'name', *NUMBERS, 'pha', 'label'])})$",
        description="A column, after a minus sign for the largest first. By default the closest lead: "
        "by `approach_au` once an object has been followed, and by `expected_au` until then.",
    )

    def given(self) -> dict[str, Any]:
        return self.model_dump(include=set(Selection.model_fields), exclude_none=True)


class Wanted(Selection):
    cursor: str = Field(default="0", pattern=r"^[0-9]{1,9}$", description="The last page's `next_cursor`.")
    limit: int = Field(default=100, ge=1, le=1000)
