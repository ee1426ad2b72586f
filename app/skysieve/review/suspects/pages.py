from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from skysieve.campaigns.drawing import describe
from skysieve.jobs.services import recent_jobs
from skysieve.projects.models import Project
from skysieve.review.suspects import services
from skysieve.web.access import allow, home
from skysieve.web.failures import flashing_refusals

pages = Blueprint("suspects", __name__, url_prefix="/projects/<project>/suspects")

_SHOWN = 150


@pages.get("")
@allow("lead")
def suspects(project: Project) -> ResponseReturnValue:
    with home().db.read() as session:
        found, jobs = (
            services.list_suspects(session, project, _SHOWN),
            recent_jobs(session, project, 1, "suspects"),
        )
    return render_template("review/suspects/suspects.html", suspects=found, jobs=jobs)


@pages.post("")
@allow("lead")
def rank(project: Project) -> ResponseReturnValue:
    with flashing_refusals(), home().db.write() as session:
        services.queue_ranking(session, project)
    return redirect(url_for(".suspects", project=project.name))


@pages.post("/review")
@allow("lead")
def review(project: Project) -> ResponseReturnValue:
    with flashing_refusals():
        flash(
            describe(services.send_for_review(home(), project, request.form.get("size", 0, int))), "success"
        )
    return redirect(url_for("campaigns.campaigns", project=project.name))
