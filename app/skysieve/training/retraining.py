"""A retrain: snapshot, train, compare, and promote unless worse."""

import secrets
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy.orm import Session

from skysieve.core.errors import Conflict, Damaged, Refused
from skysieve.core.home import Home
from skysieve.ensembles.models import Ensemble
from skysieve.ensembles.predictions import own_classes
from skysieve.ensembles.services import add_version, with_networks
from skysieve.items.damage import damage_note, report_lost
from skysieve.jobs.models import Job
from skysieve.jobs.registry import Done
from skysieve.jobs.services import active_jobs, is_silent, queue, recent_jobs
from skysieve.kinds.registry import kind_of
from skysieve.projects.models import Project
from skysieve.training.mapping import copy_mapped_labels
from skysieve.training.models import Snapshot
from skysieve.training.promotion import promote
from skysieve.training.snapshots import gather
from skysieve.training.workspace import workspace
from skysieve_ml.contract import CannotTrain, Progress, TrainingRun
from skysieve_ml.machine import training_device

_NO_VERSION = {"version": None, "promoted": False}


class TrainingRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    recipe: str | None = None
    families: list[str] = Field(default=[], description="Retrain only these, where the recipe has families.")
    completeness: float = Field(default=0.99, ge=0.5, le=0.999)
    seed: int | None = Field(default=None, ge=0, lt=2**31)


def queue_training(session: Session, project: Project, request: TrainingRequest) -> Job:
    """Leave a retrain for a worker, unless there is one already."""
    jobs = active_jobs(session, project, "train")
    if any(not (job.in_command and is_silent(session, job)) for job in jobs):
        raise Conflict("A retrain is already under way.")
    return training_job(session, project, request)


def training_job(session: Session, project: Project, request: TrainingRequest) -> Job:
    recipes = kind_of(project).recipes
    if not recipes:
        raise Refused(f"{project.name} has no way to train.")
    recipe = request.recipe or recipes[0]
    if recipe not in recipes:
        raise Refused(f"There is no recipe called {recipe}. Choose from: {', '.join(recipes)}.")
    families = kind_of(project).families.get(recipe, ())
    if unknown := [family for family in request.families if family not in families]:
        choices = f"Choose from: {', '.join(families)}." if families else "It is retrained whole."
        raise Refused(f"The {recipe} recipe has no family called {unknown[0]}. {choices}")
    settings: dict[str, Any] = {"recipe": recipe, "completeness": request.completeness}
    if request.families:
        settings["families"] = [family for family in families if family in request.families]
    seed = _choose_seed(session, project, settings) if request.seed is None else request.seed
    return queue(session, project, "train", "Retrain", **settings, seed=seed)


def _choose_seed(session: Session, project: Project, settings: dict[str, Any]) -> int:
    """That of an unfinished run with these settings, so that asking again resumes it; else any."""
    for last in recent_jobs(session, project, 1, "train"):
        if last.state != "done" and last.arguments == settings | {"seed": last.arguments["seed"]}:
            return int(last.arguments["seed"])
    return secrets.randbits(31)


def train_task(home: Home, project: Project, job: Job, progress: Progress) -> Done:
    """Make a version. With the argument `imported`, a stored folder's models take the place of training."""
    kind, settings = kind_of(project), job.arguments
    with home.db.read() as session:
        if made_before_a_crash := session.scalar(sa.select(Ensemble).where(Ensemble.job_id == job.id)):
            return _made(made_before_a_crash, promoted=made_before_a_crash.id == project.ensemble_id)
        current, current_id = with_networks(session, project), _current_id(session, project)
        seen = current and session.scalar(
            sa.select(Snapshot.digest).where(Snapshot.id == current.snapshot_id)
        )

    progress(0.0, "Freezing the labels")
    copy_mapped_labels(home, project)
    examples, imported = gather(home, project, settings["seed"]), settings.get("imported")
    if not examples.labelled and not imported:
        if not current:
            raise Refused(f"{project.name} has no labels to train on. Draw a campaign, and label it first.")
        stays = f"version {current.version} stays current" if current.id == current_id else "nothing changes"
        return Done(f"There are no labels to train on, so {stays}.", _NO_VERSION)
    if (
        current
        and examples.digest == seen
        and settings | {"seed": current.settings["seed"]} == current.settings
    ):
        stays = ", which stays current" if current.id == current_id else ""
        return Done(f"There are no new labels since version {current.version}{stays}.", _NO_VERSION)

    with workspace(home, project, job, current, examples) as space:
        run = TrainingRun(
            recipe=settings["recipe"],
            current=home.storage.ensemble_folder(current.folder) if current else space.out / "none",
            classes=own_classes(project),
            out=space.out,
            labelled=space.labelled,
            sample=space.sample,
            seed=settings["seed"],
            completeness=settings["completeness"],
            effort=home.settings.training_effort,
            checkpoints=space.checkpoints,
            families=tuple(settings.get("families", ())),
            imported=home.storage.ensemble_folder(imported) if imported else None,
        )
        progress(0.0, f"Training on {(device := training_device())}")
        try:
            outcome = kind.train(run, progress)
        except CannotTrain as error:
            raise Refused(str(error)) from error
        except Damaged as error:
            report_lost(home, {each.id for each in (*run.labelled, *run.sample)})
            advice = "An item was lost or damaged during the retrain. Retrain again to leave it out."
            raise Damaged(advice + damage_note(home, project)) from error
        progress(1.0, "Storing the challenger")
        challenger = Ensemble(
            folder=home.storage.write_ensemble(run.out),
            recipe=run.recipe,
            thresholds=dict(kind.thresholds(run.out)),
            parent_id=current.id if current else None,
            snapshot_id=space.snapshot_id,
            job_id=job.id,
            settings=settings,
            outcome="",
            report={"comparison": dict(outcome.comparison), "details": dict(outcome.details)},
        )
        with home.db.write() as session:
            version = add_version(session, project, challenger).version
            promoted, reason = outcome.promote, outcome.reason
            if (rival_id := _current_id(session, project)) != current_id:
                rival = session.get_one(Ensemble, rival_id)
                promoted = False
                reason = (
                    f"Version {rival.version} became current while it trained, and the two were not compared."
                )
            if promoted:
                promote(session, project, version)
            challenger.outcome = (
                f"Version {version} was {'promoted' if promoted else 'not promoted'}. {reason}"
            )
    return _made(challenger, f" It ran on {device}.{damage_note(home, project)}", promoted=promoted)


def _current_id(session: Session, project: Project) -> int | None:
    return session.scalar(sa.select(Project.ensemble_id).where(Project.id == project.id))


def _made(ensemble: Ensemble, note: str = "", *, promoted: bool) -> Done:
    result = {"version": ensemble.version, "promoted": promoted, "comparison": ensemble.report["comparison"]}
    accuracy = ensemble.report["details"].get("accuracy")
    return Done(ensemble.outcome + note, result | ({"accuracy": accuracy} if accuracy else {}))
