from datetime import datetime, timedelta
from typing import Any

from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from skysieve.accounts.visitor import me
from skysieve.core.database import now
from skysieve.core.errors import Refused
from skysieve.items.models import Dataset
from skysieve.items.synthetic import observed_datasets
from skysieve.projects.models import Project
from skysieve.review.visitor import viewer_of
from skysieve.tracks import charts, reporting, satellites, tonight
from skysieve.tracks.api import night_called, visible_sky
from skysieve.tracks.completeness import completeness_of, known_streaks
from skysieve.tracks.objects import SkyObject
from skysieve.tracks.predicting import pointings, read_time
from skysieve.tracks.queueing import check_holds_streaks
from skysieve.tracks.states import State
from skysieve.tracks.updating import catch_up
from skysieve.web.access import allow, home
from skysieve.web.failures import flashing_refusals
from skysieve.web.forms import ask_first, filled_fields
from skysieve_ml.tracks import sky

pages = Blueprint("tracks", __name__, url_prefix="/projects/<project>")
pages.add_app_template_filter(charts.angle_text)
pages.add_app_template_filter(sky.time_of, "from_mjd")
pages.add_app_template_global(charts.sexagesimal)

# The table of a prediction has a row at each of these hours after the time that was asked for.
_HOURS_AFTER = (0, 1, 2, 4, 8, 24)


def _first_chance(last_seen: datetime) -> datetime:
    """Now, for a night that is still going on. For an older one, an hour after its last streak."""
    soon = now() if timedelta() < now() - last_seen < timedelta(days=2) else last_seen + timedelta(hours=1)
    return soon.replace(second=0, microsecond=0)


@pages.app_template_global()
def tracks_by_state(project: Project, dataset: Dataset) -> dict[State, int]:
    """For the project's home page."""
    with home().db.read() as session:
        return tonight.count_tracks(session, viewer_of(project), dataset)


@pages.get("/tracks")
@allow("scanner")
def night(project: Project) -> ResponseReturnValue:
    check_holds_streaks(project)
    with home().db.read() as session:
        datasets, files = observed_datasets(session, project), satellites.list_files(session, project)
    name = request.args.get("dataset")
    dataset = night_called(project, name) if name else next(iter(datasets), None)
    facts = _facts_of(project, dataset) if dataset else {}
    return render_template("tracks/night.html", datasets=datasets, dataset=dataset, files=files, **facts)


def _facts_of(project: Project, dataset: Dataset) -> dict[str, Any]:
    found = visible_sky(project, dataset)
    with home().db.read() as session:
        return {
            "objects": tonight.summaries_of(session, found, tonight.shown_objects(found)),
            "notes": tonight.notes_on(session, dataset, found),
            "updating": tonight.is_updating(session, project, dataset),
            "reports": reporting.list_reports(session, viewer_of(project), dataset),
            "last": reporting.last_settings(
                session, project, found.tracks[0].station if found.tracks else None
            ),
            "soon": _first_chance(max(each.last_seen for each in found.tracks)) if found.tracks else None,
        }


@pages.get("/tracks/<dataset>/<name>")
@allow("scanner")
def track(project: Project, dataset: str, name: str) -> ResponseReturnValue:
    found = visible_sky(project, night := night_called(project, dataset))
    chosen = found.track_named(name)
    with home().db.read() as session:
        (summary,) = tonight.summaries_of(session, found, [chosen])
    facts = {"dataset": night, "track": chosen, "summary": summary, "candidates": found.candidates}
    return render_template("tracks/track.html", **facts, **_prediction_for(chosen))


def _prediction_for(track: SkyObject) -> dict[str, Any]:
    asked = request.args.get("at") or _first_chance(track.last_seen).isoformat(timespec="minutes")
    try:
        time = read_time(asked)
        rows = pointings(track, time, request.args.get("station"), [timedelta(hours=h) for h in _HOURS_AFTER])
    except Refused as error:
        return {"asked": asked, "problem": str(error)}
    return {"asked": asked, "rows": rows, "region": charts.region_of(rows[0])}


@pages.post("/tracks/<dataset>/reports")
@allow("scanner")
def write_report(project: Project, dataset: str) -> ResponseReturnValue:
    with flashing_refusals():
        fields: dict[str, Any] = filled_fields()
        fields["measurers"] = [name for name in fields.get("measurers", "").split(",") if name.strip()]
        wanted = reporting.ReportRequest.model_validate(fields)
        catch_up(home(), project, night := night_called(project, dataset))
        if not reporting.write_report(home(), project, night, me(), wanted, viewer_of(project)).id:
            raise Refused("Every kept streak is in a report already. Those can be downloaded again below.")
        flash(
            "The report is written. Download it below, and send it to the MPC yourself.",
            "success",
        )
    return _back(project, dataset)


@pages.post("/tracks/<dataset>/reports/<int:report_id>/forget")
@allow("scanner")
def forget_report(project: Project, dataset: str, report_id: int) -> ResponseReturnValue:
    ask_first(
        f"Report {report_id} will be deleted, and its streaks will go in the next report.",
        "Forget it",
    )
    reporting.forget_report(home(), viewer_of(project), night_called(project, dataset), report_id)
    return _back(project, dataset)


@pages.post("/satellites")
@allow("lead")
def add_satellites(project: Project) -> ResponseReturnValue:
    if not (file := request.files.get("file")):
        raise Refused("Choose a file of two-line elements.")
    satellites.add_file(home(), project, file.filename or "", file.stream)
    return _back(project, request.args.get("dataset"))


@pages.post("/satellites/<int:file_id>/remove")
@allow("lead")
def remove_satellites(project: Project, file_id: int) -> ResponseReturnValue:
    ask_first(
        "The file will be deleted, and streaks that only it explained will no longer be artificial.",
        "Remove it",
    )
    with home().db.write() as session:
        satellites.remove_file(session, project, file_id)
    return _back(project, request.args.get("dataset"))


@pages.get("/known-objects")
@allow("lead")
def known_objects(project: Project) -> ResponseReturnValue:
    check_holds_streaks(project)
    dataset = night_called(project, name) if (name := request.args.get("dataset")) else None
    with home().db.read() as session:
        return render_template(
            "tracks/known_objects.html",
            datasets=observed_datasets(session, project),
            dataset=dataset,
            found=completeness_of(known_streaks(session, project, dataset)),
        )


def _back(project: Project, dataset: str | None) -> ResponseReturnValue:
    return redirect(url_for("tracks.night", project=project.name, dataset=dataset))
