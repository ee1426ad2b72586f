"""Making a version current."""

from sqlalchemy.orm import Session

from skysieve.accounts.audit.services import audit
from skysieve.campaigns.redrawing import queue_redraws
from skysieve.campaigns.services import datasets_being_labelled
from skysieve.ensembles.services import get_ensemble, queue_scoring
from skysieve.items.services import list_datasets
from skysieve.kinds.registry import kind_of
from skysieve.projects.models import Project

# A promotion rescores this many of the latest datasets, and any with an open campaign. Label sets do not
# grow old as nights do, so a project that has those rescores them all.
RESCORED_DATASETS = 3


def promote(session: Session, project: Project, version: int) -> None:
    """Make any version current, and queue the rescoring that follows."""
    project = session.get_one(Project, project.id)
    project.ensemble_id = get_ensemble(session, project, version).id
    audit(session, f"made version {version} of {project.name} current")
    latest = list_datasets(session, project)[: None if kind_of(project).has_label_sets else RESCORED_DATASETS]
    for dataset in (*datasets_being_labelled(session, project), *latest):
        queue_scoring(session, project, dataset)
    queue_redraws(session, project)
