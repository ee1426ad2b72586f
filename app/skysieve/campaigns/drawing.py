"""Drawing a campaign from the current ensemble's scores."""

import random
import secrets
from collections.abc import Iterator, Sequence
from typing import Any, Self

import sqlalchemy as sa
from pydantic import BaseModel, ConfigDict, Field, model_validator
from sqlalchemy.orm import Session

from skysieve.batching import CHUNK, chunked
from skysieve.campaigns.models import MAX_VOTES, Campaign, Draw
from skysieve.campaigns.progress import recount
from skysieve.database import insert_rows, shuffled
from skysieve.ensembles.models import Ensemble, Score
from skysieve.ensembles.scoring import score_dataset, standing_of
from skysieve.ensembles.services import current_ensemble
from skysieve.errors import Refused
from skysieve.home import Home
from skysieve.items.models import Dataset, Entry, Item
from skysieve.items.services import get_dataset
from skysieve.jobs.models import Job
from skysieve.jobs.services import queue
from skysieve.labels.exposures import in_bad_exposure
from skysieve.labels.models import Consensus
from skysieve.projects.models import Project
from skysieve_ml.contract import Progress
from skysieve_ml.sampling import Band, Candidate, draw

VERDICT = "verdict"
MAX_SIZE = 100_000


class CampaignRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    datasets: list[str] = Field(min_length=1, max_length=1000)
    size: int = Field(ge=1, le=MAX_SIZE)
    question: str = VERDICT
    # Each band's weight in the sample.
    low: float = Field(default=1, ge=0, le=100)
    mid: float = Field(default=1, ge=0, le=100)
    high: float = Field(default=1, ge=0, le=100)
    # Any score at all. It is the whole sample where the project has no ensemble.
    random: float = Field(default=0, ge=0, le=100)
    # The edges of the mid band, on a scale that puts the threshold at 0.5.
    mid_from: float = Field(default=0.1, gt=0, le=0.5)
    mid_to: float = Field(default=0.9, ge=0.5, lt=1)
    votes: int = Field(default=1, ge=1, le=MAX_VOTES, description="How many people label each item.")
    gold: float = Field(default=0.05, ge=0, le=1, description="Gold items slipped in, per item handed out.")
    seed: int = Field(default_factory=lambda: secrets.randbits(31), ge=0, lt=2**31)

    @model_validator(mode="after")
    def _has_a_band(self) -> Self:
        if not (self.low or self.mid or self.high or self.random):
            raise ValueError("at least one band needs a share above 0")
        return self


def request_campaign(home: Home, project: Project, request: CampaignRequest) -> Campaign | Job:
    """Draw at once if the scores are there, and otherwise queue a job that scores first."""
    with home.db.write() as session:
        if _needs_scoring(session, project, request):
            return queue(session, project, "draw", "Draw a campaign", **request.model_dump())
    return create_campaign(home, project, request, lambda *_: None)


def _needs_scoring(session: Session, project: Project, request: CampaignRequest) -> bool:
    ensemble, datasets = _ensemble(session, project), _datasets(session, project, request)
    return ensemble is not None and any(standing_of(session, d, ensemble.id).unscored for d in datasets)


def create_campaign(home: Home, project: Project, request: CampaignRequest, progress: Progress) -> Campaign:
    """Draw unlabelled items, first scoring whatever the current ensemble has not."""
    with home.db.read() as session:
        datasets = _datasets(session, project, request)
        behind = _needs_scoring(session, project, request)
    for dataset in datasets if behind else ():
        score_dataset(home, project, dataset, progress)

    with home.db.read() as session:
        ensemble = _ensemble(session, project)
        picks = draw(_bands(session, project, ensemble, datasets, request), request.size)
        names = _names(session, datasets, [pick.id for pick in picks])
    if not picks:
        raise Refused(f"Nothing unlabelled in {', '.join(request.datasets)} falls in the chosen bands.")
    random.Random(request.seed).shuffle(picks)

    with home.db.write() as session:
        campaign = Campaign(
            project_id=project.id,
            ensemble_id=ensemble.id if ensemble else None,
            settings=request.model_dump(),
            size=len(picks),
            votes=request.votes,
            datasets=[session.get_one(Dataset, dataset.id) for dataset in datasets],
        )
        session.add(campaign)
        session.flush()
        rows = [
            {"campaign_id": campaign.id, "position": position, "item_id": item_id, "name": names[item_id]}
            | {"band": band, "chance": chance, "wanted": request.votes}
            for position, (item_id, band, chance) in enumerate(picks)
        ]
        insert_rows(session, Draw, rows)
        labelled_meanwhile = sa.exists().where(Consensus.item_id == Draw.item_id)
        recount(session, sa.and_(Draw.campaign_id == campaign.id, labelled_meanwhile))
    return campaign


