from typing import Any

import sqlalchemy as sa
from apiflask import APIBlueprint
from pydantic import Field

from skysieve.jobs import services
from skysieve.jobs.models import Job
from skysieve.projects.models import Project
from skysieve.web.access import allow, home
from skysieve.web.schemas import Body, Id, Page, Paging, Time

api = APIBlueprint("job_api", __name__, tag="Jobs")


class JobOut(Body):
    id: Id
    title: str
    state: str
    active: bool
    stopping: bool = Field(description="It has been cancelled, and will end after the step that it is on.")
    progress: float
    message: str
    result: dict[str, Any] | None = Field(description="Once it is done: what it made, such as a `version`.")
    started_by: str | None
    created_at: Time


class JobLogOut(Body):
    log: str = Field(description="Each step with its time, and the traceback of a failure.")


class JobPage(Page[JobOut]):
    pass


@api.get("/projects/<project>/jobs")
@api.input(Paging, location="query")
@api.output(JobPage)
@allow("lead")
def jobs(project: Project, query_data: Paging) -> dict[str, Any]:
    """List jobs"""
    query = sa.select(Job).where(Job.project_id == project.id)
    with home().db.read() as session:
        return query_data.page(session.scalars(query_data.narrow(query, Job.id)))


@api.get("/projects/<project>/jobs/<int:job_id>")
@api.output(JobOut)
@allow("lead")
def job(project: Project, job_id: int) -> Job:
    """Get a job's progress"""
    with home().db.read() as session:
        return services.get_job(session, project, job_id)


@api.get("/projects/<project>/jobs/<int:job_id>/log")
@api.output(JobLogOut)
@allow("lead")
def log(project: Project, job_id: int) -> JobLogOut:
    """Get a job's log"""
    with home().db.read() as session:
        return JobLogOut(log=services.get_job(session, project, job_id).log)


@api.post("/projects/<project>/jobs/<int:job_id>/cancel")
@api.output(JobOut)
@allow("lead")
def cancel(project: Project, job_id: int) -> Job:
    """Cancel a job"""
    with home().db.write() as session:
        return services.cancel(session, project, job_id)
