"""Deciding when a dataset's tracks are out of date, and leaving a job to update them."""

from collections.abc import Collection, Mapping

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.core.errors import NotFound
from skysieve.core.lists import among
from skysieve.items.models import Dataset, Entry, Item
from skysieve.jobs.models import Job
from skysieve.jobs.services import queue
from skysieve.orbits.kind import Orbits
from skysieve.projects.models import Project
from skysieve.streaks.kind import Cutouts, telescope_of
from skysieve.tracks.models import Night, SatelliteFile
from skysieve.tracks.places import HAS_A_PLACE, PLACE_KEYS
from skysieve.tracks.selection import Candidate, stamp

TASK = "tracks"


def check_holds_streaks(project: Project) -> None:
    if project.kind != Cutouts.name:
        raise NotFound(f"{project.name} holds no streaks, so it has no tracks.")


def night_for(session: Session, dataset: Dataset) -> Night:
    """The dataset's row, which is made if need be. The session must be a writer's."""
    if not (night := session.get(Night, dataset.id)):
        session.add(night := Night(dataset_id=dataset.id))
        session.flush()
    return night


def queue_update(session: Session, project: Project, dataset: Dataset) -> Job:
    return queue(session, project, TASK, f"Link and identify {dataset.name}", dataset_id=dataset.id)


def catalogue_datasets() -> sa.Select[Dataset]:
    query = sa.select(Dataset).join(Project, Project.id == Dataset.project_id)
    return query.where(Project.kind == Orbits.name, Dataset.deleted_at.is_(None)).order_by(Dataset.id)


def catalogue_stamp(session: Session) -> str:
    return stamp([(each.id, each.size, each.grown_at) for each in session.scalars(catalogue_datasets())])


def references_stamp(session: Session, project: Project) -> str:
    """The stamp of all that streaks are compared with."""
    files = sa.select(SatelliteFile.checksum).filter_by(project_id=project.id).order_by(SatelliteFile.id)
    return stamp(catalogue_stamp(session), session.scalars(files).all())


def contents_stamp(session: Session, project: Project, dataset: Dataset) -> str:
    """The stamp of a dataset's cutouts, with their places and all that they are compared with."""
    arrivals = session.scalar(sa.select(Night.arrivals).filter_by(dataset_id=dataset.id)) or 0
    growth = session.execute(sa.select(Dataset.size, Dataset.grown_at).filter_by(id=dataset.id)).one()
    return stamp(tuple(growth), arrivals, telescope_of(project).station, references_stamp(session, project))


def inputs_stamp(contents: str, candidates: Mapping[int, Candidate]) -> str:
    """The stamp of all that an update rests on, given `contents_stamp`."""
    chosen = [
        (id_, each.trusted, each.ditched) for id_, each in candidates.items() if each.trusted or each.ditched
    ]
    return stamp(contents, chosen)


def queue_after_scoring(
    session: Session, project: Project, dataset: Dataset, item_ids: Collection[int]
) -> None:
    if project.kind == Orbits.name:
        queue_latest_nights(session)
    elif project.kind == Cutouts.name and session.scalar(
        sa.select(sa.exists().where(among(Item.id, item_ids), HAS_A_PLACE))
    ):
        queue_update(session, project, dataset)


def queue_latest_nights(session: Session) -> None:
    """Each project's last night is checked against new references at once, and the others when next shown."""
    nights = sa.select(Project, Dataset).join(Dataset, Dataset.project_id == Project.id).join(Night)
    latest = dict(
        session.execute(nights.where(Dataset.deleted_at.is_(None)).order_by(Dataset.grown_at)).all()
    )
    for project, dataset in latest.items():
        queue_update(session, project, dataset)


def queue_after_metadata(session: Session, changed_keys: Mapping[int, Collection[str]]) -> None:
    """Places that come before their cutouts are scored need nothing, since scoring queues an update."""
    moved = [
        id_ for id_, keys in changed_keys.items() if any(key in keys for key in (*PLACE_KEYS, "station"))
    ]
    if not moved:
        return
    # "+ 0" keeps SQLite to the index on the item.
    scored = sa.select(Entry.dataset_id).where(
        among(Entry.item_id, moved), (Entry.ensemble_id + 0).is_not(None)
    )
    datasets = sa.select(Project, Dataset).join(Dataset, Dataset.project_id == Project.id)
    for project, dataset in session.execute(
        datasets.where(Dataset.id.in_(scored), Project.kind == Cutouts.name)
    ).all():
        night_for(session, dataset).arrivals += 1
        queue_update(session, project, dataset)


def queue_after_withdrawal(session: Session, dataset: Dataset, entry_ids: Collection[int]) -> None:
    project = session.get_one(Project, dataset.project_id)
    if project.kind == Orbits.name:
        queue_latest_nights(session)
    elif session.get(Night, dataset.id):
        queue_update(session, project, dataset)
