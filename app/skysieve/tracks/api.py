from typing import Any, Literal

from apiflask import APIBlueprint, FileSchema
from apiflask.fields import UploadFile
from flask import Response
from pydantic import Field

from skysieve.accounts.visitor import me
from skysieve.items.models import Dataset
from skysieve.items.services import get_dataset
from skysieve.jobs.api import JobOut
from skysieve.jobs.models import Job
from skysieve.projects.models import Project
from skysieve.review.browsing.api import NightIn, TonightOut, tonight_heading
from skysieve.review.browsing.candidates import candidates_in, stamp_of
from skysieve.review.dashboard.api import ShareOut
from skysieve.review.scanning.api import MAX_ANSWERS, Key
from skysieve.review.visitor import viewer_of
from skysieve.tracks import regrouping, reporting, satellites, tonight
from skysieve.tracks.completeness import completeness_of, known_streaks
from skysieve.tracks.listing import export_streaks
from skysieve.tracks.models import Report, SatelliteFile
from skysieve.tracks.objects import Sky, read_sky
from skysieve.tracks.predicting import export_pointings, predict_all, read_time
from skysieve.tracks.queueing import check_holds_streaks, queue_update
from skysieve.tracks.updating import catch_up
from skysieve.web.access import allow, home
from skysieve.web.downloads import download
from skysieve.web.schemas import Body, Id, Text, Time

api = APIBlueprint("track_api", __name__, tag="Tracks")

_MEDIA_TYPES = {"xml": "application/xml", "psv": "text/plain"}


class TonightsObjectsOut(TonightOut):
    objects: list[tonight.ObjectTiles] = Field(
        default=[], description="Their cutouts are not in `night` too."
    )
    notes: list[str] = Field(default=[])
    updating: bool = False


class TracksOut(Body):
    objects: list[tonight.ObjectSummary]
    notes: list[str] = Field(description="What the night was checked against, and what is missing.")
    updating: bool = Field(description="A job has yet to bring these up to date.")


class RegroupingIn(Body):
    key: Key = Field(description="Any text that is new for each. A repeat changes nothing.")
    do: Literal["split", "join", "undo"]
    items: list[Id] = Field(
        default=[],
        max_length=MAX_ANSWERS,
        description="The streaks to split off their track, or a streak of each track to join.",
    )


class PredictionIn(Body):
    at: Text = Field(description="A UTC time, such as `2018-02-04T12:30`, or an MJD.")
    station: Text = Field(default="", description="An MPC code. By default, each track's own.")


class ReportOut(Body):
    id: Id | None = Field(description="Null for a copy of what was all reported before, which is not stored.")
    remarks: list[str]


class WrittenReportOut(ReportOut):
    xml: str
    psv: str


class ReportsOut(Body):
    results: list[ReportOut]


class SatellitesIn(Body):
    file: UploadFile = Field(description="Two-line elements, with or without names.")


class SatelliteFileOut(Body):
    id: Id
    name: str
    count: int
    first_mjd: float
    last_mjd: float
    created_at: Time


class SatelliteFilesOut(Body):
    results: list[SatelliteFileOut]


class KnownIn(Body):
    dataset: Text | None = Field(default=None, description="By default, every dataset.")


class KnownOut(Body):
    overall: ShareOut | None
    by: dict[str, dict[str, ShareOut]] = Field(
        description="For each quantity, the share in each of its bins."
    )
    missed: list[Id]


def night_called(project: Project, name: str) -> Dataset:
    check_holds_streaks(project)
    with home().db.read() as session:
        return get_dataset(session, project, name)


def visible_sky(project: Project, dataset: Dataset) -> Sky:
    """What the visitor may see now. If it is out of date, a job is left to update it."""
    with home().db.read() as session:
        found = read_sky(session, project, dataset, viewer_of(project))
    tonight.queue_if_behind(home(), project, dataset, found)
    return found


