from collections.abc import Collection

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.core.batching import chunked
from skysieve.ensembles.scoring import uncount
from skysieve.ensembles.services import queue_scoring
from skysieve.items.entries import entries_ending
from skysieve.items.mending import contents_mended
from skysieve.items.models import Dataset, Entry
from skysieve.projects.models import Project

entries_ending.listen(uncount)


@contents_mended.listen
def score_mended(session: Session, item_ids: Collection[int]) -> None:
    """Scoring passed over these items while they were damaged."""
    dataset_ids: set[int] = set()
    for chunk in chunked(item_ids):
        # "+ 0" keeps SQLite to the index on the item.
        passed_over = sa.update(Entry).where(Entry.item_id.in_(chunk), (Entry.verdict + 0).is_(None))
        waiting = passed_over.values(ensemble_id=None).returning(Entry.dataset_id)
        dataset_ids.update(session.connection().scalars(waiting))
    datasets = sa.select(Project, Dataset).join(Dataset, Dataset.project_id == Project.id)
    for project, dataset in session.execute(datasets.where(Dataset.id.in_(dataset_ids))).all():
        queue_scoring(session, project, dataset)
