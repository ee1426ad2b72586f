"""Taking arrivals into a dataset per night, and going over past nights again."""

import logging
import math
import os
import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from pathlib import Path

import sqlalchemy as sa

from skysieve.core.batching import chunked
from skysieve.core.database import OUTAGES
from skysieve.core.errors import Refused, Rejection
from skysieve.core.home import Home
from skysieve.ensembles.arrivals import ingest_and_score
from skysieve.ensembles.scoring import score_dataset
from skysieve.ensembles.services import queue_scoring
from skysieve.items.ingest import IngestReport
from skysieve.items.models import Dataset, Entry
from skysieve.items.services import in_project, list_datasets
from skysieve.items.sources import read_paths
from skysieve.kinds.contract import File, name_of
from skysieve.kinds.registry import kind_of
from skysieve.projects.models import Project
from skysieve.transfer.watching.tree import Arrival, Tree
from skysieve_ml.contract import Progress

_POLL_S = 0.5
_OUTAGE_PAUSE_S = 3
_FILES_PER_BATCH = 10_000
# Half an image or a compressed archive is refused. Half of one of these may read well, so it is read
# whenever it changes, and for the last time when it is an hour old.
_READABLE_IN_PART, _SETTLES_S = (".txt", ".tar"), 3600

log = logging.getLogger(__name__)


class Intake:
    """Stores and scores files from under one folder."""

    def __init__(self, home: Home, project: Project, root: Path, dataset: str | None = None) -> None:
        self._home, self._project, self._root, self._dataset = home, project, root.resolve(), dataset
        self._survey = kind_of(project).survey
        self.rejections: list[Rejection] = []

    def watch(self, stop: threading.Event, *, once: bool = False) -> None:
        log.info("Watching %s", self._root)
        tree = None
        while not stop.is_set():
            try:
                tree = tree or self._resume()
                for arrivals in chunked(tree.look(), _FILES_PER_BATCH):
                    self._take_arrivals(tree, arrivals)
                    if stop.is_set():
                        return
            except OUTAGES as error:
                if once:
                    raise
                log.error("Waiting for the database or the disk: %s", error)
                tree = None
                stop.wait(_OUTAGE_PAUSE_S)
            if once:
                return
            self.rejections.clear()
            stop.wait(_POLL_S)

    def reprocess(self, first: date, last: date) -> None:
        """Read every file of these nights, whether or not it has been read before."""
        paths = (
            os.path.join(folder, name)
            for folder, _, names in os.walk(self._root)
            for name in sorted(names)
            if (night := self._night_of(name)) and first <= night <= last and not name.startswith(".")
        )
        for chunk in chunked(paths, _FILES_PER_BATCH):
            self._take(chunk)

    def _night_of(self, name: str) -> date | None:
        return self._survey.night_of(name) if self._survey else None

    def _resume(self) -> Tree:
        """A crash between storing and scoring leaves items that no file will bring again."""
        unscored = sa.exists().where(Entry.dataset_id == Dataset.id, Entry.ensemble_id.is_(None))
        with self._home.db.write() as session:
            for dataset in session.scalars(
                sa.select(Dataset).where(in_project(self._project), unscored)
            ).all():
                queue_scoring(session, self._project, dataset)
        return Tree(self._home, self._project, self._root)

    def _take_arrivals(self, tree: Tree, arrivals: Sequence[Arrival]) -> None:
        read_at = time.time()
        troubled = self._take([arrival.path for arrival in arrivals])
        whole, provisional = [], []
        for arrival in arrivals:
            settles_at = arrival.modified_s + _SETTLES_S
            if arrival.path in troubled:
                provisional.append((arrival, math.inf))
            elif read_at < settles_at and arrival.name.lower().endswith(_READABLE_IN_PART):
                provisional.append((arrival, settles_at))
            else:
                whole.append(arrival)
        tree.record(whole, provisional)

    def _take(self, paths: Sequence[str]) -> set[str]:
        """Store and score files, and return those of which something was rejected."""
        by_dataset = defaultdict(list)
        for path in paths:
            night = self._night_of(os.path.basename(path))
            by_dataset[self._dataset or (f"{night:%Y%m%d}" if night else self._root.name)].append(path)
        troubled = set()
        for dataset, members in by_dataset.items():
            source_of: dict[str, str] = {}
            try:
                report = ingest_and_score(self._home, self._project, dataset, self._read(members, source_of))
            except Refused as error:  # such as a night whose dataset has been deleted
                report = IngestReport(rejections=[Rejection(dataset, str(error))])
                troubled.update(members)
            for rejection in report.rejections:
                log.warning("Left out %r until it changes: %s", rejection.name, rejection.reason)
                troubled.update([source_of[rejection.name]] if rejection.name in source_of else [])
            for remark in report.notes.remarks:
                log.info("%s", remark)
            self.rejections += report.rejections
            log.info("%s: %d new, %d known", dataset, report.new, report.known)
        return troubled

    def _read(self, paths: Iterable[str], source_of: dict[str, str]) -> Iterator[File | Rejection]:
        kind = kind_of(self._project)
        for path in paths:
            folder = os.path.dirname(path).removeprefix(str(self._root)).lstrip("/")
            for file in read_paths([Path(path)], kind):
                if isinstance(file, File):
                    # A survey's names are unique, and it may leave a file both in a tarball and beside it.
                    name = name_of(file.path)
                    given = name if self._night_of(name) else os.path.join(folder, file.path)
                    file = file._replace(path=given)
                source_of[file.path if isinstance(file, File) else file.name] = path
                yield file


def rescore_nights(
    home: Home, project: Project, first: date, last: date, progress: Progress
) -> list[Dataset]:
    """Bring the datasets that are named after these nights up to the current ensemble."""
    with home.db.read() as session:
        nights = [
            dataset
            for dataset in sorted(list_datasets(session, project), key=lambda dataset: dataset.name)
            if len(dataset.name) == 8
            and dataset.name.isdigit()
            and f"{first:%Y%m%d}" <= dataset.name <= f"{last:%Y%m%d}"
        ]
    for dataset in nights:
        score_dataset(home, project, dataset, progress)
    return nights
