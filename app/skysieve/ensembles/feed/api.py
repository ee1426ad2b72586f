from datetime import UTC
from typing import Any

from apiflask import APIBlueprint
from pydantic import AwareDatetime, Field

from skysieve.ensembles.feed.models import Find
from skysieve.ensembles.feed.services import finds_after
from skysieve.projects.models import Project
from skysieve.review.visitor import viewer_of
from skysieve.web.access import allow, home
from skysieve.web.schemas import Body, Id

api = APIBlueprint("feed_api", __name__, tag="Scores")


class FeedQuery(Body):
    cursor: Id = Field(default="0", description="The `next_cursor` of your last answer.")
    limit: int = Field(default=1000, ge=1, le=10_000)


class FindOut(Body):
    item_id: Id
    name: str | None = Field(description="Null once every dataset that had the item has been deleted.")
    verdict: float
    version: int
    found_at: AwareDatetime
    meta: dict[str, Any]


class FeedOut(Body):
    results: list[FindOut]
    next_cursor: Id


@api.get("/projects/<project>/feed")
@api.input(FeedQuery, location="query")
@api.output(FeedOut)
@allow("scanner")
def feed(project: Project, query_data: FeedQuery) -> dict[str, Any]:
    """Poll for plausible candidates

    An item comes when it first becomes plausible, and again if its time or place arrives or changes later.
    A streak comes again when `track`, `track_state`, `known_object` or `satellite` changes in its `meta`.
    Following the cursor misses none. A scanner gets an item only once no campaign may ask them about it.
    """
    viewer = viewer_of(project)
    is_hidden = viewer.is_blind_to(Find.item_id)
    finds = finds_after(home(), project, viewer.user, is_hidden, int(query_data.cursor), query_data.limit)
    items = [
        {name: find[name] for name in FindOut.model_fields}
        | {"found_at": find["found_at"].replace(tzinfo=UTC)}
        for find in finds
    ]
    return {"results": items, "next_cursor": finds[-1]["position"] if finds else query_data.cursor}
