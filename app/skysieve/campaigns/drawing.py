"""Drawing a campaign from the current ensemble's scores."""

import math
import random
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray
from sqlalchemy.orm import Session

from skysieve.campaigns.hunting import most_like_examples
from skysieve.campaigns.models import Campaign, Draw
from skysieve.campaigns.pools import Pool
from skysieve.campaigns.progress import recount
from skysieve.campaigns.requests import VERDICT, CampaignRequest
from skysieve.core.batching import chunked
from skysieve.core.database import insert_rows
from skysieve.core.errors import Refused
from skysieve.core.home import Home
from skysieve.ensembles.lookalikes import embeddings_of
from skysieve.ensembles.models import Score
from skysieve.ensembles.scoring import score_dataset, standing_of
from skysieve.items.damage import damage_note, report_lost
from skysieve.items.models import Dataset, Entry
from skysieve.jobs.models import Job
from skysieve.jobs.registry import Done
from skysieve.jobs.services import queue
from skysieve.kinds.registry import kind_of
from skysieve.labels.models import Consensus
from skysieve.projects.models import Project
from skysieve_ml.contract import Progress
from skysieve_ml.sampling import Band, Pick, draw, spread

# The share of each band that the spread leaves to chance, which is what rates are estimated from.
_AT_RANDOM = 0.5
# How many times likelier an item is to be chosen when its members disagree outright.
_DISAGREEMENT_WEIGHT = 10


class Choice(NamedTuple):
    picks: list[Pick]
    datasets: list[Dataset]
    ensemble_id: int | None
    # As `Campaign` keeps them.
    pool: int | None = None
    pool_plausible: int | None = None


def request_campaign(home: Home, project: Project, request: CampaignRequest) -> Campaign | Job:
    """Draw at once if the scores are there, and otherwise queue a job that scores first."""
    request = _settled(project, request)
    with home.db.write() as session:
        if _behind(session, Pool(session, project, request)):
            return queue(session, project, "draw", "Draw a campaign", **request.model_dump())
    return create_campaign(home, project, request, lambda *_: None)


def create_campaign(home: Home, project: Project, request: CampaignRequest, progress: Progress) -> Campaign:
    request = _settled(project, request)
    choice = choose(home, project, request, progress)
    if not choice.picks:
        among = "on the list" if request.item_ids else f"in {', '.join(request.datasets)}"
        damage = damage_note(home, project, request.datasets)
        has_every_band = request.low and request.mid and request.high
        reason = "is left to draw" if has_every_band else "falls in the chosen bands"
        raise Refused(f"Nothing unlabelled {among} {reason}.{damage}")
    campaign = Campaign(
        ensemble_id=choice.ensemble_id,
        pool=choice.pool,
        pool_plausible=choice.pool_plausible,
        retrain_due=request.retrain or bool(request.retrain_every),
        retrain_at=request.retrain_every,
    )
    return add_campaign(home, project, campaign, request, choice.datasets, choice.picks)


def choose(
    home: Home,
    project: Project,
    request: CampaignRequest,
    progress: Progress,
    leave_out: Collection[int] = (),
) -> Choice:
    """Pick unlabelled items, first scoring whatever the current ensemble has not."""
    with home.db.read() as session:
        project = session.get_one(Project, project.id)
        behind = _behind(session, Pool(session, project, request))
    for dataset in behind:
        score_dataset(home, project, dataset, progress)

    with home.db.read() as session:
        project = session.get_one(Project, project.id)
        pool = Pool(session, project, request, leave_out)
        bands = pool.bands()
        if pool.find and "random" in bands:
            likeliest = most_like_examples(home, project, pool.find, bands["random"].candidates)
            bands = {"high": replace(bands["random"], candidates=likeliest)}
        elif request.strategy == "spread" and not pool.find:
            bands = _spread_out(home, project, bands, request)
        choice = Choice(draw(bands, request.size), pool.datasets, project.ensemble_id)
        is_sample = request.question == VERDICT and not (pool.find or request.item_ids or pool.by_confidence)
        reaches_all_plausible = "random" in bands or ("high" in bands and request.mid and request.high)
        if pool.ensemble and is_sample and reaches_all_plausible:
            size = sum(band.size for band in bands.values())
            choice = choice._replace(pool=size, pool_plausible=pool.count_plausible())
    if report_lost(home, (pick.id for pick in choice.picks)):  # the next draw leaves them out
        return choose(home, project, request, progress, leave_out)
    return choice


