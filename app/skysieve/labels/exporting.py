"""Exporting labels. Each export is one query, and so one consistent state."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy.orm import aliased

from skysieve.accounts.models import User
from skysieve.core.batching import CHUNK
from skysieve.core.home import Home
from skysieve.core.spreadsheets import write_table
from skysieve.items.editions import is_edition_of
from skysieve.items.models import Dataset, Entry
from skysieve.items.services import in_project
from skysieve.labels.counting import ANSWERS, Act, Standing, Statement, Vote
from skysieve.labels.history import STATEMENT
from skysieve.labels.models import Consensus, Label, Submission
from skysieve.labels.tables import question_columns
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


def naming(
    project: Project, dataset: Dataset | None, item_id: sa.SQLColumnExpression[int], *, once: bool = True
) -> Naming:
    """With `once`, only one of an object's editions has an entry to join."""
    scope = sa.select(Dataset.id).where(Dataset.id == dataset.id if dataset else in_project(project))
    scope = scope.correlate(None)
    first, other = aliased(Entry), aliased(Entry)
    # "+ 0" keeps SQLite from choosing a dataset's index over the item's or the name's.
    first_entry = sa.select(sa.func.min(first.id)).where(
        is_edition_of(project, first.item_id, item_id), (first.dataset_id + 0).in_(scope)
    )
    is_first = Entry.id == first_entry.correlate_except(first).scalar_subquery()
    is_shared = sa.exists().where(
        other.name == Entry.name,
        ~is_edition_of(project, other.item_id, Entry.item_id),
        (other.dataset_id + 0).in_(scope),
    )
    return Naming(
        is_first & (Entry.item_id + 0 == item_id) if once else is_first, is_shared.correlate_except(other)
    )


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
        yield from write_table(["name", *question_columns(project.taxonomy)], rows)


def export_votes(home: Home, project: Project, dataset: Dataset | None = None) -> Iterator[str]:
    """CSV with each current vote on each item, and each ruling that is not also its author's vote."""
    taxonomy = project.taxonomy
    named, cells = naming(project, dataset, Consensus.item_id), answer_cells(taxonomy)
    query = (
        sa.select(Label.item_id, named.name, User.name, Submission.created_at)
        .add_columns(Label.words, Submission.undone, *STATEMENT)
        .join_from(Consensus, Entry, named.entry)
        .join(Label, Label.item_id == Consensus.item_id)
        .join(User, User.id == Label.author_id)
        .join(Submission, Submission.id == Label.submission_id)
        .where(Consensus.project_id == project.id)
        .order_by(Consensus.item_id, Label.id)
        .execution_options(yield_per=CHUNK)
    )

    @lru_cache(4096)
    def votes_after(history: tuple[tuple[Any, ...], ...]) -> list[tuple[int, tuple[object, ...]]]:
        return [(at, (*cells(v.words), v.reason, int(v.ruling))) for at, v in _dated_votes(taxonomy, history)]

    def rows_of(history: list[Any]) -> Iterator[tuple[object, ...]]:
        for place, vote in votes_after(tuple([row[4:] for row in history])):
            _, name, voter, time = history[place][:4]
            yield name, voter, *vote, f"{time.isoformat(timespec='seconds')}Z"

    with home.db.read() as session:
        histories = groupby(session.connection().execute(query), itemgetter(0))
        rows = (row for _, history in histories for row in rows_of(list(history)))
        ending = ["reason", "ruling", "time"]
        yield from write_table(["name", "voter", *question_columns(taxonomy, ending), *ending], rows)


def _dated_votes(taxonomy: Taxonomy, history: Sequence[tuple[Any, ...]]) -> Iterator[tuple[int, Vote]]:
    """Each vote and ruling, with the place in the history where it was last given or changed."""
    standing: list[Statement] = []
    voted: dict[int, tuple[int, Vote]] = {}
    ruled: dict[int, int] = {}
    for place, (words, undone, *columns) in enumerate(history):
        said = Statement._make(columns)
        vote = Vote(words, said.reason, said.ruling)
        _, earlier = voted.setdefault(said.author_id, (place, vote))
        if said.act in ANSWERS or words != earlier.words or (said.act == Act.UNDO and vote != earlier):
            voted[said.author_id] = place, vote
        if not undone and said.act != Act.UNDO:
            standing.append(said)
            if said.ruling or said.act == Act.GOLD:
                ruled[said.author_id] = place
    ballot = Standing.after(taxonomy, standing).ballot()
    for author_id, (place, own) in voted.items():
        for vote in (vote for voter, vote in ballot if voter == author_id):
            yield ruled[author_id] if vote.ruling and vote.words != own.words else place, vote
