"""Exporting a dataset's scores."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy.orm import Session, aliased

from skysieve.core.batching import CHUNK
from skysieve.core.features import modules_named
from skysieve.core.home import Home
from skysieve.core.spreadsheets import write_table
from skysieve.ensembles.models import IMPORTED_SCORES, Ensemble, Score
from skysieve.ensembles.predictions import as_chances, own_classes
from skysieve.ensembles.scoring import PLAUSIBLE
from skysieve.items.models import Dataset, Entry
from skysieve.projects.models import Project

_kept, _version = aliased(Score), aliased(Ensemble)
_HAS_SCORED = sa.exists().where(_kept.ensemble_id == _version.id, _kept.item_id == Entry.item_id)
_LAST_TO_SCORE = sa.select(sa.func.max(_version.id)).where(_HAS_SCORED.correlate_except(_kept))
_HAS_NETWORKS = sa.exists().where(_version.id == Entry.ensemble_id, _version.recipe != IMPORTED_SCORES)
# An item that has lost its pixels cannot be scored again, so it keeps the last score that it had.
# One that a table of imported scores did not list has none.
_SCORED_BY = sa.case(
    (Entry.verdict.is_not(None), Entry.ensemble_id),
    (_HAS_NETWORKS.correlate_except(_version), _LAST_TO_SCORE.correlate_except(_version).scalar_subquery()),
)
LATEST_SCORE = sa.and_(Score.ensemble_id == _SCORED_BY, Score.item_id == Entry.item_id)


class MoreColumns(NamedTuple):
    """What a kind adds to each row of the export."""

    header: Sequence[str]
    # Given the dataset, it returns what makes the cells for a chunk of item ids.
    prepare: Callable[
        [Home, Project, Dataset], Callable[[Session, Sequence[int]], Sequence[Sequence[object]]]
    ]


# By the kind's name. A kind adds its own from its `listeners.py`.
MORE_COLUMNS: dict[str, MoreColumns] = {}


def export_scores(home: Home, project: Project, dataset: Dataset) -> Iterator[str]:
    """CSV with each entry's latest scores and the version that gave them, or empty cells if it has none."""
    query = (
        sa.select(Entry.name, Score.questions, Score.verdict, Ensemble.version, Entry.path, Entry.item_id)
        .select_from(Entry)
        .outerjoin(Score, LATEST_SCORE)
        .outerjoin(Ensemble, Ensemble.id == Score.ensemble_id)
        .where(Entry.dataset_id == dataset.id)
        .order_by(Entry.id)
        .execution_options(yield_per=CHUNK)
    )
    classes, questions = own_classes(project), list(project.taxonomy.questions)

    def cells(chunk: Sequence[Any]) -> Iterator[tuple[object, ...]]:
        stored = [row.questions or {} for row in chunk]
        predicted = classes.spelled(as_chances(classes, stored)) if classes else []
        for place, (name, scores, verdict, *source, _) in enumerate(chunk):
            if classes:
                yield (
                    name,
                    scores and predicted[place],
                    *map(stored[place].get, classes.names),
                    verdict,
                    *source,
                )
            else:
                yield (
                    name,
                    *map(stored[place].get, questions),
                    scores and int(verdict >= PLAUSIBLE),
                    verdict,
                    *source,
                )

    header = [*classes.header, "confidence"] if classes else [*questions, "plausible", "verdict"]
    modules_named("listeners")
    more = MORE_COLUMNS.get(project.kind)
    more_cells = more.prepare(home, project, dataset) if more else lambda _, item_ids: [()] * len(item_ids)
    with home.db.read() as session:
        rows = (
            (*row, *added)
            for chunk in session.connection().execute(query).partitions()
            for row, added in zip(
                cells(chunk), more_cells(session, [each.item_id for each in chunk]), strict=True
            )
        )
        yield from write_table(["name", *header, "version", "path", *(more.header if more else ())], rows)
