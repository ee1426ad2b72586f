"""Following a dataset's flagged objects for centuries, and the shortlist that comes of it."""

import math
from collections.abc import Iterator
from datetime import date
from typing import Any

import numpy as np
import sqlalchemy as sa
from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy.orm import Session

from skysieve.core.batching import chunked
from skysieve.core.database import insert_rows, now, shuffled
from skysieve.core.errors import NotFound, Refused
from skysieve.core.home import Home
from skysieve.ensembles.scoring import PLAUSIBLE, score_dataset
from skysieve.items.models import Dataset, Entry, Item
from skysieve.items.services import get_dataset, in_project
from skysieve.jobs.models import Job
from skysieve.jobs.services import queue
from skysieve.orbits import stored
from skysieve.orbits.label_sets import IS_PHA
from skysieve.orbits.models import Approach, FollowUp
from skysieve.orbits.writing import write_models
from skysieve.projects.models import Project
from skysieve_ml.contract import Progress
from skysieve_ml.orbits.elements import YEAR, calendar_date, can_be_followed, julian_date
from skysieve_ml.orbits.ensemble import CLOSE_AU, HORIZON_YEARS, count_by_distance
from skysieve_ml.orbits.moid import PHA_H, is_pha, moid
from skysieve_ml.progress import during

_LEAST_CONTROLS = 100


class FollowUpSettings(BaseModel):
    model_config = ConfigDict(extra="forbid")

    years: int = Field(default=HORIZON_YEARS, ge=1, le=5000)
    first_year: int = Field(default_factory=lambda: now().year, ge=1900, le=2200)
    seed: int = Field(default=0, ge=0, lt=2**31, description="Chooses the control sample.")


class Limits(BaseModel):
    """The defaults are those of the paper's Table 1. An object with no H, or no arc, passes that limit."""

    distance_au: float = Field(default=0.02, gt=0, le=CLOSE_AU)
    h: float = Field(default=PHA_H, ge=-10, le=100)
    arc_days: float = Field(default=31, ge=0, le=1e7)

    def admit(self, follow_up: FollowUp) -> sa.ColumnElement[bool]:
        return sa.and_(
            Approach.follow_up_id == follow_up.id,
            Approach.distance_au <= self.distance_au,
            sa.func.coalesce(Approach.h, self.h) <= self.h,
            sa.func.coalesce(Approach.arc_days, 0) <= self.arc_days,
        )


class Shortlisted(BaseModel):
    item_id: str
    designation: str
    h: float | None
    arc_days: int | None
    pha: bool
    flagged: bool
    distance_au: float
    month: str
    low_au: float = Field(description="The least distance among the object and its clones.")
    high_au: float
    first_year: int
    last_year: int


def queue_follow_up(session: Session, project: Project, name: str, settings: FollowUpSettings) -> Job:
    dataset = get_dataset(session, project, name)
    arguments = {"dataset": dataset.name, "settings": settings.model_dump()}
    return queue(session, project, "follow_up", f"Follow up {dataset.name}", **arguments)


