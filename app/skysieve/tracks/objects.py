"""A dataset's objects as they are stored, with only what a viewer may see of them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
from sqlalchemy.orm import Session

from skysieve.core.errors import NotFound
from skysieve.items.models import Dataset
from skysieve.projects.models import Project
from skysieve.review.blindness import Viewer
from skysieve.tracks.models import Sighting
from skysieve.tracks.selection import Candidate, candidates_of, sightings_of
from skysieve.tracks.sightings import Merged, grouped_by, merged
from skysieve.tracks.states import State
from skysieve_ml.tracks import sky
from skysieve_ml.tracks.sky import Streaks


@dataclass
class SkyObject:
    """A track, or a lone streak, which has no name."""

    name: str | None
    sightings: list[Sighting]
    # Rejected cutouts that would fit it.
    offers: list[Sighting] = field(default_factory=list)

    @property
    def state(self) -> State:
        return State(self.sightings[0].state or "")

    @property
    def station(self) -> str | None:
        return self.sightings[0].station

    @property
    def identity(self) -> str | None:
        return self.sightings[0].identity

    @property
    def designation(self) -> str | None:
        return None if self.state == State.ARTIFICIAL else self.identity

    @property
    def match(self) -> dict[str, Any] | None:
        """What the catalogue says of it, from the first streak that was its own."""
        return next((each.match for each in self.sightings if each.confirmed), None)

    @cached_property
    def _merged(self) -> Merged:
        return merged(self.sightings)

    @property
    def pieces(self) -> list[list[Sighting]]:
        """The candidates of each of its streaks."""
        return self._merged.pieces

    @property
    def in_order(self) -> list[Sighting]:
        return list(chain.from_iterable(self.pieces))

    @property
    def is_track(self) -> bool:
        return len(self.pieces) > 1

    @cached_property
    def streaks(self) -> Streaks:
        """In order of time. In a track, each one's first end is its start."""
        return sky.directed(self._merged.streaks) if self.is_track else self._merged.streaks

    @property
    def first_seen(self) -> datetime:
        return sky.time_of(min(each.start_mjd for each in self.sightings))

    @property
    def last_seen(self) -> datetime:
        return sky.time_of(max(each.end_mjd for each in self.sightings))

    @property
    def arc_hours(self) -> float:
        return (self.last_seen - self.first_seen).total_seconds() / 3600

    @property
    def rate_deg_per_day(self) -> float:
        return float(np.degrees((sky.track_rates if self.is_track else sky.rates)(self.streaks)[-1]))

    @property
    def angle_deg(self) -> float:
        """From north through east. A lone streak may as well be going the opposite way."""
        towards = (sky.headings if self.is_track else sky.spans)(self.streaks)[-1]
        return float(sky.position_angle_deg(sky.middles(self.streaks)[-1], towards)) % (
            360 if self.is_track else 180
        )


@dataclass
class Sky:
    """What a viewer may see of a dataset's streaks."""

    candidates: Mapping[int, Candidate]
    # In the order that Tonight shows them: by state, and then the latest first.
    objects: list[SkyObject]
    # Every visible candidate's sighting, except those in a track that is withheld.
    sightings: Mapping[int, Sighting]
    # The visible candidates that have been measured, in whatever track.
    measured: set[int]

    @property
    def tracks(self) -> list[SkyObject]:
        return [each for each in self.objects if each.name]

    def track_named(self, name: str) -> SkyObject:
        if not (found := [each for each in self.objects if each.name == name]):
            raise NotFound(
                f"There is no track called {name} here. It may have been joined to another, or split."
            )
        return found[0]

    def is_kept(self, pieces: list[Sighting]) -> bool:
        return any(self.candidates[each.item_id].kept for each in pieces)


def read_sky(session: Session, project: Project, dataset: Dataset, viewer: Viewer | None = None) -> Sky:
    """With a viewer, a track is withheld whole while they must still judge one of its streaks blind."""
    candidates, sightings = candidates_of(session, project, dataset, viewer), sightings_of(session, dataset)
    listed = (
        candidates
        if not viewer or viewer.is_lead or not sightings
        else candidates_of(session, project, dataset)
    )
    withheld = {sightings[id_].track for id_ in sightings.keys() & listed.keys() - candidates.keys()} - {None}
    visible = {
        id_: each for id_, each in sightings.items() if id_ in candidates and each.track not in withheld
    }
    offers = grouped_by((each.offered_to, each) for each in visible.values() if each.offered_to)
    groups = grouped_by(
        (each.track or each.streak_id, each)
        for each in visible.values()
        if each.streak_id and each.measurement
    )
    objects = [
        SkyObject(group[0].track, group, offers.get(group[0].track or "", [])) for group in groups.values()
    ]
    order = {state: place for place, state in enumerate(State)}
    objects.sort(
        key=lambda each: (order[each.state], not each.name, -max(one.end_mjd for one in each.sightings))
    )
    return Sky(
        candidates,
        objects,
        visible,
        {id_ for id_ in candidates.keys() & sightings.keys() if sightings[id_].measured_from},
    )
