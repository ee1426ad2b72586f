"""Taking a version from one project or home to another, as one file."""

import tempfile
from pathlib import Path
from typing import IO

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.core.errors import Refused
from skysieve.core.home import Home
from skysieve.ensembles.models import Ensemble
from skysieve.ensembles.predictions import own_classes
from skysieve.ensembles.services import add_version, require_networks
from skysieve.jobs.models import Job
from skysieve.jobs.registry import Done
from skysieve.jobs.services import queue
from skysieve.kinds.registry import kind_of
from skysieve.projects.models import Project
from skysieve.training.promotion import promote
from skysieve_ml import versions
from skysieve_ml.contract import Progress, Unreadable

_DAMAGED = "The file cannot be imported: its networks are missing or damaged."


def export_version(home: Home, project: Project, ensemble: Ensemble) -> bytes:
    require_networks(ensemble)
    card = versions.Card(
        kind=project.kind,
        settings=project.settings,
        recipe=ensemble.recipe,
        project=project.name,
        version=ensemble.version,
        outcome=ensemble.outcome,
    )
    return versions.pack(home.storage.ensemble_folder(ensemble.folder), card)


def store_version(home: Home, project: Project, file: IO[bytes]) -> dict[str, str]:
    """Check and store the file, and return the arguments of the job that makes it a version.

    Loading its networks is left to that job, since the web process loads none.
    """
    with tempfile.TemporaryDirectory(dir=home.path) as folder:
        try:
            card = versions.unpack(file, Path(folder))
        except Unreadable as error:
            raise Refused(f"The file cannot be imported: {error}.") from None
        if card.kind != project.kind or card.recipe not in kind_of(project).recipes:
            raise Refused(f"That version scores {card.kind[:50]}s, and {project.name} holds {project.kind}s.")
        if classes := own_classes(project):
            try:
                kind_of(project).respell_classes(Path(folder), classes)
            except (FileNotFoundError, ValueError) as error:
                raise Refused(_DAMAGED) from error
        origin = "".join(filter(str.isprintable, f"version {card.version} of {card.project}"[:200]))
        return {"folder": home.storage.write_ensemble(Path(folder)), "recipe": card.recipe, "origin": origin}


def queue_import(session: Session, project: Project, stored: dict[str, str]) -> Job:
    return queue(session, project, "import_version", "Import a version", **stored)


def import_task(home: Home, project: Project, job: Job, progress: Progress) -> Done:
    with home.db.read() as session:
        ensemble = session.scalar(sa.select(Ensemble).where(Ensemble.job_id == job.id))
    if not ensemble:
        stored = job.arguments
        thresholds = _tried(project, home.storage.ensemble_folder(stored["folder"]))
        ensemble = Ensemble(
            folder=stored["folder"], recipe=stored["recipe"], thresholds=thresholds, job_id=job.id
        )
        ensemble.outcome = (
            f"It was imported from {stored['origin']}, and has not been measured on these labels."
        )
        with home.db.write() as session:
            promote(session, project, add_version(session, project, ensemble).version)
    result = {"version": ensemble.version, "promoted": True}
    return Done(f"Version {ensemble.version} is current. {ensemble.outcome}", result)


def _tried(project: Project, folder: Path) -> dict[str, float]:
    """The version's thresholds, once its networks have loaded and are seen to suit the project."""
    kind = kind_of(project)
    try:
        scorer = kind.load(folder)
        thresholds, its_classes = dict(scorer.thresholds), kind.classes_predicted_by(folder)
    except Exception as error:  # each format's library has errors of its own
        raise Refused(_DAMAGED) from error
    classes = own_classes(project)
    if classes and its_classes and not classes.covers(its_classes):
        raise Refused(f"That version predicts {its_classes}, but {project.name} has {classes}.")
    return thresholds
