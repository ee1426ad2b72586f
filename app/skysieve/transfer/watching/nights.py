"""Taking arrivals into a dataset per night, and going over past nights again."""

import logging
import math
import os
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from datetime import date
from pathlib import Path

from skysieve.core.batching import chunked
from skysieve.core.database import OUTAGES, is_passing
from skysieve.core.errors import Refused, Rejection
from skysieve.core.home import Home
from skysieve.ensembles.arrivals import ingest_and_score
from skysieve.ensembles.models import Ensemble
from skysieve.ensembles.scoring import score_dataset, scorer_of
from skysieve.ensembles.services import queue_unscored
from skysieve.items.ingest import IngestReport, ingest
from skysieve.items.models import Dataset
from skysieve.items.services import list_datasets
from skysieve.items.sources import Source, read_each
from skysieve.kinds.contract import File, name_of
from skysieve.kinds.registry import kind_of
from skysieve.projects.models import Project
from skysieve.transfer.watching.joining import can_be_opened, location_in, locations_of, sources_for
from skysieve.transfer.watching.replacing import make_way
from skysieve.transfer.watching.tree import Arrival, Tree
from skysieve_ml.contract import Progress

_POLL_S = 0.5
_OUTAGE_PAUSE_S = 3
_FILES_PER_BATCH = 10_000
# Half an image or a compressed archive is refused. Half of one of these may read well, so it is checked
# at every look until it is an hour old.
_READABLE_IN_PART, _SETTLES_S = (".txt", ".tar"), 3600

log = logging.getLogger(__name__)


