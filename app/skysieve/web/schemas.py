"""What the API's request and response bodies share."""

from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, StringConstraints

# Ids travel as strings, because JavaScript rounds long numbers.
Id = Annotated[str, StringConstraints(pattern=r"^[0-9]{1,18}$"), BeforeValidator(str)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", from_attributes=True)


class RejectionOut(Body):
    name: str
    reason: str
