"""Writing a dataset's kept tracks as a submission for the Minor Planet Center, and remembering it."""

from collections.abc import Collection, Mapping, Sequence
from typing import Annotated, Any, Literal, NamedTuple

import sqlalchemy as sa
from pydantic import AfterValidator, BaseModel, ConfigDict, Field
from sqlalchemy.orm import Session

from skysieve.accounts.audit.services import audit
from skysieve.accounts.models import User
from skysieve.core.database import insert_rows
from skysieve.core.errors import Conflict, Forbidden, NotFound, Refused
from skysieve.core.home import Home
from skysieve.items.models import Dataset
from skysieve.projects.models import Project
from skysieve.review.blindness import Viewer
from skysieve.tracks.identifying import no_station
from skysieve.tracks.models import Report, ReportedStreak, Sighting
from skysieve.tracks.objects import Sky, SkyObject, read_sky
from skysieve.tracks.places import ZTF_STATION, number_in
from skysieve.tracks.queueing import night_for
from skysieve.tracks.selection import metadata_of
from skysieve.tracks.states import State
from skysieve.tracks.updating import relink, reported_names
from skysieve_ml.tracks import ades, sky
from skysieve_ml.tracks.neo_score import WORTH_CONFIRMING, neo_scores
from skysieve_ml.tracks.stations import Station, find_station

# ZTF's pipeline ties its frames to Gaia's first release (Masci et al. 2019).
_ZTF = {"design": "Schmidt", "aperture": 1.2, "detector": "CCD", "star_catalogue": "Gaia1"}
_ANY_TELESCOPE = {"design": "Telescope", "detector": "CCD", "star_catalogue": "UNK"}
_BANDS = {band: band for band in "UBVRIJugrizywoc"} | {"zg": "g", "zr": "r", "zi": "i"}


def _one_line(text: str) -> str:
    if not (text := text.strip()) or "|" in text or not text.isprintable():
        raise ValueError("must be one line of text, with no |")
    return text


Line = Annotated[str, Field(max_length=100), AfterValidator(_one_line)]


class ReportRequest(BaseModel):
    """What is left out is taken from the station's last report, or is ZTF's for ZTF."""

    model_config = ConfigDict(extra="forbid")

    submitter: Line = Field(description="As the MPC prints names, such as `A. B. Smith`.")
    measurers: list[Line] = Field(default=[], max_length=20, description="By default, the submitter.")
    design: Line | None = Field(default=None, max_length=35, description="Such as `Reflector`.")
    aperture: float | None = Field(default=None, ge=0.001, lt=100, description="In metres.")
    detector: Literal["CCD", "CMO"] | None = Field(default=None, description="`CMO` is a CMOS sensor.")
    star_catalogue: str | None = Field(
        default=None, pattern=r"^[.A-Za-z0-9_]{1,8}$", description="The MPC's code, such as `Gaia3`."
    )
    again: bool = Field(default=False, description="Include the streaks that were reported before.")


class _Choice(NamedTuple):
    """The streaks of one track that go in a report."""

    track: SkyObject
    indices: list[int]

    @property
    def item_ids(self) -> list[int]:
        return [piece.item_id for index in self.indices for piece in self.track.pieces[index]]


