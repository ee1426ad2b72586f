"""Exporting what a project's ensemble predicts for the items that nobody has labelled."""

from collections.abc import Iterator

import sqlalchemy as sa

from skysieve.core.batching import CHUNK
from skysieve.core.home import Home
from skysieve.core.spreadsheets import write_table
from skysieve.ensembles.models import Ensemble, Score
from skysieve.ensembles.predictions import as_chances, require_classes
from skysieve.items.models import Dataset, Entry
from skysieve.items.services import in_project
from skysieve.labels.models import Consensus
from skysieve.projects.models import Project
from skysieve.transfer.exports.scores import LATEST_SCORE


def export_predictions(home: Home, project: Project, dataset: Dataset | None) -> Iterator[str]:
    """CSV in which no column is one that a table of labels is read from, so it cannot be imported as one."""
    classes = require_classes(project)
    accuracy = Ensemble.report[("details", "accuracy", "value")].as_float()
    query = (
        sa.select(
            Entry.name, Score.questions, Score.verdict, accuracy, Ensemble.version, Dataset.name, Entry.path
        )
        .select_from(Entry)
        .join(Dataset)
        .outerjoin(Score, LATEST_SCORE)
        .outerjoin(Ensemble, Ensemble.id == Score.ensemble_id)
        .where(Dataset.id == dataset.id if dataset else in_project(project))
        .where(~sa.exists().where(Consensus.item_id == Entry.item_id))
        .order_by(Entry.id)
        .execution_options(yield_per=CHUNK)
    )

    def rows() -> Iterator[tuple[object, ...]]:
        with home.db.read() as session:
            current = session.scalar(sa.select(Ensemble.version).where(Ensemble.id == project.ensemble_id))
            for chunk in session.connection().execute(query).partitions():
                predicted = classes.spelled(as_chances(classes, [row.questions or {} for row in chunk]))
                for row, words in zip(chunk, predicted, strict=True):
                    name, scores, confidence, estimate, *where = row
                    source = "prediction" if row.version == current else "prediction by another version"
                    said = (words, source, round(confidence, 4)) if scores else ("", "not scored", None)
                    chances = map((scores or {}).get, classes.names)
                    yield name, *said, estimate and round(estimate, 3), *chances, *where

    header = ["name", "predicted", "source", "confidence", "estimated_accuracy"]
    return write_table([*header, *classes.header[1:], "version", "dataset", "path"], rows())
