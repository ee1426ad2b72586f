"""Scoring with a project's current ensemble, and storing the scores."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray
from sqlalchemy.orm import Session

from skysieve.core.batching import CHUNK, one_ahead
from skysieve.core.bulk import append_row, copy_rows, write_in_bulk
from skysieve.core.database import update_rows
from skysieve.core.events import Event
from skysieve.core.features import modules_named
from skysieve.core.home import Home
from skysieve.core.lists import among
from skysieve.core.storage import Location
from skysieve.ensembles.feed.services import announce
from skysieve.ensembles.models import Embeddings, Ensemble, Score, ScoringCounts
from skysieve.ensembles.services import current_ensemble, require_networks
from skysieve.items.damage import damage_note, read_contents
from skysieve.items.models import LOCATION, Dataset, Entry, Item
from skysieve.jobs.models import Job
from skysieve.jobs.registry import Done, Part
from skysieve.kinds.contract import Kind
from skysieve.kinds.registry import kind_of
from skysieve.projects.models import Project
from skysieve_ml.contract import Progress, Scorer, Scores

PLAUSIBLE = 0.5
_MAX_PARTS = 200

# Sent with the ids of the items whose entries in a dataset have just been given their verdicts.
entries_scored = Event[[Session, Project, Dataset, Collection[int]]]()
# Slow work that follows the scoring of a whole dataset, in no transaction. A `listeners.py` adds its own.
AFTER_SCORING: list[Callable[[Home, Project, Dataset, Progress], None]] = []

# A list of datasets asks these of each, so they are built once.
_ITS_ENTRIES = sa.select(Entry.id).where(Entry.dataset_id == sa.bindparam("dataset"))
_ENSEMBLE = sa.bindparam("ensemble", type_=sa.BigInteger)
# Entries without the ensemble's score, as three index ranges: "not equal" would scan the night.
_RANGES = Entry.ensemble_id.is_(None), Entry.ensemble_id < _ENSEMBLE, Entry.ensemble_id > _ENSEMBLE
_UNSCORED = sa.union_all(*map(_ITS_ENTRIES.where, _RANGES))
_STANDING = sa.select(
    *(
        sa.select(sa.func.count()).select_from(entries.subquery()).scalar_subquery()
        for entries in (_UNSCORED, _ITS_ENTRIES.where(Entry.verdict >= PLAUSIBLE))
    )
)


class Standing(NamedTuple):
    """How a dataset stands with the current ensemble."""

    unscored: int
    plausible: int


class _Result(NamedTuple):
    verdict: float
    screened: bool


def score_dataset(
    home: Home, project: Project, dataset: Dataset, progress: Progress, span: Sequence[int] | None = None
) -> Ensemble:
    """Bring a dataset, or a span of its entry ids, up to the current ensemble, even one that changes."""
    while True:
        with home.db.read() as session:
            ensemble = current_ensemble(session, project)
        scorer = None if ensemble.holds_only_scores else scorer_of(home, project, ensemble)
        pending = _pending(home, dataset, ensemble.id, span)
        if not len(pending):
            modules_named("listeners")
            for finish in () if span else AFTER_SCORING:
                finish(home, project, dataset, progress)
            return ensemble
        starts = range(0, len(pending), CHUNK)
        chunks = (_load(home, project, ensemble, pending[start : start + CHUNK].tolist()) for start in starts)
        for start, (entries, items) in zip(starts, one_ahead(chunks), strict=True):
            progress(start / len(pending), f"Scoring {dataset.name} with version {ensemble.version}")
            score_and_store(home, project, dataset, ensemble, scorer, entries, items)


def score_task(home: Home, project: Project, job: Job, progress: Progress) -> Done:
    with home.db.read() as session:
        dataset = session.get_one(Dataset, job.arguments["dataset_id"])
    ensemble = score_dataset(home, project, dataset, progress)
    damage = damage_note(home, project, [dataset.name])
    result = {"dataset": dataset.name, "version": ensemble.version}
    return Done(f"Scored {dataset.name} with version {ensemble.version}.{damage}", result)


def plan_parts(home: Home, project: Project, job: Job) -> list[Part]:
    with home.db.read() as session:
        dataset = session.get_one(Dataset, job.arguments["dataset_id"])
    pending = _pending(home, dataset, project.ensemble_id or 0)
    if len(pending) <= 2 * CHUNK:
        return []
    spans = np.array_split(pending, min(_MAX_PARTS, math.ceil(len(pending) / CHUNK)))
    return [{"dataset_id": dataset.id, "span": span[[0, -1]].tolist()} for span in spans]


def score_part(home: Home, project: Project, part: Part, progress: Progress) -> None:
    with home.db.read() as session:
        dataset = session.get_one(Dataset, part["dataset_id"])
    score_dataset(home, project, dataset, progress, part["span"])


def standing_of(session: Session, dataset: Dataset, ensemble_id: int | None) -> Standing:
    if not ensemble_id:
        return Standing(0, 0)
    which = {"dataset": dataset.id, "ensemble": ensemble_id}
    return Standing(*session.connection().execute(_STANDING, which).one())


def _pending(
    home: Home, dataset: Dataset, ensemble_id: int, span: Sequence[int] | None = None
) -> NDArray[np.int64]:
    query: sa.Executable = _UNSCORED.params(dataset=dataset.id, ensemble=ensemble_id)
    if span:  # "+ 0" has the database start from the span, and not from the whole dataset
        is_due = Entry.dataset_id + 0 == dataset.id, Entry.ensemble_id.is_distinct_from(ensemble_id)
        query = sa.select(Entry.id).where(Entry.id.between(span[0], span[1]), *is_due)
    with home.db.read() as session:
        ids = session.connection().scalars(query)
        return np.sort(np.fromiter(ids, np.int64))


def current_scorer(home: Home, project: Project) -> tuple[Ensemble, Scorer]:
    with home.db.read() as session:
        ensemble = current_ensemble(session, project)
    return ensemble, scorer_of(home, project, ensemble)


def scorer_of(home: Home, project: Project, ensemble: Ensemble) -> Scorer:
    return _scorer(kind_of(project), home.storage.ensemble_folder(require_networks(ensemble).folder))


@lru_cache(maxsize=2)
def _scorer(kind: Kind, folder: Path) -> Scorer:
    return kind.load(folder)


def _load(
    home: Home, project: Project, ensemble: Ensemble, entry_ids: list[int]
) -> tuple[dict[int, int], dict[int, Any]]:
    """Each entry's item, and the decoded items that this ensemble has not scored in any dataset."""
    query = sa.select(Entry.id, Item.id, *LOCATION).join(Item)
    with home.db.read() as session:
        rows = session.execute(query.where(Entry.id.in_(entry_ids))).all()
        entries = {entry_id: item_id for entry_id, item_id, *_ in rows}
        scored = _results(session, ensemble, entries.values())
    if ensemble.holds_only_scores:
        return entries, {}
    wanted = {id_: Location(pack, *place) for _, id_, pack, *place in rows if pack and id_ not in scored}
    decode = kind_of(project).decode
    return entries, {id_: decode(content) for id_, content in read_contents(home, wanted).items()}