def add_campaign(
    home: Home,
    project: Project,
    campaign: Campaign,
    request: CampaignRequest,
    datasets: Sequence[Dataset],
    picks: Sequence[Pick],
) -> Campaign:
    with home.db.read() as session:
        names = names_of(session, datasets, [pick.id for pick in picks])
    campaign.project_id, campaign.settings = project.id, request.as_settings()
    campaign.size, campaign.votes = len(picks), request.votes
    with home.db.write() as session:
        campaign.datasets = [session.get_one(Dataset, dataset.id) for dataset in datasets]
        session.add(campaign)
        session.flush()
        add_draws(session, campaign, enumerate(random.Random(request.seed).sample(picks, len(picks))), names)
    return campaign


def add_draws(
    session: Session, campaign: Campaign, placed: Iterable[tuple[int, Pick]], names: Mapping[int, str]
) -> None:
    rows = [
        {"campaign_id": campaign.id, "position": position, "item_id": item_id, "name": names[item_id]}
        | {"band": band, "chance": chance, "wanted": campaign.votes}
        for position, (item_id, band, chance) in placed
    ]
    insert_rows(session, Draw, rows)
    labelled = sa.exists().where(Consensus.item_id == Draw.item_id)
    recount(session, sa.and_(Draw.campaign_id == campaign.id, labelled))


def describe(campaign: Campaign) -> str:
    short = ", which is all that was left to draw" if campaign.size < campaign.settings["size"] else ""
    return f"Campaign {campaign.id} has {campaign.size:,} items{short}."


def draw_task(home: Home, project: Project, job: Job, progress: Progress) -> Done:
    request = CampaignRequest(**job.arguments)
    with home.db.read() as session:
        since = session.scalars(sa.select(Campaign).where(Campaign.created_at >= job.created_at))
        drawn = next((campaign for campaign in since if campaign.settings == request.as_settings()), None)
    drawn = drawn or create_campaign(home, project, request, progress)
    return Done(describe(drawn), {"campaign_id": str(drawn.id), "size": drawn.size})


def _settled(project: Project, request: CampaignRequest) -> CampaignRequest:
    return request.settled(by_confidence=bool(project.ensemble_id) and kind_of(project).predicts_classes)


def _behind(session: Session, pool: Pool) -> list[Dataset]:
    ensemble_id = pool.ensemble.id if pool.ensemble else None
    return [dataset for dataset in pool.datasets if standing_of(session, dataset, ensemble_id).unscored]


def _spread_out(
    home: Home, project: Project, bands: dict[str, Band], request: CampaignRequest
) -> dict[str, Band]:
    rng, total = np.random.default_rng(request.seed), sum(band.share for band in bands.values())
    looks = partial(_looks, home, project, request.disagreement)
    return {
        name: replace(
            band,
            candidates=spread(
                band.candidates, math.ceil(_AT_RANDOM * request.size * band.share / total), looks, rng
            ),
        )
        for name, band in bands.items()
    }


def _looks(
    home: Home, project: Project, by_disagreement: bool, item_ids: Sequence[int]
) -> tuple[NDArray[np.int8], NDArray[np.float64]]:
    vectors, gaps = embeddings_of(home, project, item_ids), dict.fromkeys(item_ids, 0.0)
    query = sa.select(Score.item_id, Score.members).where(Score.ensemble_id == project.ensemble_id)
    with home.db.read() as session:
        for chunk in chunked(item_ids if by_disagreement else ()):
            for item_id, members in session.execute(query.where(Score.item_id.in_(chunk))):
                gaps[item_id] = float(np.ptp(list(members.values()) or [0]))
    wanted = 1 + _DISAGREEMENT_WEIGHT * np.array([gaps[item_id] for item_id in item_ids])
    unknown = np.zeros_like(next(iter(vectors.values()), np.zeros(1, np.int8)))  # the item is damaged
    return np.stack([vectors.get(item_id, unknown) for item_id in item_ids]), wanted


def names_of(session: Session, datasets: Sequence[Dataset], item_ids: Sequence[int]) -> dict[int, str]:
    wanted = {dataset.id for dataset in datasets}
    query = sa.select(Entry.dataset_id, Entry.item_id, Entry.name).order_by(Entry.id.desc())
    return {
        item_id: name
        for chunk in chunked(item_ids)
        for dataset_id, item_id, name in session.execute(query.where(Entry.item_id.in_(chunk)))
        if dataset_id in wanted
    }
