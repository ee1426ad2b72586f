"""Reading and adding to items' histories. Every label, from any interface, is written by `append`."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from functools import cache
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.core.database import Base, shuffled
from skysieve.core.events import Event
from skysieve.core.lists import among_given
from skysieve.items.editions import editions_of
from skysieve.items.models import Item
from skysieve.labels.counting import Act, Standing, Statement
from skysieve.labels.models import Consensus, Gold, Label, Submission
from skysieve.projects.models import Project
from skysieve.projects.taxonomy import NO_WORDS, Words

# Sent with an author's id, and the ids of the items on which they have acted or taken an act back.
votes_changed = Event[[Session, int, Collection[int]]]()

STATEMENT = (Label.author_id, Label.act, Label.said, Label.reason, Label.ruling)
# Every label runs these, so they are built once.
_ROWS = sa.select(Label.item_id, Label.words, Submission.undone, *STATEMENT).join(Submission)
_ROWS = _ROWS.where(among_given(Label.item_id, "items")).order_by(Label.item_id, Label.id)
_FORGET_CONSENSUS = sa.delete(Consensus).where(among_given(Consensus.item_id, "items"))
_FORGET_GOLD = sa.delete(Gold).where(among_given(Gold.item_id, "items"))


def _adding_to_items(model: type[Base]) -> sa.Insert:
    """An insert of the same row for each of some items, which is several times faster than one for each."""
    of_item = {"item_id": Item.id, "project_id": Item.project_id, "lot": shuffled(Item.id, 0)}
    columns = [column for column in model.__table__.columns if column.name != "id"]
    values = (of_item.get(each.name, sa.bindparam(each.name, type_=each.type)) for each in columns)
    return sa.insert(model).from_select(columns, sa.select(*values).where(among_given(Item.id, "items")))


_ADD_LABELS, _ADD_CONSENSUS, _ADD_GOLD = map(_adding_to_items, (Label, Consensus, Gold))


class History(NamedTuple):
    """One object's past, as one author needs it. Most objects have the same as many others."""

    # The acts that stand, oldest first.
    statements: tuple[Statement, ...]
    # The author's vote, as their newest row has it.
    vote: Words
    has_rows: bool
    was_gold: bool


class Histories:
    """The histories of up to a chunk of items, to which one author can add once."""

    def __init__(self, session: Session, project: Project, author_id: int, item_ids: Collection[int]) -> None:
        self._session, self._project, self._author_id = session, project, author_id
        self._editions = editions_of(session, project, item_ids)
        self._standing = cache(lambda statements: Standing.after(project.taxonomy, statements))
        firsts = [editions[0] for editions in self._editions.values()]
        rows = defaultdict(list)
        for row in session.connection().execute(_ROWS, {"items": firsts}).all():
            rows[row[0]].append(row[1:])
        history_of = cache(self._history_of)
        self._histories = {item_id: history_of(tuple(rows.get(item_id, ()))) for item_id in firsts}

    def _history_of(self, rows: tuple[tuple[Any, ...], ...]) -> History:
        statements, vote, was_gold = [], NO_WORDS, False
        for words, undone, *columns in rows:
            statement = Statement._make(columns)
            if not undone and statement.act != Act.UNDO:
                statements.append(statement)
            vote = words if statement.author_id == self._author_id else vote
            was_gold |= statement.act == Act.GOLD
        return History(tuple(statements), vote, bool(rows), was_gold)

    def standing_of(self, item_id: int, *then: Statement) -> Standing:
        """Now, or after more statements. Items with the same history share it, so it must not be changed."""
        return self._standing(self._histories[self._editions[item_id][0]].statements + then)

    def append(self, submission: Submission, statements: Mapping[int, Statement]) -> set[int]:
        """Add the author's statements, and rewrite what is derived. Return where their vote has changed."""
        alike: defaultdict[tuple[History, Statement], list[int]] = defaultdict(list)
        for first, item_id in {self._editions[item_id][0]: item_id for item_id in statements}.items():
            alike[self._histories[first], statements[item_id]].append(item_id)
        changed = set()
        for (history, statement), item_ids in alike.items():
            if self._write(submission, history, statement, item_ids):
                changed.update(item_ids)
        if statements:
            every = [edition for item_id in statements for edition in self._editions[item_id]]
            votes_changed.send(self._session, self._author_id, every)
        return changed

    def _write(
        self, submission: Submission, history: History, statement: Statement, item_ids: list[int]
    ) -> bool:
        """Add one statement to objects with one history, and return whether it changes the author's vote."""
        run, closure = self._session.connection().execute, self._project.taxonomy.closure
        is_undo = statement.act == Act.UNDO
        standing = self._standing(history.statements if is_undo else (*history.statements, statement))
        vote, consensus = standing.voice_of(self._author_id), standing.consensus()
        firsts = {"items": [self._editions[item_id][0] for item_id in item_ids]}
        later = {"items": [edition for item_id in item_ids for edition in self._editions[item_id][1:]]}
        every = {"items": firsts["items"] + later["items"]}

        after = {"submission_id": submission.id, "words": vote.words, "reason": vote.reason}
        run(_ADD_LABELS, statement._asdict() | after | every)
        if is_undo or consensus != self._standing(history.statements).consensus():
            if history.has_rows:
                run(_FORGET_CONSENSUS, every)
            if consensus:
                run(_ADD_CONSENSUS, consensus | firsts)
            if consensus and later["items"]:
                run(_ADD_CONSENSUS, consensus | later | {"ballot": "[]"})
        if history.was_gold:
            run(_FORGET_GOLD, every)
        if standing.gold:
            run(_ADD_GOLD, every)
        return closure(vote.words) != closure(history.vote)
