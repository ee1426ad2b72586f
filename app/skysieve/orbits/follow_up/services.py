"""Following a dataset's flagged objects for centuries, and storing how close each came."""

from datetime import date
from typing import Any

import numpy as np
import sqlalchemy as sa
from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy.orm import Session

from skysieve.core.batching import chunked
from skysieve.core.database import insert_rows, now
from skysieve.core.errors import NotFound, Refused
from skysieve.core.home import Home
from skysieve.items.editions import is_edition_of
from skysieve.items.models import Dataset, Entry, Item
from skysieve.items.services import get_dataset, in_project
from skysieve.jobs.models import Job
from skysieve.jobs.registry import Done
from skysieve.jobs.services import queue
from skysieve.orbits import stored
from skysieve.orbits.files import find_version, load_ensemble
from skysieve.orbits.label_sets.services import IS_PHA
from skysieve.orbits.models import Approach, FollowUp
from skysieve.projects.models import Project
from skysieve_ml.contract import Progress
from skysieve_ml.orbits.elements import YEAR, can_be_followed, julian_date
from skysieve_ml.orbits.ensemble import CLOSE_AU, HORIZON_YEARS, THRESHOLD, Ensemble, count_by_distance
from skysieve_ml.orbits.moid import is_pha, moid
from skysieve_ml.progress import during

_LEAST_CONTROLS = 100


class FollowUpSettings(BaseModel):
    model_config = ConfigDict(extra="forbid")

    years: int = Field(default=HORIZON_YEARS, ge=1, le=5000)
    first_year: int = Field(default_factory=lambda: now().year, ge=1900, le=2200)
    seed: int = Field(default=0, ge=0, lt=2**31, description="Chooses the control sample.")
    version: int | None = Field(
        default=None, ge=1, lt=2**31, description="Whose flags to follow. The current version's if left out."
    )


def queue_follow_up(session: Session, project: Project, name: str, settings: FollowUpSettings) -> Job:
    dataset = get_dataset(session, project, name)
    find_version(session, project, settings.version)
    arguments = {"dataset": dataset.name, "settings": settings.model_dump()}
    return queue(session, project, "follow_up", f"Follow up {dataset.name}", **arguments)


def follow_up_task(home: Home, project: Project, job: Job, progress: Progress) -> Done:
    from skysieve_ml.orbits.dynamics import approaches  # numba is too slow to import at start-up
    from skysieve_ml.orbits.dynamics.planets import BULK

    settings = FollowUpSettings(**job.arguments["settings"])
    with home.db.read() as session:
        dataset = get_dataset(session, project, job.arguments["dataset"])
        version = find_version(session, project, settings.version).version
    ensemble, choosing = load_ensemble(home, project, version), during(progress, 0, 0.05)
    item_ids, names, orbits, flagged, control = _choose(home, dataset, ensemble, settings.seed, choosing)
    rows = np.flatnonzero(can_be_followed(orbits))
    if not len(rows):
        raise Refused(
            f"No orbit of {dataset.name} has all that a follow-up needs: om, w, ma (or tp) and epoch."
        )

    begin = julian_date(date(settings.first_year, 1, 1))
    span = begin, begin + settings.years * YEAR
    (closest_au, jd), pha = np.full((2, len(orbits)), np.nan), is_pha(orbits, moid(orbits))
    closest_au[rows], jd[rows], _ = approaches.closest(
        BULK, orbits[rows], *span, during(progress, 0.05, 0.25, f"Following {len(rows):,} objects")
    )
    close = np.flatnonzero(closest_au < CLOSE_AU)
    ranges = approaches.with_ranges(
        BULK,
        orbits[close],
        *span,
        during(progress, 0.25, 1, f"Following clones of {len(close):,} objects"),
        approaches.LONG_RUN_DOUBT,
    )
    extremes = np.array([closest_au, closest_au, jd, jd])
    extremes[:, close] = ranges[1:]

    groups = {
        "Flagged": flagged,
        "Flagged, not PHAs": flagged & ~pha,
        "Control": control,
        "PHAs flagged": pha & flagged,
        "PHAs missed": pha & ~flagged,
    }
    followed = ~np.isnan(closest_au)
    counts = {name: count_by_distance(closest_au[members]) for name, members in groups.items()}
    columns = {"item_id": item_ids, "designation": names, "pha": pha, "flagged": flagged, "control": control}
    columns |= {"h": orbits["H"].astype(float).round(2), "arc_days": orbits["arc_days"]}
    columns |= {"distance_au": closest_au, "jd": jd}
    columns |= dict(zip(("low_au", "high_au", "first_jd", "last_jd"), extremes, strict=True))
    made = FollowUp(dataset_id=dataset.id, version=version, settings=settings.model_dump(exclude={"version"}))
    _store(home, made, counts, {name: column[followed] for name, column in columns.items()})
    outcome = f"Of {followed.sum():,} objects followed for {settings.years:,} years, "
    outcome += f"{len(close):,} came within {CLOSE_AU} au."
    if left_out := len(orbits) - followed.sum():
        outcome += (
            f" Another {left_out:,} lack om, w, ma or epoch, or meet the Sun or a planet before the start."
        )
    return Done(outcome, {"dataset": dataset.name, "followed": int(followed.sum()), "close": len(close)})


