from datetime import datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column

from skysieve.core.database import IDS_NEVER_REUSED, Base, now

_OPTIONAL_JSON = sa.JSON(none_as_null=True)


class Night(Base):
    """How far a dataset's tracks have been brought. Each stamp is from `selection.stamp`."""

    __tablename__ = "track_nights"

    dataset_id: Mapped[int] = mapped_column(sa.ForeignKey("datasets.id"), primary_key=True)
    # Counts every change to its sightings and regroupings, so that a slow update cannot overwrite a newer
    # one.
    revision: Mapped[int] = mapped_column(default=0)
    # Counts the times that positions or times have arrived for its items.
    arrivals: Mapped[int] = mapped_column(default=0)
    # What the last update was made or queued for, and what the rejected cutouts were last searched for.
    updated_for: Mapped[str] = mapped_column(default="")
    searched_for: Mapped[str] = mapped_column(default="")
    # What it was checked against, or why it was not, in a sentence each.
    catalogue_note: Mapped[str] = mapped_column(default="")
    satellite_note: Mapped[str] = mapped_column(default="")


class Sighting(Base):
    """A candidate that has been measured. Everything here can be worked out again."""

    __tablename__ = "sightings"

    dataset_id: Mapped[int] = mapped_column(sa.ForeignKey("datasets.id"), primary_key=True)
    item_id: Mapped[int] = mapped_column(sa.ForeignKey("items.id"), primary_key=True, index=True)
    # The stamp of the metadata that it was measured from.
    measured_from: Mapped[str]
    station: Mapped[str | None]
    start_mjd: Mapped[float]
    end_mjd: Mapped[float]
    # None where the cutout has no streak at the candidate's own place.
    measurement: Mapped[dict[str, Any] | None] = mapped_column(_OPTIONAL_JSON)

    # The stamp of the catalogues and satellites that it was compared with, and what they said.
    compared_with: Mapped[str] = mapped_column(default="")
    match: Mapped[dict[str, Any] | None] = mapped_column(_OPTIONAL_JSON)
    satellite: Mapped[str | None]
    # A catalogue was recent enough for a streak that matches nothing to be called new.
    checked: Mapped[bool] = mapped_column(default=False)

    # One of `states.State`, or None for a rejected cutout that proved to be nothing known.
    state: Mapped[str | None]
    # The item that stands for its streak, where several candidates are one.
    streak_id: Mapped[int | None]
    track: Mapped[str | None]
    # The number or designation of its object, or the name of its satellite.
    identity: Mapped[str | None]
    # Its own match stands, so it is labelled as a known object's streak.
    confirmed: Mapped[bool] = mapped_column(default=False)
    # The track that a rejected cutout would fit.
    offered_to: Mapped[str | None]


class Regrouping(Base):
    """A scanner's split or join. Each group is one track, apart from every other. The later one wins."""

    __tablename__ = "regroupings"
    __table_args__ = (sa.UniqueConstraint("author_id", "key"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    dataset_id: Mapped[int] = mapped_column(sa.ForeignKey("datasets.id"), index=True)
    author_id: Mapped[int] = mapped_column(sa.ForeignKey("users.id"))
    # Chosen by the sender, so that a retry is recognised.
    key: Mapped[str]
    # Lists of item ids.
    groups: Mapped[list[list[int]]] = mapped_column(sa.JSON)
    undone: Mapped[bool] = mapped_column(default=False)
    created_at: Mapped[datetime] = mapped_column(default=now)


class Report(Base):
    """A submission that was written for the MPC. SkySieve cannot know whether it was sent."""

    __tablename__ = "track_reports"
    __table_args__ = (IDS_NEVER_REUSED,)

    id: Mapped[int] = mapped_column(primary_key=True)
    dataset_id: Mapped[int] = mapped_column(sa.ForeignKey("datasets.id"), index=True)
    author_id: Mapped[int] = mapped_column(sa.ForeignKey("users.id"))
    # What was asked for, which the project's next report starts from.
    request: Mapped[dict[str, Any]]
    # A sentence on each track that is in it, and on each kept one that was left out.
    remarks: Mapped[list[str]] = mapped_column(sa.JSON)
    xml: Mapped[str] = mapped_column(deferred=True)
    psv: Mapped[str] = mapped_column(deferred=True)
    created_at: Mapped[datetime] = mapped_column(default=now)


class ReportedStreak(Base):
    __tablename__ = "reported_streaks"

    report_id: Mapped[int] = mapped_column(sa.ForeignKey("track_reports.id"), primary_key=True)
    item_id: Mapped[int] = mapped_column(sa.ForeignKey("items.id"), primary_key=True, index=True)
    # The name that its track had in the report.
    track: Mapped[str]


class SatelliteFile(Base):
    """Two-line elements that a lead has uploaded."""

    __tablename__ = "satellite_files"
    __table_args__ = (IDS_NEVER_REUSED,)

    id: Mapped[int] = mapped_column(primary_key=True)
    project_id: Mapped[int] = mapped_column(sa.ForeignKey("projects.id"), index=True)
    name: Mapped[str]
    text: Mapped[str] = mapped_column(deferred=True)
    checksum: Mapped[int]
    count: Mapped[int]
    # The epochs of its oldest and newest elements.
    first_mjd: Mapped[float]
    last_mjd: Mapped[float]
    created_at: Mapped[datetime] = mapped_column(default=now)
