import pytest
import sqlalchemy as sa
from tests.orbit_support import ORBITS_API
from tests.support import multipart

from skysieve.items.models import Item
from skysieve.jobs.models import Job
from skysieve.jobs.running import run_job
from skysieve.projects.services import get_project
from skysieve.training.snapshots import gather


@pytest.fixture
def project(home):
    with home.db.read() as session:
        return get_project(session, "orbits")


@pytest.fixture
def lead(api):
    return api()


@pytest.fixture
def upload(lead):
    def send(dataset, content, labels=None):
        files = (
            {"catalogue.txt": content.encode() if isinstance(content, str) else content} if content else {}
        )
        return lead.post(f"{ORBITS_API}/datasets/{dataset}/items", data=multipart(files, labels)).json

    return send


@pytest.fixture
def training_labels(home, project):
    """What the next retrain would see: key -> word, whether it is a set's, and whether it only tests."""

    def read():
        with home.db.read() as session:
            keys = dict(session.execute(sa.select(Item.id, Item.key)).all())
        return {
            keys[e.id]: (*e.words, e.presumed, e.split == "test") for e in gather(home, project, 0).labelled
        }

    return read


@pytest.fixture
def work(home):
    """Run the waiting jobs, and any that they queue, and return their messages."""

    def run():
        messages = []
        while True:
            with home.db.read() as session:
                job_id = session.scalar(sa.select(sa.func.min(Job.id)).where(Job.state == "queued"))
            if not job_id:
                return messages
            job = run_job(home, job_id)
            assert job.state == "done", job.message
            messages.append(job.message)

    return run
