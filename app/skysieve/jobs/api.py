from apiflask import APIBlueprint

from skysieve.jobs.models import Job
from skysieve.jobs.services import get_job
from skysieve.projects.models import Project
from skysieve.web.access import allow, home
from skysieve.web.schemas import Body, Id

api = APIBlueprint("job_api", __name__, tag="Jobs")


class JobOut(Body):
    id: Id
    title: str
    state: str
    active: bool
    progress: float
    message: str


@api.get("/projects/<project>/jobs/<int:job_id>")
@api.output(JobOut)
@allow("lead")
def job(project: Project, job_id: int) -> Job:
    """Get a job's progress"""
    with home().db.read() as session:
        return get_job(session, project, job_id)