def latest_follow_ups(session: Session, project: Project) -> dict[str, FollowUp]:
    """By dataset, the most recent first."""
    query = (
        sa.select(Dataset.name, FollowUp)
        .join(FollowUp)
        .where(in_project(project), FollowUp.finished_at.is_not(None))
    )
    return {name: found for name, found in session.execute(query.order_by(FollowUp.id.desc()))}


def get_follow_up(session: Session, project: Project, name: str) -> FollowUp:
    found = latest_follow_ups(session, project).get(get_dataset(session, project, name).name)
    if not found:
        raise NotFound(f"{name} has not been followed up.")
    return found


def results_of(session: Session, follow_up: FollowUp) -> sa.ColumnElement[bool]:
    """True of its approaches, except those of objects that have since been withdrawn from its dataset."""
    project = session.get_one(Project, session.get_one(Dataset, follow_up.dataset_id).project_id)
    is_member = sa.exists().where(
        is_edition_of(project, Entry.item_id, Approach.item_id), Entry.dataset_id + 0 == follow_up.dataset_id
    )
    return sa.and_(Approach.follow_up_id == follow_up.id, is_member)


def _choose(
    home: Home, dataset: Dataset, ensemble: Ensemble, seed: int, progress: Progress
) -> tuple[Any, ...]:
    """The ids, names and orbits to follow, which of them are flagged, and which are the control sample."""
    members = Item.id.in_(sa.select(Entry.item_id).where(Entry.dataset_id == dataset.id))
    flags: dict[int, bool] = {}
    for chunk in stored.load(home, members):
        progress(len(flags) / max(dataset.size, 1), "Flagging")
        flags.update(zip(chunk.item_ids, (ensemble.hoi_of(chunk.orbits) >= THRESHOLD).tolist(), strict=True))
    if not flags:
        raise Refused(f"{dataset.name} has no orbits.")
    flagged, others = ([id_ for id_, flag in flags.items() if flag == wanted] for wanted in (True, False))
    control = np.random.default_rng(seed).permutation(others)[: max(len(flagged), _LEAST_CONTROLS)].tolist()
    with home.db.read() as session:
        chosen = sorted({*flagged, *control, *session.scalars(sa.select(Item.id).where(members, IS_PHA))})
    chunks = [chunk for some in chunked(chosen) for chunk in stored.load(home, Item.id.in_(some))]
    item_ids, _, names, orbits = (np.concatenate(column) for column in zip(*chunks, strict=True))
    return item_ids, names, orbits, np.isin(item_ids, flagged), np.isin(item_ids, control)


def _store(home: Home, follow_up: FollowUp, counts: dict[str, list[int]], columns: dict[str, Any]) -> None:
    """Replace the dataset's last follow-up, which stays on show until this one is whole."""
    with home.db.write() as session:
        session.add(follow_up)
    for chunk in chunked(zip(*(column.tolist() for column in columns.values()), strict=True)):
        rows = [
            {name: None if cell != cell else cell for name, cell in zip(columns, row, strict=True)}
            for row in chunk
        ]
        with home.db.write() as session:
            insert_rows(session, Approach, [row | {"follow_up_id": follow_up.id} for row in rows])
    with home.db.write() as session:
        stored_one = session.get_one(FollowUp, follow_up.id)
        stored_one.counts, stored_one.finished_at = counts, now()
        others = sa.select(FollowUp.id).where(
            FollowUp.dataset_id == follow_up.dataset_id, FollowUp.id != follow_up.id
        )
        session.connection().execute(sa.delete(Approach).where(Approach.follow_up_id.in_(others)))
        session.connection().execute(sa.delete(FollowUp).where(FollowUp.id.in_(others)))