def write_report(
    home: Home,
    project: Project,
    dataset: Dataset,
    author: User,
    request: ReportRequest,
    viewer: Viewer | None = None,
) -> Report:
    """Report the kept streaks that have not been reported. If all have been, it is an unstored copy."""
    with home.db.read() as session:
        found, reported = read_sky(session, project, dataset, viewer), reported_names(session, dataset)
    every, left_out = _choose(found)
    if not every:
        reasons = " ".join(left_out[:5]) or f"No track of {dataset.name} has been kept."
        raise Refused(f"There is nothing to report. {reasons}")
    unreported = [
        _Choice(track, [i for i in indices if _is_unreported(track.pieces[i], reported)])
        for track, indices in every
    ]
    fresh = [choice for choice in unreported if choice.indices]
    chosen = every if request.again or not fresh else fresh
    station = _station_of(chosen[0].track)
    if elsewhere := [choice for choice in chosen if choice.track.station != station.code]:
        left_out.append(
            f"{len(elsewhere)} tracks are from another station, so they need a report of their own."
        )
    chosen = [choice for choice in chosen if choice.track.station == station.code]
    with home.db.read() as session:
        settings = _settings(session, project, station, request)
        metas = metadata_of(session, [id_ for choice in chosen for id_ in choice.item_ids])

    scores = neo_scores([choice.track.streaks for choice in chosen], station)
    tracklets = [_tracklet(choice, score, metas) for choice, score in zip(chosen, scores, strict=True)]
    telescope = (settings[key] for key in ("design", "aperture", "detector", "star_catalogue"))
    context = ades.Context(
        station.code, request.submitter, request.measurers or [request.submitter], *telescope
    )
    remarks = [_remark(choice, score) for choice, score in zip(chosen, scores, strict=True)] + left_out
    report = Report(dataset_id=dataset.id, author_id=author.id, request=settings, remarks=remarks)
    report.xml, report.psv = ades.to_xml(context, tracklets), ades.to_psv(context, tracklets)
    if fresh or request.again:
        _remember(home, project, dataset, report, chosen, reported)
    return report


def _is_unreported(pieces: Sequence[Sighting], reported: Collection[int]) -> bool:
    return not any(piece.item_id in reported for piece in pieces)


def _choose(found: Sky) -> tuple[list[_Choice], list[str]]:
    """The kept streaks that the MPC would take, and a sentence on each kept object that it would not."""
    chosen, left_out, lone = [], [], 0
    for each in found.objects:
        kept = [index for index, pieces in enumerate(each.pieces) if found.is_kept(pieces)]
        if not kept:
            if each.name and each.state in (State.NEW, State.NOT_CHECKED):
                left_out.append(f"{each.name} is left out: no streak of it has been kept.")
            continue
        if each.state == State.ARTIFICIAL:
            left_out.append(
                f"{each.name or 'A lone streak'} is left out: it is the satellite {each.identity}."
            )
        elif not each.is_track:
            lone += 1
        elif len(kept) < 2:
            left_out.append(
                f"{each.name} is left out: one streak is kept, and the MPC returns a single position."
            )
        elif whole := [index for index in kept if sky.is_whole(each.streaks)[index]]:
            chosen.append(_Choice(each, whole))
            if len(whole) < len(kept):
                left_out.append(
                    f"{each.name} has {len(kept) - len(whole)} left out, for a hidden end or a poor fit."
                )
        else:
            left_out.append(
                f"{each.name} is left out: no streak of it fits the track's motion in length and angle."
            )
    if lone:
        count = "1 kept streak is" if lone == 1 else f"{lone:,} kept streaks are"
        left_out.append(
            f"{count} in no track. A lone streak has no direction, and the MPC returns a single position."
        )
    if unplaced := sum(each.kept and id_ not in found.measured for id_, each in found.candidates.items()):
        left_out.append(
            f"{unplaced:,} of the kept cutouts cannot be placed on the sky, for want of coordinates or times."
        )
    return chosen, left_out


def _station_of(track: SkyObject) -> Station:
    if not (station := find_station(track.station)):
        raise Refused(f"The MPC would return this report, because {no_station(track.station)}.")
    return station


def last_settings(session: Session, project: Project, station: str | None) -> dict[str, Any]:
    """What a station's next report says of its telescope, unless it is told otherwise."""
    reports = sa.select(Report.request).join(Dataset).where(Dataset.project_id == project.id)
    last = session.scalar(
        reports.where(Report.request["station"].as_string() == station).order_by(Report.id.desc()).limit(1)
    )
    return dict(last or (_ZTF if station == ZTF_STATION else _ANY_TELESCOPE))