@api.get("/projects/<project>/tonight/objects")
@api.input(NightIn, location="query")
@api.output(TonightsObjectsOut)
@allow("scanner")
def tonights_objects(project: Project, query_data: NightIn) -> dict[str, object]:
    """Get a dataset's objects, the new ones first, and then its other candidates"""
    check_holds_streaks(project)
    viewer = viewer_of(project)
    with home().db.read() as session:
        dataset, answer = tonight_heading(session, project, query_data.dataset)
        if not dataset:
            return answer
        answer["stamp"] = (
            f"{stamp_of(session, viewer, dataset)}-{tonight.objects_stamp(session, viewer, dataset)}"
        )
    if answer["stamp"] == query_data.stamp:
        return answer
    found = visible_sky(project, dataset)
    objects = tonight.shown_objects(found)
    in_objects = {one.item_id for each in objects for one in each.sightings}
    objects = [each for each in objects if not query_data.unanswered or tonight.is_open(each, found)]
    with home().db.read() as session:
        night = candidates_in(session, viewer, dataset, query_data.limit, query_data.unanswered, in_objects)
        night.more |= len(objects) > query_data.limit
        return answer | {
            "night": night,
            "objects": tonight.with_tiles(session, viewer, found, objects[: query_data.limit]),
            "notes": tonight.notes_on(session, dataset, found),
            "updating": tonight.is_updating(session, project, dataset),
        }


@api.get("/projects/<project>/datasets/<dataset>/tracks")
@api.output(TracksOut)
@allow("scanner")
def tracks(project: Project, dataset: str) -> dict[str, object]:
    """List a dataset's tracks, and its lone streaks that are known or artificial"""
    found = visible_sky(project, night := night_called(project, dataset))
    with home().db.read() as session:
        return {
            "objects": tonight.summaries_of(session, found, tonight.shown_objects(found)),
            "notes": tonight.notes_on(session, night, found),
            "updating": tonight.is_updating(session, project, night),
        }


@api.post("/projects/<project>/datasets/<dataset>/tracks")
@api.output(JobOut, status_code=202)
@allow("lead")
def update_tracks(project: Project, dataset: str) -> Job:
    """Bring a dataset's linking and identification up to date, with a job to wait for"""
    night = night_called(project, dataset)
    with home().db.write() as session:
        return queue_update(session, project, night)


@api.get("/projects/<project>/datasets/<dataset>/streaks.csv")
@api.output(FileSchema(), content_type="text/csv")
@allow("scanner")
def streak_table(project: Project, dataset: str) -> Response:
    """Export each plausible or kept streak, with its track, its known object and its measurements"""
    rows = export_streaks(home(), project, night_called(project, dataset), viewer_of(project))
    return download(rows, "streaks.csv")


@api.get("/projects/<project>/datasets/<dataset>/predictions.csv")
@api.input(PredictionIn, location="query")
@api.output(FileSchema(), content_type="text/csv")
@allow("scanner")
def predictions(project: Project, dataset: str, query_data: PredictionIn) -> Response:
    """Export where to point for each track, with the circle that holds it 95% of the time"""
    found = visible_sky(project, night_called(project, dataset))
    pointings, _ = predict_all(found.tracks, read_time(query_data.at), query_data.station)
    return download(export_pointings(pointings), "predictions.csv")


@api.post("/projects/<project>/datasets/<dataset>/regroupings")
@api.input(RegroupingIn)
@api.output({}, status_code=204)
@allow("scanner")
def regroup(project: Project, dataset: str, json_data: RegroupingIn) -> str:
    """Split a track, join tracks, or undo your split or join that had this key"""
    where = home(), viewer_of(project), night_called(project, dataset), json_data.key
    if json_data.do == "undo":
        regrouping.undo_regrouping(*where)
    else:
        regrouping.regroup(*where, json_data.do, [int(item) for item in json_data.items])
    return ""


