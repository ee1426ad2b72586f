"""Scoring items as they are stored, while they are still decoded."""

from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self

import sqlalchemy as sa

from skysieve.core.errors import Rejection
from skysieve.core.home import Home
from skysieve.ensembles.scoring import score_and_store, scorer_of
from skysieve.ensembles.services import current_ensemble
from skysieve.items.checking import Checked
from skysieve.items.ingest import IngestReport, ingest_by_chunk
from skysieve.items.models import Dataset, Entry
from skysieve.kinds.contract import File
from skysieve.projects.models import Project


class ArrivalScorer:
    """Scores one chunk on another thread while the next is stored. Leaving it waits for the last."""

    def __init__(self, home: Home, project: Project) -> None:
        self._home, self._project = home, project
        self._thread = ThreadPoolExecutor(1)
        self._last: Future[None] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        self._thread.shutdown()
        if self._last and not error:
            self._last.result()

    def score(self, stored: Checked) -> None:
        if self._project.ensemble_id and stored.dataset and stored.added:
            if self._last:
                self._last.result()
            self._last = self._thread.submit(self._score, stored.dataset, stored)

    def _score(self, dataset: Dataset, stored: Checked) -> None:
        with self._home.db.read() as session:
            ensemble = current_ensemble(session, self._project)
        if ensemble.holds_only_scores:
            return
        scorer = scorer_of(self._home, self._project, ensemble)
        item_at = {each.path: id_ for each, id_ in zip(stored.added, stored.added_ids, strict=True)}
        query = sa.select(Entry.id, Entry.path).where(Entry.dataset_id == dataset.id, Entry.path.in_(item_at))
        with self._home.db.read() as session:
            entries = {entry_id: item_at[path] for entry_id, path in session.execute(query)}
        items = {item_at[record.path]: record.decoded for record in stored.added}
        score_and_store(self._home, self._project, dataset, ensemble, scorer, entries, items)


def ingest_and_score(
    home: Home, project: Project, dataset_name: str, files: Iterable[File | Rejection]
) -> IngestReport:
    report = IngestReport()
    with ArrivalScorer(home, project) as scorer:
        for stored in ingest_by_chunk(home, project, dataset_name, files, for_scoring=True):
            report.add(stored)
            scorer.score(stored)
    return report
