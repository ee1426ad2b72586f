"""For the fault run: suspending a process of a running installation, as Ctrl-Z or a frozen machine does."""

import random
import signal
import time
from contextlib import suppress

import requests
import sqlalchemy as sa
from benchmarks.survey import Survey

_HAS_A_LOCK = sa.text(
    "SELECT 1 FROM pg_locks JOIN pg_stat_activity USING (pid)"
    " WHERE locktype = 'advisory' AND granted AND application_name LIKE :name"
)
_TRIES = 200


class Suspender:
    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self.suspended = self.with_a_lock = 0
        self.slowest_label_s = self.slowest_health_s = 0.0

    def strike(self, name: str, seconds: float) -> None:
        """Try to catch the worker or the watcher holding a lock, and time the site while it stays stopped."""
        survey = self._survey
        survey.wait(lambda: survey.answers() and survey.labels and survey.log(name).read_text())
        try:
            self.with_a_lock += self._catch(name)
            self.suspended += 1
            until = time.monotonic() + seconds
            while time.monotonic() < until:
                self._time_the_site()
        finally:
            survey.signal(name, signal.SIGCONT)

    def _catch(self, name: str) -> bool:
        for _ in range(_TRIES):
            self._survey.signal(name, signal.SIGCONT)
            time.sleep(random.uniform(0, 0.05))
            pid = self._survey.signal(name, signal.SIGSTOP)
            with self._survey.home.db.read() as session:
                if session.scalar(_HAS_A_LOCK, {"name": f"%(process {pid} %"}):
                    return True
        return False

    def _time_the_site(self) -> None:
        start = time.monotonic()
        with suppress(requests.RequestException):
            self._survey.label_again()
        answered = time.monotonic()
        self._survey.answers()
        self.slowest_label_s = max(self.slowest_label_s, answered - start)
        self.slowest_health_s = max(self.slowest_health_s, time.monotonic() - answered)
        time.sleep(0.2)
