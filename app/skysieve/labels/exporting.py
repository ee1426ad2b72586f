"""Exporting what the team agrees on."""

from collections.abc import Iterator
from functools import cache

import sqlalchemy as sa
from sqlalchemy.orm import aliased

from skysieve.batching import CHUNK
from skysieve.home import Home
from skysieve.items.models import Dataset, Entry
from skysieve.items.services import in_project
from skysieve.labels.models import Consensus
from skysieve.labels.taxonomy import Words
from skysieve.projects.models import Project
from skysieve.spreadsheets import write_table


def export_labels(home: Home, project: Project, dataset: Dataset | None = None) -> Iterator[str]:
    """CSV with a row per labelled item, in order of arrival. One query, so one consistent state."""
    taxonomy = project.taxonomy

    @cache
    def cells(words: Words) -> tuple[str, ...]:
        return tuple(taxonomy.answers(words).get(question, "") for question in taxonomy.questions)

    scope = sa.select(Dataset.id).where(Dataset.id == dataset.id if dataset else in_project(project))
    first, other = aliased(Entry), aliased(Entry)
    # "+ 0" keeps SQLite from choosing a dataset's index over the item's or the name's.
    first_entry = sa.select(sa.func.min(first.id)).where(
        first.item_id == Consensus.item_id, (first.dataset_id + 0).in_(scope)
    )
    name_is_shared = sa.exists().where(
        other.name == Entry.name, other.item_id != Entry.item_id, (other.dataset_id + 0).in_(scope)
    )
    query = (
        # The path stands in for a name that would be ambiguous when the table is imported again.
        sa.select(sa.case((name_is_shared, Entry.path), else_=Entry.name), Consensus.words)
        .join_from(Consensus, Entry, Entry.id == first_entry.correlate(Consensus).scalar_subquery())
        .where(Consensus.project_id == project.id)
        .order_by(Consensus.item_id)
        .execution_options(yield_per=CHUNK)
    )
    with home.db.read() as session:
        rows = ((name, *cells(words)) for name, words in session.connection().execute(query))
        yield from write_table(["name", *taxonomy.questions], rows)
