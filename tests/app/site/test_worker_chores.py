"""What a worker does between jobs."""

from datetime import timedelta

import sqlalchemy as sa
from tests.scanning import cutout_name, upload

from skysieve.core.database import now
from skysieve.items.models import Dataset
from skysieve.jobs.models import Job
from skysieve.site import worker


def test_a_heartbeat_takes_the_turn_only_when_something_is_due(home, api, monkeypatch):
    upload(api(), "night", [cutout_name(1)])
    turns, write = [], home.db.write
    monkeypatch.setattr(home.db, "write", lambda *wait: turns.append(1) or write(*wait))

    def beat():
        turns.clear()
        worker._settle(home, sa.select(Job).where(sa.false()))
        with home.db.read() as session:
            return len(turns), session.scalar(sa.select(sa.func.count()).where(Job.task == "tidy"))

    assert beat() == (0, 0)
    with write() as session:
        session.execute(sa.update(Dataset).values(created_at=now() - timedelta(days=2)))
    assert [beat(), beat()] == [(1, 1), (0, 1)]