def follow_up_task(home: Home, project: Project, job: Job, progress: Progress) -> str:
    from skysieve_ml.orbits.dynamics import approaches  # numba is too slow to import at start-up
    from skysieve_ml.orbits.dynamics.planets import BULK

    settings = FollowUpSettings(**job.arguments["settings"])
    with home.db.read() as session:
        dataset = get_dataset(session, project, job.arguments["dataset"])
    version = score_dataset(home, project, dataset, progress).version
    item_ids, names, orbits, flagged, control = _choose(home, dataset, settings.seed)
    rows = np.flatnonzero(can_be_followed(orbits))
    if not len(rows):
        raise Refused(
            f"No orbit of {dataset.name} has all that a follow-up needs: om, w, ma (or tp) and epoch."
        )

    begin = julian_date(date(settings.first_year, 1, 1))
    span = begin, begin + settings.years * YEAR
    closest_au, pha = np.full(len(orbits), np.nan), is_pha(orbits, moid(orbits))
    closest_au[rows] = approaches.closest(
        BULK, orbits[rows], *span, during(progress, 0, 0.2, f"Following {len(rows):,} objects")
    ).distance_au
    close = np.flatnonzero(closest_au < CLOSE_AU)
    nominal, *extremes = approaches.with_ranges(
        BULK,
        orbits[close],
        *span,
        during(progress, 0.2, 1, f"Following clones of {len(close):,} objects"),
        approaches.LONG_RUN_DOUBT,
    )

    groups = {
        "Flagged": flagged,
        "Flagged, not PHAs": flagged & ~pha,
        "Control": control,
        "PHAs flagged": pha & flagged,
        "PHAs missed": pha & ~flagged,
    }
    followed = ~np.isnan(closest_au)
    counts = {name: count_by_distance(closest_au[members]) for name, members in groups.items()}
    columns = {
        "item_id": item_ids[close],
        "designation": names[close],
        "pha": pha[close],
        "flagged": flagged[close],
    }
    columns |= {"h": orbits["H"][close].astype(float).round(2), "arc_days": orbits["arc_days"][close]}
    columns |= {"distance_au": nominal.distance_au, "jd": nominal.jd}
    columns |= dict(zip(("low_au", "high_au", "first_jd", "last_jd"), extremes, strict=True))
    _store(
        home,
        FollowUp(dataset_id=dataset.id, version=version, settings=settings.model_dump()),
        counts,
        columns,
    )
    outcome = f"Of {followed.sum():,} objects followed for {settings.years:,} years, "
    outcome += f"{len(close):,} came within {CLOSE_AU} au."
    if left_out := len(orbits) - followed.sum():
        outcome += (
            f" Another {left_out:,} lack om, w, ma or epoch, or meet the Sun or a planet before the start."
        )
    return outcome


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


def shortlist(
    session: Session, follow_up: FollowUp, limits: Limits, most: int | None = None
) -> list[Shortlisted]:
    """The closest first. Centuries ahead, even three places and a month say more than is known."""
    query = sa.select(Approach).where(limits.admit(follow_up))
    return [
        Shortlisted(
            item_id=str(each.item_id),
            designation=each.designation,
            h=each.h,
            arc_days=None if each.arc_days is None else round(each.arc_days),
            pha=each.pha,
            flagged=each.flagged,
            distance_au=round(each.distance_au, 3),
            month=calendar_date(each.jd)[:7],
            low_au=math.floor(each.low_au * 1000) / 1000,
            high_au=math.ceil(each.high_au * 1000) / 1000,
            first_year=int(calendar_date(each.first_jd)[:4]),
            last_year=int(calendar_date(each.last_jd)[:4]),
        )
        for each in session.scalars(query.order_by(Approach.distance_au, Approach.item_id).limit(most))
    ]


def count_shortlisted(session: Session, follow_up: FollowUp, limits: Limits) -> int:
    return session.scalars(sa.select(sa.func.count()).where(limits.admit(follow_up))).one()


def shortlist_table(rows: list[Shortlisted]) -> Iterator[str]:
    return write_models([name for name in Shortlisted.model_fields if name != "item_id"], rows)


def _choose(home: Home, dataset: Dataset, seed: int) -> tuple[Any, ...]:
    """The ids, names and orbits to follow, which of them are flagged, and which are the control sample."""
    entries = sa.select(Entry.item_id).where(Entry.dataset_id == dataset.id)
    passed = entries.where(Entry.verdict >= PLAUSIBLE)
    with home.db.read() as session:
        flagged = list(session.scalars(passed))
        sample = entries.where(Entry.verdict < PLAUSIBLE).order_by(
            shuffled(Entry.item_id, seed), Entry.item_id
        )
        sample = sample.limit(max(len(flagged), _LEAST_CONTROLS))
        control = list(session.scalars(sample))
    chosen = Item.id.in_(passed) | Item.id.in_(sample) | (Item.id.in_(entries) & IS_PHA)
    chunks = list(stored.load(home, Item.id.in_(entries) & chosen))
    if not chunks:
        raise Refused(f"{dataset.name} has no orbits.")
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
