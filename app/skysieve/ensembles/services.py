"""A project's versions."""

from collections.abc import Sequence

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.core.errors import NotFound, Refused
from skysieve.core.home import Home
from skysieve.ensembles.models import Ensemble
from skysieve.items.models import Dataset, Entry
from skysieve.items.services import in_project
from skysieve.jobs.models import Job
from skysieve.jobs.services import queue
from skysieve.kinds.registry import kind_of
from skysieve.projects.models import Project

HAS_UNSCORED = sa.exists().where(Entry.dataset_id == Dataset.id, Entry.ensemble_id.is_(None))


def install_starter(home: Home, session: Session, project: Project) -> None:
    """Copy the shipped ensemble into the home, so that upgrading SkySieve never changes a version."""
    kind = kind_of(project)
    if not kind.starter:
        return
    starter = Ensemble(
        folder=home.storage.write_ensemble(kind.starter),
        recipe=kind.recipes[0],
        thresholds=dict(kind.thresholds(kind.starter)),
        outcome="The starter that ships with SkySieve.",
    )
    project.ensemble_id = add_version(session, project, starter).id


def add_version(session: Session, project: Project, ensemble: Ensemble) -> Ensemble:
    latest = session.scalar(sa.select(sa.func.max(Ensemble.version)).where(Ensemble.project_id == project.id))
    ensemble.project_id, ensemble.version = project.id, (latest or 0) + 1
    session.add(ensemble)
    session.flush()
    return ensemble


def current_ensemble(session: Session, project: Project) -> Ensemble:
    query = sa.select(Ensemble).join(Project, Project.ensemble_id == Ensemble.id)
    ensemble = session.scalar(query.where(Project.id == project.id))
    if not ensemble:
        raise Refused(f"{project.name} has no ensemble to score with yet. Label some items, and train.")
    return ensemble


def with_networks(session: Session, project: Project) -> Ensemble | None:
    """The current version, or the one before it if it holds only scores that were made elsewhere."""
    query = sa.select(Ensemble).join(Project, Project.ensemble_id == Ensemble.id)
    current = session.scalar(query.where(Project.id == project.id))
    if current and current.holds_only_scores:
        return session.get(Ensemble, current.parent_id) if current.parent_id else None
    return current


def require_networks(ensemble: Ensemble) -> Ensemble:
    if ensemble.holds_only_scores:
        raise Refused(
            f"Version {ensemble.version} holds scores that were made elsewhere, and no networks. "
            "Train, or choose another version."
        )
    return ensemble


def get_ensemble(session: Session, project: Project, version: int) -> Ensemble:
    query = sa.select(Ensemble).where(Ensemble.project_id == project.id, Ensemble.version == version)
    ensemble = session.scalar(query)
    if not ensemble:
        raise NotFound(f"{project.name} has no ensemble version {version}.")
    return ensemble


def list_ensembles(session: Session, project: Project) -> Sequence[Ensemble]:
    query = sa.select(Ensemble).where(Ensemble.project_id == project.id)
    return session.scalars(query.order_by(Ensemble.version.desc())).all()


def queue_scoring(session: Session, project: Project, dataset: Dataset) -> Job | None:
    if not project.ensemble_id:
        return None
    return queue(session, project, "score", f"Score {dataset.name}", dataset_id=dataset.id)


def queue_unscored(session: Session, project: Project) -> None:
    """Queue the scoring of every dataset with an item that has had no score yet."""
    for dataset in session.scalars(sa.select(Dataset).where(in_project(project), HAS_UNSCORED)).all():
        queue_scoring(session, project, dataset)
