"""Where to point for a dataset's tracks."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from skysieve.core.errors import Refused
from skysieve.core.spreadsheets import write_table
from skysieve.tracks.identifying import no_station
from skysieve.tracks.objects import SkyObject
from skysieve.tracks.states import State
from skysieve_ml.tracks import ranging, sky
from skysieve_ml.tracks.sky import ARCSEC, Floats
from skysieve_ml.tracks.stations import Station, find_station

COLUMNS = (
    *("track", "ra_deg", "dec_deg", "radius_arcsec", "time_utc", "station", "rate_deg_per_day", "angle_deg"),
    *("altitude_deg", "state", "known_object", "streaks", "arc_hours"),
)


class Pointing(NamedTuple):
    track: SkyObject
    time: datetime
    station: str
    ra_deg: float
    dec_deg: float
    # The circle that holds the object 95% of the time.
    radius_arcsec: float
    rate_deg_per_day: float
    angle_deg: float
    altitude_deg: float
    # Where each of the orbits that fit would be, in arcseconds east and north.
    cloud_arcsec: Floats


def read_time(text: str) -> datetime:
    """A time in ISO 8601's forms or as an MJD, in UTC unless it names another zone."""
    text = text.strip().upper().removesuffix("UTC").removesuffix("UT").strip()
    with suppress(ValueError):
        if 15_000 < (mjd := float(text)) < 90_000:
            return sky.time_of(mjd)
    with suppress(ValueError, OverflowError):
        time = datetime.fromisoformat(text)
        return time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time
    raise Refused("Give the time in UTC, such as 2018-02-04T12:30, or as an MJD.")


def station_called(code: str | None) -> Station:
    if not (station := find_station(code)):
        raise Refused(f"Nothing can be predicted, because {no_station(code)}.")
    return station


def pointings(
    track: SkyObject, time: datetime, code: str | None, later: Sequence[timedelta] = (timedelta(),)
) -> list[Pointing]:
    """Where a track's object will be, at some spans after a time, from its own station or another."""
    own = station_called(track.station)
    station = station_called(code) if code else own
    if not track.is_track or track.state == State.ARTIFICIAL:
        raise Refused(
            f"{track.name} cannot be predicted: that takes two streaks of an object that orbits the Sun."
        )
    if abs(time - track.last_seen) > timedelta(ranging.MAX_DAYS):
        raise Refused(
            f"{track.name} was last seen on {track.last_seen:%Y-%m-%d}, "
            f"over {ranging.MAX_DAYS:g} days from that time."
        )
    if not sky.is_whole(track.streaks).any():
        raise Refused(f"{track.name} cannot be predicted: no streak of it fits the track's motion.")
    cloud = ranging.range_track(track.streaks, own)
    return [_pointing(track, cloud, time + span, station) for span in later]


def _pointing(track: SkyObject, cloud: ranging.Cloud, time: datetime, station: Station) -> Pointing:
    found = ranging.predict(cloud, sky.mjd_of(time), station)
    ra, dec = sky.ra_dec(found.direction).tolist()
    return Pointing(
        track,
        time,
        station.code,
        ra,
        dec,
        found.radius / ARCSEC,
        math.degrees(sky.norm(found.velocity)),
        float(sky.position_angle_deg(found.direction, found.velocity)),
        float(station.altitude_deg(found.direction, sky.mjd_of(time))),
        sky.offsets(found.cloud, found.direction) / ARCSEC,
    )


def predict_all(
    tracks: Sequence[SkyObject], time: datetime, code: str | None
) -> tuple[list[Pointing], list[str]]:
    """A pointing for each track that has not been ditched, and the reason for each that has none."""
    if code:
        station_called(code)
    found, reasons = [], []
    for track in tracks:
        try:
            found += pointings(track, time, code) if track.state != State.DITCHED else []
        except Refused as error:
            reasons.append(str(error))
    if reasons and not found:
        raise Refused(reasons[0])
    return found, list(dict.fromkeys(reasons))


def export_pointings(found: Sequence[Pointing]) -> Iterator[str]:
    rows = (
        [
            each.track.name,
            round(each.ra_deg, 6) % 360,
            round(each.dec_deg, 6),
            round(each.radius_arcsec, 1),
            each.time.isoformat(timespec="seconds"),
            each.station,
            *(round(value, 2) for value in (each.rate_deg_per_day, each.angle_deg, each.altitude_deg)),
            str(each.track.state),
            each.track.designation,
            len(each.track.streaks),
            round(each.track.arc_hours, 2),
        ]
        for each in found
    )
    return write_table(COLUMNS, rows)
