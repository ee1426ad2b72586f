"""Removing a campaign or a project, neither of which can be undone."""

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.accounts.audit.services import audit
from skysieve.campaigns.models import Campaign
from skysieve.campaigns.services import get_campaign
from skysieve.core.errors import Conflict
from skysieve.items.services import list_datasets
from skysieve.jobs.models import ACTIVE, Job
from skysieve.jobs.services import stop
from skysieve.kinds.projects import default_projects
from skysieve.projects.models import Member, Project
from skysieve.upkeep.deleting import delete_dataset, delete_with_dependents


def remove_campaign(session: Session, project: Project, campaign_id: int) -> None:
    """The labels given in it stay."""
    campaign = get_campaign(session, project, campaign_id)
    delete_with_dependents(session, Campaign.__table__, Campaign.id == campaign.id)
    audit(session, f"removed campaign {campaign_id} of {project.name}")


def check_removable(project: Project) -> None:
    if project.name in default_projects():
        raise Conflict(f"Every installation has {project.name}, so it stays. Delete its datasets instead.")
    if project.mapping:
        raise Conflict(
            f"The labels of {project.name} train another project. "
            "First map all its classes to nothing, which takes them back."
        )


def remove_project(session: Session, project: Project) -> None:
    """Hide it and free its name at once. Its datasets are deleted, so the daily tidy-up clears them away."""
    project = session.get_one(Project, project.id)
    check_removable(project)
    for job in session.scalars(sa.select(Job).where(Job.project_id == project.id, Job.state.in_(ACTIVE))):
        stop(session, job)
    for dataset in list_datasets(session, project):
        delete_dataset(session, project, dataset.name)
    session.execute(sa.delete(Member).where(Member.project_id == project.id))
    audit(session, f"removed the project {project.name}")
    project.name = f"removed/{project.id}/{project.name}"