def _settings(session: Session, project: Project, station: Station, request: ReportRequest) -> dict[str, Any]:
    settings = last_settings(session, project, station.code) | {"station": station.code}
    settings |= request.model_dump(exclude_none=True, exclude={"again"})
    if "aperture" not in settings:
        raise Refused("The MPC would return this report without the telescope's aperture, in metres.")
    return settings


def _tracklet(choice: _Choice, score: int | None, metas: Mapping[int, Mapping[str, Any]]) -> ades.Tracklet:
    track, lights = choice.track, []
    for index in choice.indices:
        piece = track.pieces[index][0]
        meta, snr = metas[piece.item_id], (piece.measurement or {})["snr"]
        lights.append(ades.Light(snr, number_in(meta, "mag"), _BANDS.get(str(meta.get("filter")))))
    remark = "Trail ends at the start and end of each exposure."
    remark += "" if score is None else f" digest2 NEO score {score}."
    return ades.Tracklet(
        track.name or "", track.streaks[choice.indices], lights, track.designation or "", remark
    )


def _remark(choice: _Choice, score: int | None) -> str:
    track, count = choice.track, len(choice.indices)
    known = f" ({track.designation})" if track.designation else ""
    text = f"{track.name}{known}: {count} streak{'s' * (count != 1)}"
    text += ", with no NEO score." if score is None else f", NEO score {score}."
    if not track.designation and score is not None and score < WORTH_CONFIRMING:
        text += f" The MPC's confirmation page wants {WORTH_CONFIRMING} or more."
    return text + " It was not checked against a catalogue." * (track.state == State.NOT_CHECKED)


def _remember(
    home: Home,
    project: Project,
    dataset: Dataset,
    report: Report,
    chosen: Sequence[_Choice],
    reported: Mapping[int, str],
) -> None:
    with home.db.write() as session:
        if reported_names(session, dataset) != reported:
            raise Conflict("Someone else has just written a report of this night. Look at theirs first.")
        session.add(report)
        session.flush()
        rows = [
            {"report_id": report.id, "item_id": id_, "track": each.track.name}
            for each in chosen
            for id_ in each.item_ids
        ]
        insert_rows(session, ReportedStreak, rows)
        night_for(session, dataset).revision += 1
        audit(session, f"wrote report {report.id} of the tracks of {dataset.name} in {project.name}")
    relink(home, project, dataset)


def list_reports(session: Session, viewer: Viewer, dataset: Dataset) -> Sequence[Report]:
    """A report that has a streak which the viewer must still judge blind is withheld."""
    blind = sa.exists().where(
        ReportedStreak.report_id == Report.id, viewer.is_blind_to(ReportedStreak.item_id)
    )
    return session.scalars(
        sa.select(Report).where(Report.dataset_id == dataset.id, ~blind).order_by(Report.id)
    ).all()


def get_report(session: Session, viewer: Viewer, dataset: Dataset, report_id: int) -> Report:
    if not (found := [each for each in list_reports(session, viewer, dataset) if each.id == report_id]):
        raise NotFound(f"{dataset.name} has no report {report_id}.")
    return found[0]


def forget_report(home: Home, viewer: Viewer, dataset: Dataset, report_id: int) -> None:
    """Forget a report that was never sent, so that its streaks go in the next."""
    with home.db.write() as session:
        report = get_report(session, viewer, dataset, report_id)
        if report.author_id != viewer.user.id and not viewer.is_lead:
            raise Forbidden("Only its author or a lead can forget a report.")
        session.execute(sa.delete(ReportedStreak).filter_by(report_id=report.id))
        session.delete(report)
        night_for(session, dataset).revision += 1
        audit(session, f"forgot report {report_id} of the tracks of {dataset.name} in {viewer.project.name}")
    relink(home, viewer.project, dataset)