@api.post("/projects/<project>/datasets/<dataset>/reports")
@api.input(reporting.ReportRequest)
@api.output(WrittenReportOut)
@allow("scanner")
def write_report(project: Project, dataset: str, json_data: reporting.ReportRequest) -> Report:
    """Write the kept tracks as ADES, and remember them as reported. Nothing is sent"""
    catch_up(home(), project, night := night_called(project, dataset))
    return reporting.write_report(home(), project, night, me(), json_data, viewer_of(project))


@api.get("/projects/<project>/datasets/<dataset>/reports")
@api.output(ReportsOut)
@allow("scanner")
def track_reports(project: Project, dataset: str) -> dict[str, object]:
    """List the reports that have been written of a dataset"""
    night = night_called(project, dataset)
    with home().db.read() as session:
        return {"results": reporting.list_reports(session, viewer_of(project), night)}


@api.get("/projects/<project>/datasets/<dataset>/reports/<int:report_id>.xml")
@api.output(FileSchema(), content_type="application/xml")
@allow("scanner")
def report_xml(project: Project, dataset: str, report_id: int) -> Response:
    """Download a report as XML"""
    return _download_report(project, dataset, report_id, "xml")


@api.get("/projects/<project>/datasets/<dataset>/reports/<int:report_id>.psv")
@api.output(FileSchema(), content_type="text/plain")
@allow("scanner")
def report_psv(project: Project, dataset: str, report_id: int) -> Response:
    """Download a report as PSV"""
    return _download_report(project, dataset, report_id, "psv")


def _download_report(project: Project, dataset: str, report_id: int, form: str) -> Response:
    night = night_called(project, dataset)
    with home().db.read() as session:
        text = getattr(reporting.get_report(session, viewer_of(project), night, report_id), form)
    return download([text], f"report-{report_id}.{form}", _MEDIA_TYPES[form])


@api.delete("/projects/<project>/datasets/<dataset>/reports/<int:report_id>")
@api.output({}, status_code=204)
@allow("scanner")
def forget_report(project: Project, dataset: str, report_id: int) -> str:
    """Forget a report that was not sent, so that its streaks go in the next"""
    reporting.forget_report(home(), viewer_of(project), night_called(project, dataset), report_id)
    return ""


@api.post("/projects/<project>/satellites")
@api.input(SatellitesIn, location="files")
@api.output(SatelliteFileOut)
@allow("lead")
def add_satellites(project: Project, files_data: SatellitesIn) -> SatelliteFile:
    """Add a file of two-line elements, by which streaks are recognised as artificial"""
    return satellites.add_file(home(), project, files_data.file.filename or "", files_data.file.stream)


@api.get("/projects/<project>/satellites")
@api.output(SatelliteFilesOut)
@allow("lead")
def satellite_files(project: Project) -> dict[str, object]:
    """List the files of two-line elements"""
    with home().db.read() as session:
        return {"results": satellites.list_files(session, project)}


@api.delete("/projects/<project>/satellites/<int:file_id>")
@api.output({}, status_code=204)
@allow("lead")
def remove_satellites(project: Project, file_id: int) -> str:
    """Remove a file of two-line elements"""
    with home().db.write() as session:
        satellites.remove_file(session, project, file_id)
    return ""


@api.get("/projects/<project>/known-objects")
@api.input(KnownIn, location="query")
@api.output(KnownOut)
@allow("lead")
def known_objects(project: Project, query_data: KnownIn) -> dict[str, Any]:
    """Get the share of known objects' streaks that passed, by length, brightness and conditions"""
    check_holds_streaks(project)
    night = night_called(project, query_data.dataset) if query_data.dataset else None
    with home().db.read() as session:
        found = completeness_of(known_streaks(session, project, night))
    return {
        "overall": found.overall and found.overall._asdict(),
        "by": {
            title: {label: share._asdict() for label, share in rows} for title, rows in found.tables.items()
        },
        "missed": [each.item_id for each in found.missed],
    }
