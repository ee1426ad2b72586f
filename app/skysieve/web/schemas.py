"""What the API's request and response bodies share."""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from operator import attrgetter
from typing import Annotated, Any, Generic, TypeVar

import sqlalchemy as sa
from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
)

T = TypeVar("T")
Query = TypeVar("Query", bound=sa.Select[*tuple[Any, ...]])

# Ids travel as strings, because JavaScript rounds long numbers.
Id = Annotated[str, StringConstraints(pattern=r"^[0-9]{1,18}$"), BeforeValidator(str)]
# A body's `item_id`, which it may also give under the name that the first release had for it.
ItemId = Annotated[Id, Field(validation_alias=AliasChoices("item_id", "item"))]
# PostgreSQL cannot store a NUL.
Text = Annotated[str, StringConstraints(pattern=r"^[^\x00]*$", max_length=2000)]
Time = Annotated[datetime, AfterValidator(lambda stored: stored.replace(tzinfo=UTC))]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", from_attributes=True)

    @classmethod
    def fields_of(cls, source: object, **others: Any) -> dict[str, Any]:
        """This body's fields: the source's attributes of the same names, except for those given."""
        return {name: getattr(source, name) for name in cls.model_fields.keys() - others} | others


class RejectionOut(Body):
    name: str
    reason: str


class Page(Body, Generic[T]):
    """Subclass it for each list, as `class JobPage(Page[JobOut])`, so that the spec has a plain name."""

    results: list[T]
    next_cursor: Id | None = Field(description="The `cursor` of the next page, or null on the last.")


class Paging(Body):
    """The query of a list. Lists run in order of id, so rows added meanwhile shift nothing."""

    cursor: Id = Field(default="0", description="The `next_cursor` of the page before.")
    limit: int = Field(default=100, ge=1, le=1000)

    def narrow(self, query: Query, id_column: sa.SQLColumnExpression[int]) -> Query:
        """Select only what `page` needs."""
        return query.where(id_column > int(self.cursor)).order_by(id_column).limit(self.limit + 1)

    def page(
        self,
        rows: Iterable[T],
        shape: Callable[[T], object] = lambda row: row,
        id_of: Callable[[T], int] = attrgetter("id"),
    ) -> dict[str, Any]:
        """A `Page`, from a narrowed query's rows or from a whole short list."""
        ahead = sorted((row for row in rows if id_of(row) > int(self.cursor)), key=id_of)
        return {
            "results": [shape(row) for row in ahead[: self.limit]],
            "next_cursor": id_of(ahead[self.limit - 1]) if len(ahead) > self.limit else None,
        }
