import shutil
from collections.abc import Iterator, Mapping

import sqlalchemy as sa
from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from skysieve.core.database import now
from skysieve.core.home import Home
from skysieve.items.models import Damage, Dataset, Entry, Item
from skysieve.jobs.models import ACTIVE, Job
from skysieve.jobs.services import count_workers
from skysieve.projects.models import Project


def check_database(home: Home) -> None:
    with home.db.read() as session:
        session.execute(sa.select(1))


def metrics(home: Home) -> bytes:
    """Prometheus text. Every figure is read from shared state, so any web process gives the same."""
    return generate_latest(_Gauges(home))


class _Gauges(Collector):
    def __init__(self, home: Home) -> None:
        self._home = home

    def collect(self) -> Iterator[GaugeMetricFamily]:
        with self._home.db.read() as session:
            jobs = {
                state: n
                for state, n in session.execute(sa.select(Job.state, sa.func.count()).group_by(Job.state))
            }
            yield _gauge("jobs", "Jobs by state", "state", dict.fromkeys((*ACTIVE, "failed"), 0) | jobs)
            in_use = sa.exists().where(Item.pack == Damage.pack, Item.offset == Damage.offset)
            damaged = session.scalar(sa.select(sa.func.count()).select_from(Damage).where(in_use))
            yield GaugeMetricFamily("skysieve_damaged_items", "Items that have been found damaged", damaged)
            yield GaugeMetricFamily("skysieve_workers", "Workers that are alive", count_workers(session))
            scoring = sa.select(sa.func.min(Job.created_at)).where(Job.state.in_(ACTIVE), Job.task == "score")
            lag = now() - (session.scalar(scoring) or now())
            yield GaugeMetricFamily(
                "skysieve_scoring_lag_seconds",
                "Age of the oldest unfinished scoring job",
                max(0, lag.total_seconds()),
            )
            unscored = sa.select(sa.func.count()).where(
                Entry.dataset_id == Dataset.id, Entry.ensemble_id.is_(None)
            )
            per_project = sa.select(
                Project.name,
                sa.func.sum(Dataset.size),
                sa.func.sum(unscored.scalar_subquery()),
                sa.func.max(Dataset.grown_at),
            )
            scored = Project.ensemble_id.is_not(None), Dataset.deleted_at.is_(None)
            rows = session.execute(per_project.join(Dataset).where(*scored).group_by(Project.name)).all()
        yield _gauge("items", "Entries in all datasets", "project", {row[0]: row[1] for row in rows})
        yield _gauge(
            "unscored_items",
            "Entries that wait for a first score",
            "project",
            {row[0]: row[2] for row in rows},
        )
        quiet = {row[0]: (now() - row[3]).total_seconds() for row in rows}
        yield _gauge("seconds_since_last_item", "Time since an item arrived", "project", quiet)
        yield _gauge("disk_free_bytes", "Free space", "folder", free_bytes(self._home))


def _gauge(name: str, meaning: str, label: str, values: Mapping[str, float]) -> GaugeMetricFamily:
    gauge = GaugeMetricFamily(f"skysieve_{name}", meaning, labels=[label])
    for key, value in values.items():
        gauge.add_metric([key], value)
    return gauge


def free_bytes(home: Home) -> dict[str, int]:
    folders = {"home": home.path, "storage": home.storage.folder}
    return {
        name: shutil.disk_usage(folder).free for name, folder in folders.items() if folder and folder.exists()
    }
