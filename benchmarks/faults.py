"""Kills, a full disk and database crashes.

A web process, a worker and a watcher run on PostgreSQL while users upload, label and fill a night's folder.
They are killed with `kill -9` at random moments of uploads, intake, scoring and training. A promotion is too
brief to hit by chance, so a table lock holds its transaction open for the kill. The home's disk is also
filled three times, and PostgreSQL is crashed four times. Six packs are lost, cut or overwritten, and
then mended from a backup or by sending their files again. The worker and the watcher are suspended five times
each, for up to 40 seconds, and if possible while they hold a lock.

One retrain loses its worker four times, and must fail visibly.
Another, at a hundredth of the usual effort, loses it three times and the database once, and must finish.
At the end, all that was confirmed to a user is compared with what is stored.

It needs root, to mount a small disk and to run a PostgreSQL of its own.
"""

import random
import subprocess
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import product
from pathlib import Path

import sqlalchemy as sa
from benchmarks.damaging import Damager
from benchmarks.harness import Bench, Figure
from benchmarks.postgresql import postgresql
from benchmarks.survey import Survey
from benchmarks.suspending import Suspender

from skysieve.core.database import now
from skysieve.core.settings import Settings
from skysieve.ensembles.models import Ensemble
from skysieve.items.models import Entry, Item
from skysieve.jobs.models import ACTIVE, Job
from skysieve.labels.models import Label, Submission
from skysieve.site.installation import open_home
from skysieve.training.retraining import TrainingRequest, queue_training
from skysieve.upkeep.verifying import find_damage

# The two retrains take seven more.
_KILLS = {"an upload": 34, "the watcher's intake": 34, "scoring": 13, "a promotion": 12}
# The last is long enough for a takeover.
_SUSPENDED_S = (10, 2, 2, 2, 40)


def measure(bench: Bench) -> Iterator[Figure]:
    with _small_disk(bench.scratch / "disk") as disk, postgresql() as (url, crash):
        settings = Settings(home=disk / "home", database_url=url, storage_url=None, training_effort=0.01)
        with Survey(open_home(settings), bench.scratch) as survey:
            kills = _Kills(survey)
            plan = [during for during, count in _KILLS.items() for _ in range(bench.size(count))]
            faults = [partial(kills.aim, during) for during in plan]
            faults += [crash, partial(_fill, disk, survey)] * bench.size(3)
            damager = Damager(survey, bench.scratch / "backups")
            faults += [damager.strike] * bench.size(6, least=2)
            suspender = Suspender(survey)
            pauses = product(("worker", "watcher"), _SUSPENDED_S[: bench.size(len(_SUSPENDED_S))])
            faults += [partial(suspender.strike, name, seconds) for name, seconds in pauses]
            for fault in random.sample(faults, len(faults)):
                fault()
            kills.wear_a_retrain_out()
            kills.retrain(crash)
            survey.finish()
        yield Figure("kills", kills.landed.total(), at_least=100 * bench.scale)
        for during in (*_KILLS, "training"):
            yield Figure(f"kills that landed in {during}", kills.landed[during], at_least=1)
        yield Figure("kills after which the current ensemble did not load", kills.unloadable, at_most=0)
        yield Figure(f"damaged packs that went unnoticed, of {damager.damaged}", damager.unnoticed, at_most=0)
        yield Figure("backups that damage spoiled", damager.backups_spoiled, at_most=0)
        yield Figure(f"suspensions that caught a lock, of {suspender.suspended}", suspender.with_a_lock)
        yield Figure("the slowest answer to a label meanwhile", suspender.slowest_label_s, "s", at_most=10)
        yield Figure("the slowest `/healthz` meanwhile", suspender.slowest_health_s, "s", at_most=1)
        yield from _outcome(survey)


