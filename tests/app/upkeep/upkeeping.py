"""What the tests of upkeep share."""

from datetime import timedelta

import sqlalchemy as sa
from click.testing import CliRunner
from tests.support import noise

from skysieve.core.database import now
from skysieve.items.models import Entry, Item
from skysieve.jobs.running import run_job
from skysieve.jobs.services import queue
from skysieve.site.cli import main

FILES = {f"{seed}.jpg": noise(seed, 40) for seed in range(6)}


def elsewhere(settings, *arguments, status=0):
    result = CliRunner().invoke(
        main, list(map(str, arguments)), env=settings.as_environment(), catch_exceptions=False
    )
    assert result.exit_code == status, result.output
    return result.output


def pixels(home):
    with home.db.read() as session:
        rows = session.execute(sa.select(Entry.name, Item).join(Item).where(Item.pack.is_not(None)))
        return {name: home.storage.read(item.location) for name, item in rows}


def age(home, column, days):
    with home.db.write() as session:
        session.execute(
            sa.update(column.class_).where(column.is_not(None)).values({column: now() - timedelta(days)})
        )


def tidy(home, project):
    with home.db.write() as session:
        job = queue(session, project, "tidy", "Tidy up")
    job = run_job(home, job.id)
    assert job.state == "done", job.message