class Intake:
    """Stores and scores files from under one folder."""

    def __init__(self, home: Home, project: Project, root: Path, dataset: str | None = None) -> None:
        self._home, self._project, self._root, self._dataset = home, project, root.resolve(), dataset
        self._survey = kind_of(project).survey
        self.rejections: list[Rejection] = []
        # Whether items may have been stored and not scored, as a crash between the two also leaves them.
        self._is_behind = True
        self._scoring_trouble = ""

    def watch(self, stop: threading.Event, *, once: bool = False) -> None:
        log.info("Watching %s", self._root)
        tree = None
        while not stop.is_set():
            try:
                tree = tree or Tree(self._home, self._project, self._root)
                self._catch_up()
                for arrivals in chunked(tree.look(at_every_file=once), _FILES_PER_BATCH):
                    self._take_arrivals(tree, arrivals)
                    if stop.is_set():
                        return
                self._catch_up()
            except OUTAGES as error:
                if once:
                    raise
                log.error("Waiting for the database or the disk: %s", error)
                tree, self._is_behind = None, True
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

    def _catch_up(self) -> None:
        """Leave to a worker the items that have no score, which no file will bring again."""
        if self._is_behind and self._can_score():
            with self._home.db.write() as session:
                queue_unscored(session, self._project)
            self._is_behind = False

    def _can_score(self) -> bool:
        """Files are stored all the same while the current ensemble does not load."""
        trouble = ""
        with self._home.db.read() as session:
            self._project = session.get_one(Project, self._project.id)  # it may have gained its first version
            ensemble = session.get(Ensemble, self._project.ensemble_id or 0)
        try:
            if ensemble and not ensemble.holds_only_scores:
                scorer_of(self._home, self._project, ensemble)
        except Exception as error:  # each runtime has errors of its own
            if _is_outage(error):
                raise
            trouble = f"cannot score, so files are only stored: {error}"
            if trouble != self._scoring_trouble:
                log.error("The current ensemble %s", trouble)
                self.rejections.append(Rejection("The current ensemble", trouble))
        self._scoring_trouble = trouble
        return not trouble

    def _take_arrivals(self, tree: Tree, arrivals: Sequence[Arrival]) -> None:
        read_at = time.time()
        troubled = self._take(
            [each.path for each in arrivals], {each.path for each in arrivals if each.changed}
        )
        whole, provisional = [], []
        for arrival in arrivals:
            settles_at = arrival.changed_s + _SETTLES_S
            if arrival.path in troubled:
                provisional.append((arrival, math.inf))
            elif read_at < settles_at and arrival.name.lower().endswith(_READABLE_IN_PART):
                provisional.append((arrival, settles_at))
            else:
                whole.append(arrival)
        tree.record(whole, provisional)

    def _take(self, paths: Sequence[str], changed: Set[str] = frozenset()) -> set[str]:
        """Store and score files, and return those of which something was rejected."""
        batches, new = defaultdict(list), set(paths) - changed
        for source in sources_for(paths, kind_of(self._project)):
            night = self._night_of(source.path)
            dataset = self._dataset or (f"{night:%Y%m%d}" if night else self._root.name)
            # A mask that comes after its frame changes what the frame holds.
            batches[not new.issuperset(locations_of(source)), dataset].append(source)
        troubled: set[str] = set()
        for (has_changed, dataset), members in sorted(batches.items(), key=lambda batch: batch[0][0]):
            for rejection, locations in self._take_into(dataset, members, has_changed):
                log.warning("Left out %r until it changes: %s", rejection.name, rejection.reason)
                self.rejections.append(rejection)
                troubled.update(locations)
        return troubled

    def _take_into(
        self, dataset: str, sources: Sequence[Source], changed: bool
    ) -> list[tuple[Rejection, list[str]]]:
        """Returns what was left out, each with the files that it came from."""
        location_of: dict[str, str] = {}
        try:
            if changed:
                readable = list(filter(can_be_opened, sources))
                make_way(self._home, self._project, dataset, self._read(readable, {}))
            report = self._store(dataset, sources, location_of)
        except Exception as error:
            if _is_outage(error):
                raise
            self._is_behind = True
            locations = [each for source in sources for each in locations_of(source)]
            if isinstance(error, Refused):  # such as a night whose dataset has been deleted
                return [(Rejection(dataset, str(error)), locations)]
            if len(sources) == 1:
                log.exception("%r could not be stored", location := sources[0].location)
                return [(Rejection(location, f"cannot be stored: {error}".splitlines()[0]), locations)]
            # Halving finds the file that is to blame, and lets all the others in.
            halves = sources[: len(sources) // 2], sources[len(sources) // 2 :]
            return [each for half in halves for each in self._take_into(dataset, half, changed)]
        log.info("%s: %d new, %d known", dataset, report.new, report.known)
        for remark in report.notes.remarks:
            log.info("%s", remark)
        return [
            (each, [location_of[each.name]] if each.name in location_of else []) for each in report.rejections
        ]

    def _store(self, dataset: str, sources: Sequence[Source], location_of: dict[str, str]) -> IngestReport:
        if self._can_score():
            return ingest_and_score(self._home, self._project, dataset, self._read(sources, location_of))
        self._is_behind = True
        return ingest(self._home, self._project, dataset, self._read(sources, location_of))

    def _read(self, sources: Sequence[Source], location_of: dict[str, str]) -> Iterator[File | Rejection]:
        root = str(self._root)

        def placed(file: File, source: Source) -> File:
            # A survey's names are unique, and it may leave a file both in a tarball and beside it.
            if not self._night_of(path := name_of(file.path)):
                path = os.path.join(
                    os.path.dirname(source.location).removeprefix(root).lstrip("/"), file.path
                )
            location_of[path] = location_in(source, file.path)
            return File(path, file.content, tuple([placed(each, source) for each in file.companions]))

        for source, files in zip(sources, read_each(sources, kind_of(self._project)), strict=True):
            for file in files:
                if isinstance(file, File):
                    yield placed(file, source)
                else:
                    location_of[file.name] = location_in(source, file.name)
                    yield file


def _is_outage(error: Exception) -> bool:
    """An `OSError` with no number is a decoder's complaint about a file, and not the system's."""
    return is_passing(error) or (isinstance(error, OSError) and error.errno is not None)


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
