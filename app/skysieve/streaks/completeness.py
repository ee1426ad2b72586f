"""Measuring the current ensemble's completeness on one night."""

from typing import Any

import numpy as np
import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.core.database import shuffled
from skysieve.core.home import Home
from skysieve.ensembles.scoring import PLAUSIBLE, current_scorer, score_dataset
from skysieve.items.damage import read_contents
from skysieve.items.models import Dataset, Entry, Item
from skysieve.jobs.models import Job
from skysieve.jobs.services import queue
from skysieve.kinds.registry import kind_of
from skysieve.labels.exposures import in_bad_exposure
from skysieve.projects.models import Project
from skysieve.review.dashboard.models import CompletenessMeasurement
from skysieve.streaks.kind import optics_of, require_streaks
from skysieve_ml.contract import Progress
from skysieve_ml.streaks.recovery import measure

# The metadata, from a table of labels say, that names the known object in a cutout.
KNOWN_OBJECT_KEYS = ("known_object", "asteroid")
_BACKGROUNDS = 1500
_MAX_KNOWN = 5000


def queue_completeness(session: Session, project: Project, dataset: Dataset) -> Job:
    require_streaks(project)
    return queue(session, project, "assess", f"Measure completeness on {dataset.name}", dataset_id=dataset.id)


def completeness_task(home: Home, project: Project, job: Job, progress: Progress) -> str:
    with home.db.read() as session:
        dataset = session.get_one(Dataset, job.arguments["dataset_id"])
    score_dataset(home, project, dataset, progress)
    ensemble, scorer = current_scorer(home, project)
    items = sa.select(Item).join(Entry).where(Entry.dataset_id == dataset.id, Item.pack.is_not(None))
    # The seed is the dataset's, so that every version meets the same cutouts.
    items = items.where(~in_bad_exposure(Item.id)).order_by(shuffled(Item.id, dataset.id)).limit(_BACKGROUNDS)
    with home.db.read() as session:
        locations = {item.id: item.location for item in session.scalars(items)}
        known = _known_objects(session, dataset)
    decoded = list(map(kind_of(project).decode, read_contents(home, locations).values()))
    implants = measure(
        scorer, decoded, np.random.default_rng(dataset.id), progress, seeing_px=optics_of(project).seeing_px
    )
    with home.db.write() as session:
        keys = {"dataset_id": dataset.id, "ensemble_id": ensemble.id}
        session.merge(CompletenessMeasurement(**keys, implants=implants or {}, known={"objects": known}))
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
