"""Measuring the current ensemble's completeness on one night."""

from typing import Any

import numpy as np
import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.dashboard.models import Assessment
from skysieve.database import shuffled
from skysieve.ensembles.scoring import PLAUSIBLE, current_scorer, score_dataset
from skysieve.errors import Refused
from skysieve.home import Home
from skysieve.items.models import Dataset, Entry, Item
from skysieve.jobs.models import Job
from skysieve.jobs.services import queue
from skysieve.kinds import kind_of
from skysieve.kinds.implanting import find_measure
from skysieve.labels.exposures import in_bad_exposure
from skysieve.projects.models import Project
from skysieve_ml.contract import Progress

# The metadata, from a table of labels say, that names the known object in a cutout.
KNOWN_OBJECT_KEYS = ("known_object", "asteroid")
_BACKGROUNDS = 1500
_MAX_KNOWN = 5000


def queue_assessment(session: Session, project: Project, dataset: Dataset) -> Job:
    if not (project.ensemble_id and find_measure(project)):
        raise Refused(f"Nothing can be implanted into the items of {project.name}.")
    return queue(session, project, "assess", f"Measure completeness on {dataset.name}", dataset_id=dataset.id)


def assess_task(home: Home, project: Project, job: Job, progress: Progress) -> str:
    with home.db.read() as session:
        dataset = session.get_one(Dataset, job.arguments["dataset_id"])
    score_dataset(home, project, dataset, progress)
    ensemble, scorer = current_scorer(home, project)
    items = sa.select(Item).join(Entry).where(Entry.dataset_id == dataset.id, Item.pack.is_not(None))
    # The seed is the dataset's, so that every version meets the same cutouts.
    items = items.where(~in_bad_exposure(Item.id)).order_by(shuffled(Item.id, dataset.id)).limit(_BACKGROUNDS)
    with home.db.read() as session:
        locations = [item.location for item in session.scalars(items)]
        known = _known_objects(session, dataset)
    decoded = list(map(kind_of(project).decode, home.storage.read_many(locations)))
    measure = find_measure(project)
    implants = measure(scorer, decoded, np.random.default_rng(dataset.id), progress) if measure else None
    with home.db.write() as session:
        keys = {"dataset_id": dataset.id, "ensemble_id": ensemble.id}
        session.merge(Assessment(**keys, implants=implants or {}, known={"objects": known}))
    if not implants:
        return f"{dataset.name} has no cutout with plain sky to implant into."
    found = implants["found"] / implants["implants"]
    return f"Version {ensemble.version} finds {found:.1%} of implants in {dataset.name}."


def _known_objects(session: Session, dataset: Dataset) -> list[dict[str, Any]]:
    name = sa.func.coalesce(*(Item.meta[key].as_string() for key in KNOWN_OBJECT_KEYS))
    query = sa.select(Item.id, name, Item.meta, Entry.verdict >= PLAUSIBLE).join(Entry)
    query = query.where(Entry.dataset_id == dataset.id, name.is_not(None), Entry.verdict.is_not(None))
    return [
        {"item_id": item_id, "name": str(found), "found": passed}
        | {key: abs(meta[key]) if isinstance(meta.get(key), float) else None for key in ("length", "flux")}
        for item_id, found, meta, passed in session.execute(query.limit(_MAX_KNOWN))
    ]
