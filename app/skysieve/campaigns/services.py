"""Finding campaigns, and how far they have come."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.campaigns.models import IS_WANTED, Campaign, Draw
from skysieve.core.errors import Conflict, NotFound
from skysieve.core.lists import among, among_few
from skysieve.core.spreadsheets import write_table
from skysieve.items.damage import known_damage
from skysieve.items.models import Dataset, Entry
from skysieve.projects.models import Project


class BandProgress(NamedTuple):
    size: int
    # With all their votes or a ruling, or set aside as damaged or in a bad exposure.
    done: int
    votes_wanted: int


def get_campaign(session: Session, project: Project, campaign_id: int) -> Campaign:
    campaign = session.get(Campaign, campaign_id)
    if not campaign or campaign.project_id != project.id:
        raise NotFound(f"{project.name} has no campaign {campaign_id}.")
    return campaign


def list_campaigns(session: Session, project: Project, count: int, before: int | None) -> Sequence[Campaign]:
    """The newest first, of those with ids below `before`."""
    query = sa.select(Campaign).where(
        Campaign.project_id == project.id, Campaign.id < before if before else sa.true()
    )
    return session.scalars(query.order_by(Campaign.id.desc()).limit(count)).all()


def open_campaigns(session: Session, projects: Collection[Project]) -> Sequence[Campaign]:
    """Those not closed and with a vote still wanted, newest first."""
    unfinished = sa.exists().where(Draw.campaign_id == Campaign.id, IS_WANTED)
    query = sa.select(Campaign).where(Campaign.project_id.in_(p.id for p in projects), ~Campaign.closed)
    return session.scalars(query.where(unfinished).order_by(Campaign.id.desc())).all()


def campaign_asking_about(session: Session, project: Project, item_ids: Collection[int]) -> int | None:
    """The id of an open campaign that still wants a vote on every one of these items."""
    asking = sa.select(Campaign.id).join(Draw).where(Campaign.project_id == project.id, ~Campaign.closed)
    asking = asking.where(IS_WANTED, among(Draw.item_id, item_ids)).group_by(Campaign.id)
    return session.scalar(asking.having(sa.func.count() == len(item_ids)).limit(1))


def datasets_being_labelled(session: Session, project: Project) -> list[Dataset]:
    campaigns = open_campaigns(session, [project])
    return [dataset for campaign in campaigns for dataset in campaign.datasets if not dataset.deleted_at]


def set_closed(session: Session, project: Project, campaign_id: int, closed: bool) -> None:
    campaign = get_campaign(session, project, campaign_id)
    if not closed and (deleted := [dataset.name for dataset in campaign.datasets if dataset.deleted_at]):
        raise Conflict(f"The dataset {deleted[0]} is deleted. Restore it before you reopen its campaign.")
    campaign.closed, campaign.closed_by_deletion = closed, False


def list_draws(session: Session, campaign: Campaign) -> Sequence[Draw]:
    return session.scalars(
        sa.select(Draw).where(Draw.campaign_id == campaign.id).order_by(Draw.position)
    ).all()


def export_draws(session: Session, campaign: Campaign) -> Iterator[str]:
    return write_table(["name", "band"], [(draw.name, draw.band) for draw in list_draws(session, campaign)])


def progress_by_band(session: Session, campaign: Campaign) -> dict[str, BandProgress]:
    wanted = sa.func.sum(sa.case((IS_WANTED, Draw.wanted), else_=0))
    query = sa.select(Draw.band, sa.func.count(), sa.func.count().filter(~IS_WANTED), wanted)
    query = query.where(Draw.campaign_id == campaign.id).group_by(Draw.band)
    return {band: BandProgress(size, done, int(votes)) for band, size, done, votes in session.execute(query)}


def count_damaged_draws(session: Session, project: Project) -> dict[int, int]:
    """By campaign, for those that have any."""
    damaged = known_damage(project).with_only_columns(Entry.item_id).order_by(None)
    query = sa.select(Draw.campaign_id, sa.func.count()).where(among_few(Draw.item_id, damaged))
    return dict(session.execute(query.group_by(Draw.campaign_id)).all())
