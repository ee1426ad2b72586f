"""Recording votes. Every label, from any interface, is written by `_append`."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import orjson
import sqlalchemy as sa
from sqlalchemy.orm import Session, aliased

from skysieve.accounts.models import User
from skysieve.core.batching import chunked
from skysieve.core.database import insert_rows
from skysieve.core.errors import NotFound
from skysieve.core.events import Event
from skysieve.core.home import Home
from skysieve.items.models import Dataset, Entry, Item
from skysieve.labels.models import Consensus, Label, Submission
from skysieve.projects.models import Project
from skysieve.projects.taxonomy import NO_WORDS, Taxonomy, Words


class Vote(NamedTuple):
    words: Words = NO_WORDS
    reason: str | None = None
    ruling: bool = False


NO_VOTE = Vote()
# Sent with an author's id, and the ids of the items on which they have voted or taken a vote back.
votes_changed = Event[[Session, int, Collection[int]]]()

# Item -> author -> their current words.
Votes = dict[int, dict[int, Words]]
# Item -> author -> their current vote, with the newest last.
Ballots = dict[int, dict[int, Vote]]


def submit(
    session: Session,
    project: Project,
    author: User,
    key: str,
    answers: Mapping[int, Collection[str]],
    *,
    reason: str | None = None,
    ruling: bool = False,
) -> None:
    """Store a scanner's words for some items. A submission whose key has been seen changes nothing."""
    if find_submission(session, author, key):
        return
    taxonomy = project.taxonomy
    checked = {item_id: taxonomy.check(words) for item_id, words in answers.items()}
    for words in set(checked.values()):
        taxonomy.check_reason(words, reason)
    owners = session.execute(sa.select(Item.id, Item.project_id).where(Item.id.in_(checked)))
    if missing := checked.keys() - {item_id for item_id, owner in owners if owner == project.id}:
        raise NotFound(f"{project.name} has no item {min(missing)}.")
    submission = open_submission(session, project, author, key, "ruling" if ruling else "scanner")
    record(session, project, submission, checked, reason)


def undo(session: Session, project: Project, author: User, key: str) -> None:
    """Put back what the author said before a submission, except where they have since said otherwise."""
    undone = find_submission(session, author, key)
    if not undone or undone.project_id != project.id:
        raise NotFound("There is no such submission to undo.")
    for chunk in chunked(_items_of(session, undone)):
        _restore(session, project, undone, chunk)


def withdraw(home: Home, project: Project, submission: Submission) -> int:
    """Undo a submission of any size in short transactions, and return how many votes that changed.

    If it is interrupted, calling it again finishes the work.
    """
    with home.db.read() as session:
        item_ids = _items_of(session, submission)
    changed = 0
    for chunk in list(chunked(item_ids)) or [[]]:
        with home.db.write() as session:
            changed += _restore(session, project, session.get_one(Submission, submission.id), chunk)
    return changed


def find_submission(session: Session, author: User, key: str) -> Submission | None:
    return session.scalar(
        sa.select(Submission).where(Submission.author_id == author.id, Submission.key == key)
    )


def open_submission(session: Session, project: Project, author: User, key: str, origin: str) -> Submission:
    submission = Submission(project_id=project.id, author_id=author.id, key=key, origin=origin, undone=False)
    session.add(submission)
    session.flush()
    return submission


def record(
    session: Session,
    project: Project,
    submission: Submission,
    answers: Mapping[int, Words],
    reason: str | None = None,
    replace: bool = False,
) -> int:
    """Fold checked words into the author's votes, and return how many votes that changed.

    With `replace`, the words, which may be none, become the whole vote.
    """
    taxonomy, author_id, ruling = project.taxonomy, submission.author_id, submission.origin == "ruling"

    @cache
    def revised(old: Vote, words: Words) -> Vote | None:
        new = words if replace else taxonomy.revise(old.words, words)
        same = taxonomy.closure(new) == taxonomy.closure(old.words)
        # A person's repeat is written: a review counts it, and it outlives the import that it agrees with.
        if same and submission.origin == "import":
            return None
        return Vote(new, reason or (old.reason if same else None), bool(new) and (ruling or old.ruling))

    ballots = current_ballots(session, answers)
    changed = {
        item_id: vote
        for item_id, words in answers.items()
        if (vote := revised(ballots[item_id].get(author_id, NO_VOTE), words))
    }
    _append(session, project, submission, changed, ballots)
    return len(changed)


def current_ballots(session: Session, item_ids: Iterable[int]) -> Ballots:
    query = sa.select(Label.item_id, Label.author_id, Label.words, Label.reason, Label.ruling)
    ballots: Ballots = defaultdict(dict)
    for item_id, author_id, words, reason, ruling in session.connection().execute(
        query.where(Label.item_id.in_(item_ids)).order_by(Label.item_id, Label.id)
    ):
        ballots[item_id].pop(author_id, None)
        ballots[item_id][author_id] = Vote(words, reason, ruling)
    return ballots


def current_votes(session: Session, item_ids: Iterable[int]) -> Votes:
    votes: Votes = defaultdict(dict)
    for item_id, ballot in current_ballots(session, item_ids).items():
        votes[item_id] = {author_id: vote.words for author_id, vote in ballot.items()}
    return votes