class _Kills:
    def __init__(self, survey: Survey) -> None:
        self._survey, self._started = survey, now()
        self.landed, self.unloadable = Counter[str](), 0

    def aim(self, during: str) -> None:
        survey = self._survey
        if during == "an upload":
            survey.wait(survey.answers)
            survey.wait(survey.uploading.is_set, pause_s=0.002)
            self._kill("web", during, 0.02, survey.uploading.is_set)
        elif during == "the watcher's intake":
            survey.wait(lambda: " new, " in survey.log("watcher").read_text())
            last = survey.write_to_the_night(100)
            self._kill(
                "watcher", during, 0.5, lambda: not survey.count(Entry.name == last, Entry.verdict >= 0)
            )
        elif during == "scoring":
            survey.wait(scoring := partial(self._running, Job.task == "score"), pause_s=0.01)
            self._kill("worker", during, 0.02, scoring)
        else:
            with self._held_at("audit_events") as reached:
                survey.users.submit(survey.post, "/ensembles/1/promote")
                survey.wait(reached)
                self._kill("web", during)

    def wear_a_retrain_out(self) -> None:
        is_it = self._queue_a_retrain()
        for _ in range(4):
            self._survey.wait(training := partial(self._running, is_it))
            self._kill("worker", "training", 2, training)
        self._survey.wait(lambda: self._survey.count(is_it, Job.state == "failed"))

    def retrain(self, crash: Callable[[], None]) -> None:
        survey = self._survey
        with self._held_at("ensembles") as reached:  # the version is added and promoted in one transaction
            is_it = self._queue_a_retrain()
            for least in (0.05, 0.3):
                under_way = partial(self._running, is_it, Job.progress > random.uniform(least, least + 0.3))
                survey.wait(lambda under_way=under_way: under_way() or reached())
                self._kill("worker", "a promotion" if reached() else "training")
            survey.wait(reached)
            self._kill("worker", "a promotion")
        survey.wait(partial(self._running, is_it))
        crash()
        survey.wait(lambda: not survey.count(is_it, Job.state.in_(ACTIVE)))

    def _queue_a_retrain(self) -> sa.ColumnElement[bool]:
        with self._survey.home.db.write() as session:
            return Job.id == queue_training(session, self._survey.project, TrainingRequest()).id

    def _kill(
        self, name: str, during: str, within_s: float = 0, hit: Callable[[], object] = lambda: True
    ) -> None:
        time.sleep(random.uniform(0, within_s))
        self._survey.kill(name)
        self.landed[during if hit() else "a pause between tasks"] += 1
        self._started = now() if name == "worker" else self._started
        self.unloadable += not self._survey.ensemble_loads()

    def _running(self, *which: sa.ColumnElement[bool]) -> int:
        """Jobs that the present worker has reported on, unlike those that a killed one left."""
        return self._survey.count(Job.state == "running", Job.updated_at > self._started, *which)

    @contextmanager
    def _held_at(self, table: str) -> Iterator[Callable[[], object]]:
        """Stop whoever next writes to a table, and give a test of whether someone has."""
        waiting = sa.text(f"SELECT 1 FROM pg_locks WHERE relation = '{table}'::regclass AND NOT granted")
        with self._survey.home.db.engine.begin() as gate:
            gate.execute(sa.text(f"LOCK TABLE {table} IN SHARE MODE"))
            yield lambda: gate.scalar(waiting)


def _outcome(survey: Survey) -> Iterator[Figure]:
    with survey.home.db.read() as session:
        rows = session.execute(sa.select(Entry.name, Item).join(Item)).all()
        labels = Counter(map(tuple, session.execute(sa.select(Submission.key, Label.item_id).join(Label))))
    contents = survey.home.storage.read_many([item.location for _, item in rows])
    stored = Counter(zip((name for name, _ in rows), contents, strict=True))
    for what, found, confirmed in (("items", stored, survey.sent), ("labels", labels, survey.labels)):
        expected = Counter(confirmed.items())
        wrong = (found - expected).total() + (expected - found).total()
        yield Figure(f"{what} lost, doubled or changed, of {len(confirmed):,}", wrong, at_most=0)
    yield Figure("items left unscored", survey.count(Entry.verdict.is_(None)), at_most=0)
    yield Figure(
        "problems that `verify` finds", find_damage(survey.home, lambda *_: None).problems, at_most=0
    )
    yield Figure("retrains that made their version", survey.count(Ensemble.job_id > 0), at_least=1)
    yield Figure("jobs done", survey.count(Job.state == "done"))
    yield Figure("jobs that failed, and said so", survey.count(Job.state == "failed"))
    yield Figure("jobs left unfinished", survey.count(Job.state.in_(ACTIVE)), at_most=0)


def _fill(disk: Path, survey: Survey) -> None:
    """Keep the disk full until an upload has been turned away."""
    with suppress(OSError), (disk / "filler").open("wb", buffering=0) as filler:
        while True:
            filler.write(bytes(1 << 20))
    before = survey.turned_away
    survey.wait(lambda: survey.turned_away > before + 3)
    (disk / "filler").unlink()


@contextmanager
def _small_disk(folder: Path) -> Iterator[Path]:
    folder.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1g", "tmpfs", folder], check=True)
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)
