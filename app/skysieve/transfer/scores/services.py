"""Making a version that holds the scores of someone's own model, and no networks."""

import tempfile
from pathlib import Path
from typing import IO, NamedTuple

import sqlalchemy as sa

from skysieve.accounts.audit.services import audit
from skysieve.core.batching import CHUNK
from skysieve.core.database import insert_rows
from skysieve.core.errors import Refused, Rejection
from skysieve.core.home import Home
from skysieve.core.names import checked_name
from skysieve.ensembles.models import IMPORTED_SCORES, Ensemble, Score
from skysieve.ensembles.scoring import PLAUSIBLE, score_dataset, score_rows
from skysieve.ensembles.services import add_version, with_networks
from skysieve.items.models import Dataset, Entry
from skysieve.items.services import dataset_or_all
from skysieve.projects.models import Project
from skysieve.transfer.imports.named_rows import match_items, read_named_table
from skysieve.transfer.scores.reading import ScoreColumns


class ImportedScores(NamedTuple):
    version: int
    scored: int
    # The other items of the datasets that the table speaks of.
    unscored: int
    rejections: list[Rejection]

    def __str__(self) -> str:
        rest = f" It has no score for the other {self.unscored:,} in their datasets." if self.unscored else ""
        return (
            f"Version {self.version} is current, with scores for {self.scored:,} items.{rest} "
            "Until another version is made current, new items get no score."
        )


def import_scores(
    home: Home, project: Project, file: IO[bytes], model: str, dataset: str | None
) -> ImportedScores:
    model, table = checked_name(model, "model"), read_named_table(file)
    columns = ScoreColumns(project, table.columns)
    with home.db.read() as session:
        matched = match_items(session, project, dataset_or_all(session, project, dataset), table.rows)
        networks = with_networks(session, project)
    numbers, rejections = {}, matched.rejections
    for item_id, row in matched.rows.items():
        try:
            numbers[item_id] = columns.read(row.meta)
        except Refused as error:
            rejections.append(row.rejected(error))
    if not numbers:
        first = f" {rejections[0].name}: {rejections[0].reason}." if rejections else ""
        raise Refused(f"No row of the table gives a score to an item of {project.name}.{first}")

    scores = columns.scores(list(numbers.values()))
    ensemble = Ensemble(
        folder=_store_folder(home, networks, model),
        recipe=IMPORTED_SCORES,
        thresholds=dict.fromkeys(scores.questions, PLAUSIBLE),
        parent_id=networks.id if networks else None,
        settings={"model": model},
        outcome=f"The scores of {model} for {len(numbers):,} items, which were made elsewhere.",
    )
    with home.db.write() as session:
        add_version(session, project, ensemble)
    rows = score_rows(ensemble, list(numbers), scores)
    for start in range(0, len(rows), CHUNK):
        with home.db.write() as session:
            insert_rows(session, Score, rows[start : start + CHUNK])
    # Unlike a promotion, this leaves the datasets that the table does not speak of with the scores they have.
    with home.db.write() as session:
        session.get_one(Project, project.id).ensemble_id = ensemble.id
        audit(session, f"imported the scores of {model} as version {ensemble.version} of {project.name}")
        datasets = [session.get_one(Dataset, dataset_id) for dataset_id in sorted(matched.dataset_ids)]
    for each in datasets:
        score_dataset(home, project, each, lambda *_: None)
    unscored = sa.select(sa.func.count()).where(
        Entry.dataset_id.in_(matched.dataset_ids), Entry.verdict.is_(None)
    )
    with home.db.read() as session:
        return ImportedScores(ensemble.version, len(numbers), session.scalars(unscored).one(), rejections)


def _store_folder(home: Home, networks: Ensemble | None, model: str) -> str:
    """A copy of the networks that were current, from which a retrain starts. Without any, only a note."""
    if networks:
        return home.storage.write_ensemble(home.storage.ensemble_folder(networks.folder))
    with tempfile.TemporaryDirectory(dir=home.path) as folder:
        Path(folder, "model.txt").write_text(model, "utf-8")
        return home.storage.write_ensemble(Path(folder))