def score_and_store(
    home: Home,
    project: Project,
    dataset: Dataset,
    ensemble: Ensemble,
    scorer: Scorer | None,
    entries: Mapping[int, int],
    items: Mapping[int, Any],
) -> None:
    scores = scorer.score(list(items.values())) if scorer else None
    rows = score_rows(ensemble, items, scores) if scores else []

    def store(session: Session) -> None:
        # Another process may have done some of these meanwhile, and the counts must count each once.
        # An entry that has been given another edition meanwhile waits for that one's score.
        found = sa.select(Entry.id, Entry.item_id, Entry.ensemble_id).where(among(Entry.id, entries))
        locked = session.connection().execute(found.order_by(Entry.id).with_for_update(key_share=True))
        due = {id_: item for id_, item, by in locked if by != ensemble.id and item == entries[id_]}
        results = _results(session, ensemble, entries.values())
        fresh = [place for place, item_id in enumerate(items) if item_id not in results]
        copy_rows(session, Score, [rows[place] for place in fresh])
        results = {row["item_id"]: _Result(row["verdict"], len(row["members"]) > 1) for row in rows} | results
        plausible = {id_: result.verdict for id_, result in results.items() if result.verdict >= PLAUSIBLE}
        # An item whose pixels have been dropped or damaged is left with no verdict.
        verdicts = {id_: results[item].verdict if item in results else None for id_, item in due.items()}
        update_rows(
            session, Entry, {id_: {"ensemble_id": ensemble.id, "verdict": v} for id_, v in verdicts.items()}
        )
        # The funnel still counts it, by the last score that it had.
        results |= _last_results(session, project, set(due.values()) - results.keys())
        _add_to_counts(
            session, dataset, ensemble, [results[item] for item in due.values() if item in results]
        )
        announce(session, project, ensemble, plausible)
        if scores and fresh:
            item_ids = np.array(list(items), "<i8")[fresh].tobytes()
            row = {
                "ensemble_id": ensemble.id,
                "item_ids": item_ids,
                "vectors": scores.embedding[fresh].tobytes(),
            }
            append_row(session, Embeddings, row)
        entries_scored.send(session, project, dataset, due.values())

    write_in_bulk(home.db, store)


