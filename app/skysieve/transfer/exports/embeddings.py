"""Exporting the vectors by which look-alikes are found."""

import io

import numpy as np
import sqlalchemy as sa

from skysieve.core.errors import Refused
from skysieve.core.home import Home
from skysieve.ensembles.lookalikes import embeddings_of
from skysieve.ensembles.scoring import standing_of
from skysieve.ensembles.services import current_ensemble
from skysieve.items.models import Dataset, Entry
from skysieve.projects.models import Project

MAX_ITEMS = 200_000


def export_embeddings(home: Home, project: Project, dataset: Dataset) -> bytes:
    """An .npz file of `name`, `item_id` and `embedding`, in the dataset's order."""
    if dataset.size > MAX_ITEMS:
        raise Refused(f"Embeddings are exported for datasets of up to {MAX_ITEMS:,} items.")
    query = sa.select(Entry.name, Entry.item_id).where(Entry.dataset_id == dataset.id).order_by(Entry.id)
    with home.db.read() as session:
        if standing_of(session, dataset, current_ensemble(session, project).id).unscored:
            raise Refused(f"The current version has not scored all of {dataset.name}. Score it first.")
        entries = session.execute(query).all()
    vectors = embeddings_of(home, project, [item_id for _, item_id in entries])
    entries = [entry for entry in entries if entry.item_id in vectors]
    content = io.BytesIO()
    np.savez(
        content,
        name=np.array([name for name, _ in entries], str),
        item_id=np.array([item_id for _, item_id in entries], str),
        embedding=np.array([vectors[item_id] for _, item_id in entries], np.int8),
    )
    return content.getvalue()
