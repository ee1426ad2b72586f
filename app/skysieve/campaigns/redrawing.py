"""Drawing again, with a newer version, the part of a campaign that nobody has started on."""

import random

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.campaigns.drawing import add_draws, choose, names_of
from skysieve.campaigns.models import Campaign, Draw, Lease, Skip
from skysieve.campaigns.requests import CampaignRequest
from skysieve.campaigns.services import open_campaigns
from skysieve.core.batching import chunked
from skysieve.core.database import now
from skysieve.core.home import Home
from skysieve.jobs.models import Job
from skysieve.jobs.registry import Done
from skysieve.jobs.services import queue
from skysieve.projects.models import Project
from skysieve_ml.contract import Progress


def queue_redraws(session: Session, project: Project) -> None:
    """For each open campaign that learns as it goes. One that was drawn from a list keeps its items."""
    for campaign in open_campaigns(session, [project]):
        if campaign.settings.get("retrain_every") and not campaign.settings.get("listed"):
            queue(session, project, "redraw", f"Redraw campaign {campaign.id}", campaign_id=campaign.id)


def redraw_task(home: Home, project: Project, job: Job, progress: Progress) -> Done:
    campaign_id, redrawn = job.arguments["campaign_id"], 0
    with home.db.read() as session:
        campaign = session.get(Campaign, campaign_id)
        untouched = _untouched(session, campaign) if campaign and not campaign.closed else {}
        drawn = set(session.scalars(sa.select(Draw.item_id).where(Draw.campaign_id == campaign_id)))
    if campaign and untouched:
        request = CampaignRequest(**campaign.settings | {"size": len(untouched)})
        choice = choose(home, project, request, progress, leave_out=drawn - untouched.keys())
        picks = random.Random(request.seed).sample(choice.picks, len(choice.picks))
        with home.db.read() as session:
            names = names_of(session, choice.datasets, [pick.id for pick in picks])
        with home.db.write() as session:
            # Scanners have gone on meanwhile, so only what is still untouched makes room.
            campaign = session.get(Campaign, campaign_id)
            places = _untouched(session, campaign) if campaign else {}
            for item_id in places.keys() & {pick.id for pick in picks}:
                del places[item_id]
            swaps = list(zip(places.values(), (pick for pick in picks if pick.id not in drawn), strict=False))
            if campaign and swaps:
                mine = Draw.campaign_id == campaign_id
                for chunk in chunked(position for position, _ in swaps):
                    session.execute(sa.delete(Draw).where(mine, Draw.position.in_(chunk)))
                add_draws(session, campaign, swaps, names)
                # A sample that two versions drew has no one chance for an item, so it measures no rate.
                session.execute(sa.update(Draw).where(mine).values(chance=None))
                campaign.pool = campaign.pool_plausible = None
                campaign.ensemble_id, redrawn = choice.ensemble_id, len(swaps)
    message = f"{redrawn:,} items of campaign {campaign_id} were drawn again."
    return Done(message, {"campaign_id": str(campaign_id), "redrawn": redrawn})


def _untouched(session: Session, campaign: Campaign) -> dict[int, int]:
    """The position of each item that has no vote, has not been skipped and is on nobody's screen."""
    held = sa.select(Lease.item_id).where(Lease.campaign_id == campaign.id, Lease.expires_at > now())
    skipped = sa.select(Skip.item_id).where(Skip.campaign_id == campaign.id)
    query = sa.select(Draw.item_id, Draw.position).where(
        Draw.campaign_id == campaign.id, Draw.wanted == campaign.votes
    )
    query = query.where(Draw.item_id.not_in(held), Draw.item_id.not_in(skipped)).order_by(Draw.position)
    return {item_id: position for item_id, position in session.execute(query)}