def score_rows(ensemble: Ensemble, item_ids: Iterable[int], scores: Scores) -> list[dict[str, Any]]:
    members = _by_item(scores.members) if scores.members else [{}] * len(scores.verdict)
    return [
        {"ensemble_id": ensemble.id, "item_id": id_, "verdict": verdict, "questions": answers, "members": ran}
        for id_, verdict, answers, ran in zip(
            item_ids, scores.verdict.tolist(), _by_item(scores.questions), members, strict=True
        )
    ]


def uncount(session: Session, dataset: Dataset, entry_ids: Collection[int]) -> None:
    """Take entries that are about to end out of their dataset's counts."""
    if not (counts := session.get(ScoringCounts, dataset.id)):
        return
    counted = sa.select(Entry.item_id).where(Entry.id.in_(entry_ids), Entry.ensemble_id == counts.ensemble_id)
    item_ids, ensemble = session.scalars(counted).all(), session.get_one(Ensemble, counts.ensemble_id)
    results = _results(session, ensemble, item_ids)
    results |= _last_results(
        session, session.get_one(Project, dataset.project_id), set(item_ids) - results.keys()
    )
    _add_to_counts(session, dataset, ensemble, [results[id_] for id_ in item_ids if id_ in results], sign=-1)


def _add_to_counts(
    session: Session, dataset: Dataset, ensemble: Ensemble, results: Sequence[_Result], sign: int = 1
) -> None:
    counts = session.get(ScoringCounts, dataset.id, with_for_update=True)
    if not counts or counts.ensemble_id != ensemble.id:
        zero = ScoringCounts(
            dataset_id=dataset.id, ensemble_id=ensemble.id, scored=0, screened=0, margin_sum=0
        )
        counts = session.merge(zero)
    verdicts = np.clip([result.verdict for result in results], 6e-6, 1 - 6e-6)
    counts.scored += sign * len(results)
    counts.screened += sign * sum(result.screened for result in results)
    counts.margin_sum += sign * float(np.log(verdicts / (1 - verdicts)).sum())


def _results(session: Session, ensemble: Ensemble, item_ids: Iterable[int]) -> dict[int, _Result]:
    query = sa.select(Score.item_id, Score.verdict, Score.members).where(Score.ensemble_id == ensemble.id)
    rows = session.execute(query.where(among(Score.item_id, list(item_ids))))
    return {item_id: _Result(verdict, len(members) > 1) for item_id, verdict, members in rows}


def _last_results(session: Session, project: Project, item_ids: Collection[int]) -> dict[int, _Result]:
    """By the newest version that has scored each item."""
    ensembles = sa.select(Ensemble).where(Ensemble.project_id == project.id).order_by(Ensemble.id)
    results: dict[int, _Result] = {}
    for ensemble in session.scalars(ensembles).all() if item_ids else ():
        results |= _results(session, ensemble, item_ids)
    return results


def _by_item(columns: Mapping[str, NDArray[np.float32]]) -> Iterator[dict[str, float]]:
    for values in zip(*(column.astype(float).round(7).tolist() for column in columns.values()), strict=True):
        yield {name: value for name, value in zip(columns, values, strict=True) if not math.isnan(value)}
