from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from skysieve.jobs import services
from skysieve.projects.models import Project
from skysieve.web.access import allow, home

pages = Blueprint("jobs", __name__, url_prefix="/projects/<project>/jobs")

_SHOWN = 50


@pages.get("")
@allow("lead")
def jobs(project: Project) -> ResponseReturnValue:
    with home().db.read() as session:
        return render_template(
            "jobs/jobs.html",
            jobs=services.recent_jobs(session, project, _SHOWN),
            worker_running=services.count_workers(session) > 0,
        )


@pages.get("/<int:job_id>")
@allow("lead")
def log(project: Project, job_id: int) -> ResponseReturnValue:
    with home().db.read() as session:
        return render_template("jobs/log.html", job=services.get_job(session, project, job_id))


@pages.post("/<int:job_id>/cancel")
@allow("lead")
def cancel(project: Project, job_id: int) -> ResponseReturnValue:
    with home().db.write() as session:
        services.cancel(session, project, job_id)
    came_from_here = request.referrer and request.referrer.startswith(request.host_url)
    return redirect(request.referrer if came_from_here else url_for(".jobs", project=project.name))
