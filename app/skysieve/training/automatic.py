"""Retrains that nobody starts by hand."""

from collections.abc import Iterator

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.accounts.audit.services import acting_for
from skysieve.campaigns.models import IS_WANTED, Campaign, Draw
from skysieve.ensembles.services import with_networks
from skysieve.jobs.services import active_jobs
from skysieve.projects.models import Project
from skysieve.training.retraining import TrainingRequest, training_job


def due_for_retraining(session: Session) -> Iterator[tuple[Campaign, Project, bool, int]]:
    """The campaigns that asked for a retrain, and are complete or have another round of answers.

    Each comes with its project, whether it is unfinished, and how many of its items are done.
    """
    unfinished = sa.exists().where(Draw.campaign_id == Campaign.id, IS_WANTED)
    done = sa.select(sa.func.count()).where(Draw.campaign_id == Campaign.id, ~IS_WANTED).scalar_subquery()
    asking = (
        sa.select(Campaign, Project, unfinished, done)
        .join(Project)
        .where(Campaign.retrain_due, ~Campaign.closed)
    )
    due = asking.where(sa.or_(~unfinished, done >= Campaign.retrain_at))
    for campaign, project, is_unfinished, answered in session.execute(due).all():
        # Answers come faster than a retrain, so the next waits, and takes all that have come by then.
        if not (is_unfinished and active_jobs(session, project, "train")):
            yield campaign, project, is_unfinished, answered


def queue_due_retrains(session: Session) -> None:
    for campaign, project, is_unfinished, answered in due_for_retraining(session):
        campaign.retrain_due = is_unfinished
        campaign.retrain_at = answered + campaign.settings["retrain_every"] if is_unfinished else None
        current = with_networks(session, project)
        target = current.settings.get("completeness") if current else None
        request = TrainingRequest(completeness=target) if target else TrainingRequest()
        with acting_for(campaign.started_by):
            training_job(session, project, request)
