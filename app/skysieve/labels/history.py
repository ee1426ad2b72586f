"""Reading and adding to items' histories. Every label, from any interface, is written by `append`."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from functools import cache
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.core.database import insert_rows
from skysieve.core.events import Event
from skysieve.items.editions import editions_of
from skysieve.labels.counting import Act, Standing, Statement
from skysieve.labels.models import Consensus, Gold, Label, Submission
from skysieve.projects.models import Project
from skysieve.projects.taxonomy import NO_WORDS, Words

# Sent with an author's id, and the ids of the items on which they have acted or taken an act back.
votes_changed = Event[[Session, int, Collection[int]]]()

STATEMENT = (Label.author_id, Label.act, Label.said, Label.reason, Label.ruling)
# Every label runs these, so they are built once.
_ITEMS: sa.BindParameter[list[int]] = sa.bindparam("items", expanding=True)
_ROWS = sa.select(Label.item_id, Label.words, Submission.undone, *STATEMENT).join(Submission)
_ROWS = _ROWS.where(Label.item_id.in_(_ITEMS)).order_by(Label.item_id, Label.id)
_FORGET_CONSENSUS = sa.delete(Consensus).where(Consensus.item_id.in_(_ITEMS))


class History(NamedTuple):
    """One object's past, as one author needs it. Most objects have the same as many others."""

    # The acts that stand, oldest first.
    statements: tuple[Statement, ...] = ()
    # The author's vote, as their newest row has it.
    vote: Words = NO_WORDS
    has_rows: bool = False
    was_gold: bool = False


class Histories:
    """The histories of up to a chunk of items, to which one author can add once."""

    def __init__(self, session: Session, project: Project, author_id: int, item_ids: Collection[int]) -> None:
        self._session, self._project, self._author_id = session, project, author_id
        self._editions = editions_of(session, project, item_ids)
        self._standing = cache(lambda statements: Standing.after(project.taxonomy, statements))
        self._histories: defaultdict[int, History] = defaultdict(History)
        firsts = [editions[0] for editions in self._editions.values()]
        for item_id, words, undone, *columns in session.connection().execute(_ROWS, {"items": firsts}):
            old, statement = self._histories[item_id], Statement._make(columns)
            self._histories[item_id] = History(
                old.statements if undone or statement.act == Act.UNDO else (*old.statements, statement),
                words if statement.author_id == author_id else old.vote,
                True,
                old.was_gold or statement.act == Act.GOLD,
            )

    def standing_of(self, item_id: int) -> Standing:
        """The same object is returned for items with the same history, and must not be changed."""
        return self._standing(self._histories[self._editions[item_id][0]].statements)

    def append(self, submission: Submission, statements: Mapping[int, Statement]) -> set[int]:
        """Add the author's statements, and rewrite what is derived. Return where their vote has changed."""
        closure, source = self._project.taxonomy.closure, {"submission_id": submission.id}

        @cache
        def outcome(history: History, statement: Statement) -> _Outcome:
            added = () if statement.act == Act.UNDO else (statement,)
            standing = self._standing((*history.statements, *added))
            vote, consensus = standing.voice_of(self._author_id), standing.consensus()
            label = source | statement._asdict() | {"words": vote.words, "reason": vote.reason}
            consensus = consensus and consensus | {"project_id": self._project.id}
            return _Outcome(
                label, consensus, bool(standing.gold), closure(vote.words) != closure(history.vote)
            )

        labels, consensus, gold, changed = [], [], [], set()
        stale: list[int] = []
        stale_gold: list[int] = []
        for first, item_id in {self._editions[item_id][0]: item_id for item_id in statements}.items():
            history, editions = self._histories[first], self._editions[item_id]
            result = outcome(history, statements[item_id])
            for edition in editions:
                labels.append({"item_id": edition, **result.label})
                if result.consensus:
                    ballot = {} if edition == first else {"ballot": "[]"}
                    consensus.append({"item_id": edition, **result.consensus, **ballot})
                if result.is_gold:
                    gold.append({"item_id": edition, "project_id": self._project.id})
            stale += editions if history.has_rows else ()
            stale_gold += editions if history.was_gold else ()
            if result.changes_vote:
                changed.add(item_id)
        if stale:
            self._session.connection().execute(_FORGET_CONSENSUS, {"items": stale})
        if stale_gold:
            self._session.connection().execute(sa.delete(Gold).where(Gold.item_id.in_(stale_gold)))
        for model, rows in ((Label, labels), (Consensus, consensus), (Gold, gold)):
            insert_rows(self._session, model, rows)
        if labels:
            votes_changed.send(self._session, self._author_id, [label["item_id"] for label in labels])
        return changed


class _Outcome(NamedTuple):
    label: dict[str, Any]
    consensus: dict[str, Any] | None
    is_gold: bool
    changes_vote: bool
