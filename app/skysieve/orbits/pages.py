from typing import get_args

from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.blueprints import BlueprintSetupState
from flask.typing import ResponseReturnValue

from skysieve.items.services import list_datasets
from skysieve.jobs.services import active_jobs, recent_jobs
from skysieve.orbits import follow_up, label_sets
from skysieve.orbits.impactors import ImpactorSettings, queue_impactors
from skysieve.orbits.stored import check_holds_orbits
from skysieve.projects.models import Project
from skysieve.sets import services
from skysieve.sets.labels import list_sets
from skysieve.web.access import allow, home
from skysieve.web.failures import flashing_refusals
from skysieve.web.forms import filled_fields
from skysieve_ml.orbits.ensemble import DISTANCE_BINS_AU

pages = Blueprint("orbits", __name__, url_prefix="/projects/<project>")

_SHORTLISTED_SHOWN = 500
_REJECTIONS_SHOWN = 5


@pages.record_once
def _tell_templates(state: BlueprintSetupState) -> None:
    state.app.jinja_env.globals["distance_bins"] = DISTANCE_BINS_AU


@pages.get("/sets")
@allow("lead")
def sets(project: Project) -> ResponseReturnValue:
    check_holds_orbits(project)
    comparison = None
    if "first" in request.args:
        with flashing_refusals():
            comparison = label_sets.compare(home(), project, request.args["first"], request.args["second"])
    with home().db.read() as session:
        last = [job for job in recent_jobs(session, project, 1, "impactors") if job.state != "done"]
        return render_template(
            "orbits/sets.html",
            sets=[services.summarise(session, each) for each in list_sets(session, project)],
            labels=[*project.taxonomy.question_of, services.NO_LABEL],
            operations=get_args(services.Operation),
            comparison=comparison,
            defaults=ImpactorSettings.model_fields,
            jobs=active_jobs(session, project, "impactors") or last,
        )


@pages.post("/sets/<name>/label")
@allow("lead")
def relabel(project: Project, name: str) -> ResponseReturnValue:
    check_holds_orbits(project)
    with flashing_refusals(), home().db.write() as session:
        services.relabel(session, project, name, request.form["label"])
    return _to_sets(project)


@pages.post("/sets/<name>/freeze")
@allow("lead")
def freeze(project: Project, name: str) -> ResponseReturnValue:
    check_holds_orbits(project)
    with flashing_refusals(), home().db.write() as session:
        services.freeze(session, project, name)
    return _to_sets(project)


@pages.post("/combinations")
@allow("lead")
def combine(project: Project) -> ResponseReturnValue:
    check_holds_orbits(project)
    with flashing_refusals():
        services.combine(home(), project, services.Combination.model_validate(filled_fields()))
    return _to_sets(project)


@pages.post("/pho-sets")
@allow("lead")
def phos(project: Project) -> ResponseReturnValue:
    with flashing_refusals():
        label_sets.make_pho_set(home(), project, request.form["catalogue"], request.form["name"])
    return _to_sets(project)


@pages.post("/sets")
@allow("lead")
def import_set(project: Project) -> ResponseReturnValue:
    file, form = request.files["file"], request.form
    with flashing_refusals():
        source = file.filename or "", file.stream
        rejections = label_sets.import_set(
            home(), project, source, form["name"], form["label"], "held_out" in form
        )
        for rejection in rejections[:_REJECTIONS_SHOWN]:
            flash(f"{rejection.name}: {rejection.reason}"[:200], "warning")  # it travels in a cookie
        flash(
            f"The set was made, with {len(rejections):,} rows left out.",
            "warning" if rejections else "success",
        )
    return _to_sets(project)


@pages.post("/impactors")
@allow("lead")
def simulate(project: Project) -> ResponseReturnValue:
    fields = filled_fields()
    with flashing_refusals(), home().db.write() as session:
        queue_impactors(session, project, fields.pop("name", ""), ImpactorSettings.model_validate(fields))
    return _to_sets(project)


@pages.get("/follow-up")
@allow("lead")
def follow_ups(project: Project) -> ResponseReturnValue:
    check_holds_orbits(project)
    limits = follow_up.Limits()
    with flashing_refusals():
        limits = follow_up.Limits.model_validate(
            {name: value for name, value in request.args.items() if value}
        )
    with home().db.read() as session:
        followed = follow_up.latest_follow_ups(session, project)
        name = request.args.get("dataset") or next(iter(followed), "")
        return render_template(
            "orbits/follow_up.html",
            followed=followed,
            name=name,
            follow_up=followed.get(name),
            rows=name in followed and follow_up.shortlist(session, followed[name], limits),
            shown=_SHORTLISTED_SHOWN,
            limits=limits,
            datasets=list_datasets(session, project),
            jobs=active_jobs(session, project, "follow_up") or recent_jobs(session, project, 1, "follow_up"),
        )


@pages.post("/follow-up")
@allow("lead")
def start_follow_up(project: Project) -> ResponseReturnValue:
    fields = filled_fields()
    name = fields.pop("dataset", "")
    with flashing_refusals(), home().db.write() as session:
        follow_up.queue_follow_up(session, project, name, follow_up.FollowUpSettings.model_validate(fields))
    return redirect(url_for(".follow_ups", project=project.name, dataset=name))


def _to_sets(project: Project) -> ResponseReturnValue:
    return redirect(url_for(".sets", project=project.name))
