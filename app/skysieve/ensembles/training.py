"""A retrain: snapshot, train, compare, and promote unless worse."""

import secrets
import tempfile
from pathlib import Path

import sqlalchemy as sa
from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy.orm import Session

from skysieve.ensembles.models import Ensemble, Snapshot
from skysieve.ensembles.services import add_version, current_ensemble, promote
from skysieve.ensembles.snapshots import freeze, gather
from skysieve.errors import Refused
from skysieve.home import Home
from skysieve.jobs.models import Job
from skysieve.jobs.services import queue
from skysieve.kinds import kind_of
from skysieve.projects.models import Project
from skysieve_ml.contract import Progress, TrainingRun


class TrainingRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    recipe: str | None = None
    completeness: float = Field(default=0.99, ge=0.5, le=0.999)
    seed: int = Field(default_factory=lambda: secrets.randbits(31), ge=0, lt=2**31)


def queue_training(session: Session, project: Project, request: TrainingRequest) -> Job:
    recipes = kind_of(project).recipes
    recipe = request.recipe or recipes[0]
    if recipe not in recipes:
        raise Refused(f"There is no recipe called {recipe}. Choose from: {', '.join(recipes)}.")
    return queue(session, project, "train", "Retrain", **{**request.model_dump(), "recipe": recipe})


def train_task(home: Home, project: Project, job: Job, progress: Progress) -> str:
    kind, request = kind_of(project), TrainingRequest(**job.arguments)
    with home.db.read() as session:
        if made_before_a_crash := session.scalar(sa.select(Ensemble).where(Ensemble.job_id == job.id)):
            return made_before_a_crash.outcome
        current = current_ensemble(session, project)
        seen = session.scalar(sa.select(Snapshot.digest).where(Snapshot.id == current.snapshot_id))

    progress(0.0, "Freezing the labels")
    material = gather(home, project, request.seed)
    if not material.labelled:
        return f"There are no labels to train on, so version {current.version} stays current."
    if material.digest == seen and job.arguments | {"seed": current.settings["seed"]} == current.settings:
        return f"There are no new labels since version {current.version}, which stays current."
    snapshot = freeze(home, project, material)

    with tempfile.TemporaryDirectory(prefix="skysieve-") as scratch:
        run = TrainingRun(
            recipe=job.arguments["recipe"],
            current=home.storage.ensemble_folder(current.folder),
            out=Path(scratch),
            labelled=material.labelled,
            own=material.own,
            seed=request.seed,
            completeness=request.completeness,
            effort=home.settings.training_effort,
        )
        outcome = kind.train(run, progress)
        progress(1.0, "Storing the challenger")
        challenger = Ensemble(
            folder=home.storage.write_ensemble(run.out),
            recipe=run.recipe,
            thresholds=dict(kind.thresholds(run.out)),
            parent_id=current.id,
            snapshot_id=snapshot.id,
            job_id=job.id,
            settings=job.arguments,
            outcome="",
            report={"comparison": dict(outcome.comparison), "details": dict(outcome.details)},
        )

    with home.db.write() as session:
        version = add_version(session, project, challenger).version
        if (rival := current_ensemble(session, project)).id != current.id:
            reason = (
                f"Version {rival.version} became current while it trained, and the two were not compared."
            )
            challenger.outcome = f"Version {version} was not promoted. {reason}"
        elif outcome.promote:
            promote(session, project, version)
            challenger.outcome = f"Version {version} was promoted. {outcome.reason}"
        else:
            challenger.outcome = f"Version {version} was not promoted. {outcome.reason}"
    return challenger.outcome
