"""Retrains that nobody starts by hand."""

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.accounts.audit.services import acting_for
from skysieve.campaigns.models import IS_WANTED, Campaign, Draw
from skysieve.ensembles.services import current_ensemble
from skysieve.projects.models import Project
from skysieve.training.retraining import TrainingRequest, training_job


def queue_due_retrains(session: Session) -> None:
    """Retrain once for each campaign that asked for it and is now complete, at the current target."""
    unfinished = sa.exists().where(Draw.campaign_id == Campaign.id, IS_WANTED)
    due = (
        sa.select(Campaign, Project).join(Project).where(Campaign.retrain_due, ~Campaign.closed, ~unfinished)
    )
    for campaign, project in session.execute(due).all():
        campaign.retrain_due = False
        settings = current_ensemble(session, project).settings
        target = {"completeness": settings["completeness"]} if "completeness" in settings else {}
        with acting_for(campaign.started_by):
            training_job(session, project, TrainingRequest(**target))