def has_voted(
    author_id: int | sa.SQLColumnExpression[int], item_id: sa.SQLColumnExpression[int]
) -> sa.ColumnElement[bool]:
    """The condition that an author has a vote on an item, and has not taken it back."""
    label = aliased(Label)
    newest = sa.select(label.words != NO_WORDS).where(label.author_id == author_id, label.item_id == item_id)
    newest = newest.order_by(label.id.desc()).limit(1).correlate_except(label)
    return sa.func.coalesce(newest.scalar_subquery(), sa.false(), type_=sa.Boolean)


def is_listed(item_id: sa.SQLColumnExpression[int]) -> sa.ColumnElement[bool]:
    """The condition that an item is in some dataset that is not deleted. Only then do its labels count."""
    entry, dataset = aliased(Entry), aliased(Dataset)
    # "+ 0" keeps SQLite from choosing a dataset's index over the item's.
    listed = sa.exists().where(entry.item_id == item_id, dataset.id == entry.dataset_id + 0)
    return listed.where(dataset.deleted_at.is_(None)).correlate_except(entry, dataset)


def ruling_among(votes: Iterable[Vote]) -> Words:
    """The newest ruling's words, or none."""
    return next((vote.words for vote in reversed(list(votes)) if vote.ruling), NO_WORDS)


def count_labelled(session: Session, project: Project) -> int:
    query = sa.select(sa.func.count()).select_from(Consensus).where(Consensus.project_id == project.id)
    return session.scalars(query.where(is_listed(Consensus.item_id))).one()


def _items_of(session: Session, submission: Submission) -> Sequence[int]:
    return session.scalars(sa.select(Label.item_id).where(Label.submission_id == submission.id)).all()


def _restore(session: Session, project: Project, undone: Submission, item_ids: Sequence[int]) -> int:
    """Give the items the author's newest vote that is not undone. Doing so twice changes nothing."""
    undone.undone = True
    session.flush()
    query = sa.select(Label.item_id, Label.author_id, Label.words, Label.reason, Label.ruling).join(
        Submission
    )
    query = query.where(Label.item_id.in_(item_ids), ~Submission.undone, Submission.origin != "undo")
    standing = {
        item_id: Vote(words, reason, ruling)
        for item_id, author_id, words, reason, ruling in session.execute(
            query.order_by(Label.item_id, Label.id)
        )
        if author_id == undone.author_id
    }
    ballots = current_ballots(session, item_ids)
    changed = {
        item_id: vote
        for item_id in item_ids
        if (vote := standing.get(item_id, NO_VOTE)) != ballots[item_id].get(undone.author_id, NO_VOTE)
    }
    if changed:
        author, key = session.get_one(User, undone.author_id), f"undo:{undone.key}"
        submission = find_submission(session, author, key) or open_submission(
            session, project, author, key, "undo"
        )
        _append(session, project, submission, changed, ballots)
    if confirmed := [item_id for item_id in item_ids if item_id not in changed]:
        votes_changed.send(session, undone.author_id, confirmed)  # a review wants these again
    return len(changed)


def _append(
    session: Session, project: Project, submission: Submission, changed: Mapping[int, Vote], ballots: Ballots
) -> None:
    if not changed:
        return
    taxonomy, author_id = project.taxonomy, submission.author_id

    @cache
    def label_row(vote: Vote) -> dict[str, Any]:
        return {"submission_id": submission.id, "author_id": author_id, **vote._asdict()}

    @cache
    def consensus_row(ballot: tuple[tuple[int, Vote], ...]) -> dict[str, Any]:
        return {"project_id": project.id, **_add_up(taxonomy, dict(ballot))}

    labels, consensus = [], []
    for item_id, vote in changed.items():
        labels.append({"item_id": item_id, **label_row(vote)})
        others = [
            (voter, each) for voter, each in ballots[item_id].items() if voter != author_id and each.words
        ]
        if standing := (*others, (author_id, vote)) if vote.words else tuple(others):
            consensus.append({"item_id": item_id, **consensus_row(standing)})
    insert_rows(session, Label, labels)
    if voted_before := [item_id for item_id in changed if ballots[item_id]]:
        session.connection().execute(sa.delete(Consensus).where(Consensus.item_id.in_(voted_before)))
    insert_rows(session, Consensus, consensus)
    votes_changed.send(session, author_id, list(changed))


def _add_up(taxonomy: Taxonomy, ballot: Mapping[int, Vote]) -> dict[str, Any]:
    votes, ruling = ballot.values(), ruling_among(ballot.values())
    cast = [(voter, sorted(vote.words), vote.ruling) for voter, vote in ballot.items()]
    words, disputed = taxonomy.agree([vote.words for vote in votes], ruling)
    divided = not ruling and not taxonomy.consistent(word for vote in votes for word in vote.words)
    return {
        "words": words,
        "disputed": disputed,
        "contested": disputed or divided,
        "ruled": bool(ruling),
        "votes": len(votes),
        "ballot": orjson.dumps(sorted(cast, key=lambda each: math.inf if each[2] else each[0])).decode(),
    }
