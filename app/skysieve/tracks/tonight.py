"""A night's objects as the Candidates page shows them, and what the page must say of the night."""

from collections.abc import Mapping, Sequence
from datetime import datetime

import numpy as np
import sqlalchemy as sa
from pydantic import BaseModel, Field
from sqlalchemy.orm import Session

from skysieve.core.batching import chunked
from skysieve.core.home import Home
from skysieve.items.models import Dataset, Item
from skysieve.jobs.services import active_jobs
from skysieve.projects.models import Project
from skysieve.review.blindness import Viewer
from skysieve.review.browsing.tiles import Tile, tiles_of
from skysieve.tracks.models import Night, Sighting
from skysieve.tracks.objects import Sky, SkyObject
from skysieve.tracks.places import find_place, what_is_missing
from skysieve.tracks.queueing import TASK, contents_stamp, inputs_stamp, night_for, queue_update
from skysieve.tracks.selection import candidates_of, metadata_of, stamp
from skysieve.tracks.states import State
from skysieve_ml.tracks import sky

# Candidates with no place are told from those that only wait for a job by looking at this many.
_SAMPLE = 100


class Card(BaseModel):
    project: str
    item_id: str


class ObjectSummary(BaseModel):
    name: str | None = Field(description="The track's name. A lone streak has none.")
    state: State
    title: str | None = Field(description="The known object's or the satellite's full name.")
    known_object: str | None = Field(description="Its number or designation.")
    card: Card | None = Field(description="Where its orbit is.")
    streaks: int
    kept: int
    first_seen: datetime
    arc_hours: float
    rate_deg_per_day: float
    angle_deg: float = Field(description="Its direction, from north through east.")
    path: list[list[float]] = Field(
        description="Each streak's middle, in arcseconds east and north of theirs."
    )


class ObjectTiles(ObjectSummary):
    tiles: list[Tile] = Field(description="In order of time.")
    offers: list[Tile] = Field(description="Rejected cutouts that would fit. Keep one to add it.")


def shown_objects(found: Sky) -> list[SkyObject]:
    """A lone streak that is nothing known stays with its exposure."""
    return [each for each in found.objects if each.name or each.identity]


def summaries_of(session: Session, found: Sky, objects: Sequence[SkyObject]) -> list[ObjectSummary]:
    orbit_ids = [each.match["item_id"] for each in objects if each.match]
    homes = sa.select(Item.id, Project.name).join(Project, Project.id == Item.project_id)
    cards = {
        item_id: Card(project=name, item_id=str(item_id))
        for chunk in chunked(orbit_ids)
        for item_id, name in session.execute(homes.where(Item.id.in_(chunk)))
    }
    return [_summary(each, found, cards) for each in objects]


def _summary(each: SkyObject, found: Sky, cards: Mapping[int, Card]) -> ObjectSummary:
    middles = sky.middles(each.streaks)
    return ObjectSummary(
        name=each.name,
        state=each.state,
        title=each.match["title"] if each.match else each.identity,
        known_object=each.designation,
        card=cards.get(each.match["item_id"]) if each.match else None,
        streaks=len(each.pieces),
        kept=sum(map(found.is_kept, each.pieces)),
        first_seen=each.first_seen,
        arc_hours=round(each.arc_hours, 3),
        rate_deg_per_day=round(each.rate_deg_per_day, 2),
        angle_deg=round(each.angle_deg, 1),
        path=np.round(sky.offsets(middles, sky.unit(middles.mean(0))) / sky.ARCSEC, 1).tolist(),
    )


def with_tiles(
    session: Session, viewer: Viewer, found: Sky, objects: Sequence[SkyObject]
) -> list[ObjectTiles]:
    wanted = [found.candidates[one.item_id] for each in objects for one in (*each.sightings, *each.offers)]
    tiles = {
        int(tile.item_id): tile for chunk in chunked(wanted) for tile in tiles_of(session, viewer, chunk)
    }
    return [
        ObjectTiles(
            **dict(summary),
            tiles=[tiles[one.item_id] for one in each.in_order],
            offers=[tiles[one.item_id] for one in sorted(each.offers, key=lambda one: one.start_mjd)],
        )
        for each, summary in zip(objects, summaries_of(session, found, objects), strict=True)
    ]


def count_tracks(session: Session, viewer: Viewer, dataset: Dataset) -> dict[State, int]:
    """By state, as they were last linked. A track is left out if the viewer is blind to any streak of it."""
    blind = sa.func.count().filter(viewer.is_blind_to(Sighting.item_id))
    query = sa.select(sa.func.min(Sighting.state)).group_by(Sighting.track).having(blind == 0)
    states = session.scalars(
        query.where(Sighting.dataset_id == dataset.id, Sighting.track.is_not(None))
    ).all()
    return {state: states.count(state) for state in State if state in states}


def is_open(each: SkyObject, found: Sky) -> bool:
    """Whether some streak of it, or some cutout that is offered to it, has no answer."""
    candidates = (found.candidates[one.item_id] for one in (*each.sightings, *each.offers))
    return not all(one.kept or one.ditched or one.judged for one in candidates)


def is_updating(session: Session, project: Project, dataset: Dataset) -> bool:
    return any(job.arguments["dataset_id"] == dataset.id for job in active_jobs(session, project, TASK))


def objects_stamp(session: Session, viewer: Viewer, dataset: Dataset) -> str:
    """Text that changes when the objects that a viewer sees may have. It is cheap enough to poll."""
    columns = Sighting.item_id, Sighting.track, Sighting.state, Sighting.identity, Sighting.offered_to
    rows = sa.select(*columns).where(Sighting.dataset_id == dataset.id, viewer.sees(Sighting.item_id))
    listed = session.connection().execute(rows.order_by(Sighting.item_id)).all()
    return stamp(listed, is_updating(session, viewer.project, dataset))


def notes_on(session: Session, dataset: Dataset, found: Sky) -> list[str]:
    """What the night was checked against, and what kept any of it from being linked or checked."""
    night, notes = session.get(Night, dataset.id), []
    unmeasured, reasons = _unmeasured(session, found)
    if unmeasured and None not in reasons:
        subject = "1 candidate has" if unmeasured == 1 else f"{unmeasured:,} candidates have"
        reason = min(map(str, reasons)) if len(reasons) == 1 else "missing or unusable coordinates or times"
        notes.append(f"{subject} {reason}, and cannot be linked or identified.")
    if night and found.objects:
        notes += filter(None, (night.catalogue_note, night.satellite_note))
    return notes


def _unmeasured(session: Session, found: Sky) -> tuple[int, set[str | None]]:
    """How many candidates have not been measured, and what some lack, with None for nothing."""
    waiting = [each for id_, each in found.candidates.items() if each.trusted and id_ not in found.measured]
    metas = metadata_of(session, [each.item_id for each in waiting[-_SAMPLE:]]).values()
    return len(waiting), {None if find_place("", meta, None) else what_is_missing(meta) for meta in metas}


def queue_if_behind(home: Home, project: Project, dataset: Dataset, found: Sky) -> None:
    """Leave a job if anything has changed since the last, such as an answer, a catalogue or the station."""
    with home.db.read() as session:
        night = session.get(Night, dataset.id)
        if not night and None not in _unmeasured(session, found)[1]:
            return
        wanted = inputs_stamp(
            contents_stamp(session, project, dataset), candidates_of(session, project, dataset)
        )
    if not night or night.updated_for != wanted:
        with home.db.write() as session:
            night_for(session, dataset).updated_for = wanted
            queue_update(session, project, dataset)
