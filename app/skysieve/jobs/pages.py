from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from skysieve.jobs import services
from skysieve.jobs.models import ACTIVE
from skysieve.projects.models import Project
from skysieve.web.access import allow, home

pages = Blueprint("jobs", __name__, url_prefix="/projects/<project>/jobs")

_SHOWN, _FAILURES_SHOWN = 50, 10


@pages.get("")
@allow("lead")
def jobs(project: Project) -> ResponseReturnValue:
    with home().db.read() as session:
        return render_template(
            "jobs/jobs.html",
            # Apart, or a night's scoring jobs would push a long retrain and every failure off the page.
            active=services.jobs_in(session, project, ACTIVE, _SHOWN),
            failed=services.jobs_in(session, project, ["failed"], _FAILURES_SHOWN),
            ended=services.jobs_in(session, project, ["done", "cancelled"], _SHOWN),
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
