"""Exporting a dataset's scores."""

from collections.abc import Iterator

import sqlalchemy as sa

from skysieve.core.batching import CHUNK
from skysieve.core.home import Home
from skysieve.core.spreadsheets import write_table
from skysieve.ensembles.models import Ensemble, Score
from skysieve.ensembles.scoring import PLAUSIBLE
from skysieve.items.models import Dataset, Entry
from skysieve.projects.models import Project

LATEST_SCORE = sa.and_(Score.ensemble_id == Entry.ensemble_id, Score.item_id == Entry.item_id)


def export_scores(home: Home, project: Project, dataset: Dataset) -> Iterator[str]:
    """CSV with each entry's latest scores and the version that gave them, or empty cells if it has none."""
    questions = list(project.taxonomy.questions)
    query = (
        sa.select(Entry.name, Score.questions, Score.verdict, Ensemble.version, Entry.path)
        .select_from(Entry)
        .outerjoin(Score, LATEST_SCORE)
        .outerjoin(Ensemble, Ensemble.id == Entry.ensemble_id)
        .where(Entry.dataset_id == dataset.id)
        .order_by(Entry.id)
        .execution_options(yield_per=CHUNK)
    )
    with home.db.read() as session:
        rows = (
            (
                name,
                *map((scores or {}).get, questions),
                scores and int(verdict >= PLAUSIBLE),
                verdict,
                *source,
            )
            for name, scores, verdict, *source in session.connection().execute(query)
        )
        yield from write_table(["name", *questions, "plausible", "verdict", "version", "path"], rows)
