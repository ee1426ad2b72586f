from apiflask import APIBlueprint, FileSchema
from flask import Response
from pydantic import Field
from sqlalchemy.orm import Session

from skysieve.items.models import Dataset
from skysieve.items.services import get_dataset
from skysieve.items.synthetic import observed_datasets
from skysieve.projects.models import Project
from skysieve.review.browsing import candidates, searching
from skysieve.review.browsing.details import Details, details_of
from skysieve.review.browsing.filters import Filter
from skysieve.review.visitor import viewer_of
from skysieve.web.access import allow, home
from skysieve.web.downloads import download
from skysieve.web.schemas import Body, Id

api = APIBlueprint("browsing_api", __name__, tag="Browsing")


class LikeIn(Body):
    dataset: str | None = None
    unlabelled: bool = False
    cursor: Id = "0"
    limit: int = Field(default=200, ge=1, le=1000)


class NightIn(Body):
    dataset: str | None = Field(default=None, description="If left out, the one that grew last.")
    unanswered: bool = False
    limit: int = Field(default=150, ge=1, le=2000)
    stamp: str | None = Field(default=None, description="That of the last answer, to hear only of a change.")


class TonightOut(Body):
    dataset: str | None
    size: int
    newest: str | None = Field(description="The dataset that was made last, passing over test-only ones.")
    stamp: str | None
    night: candidates.Candidates | None = Field(description="Null if nothing has changed since `stamp`.")


@api.get("/projects/<project>/browse")
@api.input(Filter, location="query")
@api.output(searching.TilePage)
@allow("scanner")
def browse(project: Project, query_data: Filter) -> searching.TilePage:
    """Find items by date, score, label, scanner and metadata

    One call looks through at most 9,000 items, so a page may be short or empty.
    Go on until `next_cursor` is null. Items that you must still judge blind come last, and match no
    condition on scores, labels or metadata.
    """
    with home().db.read() as session:
        return searching.browse(session, viewer_of(project), query_data)


@api.get("/projects/<project>/items/<int:item_id>/lookalikes")
@api.input(LikeIn, location="query")
@api.output(searching.TilePage)
@allow("scanner")
def lookalikes(project: Project, item_id: int, query_data: LikeIn) -> searching.TilePage:
    """Find the items most like one"""
    options = query_data.model_dump(exclude={"cursor"})
    return searching.like(home(), viewer_of(project), item_id, start=int(query_data.cursor), **options)


@api.get("/projects/<project>/items/<int:item_id>/details")
@api.output(Details)
@allow("scanner")
def details(project: Project, item_id: int) -> Details:
    """Get an item's metadata, scores, notes and label history"""
    with home().db.read() as session:
        return details_of(session, viewer_of(project), item_id)


@api.get("/projects/<project>/tonight")
@api.input(NightIn, location="query")
@api.output(TonightOut)
@allow("scanner")
def tonight(project: Project, query_data: NightIn) -> dict[str, object]:
    """Get a dataset's candidates, best first, by exposure"""
    viewer = viewer_of(project)
    with home().db.read() as session:
        dataset, answer = tonight_heading(session, project, query_data.dataset)
        if dataset:
            answer["stamp"] = candidates.stamp_of(session, viewer, dataset)
            if answer["stamp"] != query_data.stamp:
                answer["night"] = candidates.candidates_in(
                    session, viewer, dataset, query_data.limit, query_data.unanswered
                )
    return answer


def tonight_heading(
    session: Session, project: Project, name: str | None
) -> tuple[Dataset | None, dict[str, object]]:
    """The dataset that was asked for or else grew last, and a `TonightOut` with no stamp or night yet."""
    empty: dict[str, object] = {"dataset": None, "size": 0, "newest": None, "stamp": None, "night": None}
    if not (datasets := observed_datasets(session, project)) and not name:
        return None, empty
    dataset = get_dataset(session, project, name) if name else datasets[0]
    newest = max(datasets, key=lambda each: (not each.test_only, each.id), default=dataset)
    return dataset, empty | {"dataset": dataset.name, "size": dataset.size, "newest": newest.name}


@api.get("/projects/<project>/datasets/<name>/keepers.csv")
@api.output(FileSchema(), content_type="text/csv")
@allow("scanner")
def keepers(project: Project, name: str) -> Response:
    """Export a dataset's keepers, with their times and coordinates"""
    with home().db.read() as session:
        dataset = get_dataset(session, project, name)
    return download(candidates.export_keepers(home(), viewer_of(project), dataset), "keepers.csv")
