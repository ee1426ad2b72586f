from typing import Any

import sqlalchemy as sa
from apiflask import APIBlueprint, FileSchema
from flask import Response, request
from pydantic import Field
from sqlalchemy.orm import Session

from skysieve.ensembles.models import Ensemble, Score
from skysieve.ensembles.scoring import PLAUSIBLE, standing_of
from skysieve.ensembles.services import current_ensemble, queue_scoring
from skysieve.items import services
from skysieve.items.damage import read_content
from skysieve.items.models import Dataset, Entry, Item
from skysieve.jobs.api import JobOut
from skysieve.jobs.models import Job
from skysieve.labels.models import Consensus
from skysieve.projects.models import Project
from skysieve.review.scanning.pictures import picture_of
from skysieve.review.visitor import viewer_of
from skysieve.training.snapshots import mark_test_only
from skysieve.transfer.exports.scores import LATEST_SCORE
from skysieve.web.access import allow, home
from skysieve.web.downloads import download
from skysieve.web.schemas import Body, Id, Page, Paging, Text, Time

api = APIBlueprint("item_api", __name__, tag="Items")

_SORTED_UP_TO = 50_000


class DatasetIn(Body):
    description: Text = ""


class DatasetOut(Body):
    name: str
    description: str
    size: int
    plausible: int
    unscored: int = Field(description="The items with no score from the current ensemble.")
    test_only: bool
    created_at: Time
    grown_at: Time


class DatasetPage(Page[DatasetOut]):
    pass


class ScoreOut(Body):
    version: int
    plausible: bool
    verdict: float
    questions: dict[str, float]
    members: dict[str, float]


class ItemOut(Body):
    item_id: Id
    id: Id = Field(description="The same as `item_id`.")
    name: str
    path: str
    split: str
    meta: dict[str, Any]
    label: list[str] | None = Field(description="The agreed words, or null if nobody has voted.")
    disputed: bool
    score: ScoreOut | None


class ItemPage(Page[ItemOut]):
    pass


@api.get("/projects/<project>/datasets")
@api.input(Paging, location="query")
@api.output(DatasetPage)
@allow("lead")
def datasets(project: Project, query_data: Paging) -> dict[str, Any]:
    """List datasets"""
    with home().db.read() as session:
        found = services.list_datasets(session, project)
        return query_data.page(found, lambda dataset: _dataset(session, project, dataset))


@api.get("/projects/<project>/datasets/<dataset>")
@api.output(DatasetOut)
@allow("lead")
def one_dataset(project: Project, dataset: str) -> dict[str, Any]:
    """Get a dataset"""
    with home().db.read() as session:
        return _dataset(session, project, services.get_dataset(session, project, dataset))


@api.put("/projects/<project>/datasets/<dataset>")
@api.input(DatasetIn)
@api.output(DatasetOut)
@allow("lead")
def describe(project: Project, dataset: str, json_data: DatasetIn) -> dict[str, Any]:
    """Make or describe a dataset"""
    with home().db.write() as session:
        found = services.ensure_dataset(session, project, dataset)
        found.description = json_data.description
    with home().db.read() as session:
        return _dataset(session, project, found)


@api.post("/projects/<project>/datasets/<dataset>/score")
@api.output(JobOut, status_code=202)
@allow("lead")
def score(project: Project, dataset: str) -> Job | None:
    """Score a dataset with the current ensemble"""
    with home().db.write() as session:
        current_ensemble(session, project)
        return queue_scoring(session, project, services.get_dataset(session, project, dataset))


@api.post("/projects/<project>/datasets/<dataset>/test-only")
@api.output({}, status_code=204)
@allow("lead")
def test_only(project: Project, dataset: str) -> str:
    """Keep a dataset out of training for good"""
    with home().db.write() as session:
        mark_test_only(session, services.get_dataset(session, project, dataset))
    return ""


