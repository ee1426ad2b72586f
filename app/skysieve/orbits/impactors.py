"""Making a set of known impactors, as a job that takes up where it left off."""

import hashlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator
from sqlalchemy.orm import Session

from skysieve.core.errors import Conflict, Refused
from skysieve.core.home import Home
from skysieve.core.names import checked_name
from skysieve.core.spreadsheets import write_table
from skysieve.ensembles.services import queue_scoring
from skysieve.items.ingest import ingest
from skysieve.items.models import Entry
from skysieve.items.services import ensure_dataset, find_writable
from skysieve.jobs.models import Job
from skysieve.jobs.registry import Done, Part
from skysieve.jobs.services import queue
from skysieve.kinds.contract import File
from skysieve.orbits.writing import COLUMNS_OF_IMPACTORS, cells, write_catalogue
from skysieve.projects.models import Project
from skysieve.training.sets.labels import Set, as_set
from skysieve.training.sets.services import NO_LABEL, check_open, get_set, relabel
from skysieve_ml.contract import Progress
from skysieve_ml.orbits.elements import Orbits
from skysieve_ml.progress import during

if TYPE_CHECKING:
    from skysieve_ml.orbits.dynamics.impactors import Plan

_UNFINISHED = {"unfinished": "simulation"}


class ImpactorSettings(BaseModel):
    model_config = ConfigDict(extra="forbid")

    count: int = Field(ge=1, le=2_000_000)
    seed: int = Field(default=0, ge=0, lt=2**31)
    floor_km_s: float = Field(
        default=11.3, ge=11.3, le=40, description="The slowest launch; the paper's is 15."
    )
    first_year: float = Field(
        default=300, ge=1, le=100_000, description="The first impact, in years from 2026."
    )
    last_year: float = Field(default=20_000, ge=1, le=100_000)

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.last_year < self.first_year:
            raise ValueError("the last year comes before the first")
        return self

    def plan(self) -> "Plan":
        from skysieve_ml.orbits.dynamics.impactors import Plan  # numba is too slow to import at start-up

        return Plan(
            self.count, self.seed, float(self.floor_km_s), float(self.first_year), float(self.last_year)
        )


def queue_impactors(session: Session, project: Project, name: str, settings: ImpactorSettings) -> Job:
    """The set records its settings, and asking again with the same ones finishes it."""
    wanted = settings.model_dump(include=set(ImpactorSettings.model_fields))
    name = checked_name(name, "dataset")
    _find_set(session, project, name, wanted)
    return queue(session, project, "impactors", f"Simulate {name}", dataset=name, settings=wanted)


def _find_set(session: Session, project: Project, name: str, settings: dict[str, Any]) -> Set | None:
    if not (dataset := find_writable(session, project, name)):
        return None
    found = as_set(session, project, dataset)
    if found.labelling.settings not in (settings, settings | _UNFINISHED):
        raise Conflict(f"{dataset.name} exists already, and was not made with these settings.")
    check_open(found)
    return found


def impactors_task(home: Home, project: Project, job: Job, progress: Progress) -> Done:
    plan = ImpactorSettings(**job.arguments["settings"]).plan()
    for part in plan_parts(home, project, job):
        store_chunk(home, project, part, _within(plan, part["chunk"], progress))
    with home.db.write() as session:
        dataset, labelling = get_set(session, project, job.arguments["dataset"])
        if labelling.settings != job.arguments["settings"]:
            relabel(session, project, dataset.name, "impactor", **job.arguments["settings"])
        queue_scoring(session, project, dataset)
    return Done(
        f"{dataset.name} has {dataset.size:,} impactors.", {"dataset": dataset.name, "size": dataset.size}
    )


def plan_parts(_home: Home, _project: Project, job: Job) -> list[Part]:
    chunks = ImpactorSettings(**job.arguments["settings"]).plan().chunks
    return [job.arguments | {"chunk": chunk} for chunk in range(chunks)]


def impactor_table(settings: ImpactorSettings, progress: Progress) -> Iterator[str]:
    """The same impactors as CSV, storing nothing."""
    plan = settings.plan()

    def rows() -> Iterator[tuple[object, ...]]:
        for chunk in range(plan.chunks):
            made = cells(_make(plan, chunk, _within(plan, chunk, progress)), COLUMNS_OF_IMPACTORS)
            yield from ((*row, name) for row, name in zip(made, _names(plan, chunk), strict=True))

    return write_table([*COLUMNS_OF_IMPACTORS, "designation"], rows())


def store_chunk(home: Home, project: Project, part: Part, progress: Progress) -> None:
    plan, chunk = ImpactorSettings(**part["settings"]).plan(), part["chunk"]
    name, names = part["dataset"], _names(plan, chunk)
    with home.db.read() as session:
        found = _find_set(session, project, name, part["settings"])
        # A chunk is stored in order, so it is whole once its last orbit is there.
        if found and session.scalar(found.members.where(Entry.path == names[-1])):
            return
    table = write_catalogue(names, _make(plan, chunk, progress), COLUMNS_OF_IMPACTORS)
    # The set is made with its first members and labelled with its last, so a cancelled one trains nothing.
    with home.db.write() as session:
        if not _find_set(session, project, name, part["settings"]):
            ensure_dataset(session, project, name)
            relabel(session, project, name, NO_LABEL, **part["settings"], **_UNFINISHED)
    if rejections := ingest(home, project, name, [File("impactors", table)]).rejections:
        raise Refused(f"An impactor could not be stored: {rejections[0].reason}")


def _make(plan: "Plan", chunk: int, progress: Progress) -> Orbits:
    from skysieve_ml.orbits.dynamics.impactors import make_chunk

    return make_chunk(plan, chunk, progress)


def _names(plan: "Plan", chunk: int) -> list[str]:
    batch = hashlib.sha256(repr(plan).encode()).hexdigest()[:8]
    return [f"KI-{batch}-{number + 1}" for number in plan.numbers(chunk)]


def _within(plan: "Plan", chunk: int, progress: Progress) -> Progress:
    numbers = plan.numbers(chunk)
    start, end = plan.share_done(numbers.start), plan.share_done(numbers.stop)
    doing = f"Tracing impactors {numbers.start + 1:,} to {numbers.stop:,} back to the present"
    return during(progress, start, end, doing)
