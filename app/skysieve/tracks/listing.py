"""The table of a dataset's plausible or kept streaks, with our measurements beside the pipeline's."""

from collections.abc import Iterator, Mapping
from typing import Any

from skysieve.core.home import Home
from skysieve.core.spreadsheets import write_table
from skysieve.items.models import Dataset
from skysieve.projects.models import Project
from skysieve.review.blindness import Viewer
from skysieve.tracks.objects import SkyObject, read_sky
from skysieve.tracks.places import ENDS, find_place, what_is_missing
from skysieve.tracks.selection import Candidate, metadata_of
from skysieve.tracks.states import State
from skysieve_ml.tracks import sky
from skysieve_ml.tracks.sky import ARCSEC

COLUMNS = (
    *("name", "track", "known_object", "length_arcsec", "state", "satellite", "same_streak_as", *ENDS),
    *("start_utc", "end_utc", "station", "rate_deg_per_day", "angle_deg", "along_error_arcsec"),
    *("across_error_arcsec", "snr", "pipeline_length_arcsec", *(f"pipeline_{key}" for key in ENDS)),
    *("predicted_length_arcsec", "offset_arcsec", "score", "plausible", "kept", "note"),
)


def export_streaks(
    home: Home, project: Project, dataset: Dataset, viewer: Viewer | None = None
) -> Iterator[str]:
    with home.db.read() as session:
        found = read_sky(session, project, dataset, viewer)
        chosen = [each for each in found.candidates.values() if each.plausible or each.kept]
        metas = metadata_of(session, [each.item_id for each in chosen])
    ours = {id_: cells for each in found.objects for id_, cells in _measured_cells(each, found.candidates)}
    for id_, sighting in found.sightings.items():
        if sighting.state == State.NO_STREAK:
            ours[id_] = {
                "state": sighting.state,
                "note": "The cutout has no streak at the candidate's own place.",
            }
    rows = (_given_cells(each, metas[each.item_id]) | ours.get(each.item_id, {}) for each in chosen)
    return write_table(COLUMNS, ([row.get(column) for column in COLUMNS] for row in rows))


def _given_cells(candidate: Candidate, meta: Mapping[str, Any]) -> dict[str, Any]:
    cells = {
        "name": candidate.name,
        "state": str(State.NOT_CHECKED),
        "score": None if candidate.verdict is None else round(candidate.verdict, 6),
        "plausible": int(candidate.plausible),
        "kept": int(candidate.kept),
    }
    if not (place := find_place(candidate.name, meta, None)):
        return cells | {"note": f"It has {what_is_missing(meta)}."}
    times = (sky.time_of(mjd).isoformat(timespec="milliseconds") for mjd in (place.start_mjd, place.end_mjd))
    length = sky.lengths(sky.make_streaks(place.ends_deg, 0, 0))[0] / ARCSEC
    return (
        cells
        | dict(zip(("start_utc", "end_utc"), times, strict=True))
        | {f"pipeline_{key}": value for key, value in zip(ENDS, place.ends_deg, strict=True)}
        | {"pipeline_length_arcsec": round(float(length), 2)}
    )


def _measured_cells(
    found: SkyObject, candidates: Mapping[int, Candidate]
) -> Iterator[tuple[int, dict[str, Any]]]:
    """In a track, the first end is the start. A lone streak's ends are in no order."""
    shared = {"track": found.name, "state": str(found.state), "station": found.station}
    shared["satellite" if found.state == State.ARTIFICIAL else "known_object"] = found.identity
    for streak, pieces in zip(found.streaks, found.pieces, strict=True):
        angle = float(sky.position_angle_deg(sky.middles(streak), sky.spans(streak)))
        numbers = {
            "length_arcsec": sky.lengths(streak) / ARCSEC,
            "rate_deg_per_day": sky.rates(streak) / ARCSEC / 3600,
            "angle_deg": angle % (360 if found.is_track else 180),
            "along_error_arcsec": streak["along_error"] / ARCSEC,
            "across_error_arcsec": streak["across_error"] / ARCSEC,
        }
        ends = dict(zip(ENDS, sky.ra_dec(streak["ends"]).ravel().round(7).tolist(), strict=True))
        for piece in pieces:
            match = piece.match if piece.match and piece.confirmed else {}
            own = {
                "snr": (piece.measurement or {})["snr"],
                "predicted_length_arcsec": match.get("length_arcsec"),
                "offset_arcsec": match.get("offset_arcsec"),
            }
            cells = {
                key: None if value is None else round(float(value), 2)
                for key, value in (numbers | own).items()
            }
            first = None if piece is pieces[0] else candidates[pieces[0].item_id].name
            note = "An end is hidden, so the streak may be longer." if streak["partial"] else None
            yield piece.item_id, shared | ends | cells | {"same_streak_as": first, "note": note}