@api.get("/projects/<project>/datasets/<dataset>/items")
@api.input(Paging, location="query")
@api.output(ItemPage)
@allow("lead")
def items(project: Project, dataset: str, query_data: Paging) -> dict[str, Any]:
    """List a dataset's items, with their labels and scores"""
    with home().db.read() as session:
        found = services.get_dataset(session, project, dataset)
        # "+ 0" has SQLite walk the ids from the cursor, rather than sort a large dataset for each page.
        within = (Entry.dataset_id + 0 if found.size > _SORTED_UP_TO else Entry.dataset_id) == found.id
        query = _ITEMS.where(Entry.id.in_(query_data.narrow(sa.select(Entry.id).where(within), Entry.id)))
        return query_data.page(session.execute(query), _item, lambda row: row.Entry.id)


@api.get("/projects/<project>/items/<int:item_id>")
@api.output(ItemOut)
@allow("lead")
def item(project: Project, item_id: int) -> dict[str, Any]:
    """Get an item, as it is in the first dataset that has it"""
    with home().db.read() as session:
        entry = services.first_entry(session, project, item_id)
        return _item(session.execute(_ITEMS.where(Entry.id == entry.id)).one())


@api.get("/projects/<project>/items/<int:item_id>/picture")
@api.output(FileSchema(), content_type="image/*")
@allow("scanner")
def picture(project: Project, item_id: int) -> Any:
    """Get an item's picture"""
    with home().db.read() as session:
        found = services.get_item(session, project, item_id)
    content, media_type = picture_of(home(), viewer_of(project), found)
    # A picture can change with the item's content, and once it is answered, so a browser must ask again.
    response = Response(content, mimetype=media_type, headers={"Cache-Control": "private, no-cache"})
    response.add_etag()
    return response.make_conditional(request)


@api.get("/projects/<project>/items/<int:item_id>/pixels")
@api.output(FileSchema(), content_type="application/octet-stream")
@allow("scanner")
def pixels(project: Project, item_id: int) -> Response:
    """Get a FITS, TIFF or 16-bit image's pixels

    As little-endian float32, top row first, in sky sigmas above the sky, with NaN where blank.
    The headers `X-Width` and `X-Height` give the size.
    """
    with home().db.read() as session:
        found = services.get_item(session, project, item_id)
    sigmas = services.sigmas_of(home(), project, found)
    headers = {
        "X-Width": sigmas.shape[1],
        "X-Height": sigmas.shape[0],
        "Cache-Control": "private, max-age=3600",
    }
    return Response(sigmas.astype("<f4").tobytes(), mimetype="application/octet-stream", headers=headers)


@api.get("/projects/<project>/items/<int:item_id>/original")
@api.output(FileSchema(), content_type="application/octet-stream")
@allow("scanner")
def original(project: Project, item_id: int) -> Response:
    """Download an image as it was sent"""
    services.image_kind(project)
    with home().db.read() as session:
        own_name = services.first_entry(session, project, item_id).name
        (name,) = viewer_of(project).names(session, [(item_id, own_name)])
        location = services.get_item(session, project, item_id).location
    return download(read_content(home(), location), name, "application/octet-stream")


_ITEMS = (
    sa.select(Entry, Item, Consensus, Score, Ensemble.version)
    .join_from(Entry, Item)
    .outerjoin(Consensus, Consensus.item_id == Entry.item_id)
    .outerjoin(Score, LATEST_SCORE)
    .outerjoin(Ensemble, Ensemble.id == Score.ensemble_id)
)


def _item(row: Any) -> dict[str, Any]:
    entry, found, agreed, scored, version = row
    return ItemOut.fields_of(
        found,
        item_id=found.id,
        name=entry.name,
        path=entry.path,
        label=agreed and sorted(agreed.words),
        disputed=bool(agreed and agreed.disputed),
        score=scored and ScoreOut.fields_of(scored, version=version, plausible=scored.verdict >= PLAUSIBLE),
    )


def _dataset(session: Session, project: Project, dataset: Dataset) -> dict[str, Any]:
    return DatasetOut.fields_of(dataset, **standing_of(session, dataset, project.ensemble_id)._asdict())
