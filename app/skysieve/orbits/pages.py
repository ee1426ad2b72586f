from typing import Any, get_args

from apiflask import APIBlueprint
from flask import Response, flash, g, redirect, render_template, request, url_for
from flask.blueprints import BlueprintSetupState
from flask.typing import ResponseReturnValue
from sqlalchemy.orm import Session

from skysieve.ensembles.services import list_ensembles
from skysieve.items.services import list_datasets
from skysieve.jobs.services import active_jobs, recent_jobs
from skysieve.orbits import reports
from skysieve.orbits.cards import start_compiling
from skysieve.orbits.follow_up import services as follow_up
from skysieve.orbits.follow_up import shortlist
from skysieve.orbits.follow_up.labels import queue_labelling
from skysieve.orbits.impactors import ImpactorSettings, queue_impactors
from skysieve.orbits.kind import Orbits
from skysieve.orbits.label_sets import services as label_sets
from skysieve.orbits.stored import check_holds_orbits
from skysieve.projects.models import Project
from skysieve.training.sets import services
from skysieve.training.sets.labels import list_sets
from skysieve.web.access import allow, home, is_api_request
from skysieve.web.failures import flashing_refusals
from skysieve.web.forms import ask_first, filled_fields, refuse_if_stale
from skysieve_ml.orbits.ensemble import DISTANCE_BINS_AU

# APIFlask cannot make its spec if a plain blueprint has a `before_request`.
pages = APIBlueprint("orbits", __name__, url_prefix="/projects/<project>", enable_openapi=False)

_SHORTLISTED_SHOWN = 500
_REJECTIONS_SHOWN = 5
_MAKING_SETS = ("impactors", "combine_sets", "pho_set", "set_of_objects")
_FOLLOWING = ("follow_up", "follow_up_labels")


@pages.record_once
def _tell_templates(state: BlueprintSetupState) -> None:
    state.app.jinja_env.globals |= {
        "distance_bins": DISTANCE_BINS_AU,
        "orbit_report": lambda ensemble: reports.details_of(home(), ensemble),
        "held_out_rates": lambda ensemble: reports.held_out_rates(home(), g.project, ensemble),
        "share_flagged": reports.share_flagged,
    }


@pages.before_request
def _only_for_orbits() -> None:
    check_holds_orbits(g.project)


@pages.after_app_request
def _prepare_for_cards(response: Response) -> Response:
    if not is_api_request() and "project" in g and g.project.kind == Orbits.name:
        start_compiling()
    return response


@pages.get("/sets")
@allow("lead")
def sets(project: Project) -> ResponseReturnValue:
    comparison = None
    if "first" in request.args:
        with flashing_refusals():
            comparison = label_sets.compare(home(), project, request.args["first"], request.args["second"])
    with home().db.read() as session:
        last = [job for task in _MAKING_SETS for job in recent_jobs(session, project, 1, task)]
        active = [job for task in _MAKING_SETS for job in active_jobs(session, project, task)]
        return render_template(
            "orbits/sets.html",
            sets=[services.summarise(session, each) for each in list_sets(session, project)],
            labels=[*project.taxonomy.question_of, services.NO_LABEL],
            operations=get_args(services.Operation),
            comparison=comparison,
            defaults=ImpactorSettings.model_fields,
            jobs=active or [job for job in sorted(last, key=lambda job: job.id)[-1:] if job.state != "done"],
        )


@pages.post("/sets/<name>/label")
@allow("lead")
def relabel(project: Project, name: str) -> ResponseReturnValue:
    with flashing_refusals(), home().db.write() as session:
        refuse_if_stale({"label": _label_of(session, project, name)})
        services.relabel(session, project, name, request.form["label"])
    return _to_sets(project)


@pages.post("/sets/<name>/freeze")
@allow("lead")
def freeze(project: Project, name: str) -> ResponseReturnValue:
    with flashing_refusals(), home().db.write() as session:
        stored = _label_of(session, project, name)
        refuse_if_stale({"label": stored})
        label = request.form.get("label", stored)
        if label != stored:
            services.relabel(session, project, name, label)
        ask_first(f"{name} will keep its present members and the label {label} for good.", "Freeze the set")
        services.freeze(session, project, name)
    return _to_sets(project)


def _label_of(session: Session, project: Project, name: str) -> str:
    return services.get_set(session, project, name).labelling.word or services.NO_LABEL


@pages.post("/combinations")
@allow("lead")
def combine(project: Project) -> ResponseReturnValue:
    with flashing_refusals(), home().db.write() as session:
        services.queue_combination(session, project, services.Combination.model_validate(filled_fields()))
    return _to_sets(project)


@pages.post("/pho-sets")
@allow("lead")
def phos(project: Project) -> ResponseReturnValue:
    with flashing_refusals(), home().db.write() as session:
        label_sets.queue_pho_set(session, project, request.form["catalogue"], request.form["name"])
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
    limits, asked = shortlist.Limits(), {name: value for name, value in request.args.items() if value}
    with flashing_refusals():
        limits = shortlist.Limits.model_validate(asked)
        if "download" in asked:
            place: dict[str, Any] = {"project": project.name, "dataset": request.args["dataset"]}
            return redirect(url_for("orbit_api.shortlist_csv", **place, **limits.model_dump()))
    with home().db.read() as session:
        followed = follow_up.latest_follow_ups(session, project)
        name = request.args.get("dataset") or next(iter(followed), "")
        last = [job for task in _FOLLOWING for job in recent_jobs(session, project, 1, task)]
        active = [job for task in _FOLLOWING for job in active_jobs(session, project, task)]
        return render_template(
            "orbits/follow_up.html",
            followed=followed,
            name=name,
            follow_up=(found := followed.get(name)),
            rows=found and shortlist.shortlist(session, found, limits, _SHORTLISTED_SHOWN),
            count=found and shortlist.count_shortlisted(session, found, limits),
            unknown=found and shortlist.count_unknown(session, found, limits),
            ensembles=list_ensembles(session, project),
            limits=limits,
            datasets=list_datasets(session, project),
            jobs=active or sorted(last, key=lambda job: job.id)[-1:],
        )


@pages.post("/follow-up")
@allow("lead")
def start_follow_up(project: Project) -> ResponseReturnValue:
    fields = filled_fields()
    name = fields.pop("dataset", "")
    with flashing_refusals(), home().db.write() as session:
        follow_up.queue_follow_up(session, project, name, follow_up.FollowUpSettings.model_validate(fields))
    return redirect(url_for(".follow_ups", project=project.name, dataset=name))


@pages.post("/follow-up/<name>/labels")
@allow("lead")
def label_by_follow_up(project: Project, name: str) -> ResponseReturnValue:
    with flashing_refusals(), home().db.write() as session:
        queue_labelling(session, project, name, withdraw="withdraw" in request.form)
    return redirect(url_for(".follow_ups", project=project.name, dataset=name))


def _to_sets(project: Project) -> ResponseReturnValue:
    return redirect(url_for(".sets", project=project.name))