def describe(campaign: Campaign) -> str:
    short = ", which is all that was left to draw" if campaign.size < campaign.settings["size"] else ""
    return f"Campaign {campaign.id} has {campaign.size:,} items{short}."


def draw_task(home: Home, project: Project, job: Job, progress: Progress) -> str:
    with home.db.read() as session:
        since = session.scalars(sa.select(Campaign).where(Campaign.created_at >= job.created_at))
        drawn = next((campaign for campaign in since if campaign.settings == job.arguments), None)
    return describe(drawn or create_campaign(home, project, CampaignRequest(**job.arguments), progress))


def _ensemble(session: Session, project: Project) -> Ensemble | None:
    return current_ensemble(session, project) if project.ensemble_id else None


def _datasets(session: Session, project: Project, request: CampaignRequest) -> list[Dataset]:
    if request.question not in (choices := (VERDICT, *project.taxonomy.questions)):
        raise Refused(f"There is no question called {request.question}. Choose from: {', '.join(choices)}.")
    return list(dict.fromkeys(get_dataset(session, project, name) for name in request.datasets))


def _bands(
    session: Session,
    project: Project,
    ensemble: Ensemble | None,
    datasets: Sequence[Dataset],
    request: CampaignRequest,
) -> dict[str, Band]:
    pool = sa.select(Entry.item_id).where(
        Entry.dataset_id.in_(dataset.id for dataset in datasets),
        ~sa.exists().where(Consensus.item_id == Entry.item_id),
        ~in_bad_exposure(Entry.item_id),
    )
    score: sa.SQLColumnExpression[Any] = Entry.verdict
    lower, upper = request.mid_from, request.mid_to
    if ensemble and request.question != VERDICT:
        score = Score.questions[request.question].as_float()
        lower, upper = (_around(ensemble.thresholds[request.question], edge) for edge in (lower, upper))
        pool = pool.join(Score, sa.and_(Score.ensemble_id == ensemble.id, Score.item_id == Entry.item_id))
        # The paper's gates: a question is only asked of what passes the ones before it.
        questions = list(project.taxonomy.questions)
        for gate in questions[: questions.index(request.question)]:
            pool = pool.where(Score.questions[gate].as_float() >= ensemble.thresholds[gate])

    def candidates(members: sa.Select[int]) -> Iterator[Candidate]:
        query = members.add_columns(Item.group).join(Item, Item.id == Entry.item_id)
        query = query.where(Item.pack.is_not(None))
        query = query.order_by(shuffled(Entry.item_id, request.seed), Entry.item_id)
        for item_id, group in session.execute(query.execution_options(yield_per=CHUNK)):
            yield Candidate(item_id, group)

    def band(share: float, within: sa.ColumnElement[bool]) -> Band:
        members = pool.where(within)
        size = session.scalars(members.with_only_columns(sa.func.count(Entry.item_id.distinct()))).one()
        return Band(share, size, candidates(members))

    if not ensemble:
        return {"random": band(1, sa.true())}
    bands = {
        "low": (request.low, score < lower),
        "mid": (request.mid, score.between(lower, upper)),
        "high": (request.high, score > upper),
        "random": (request.random, sa.true()),
    }
    return {name: band(share, within) for name, (share, within) in bands.items() if share}


def _around(threshold: float, edge: float) -> float:
    """The score whose odds are the threshold's times the edge's."""
    return threshold * edge / (threshold * edge + (1 - threshold) * (1 - edge))


def _names(session: Session, datasets: Sequence[Dataset], item_ids: Sequence[int]) -> dict[int, str]:
    wanted = {dataset.id for dataset in datasets}
    query = sa.select(Entry.dataset_id, Entry.item_id, Entry.name).order_by(Entry.id.desc())
    return {
        item_id: name
        for chunk in chunked(item_ids)
        for dataset_id, item_id, name in session.execute(query.where(Entry.item_id.in_(chunk)))
        if dataset_id in wanted
    }
