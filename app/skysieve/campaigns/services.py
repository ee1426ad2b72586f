"""Finding campaigns, and handing their items to scanners."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.accounts.models import User
from skysieve.campaigns.models import Campaign, Draw, Skip
from skysieve.errors import NotFound
from skysieve.items.models import Dataset
from skysieve.labels.models import Consensus
from skysieve.projects.models import Project

_LABELLED = sa.exists().where(Consensus.item_id == Draw.item_id)


class Tally(NamedTuple):
    size: int
    labelled: int


def get_campaign(session: Session, project: Project, campaign_id: int) -> Campaign:
    campaign = session.get(Campaign, campaign_id)
    if not campaign or campaign.project_id != project.id:
        raise NotFound(f"{project.name} has no campaign {campaign_id}.")
    return campaign


def list_campaigns(session: Session, project: Project) -> Sequence[Campaign]:
    query = sa.select(Campaign).where(Campaign.project_id == project.id)
    return session.scalars(query.order_by(Campaign.id.desc())).all()


def open_campaigns(session: Session, projects: Collection[Project]) -> Sequence[Campaign]:
    """Those not closed and with something unlabelled, newest first."""
    unfinished = sa.exists().where(Draw.campaign_id == Campaign.id, ~_LABELLED)
    query = sa.select(Campaign).where(Campaign.project_id.in_(p.id for p in projects), ~Campaign.closed)
    return session.scalars(query.where(unfinished).order_by(Campaign.id.desc())).all()


def datasets_being_labelled(session: Session, project: Project) -> list[Dataset]:
    return [dataset for campaign in open_campaigns(session, [project]) for dataset in campaign.datasets]


def set_closed(session: Session, project: Project, campaign_id: int, closed: bool) -> None:
    get_campaign(session, project, campaign_id).closed = closed


def list_draws(session: Session, campaign: Campaign) -> Sequence[Draw]:
    return session.scalars(
        sa.select(Draw).where(Draw.campaign_id == campaign.id).order_by(Draw.position)
    ).all()


def tally_by_band(session: Session, campaign: Campaign) -> dict[str, Tally]:
    query = sa.select(Draw.band, sa.func.count(), sa.func.count(Consensus.item_id))
    query = query.outerjoin(Consensus, Consensus.item_id == Draw.item_id).where(
        Draw.campaign_id == campaign.id
    )
    return {
        band: Tally(size, labelled) for band, size, labelled in session.execute(query.group_by(Draw.band))
    }


def next_draws(session: Session, campaign: Campaign, scanner: User, count: int) -> Sequence[Draw]:
    if campaign.closed:
        return []
    skipped = sa.select(Skip.item_id).where(Skip.campaign_id == campaign.id, Skip.user_id == scanner.id)
    query = sa.select(Draw).where(Draw.campaign_id == campaign.id, ~_LABELLED, Draw.item_id.not_in(skipped))
    return session.scalars(query.order_by(Draw.position).limit(count)).all()


def set_skipped(session: Session, campaign: Campaign, scanner: User, item_id: int, skipped: bool) -> None:
    if not session.scalar(
        sa.select(sa.exists().where(Draw.campaign_id == campaign.id, Draw.item_id == item_id))
    ):
        raise NotFound(f"Campaign {campaign.id} has no item {item_id}.")
    skip = session.merge(Skip(campaign_id=campaign.id, user_id=scanner.id, item_id=item_id))
    if not skipped:
        session.flush()
        session.delete(skip)


def forget_skips(session: Session, campaign: Campaign, scanner: User) -> None:
    session.execute(sa.delete(Skip).where(Skip.campaign_id == campaign.id, Skip.user_id == scanner.id))
