"""Exporting labels. Each export is one query, and so one consistent state."""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy.orm import aliased

from skysieve.accounts.models import User
from skysieve.core.batching import CHUNK
from skysieve.core.home import Home
from skysieve.core.spreadsheets import write_table
from skysieve.items.models import Dataset, Entry
from skysieve.items.services import in_project
from skysieve.labels.models import Consensus, Label, Submission
from skysieve.projects.models import Project
from skysieve.projects.taxonomy import Taxonomy, Words


class Naming(NamedTuple):
    """How an export names an item: by its first entry in the dataset or project."""

    # The condition on which to join that entry.
    entry: sa.ColumnElement[bool]
    # Another item there has the same name.
    is_shared: sa.ColumnElement[bool]

    @property
    def name(self) -> sa.ColumnElement[str]:
        """The path stands in for a name that would be ambiguous when the table is imported again."""
        return sa.case((self.is_shared, Entry.path), else_=Entry.name)


def naming(project: Project, dataset: Dataset | None, item_id: sa.SQLColumnExpression[int]) -> Naming:
    scope = sa.select(Dataset.id).where(Dataset.id == dataset.id if dataset else in_project(project))
    scope = scope.correlate(None)
    first, other = aliased(Entry), aliased(Entry)
    # "+ 0" keeps SQLite from choosing a dataset's index over the item's or the name's.
    first_entry = sa.select(sa.func.min(first.id)).where(
        first.item_id == item_id, (first.dataset_id + 0).in_(scope)
    )
    is_shared = sa.exists().where(
        other.name == Entry.name, other.item_id != Entry.item_id, (other.dataset_id + 0).in_(scope)
    )
    return Naming(Entry.id == first_entry.correlate_except(first).scalar_subquery(), is_shared)


def answer_cells(taxonomy: Taxonomy) -> Callable[[Words], tuple[str, ...]]:
    """A function from a label to its cell in each question's column."""
    return cache(lambda words: tuple(taxonomy.answers(words).get(each, "") for each in taxonomy.questions))


def export_labels(home: Home, project: Project, dataset: Dataset | None = None) -> Iterator[str]:
    """CSV with the agreed label of each labelled item, in order of arrival."""
    named, cells = naming(project, dataset, Consensus.item_id), answer_cells(project.taxonomy)
    query = (
        sa.select(named.name, Consensus.words)
        .join_from(Consensus, Entry, named.entry)
        .where(Consensus.project_id == project.id)
        .order_by(Consensus.item_id)
        .execution_options(yield_per=CHUNK)
    )
    with home.db.read() as session:
        rows = ((name, *cells(words)) for name, words in session.connection().execute(query))
        yield from write_table(["name", *project.taxonomy.questions], rows)


def export_votes(home: Home, project: Project, dataset: Dataset | None = None) -> Iterator[str]:
    """CSV with each person's current vote on each item."""
    named, cells = naming(project, dataset, Consensus.item_id), answer_cells(project.taxonomy)
    vote = (Label.words, Label.reason, Label.ruling, Submission.created_at)
    query = (
        sa.select(Label.item_id, named.name, User.name, *vote)
        .join_from(Consensus, Entry, named.entry)
        .join(Label, Label.item_id == Consensus.item_id)
        .join(User, User.id == Label.author_id)
        .join(Submission, Submission.id == Label.submission_id)
        .where(Consensus.project_id == project.id)
        .order_by(Consensus.item_id, Label.id)
        .execution_options(yield_per=CHUNK)
    )
    with home.db.read() as session:
        rows = (
            (name, voter, *cells(words), reason, int(ruling), f"{time.isoformat(timespec='seconds')}Z")
            for _, history in groupby(session.connection().execute(query), itemgetter(0))
            for _, name, voter, words, reason, ruling, time in {row[2]: row for row in history}.values()
            if words
        )
        header = ["name", "voter", *project.taxonomy.questions, "reason", "ruling", "time"]
        yield from write_table(header, rows)
