"""Recording votes. Every label, from any interface, goes through `record`."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import cache

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.accounts.models import User
from skysieve.batching import chunked
from skysieve.database import insert_rows
from skysieve.errors import NotFound
from skysieve.items.models import Item
from skysieve.labels.models import Consensus, Label, Submission
from skysieve.labels.taxonomy import NO_WORDS, Words
from skysieve.projects.models import Project

# Item -> author -> their current words.
Votes = dict[int, dict[int, Words]]


def submit(
    session: Session, project: Project, author: User, key: str, answers: Mapping[int, Collection[str]]
) -> None:
    """Store a scanner's words for some items. A submission whose key has been seen changes nothing."""
    if find_submission(session, author, key):
        return
    checked = {item_id: project.taxonomy.check(words) for item_id, words in answers.items()}
    owners = session.execute(sa.select(Item.id, Item.project_id).where(Item.id.in_(checked)))
    if missing := checked.keys() - {item_id for item_id, owner in owners if owner == project.id}:
        raise NotFound(f"{project.name} has no item {min(missing)}.")
    record(session, project, open_submission(session, project, author, key, "scanner"), checked)


def undo(session: Session, project: Project, author: User, key: str) -> None:
    """Put back what the author said before a submission, except where they have since said otherwise."""
    undone = find_submission(session, author, key)
    if not undone or undone.project_id != project.id:
        raise NotFound("There is no such submission to undo.")
    if find_submission(session, author, f"undo:{key}"):
        return
    submission = open_submission(session, project, author, f"undo:{key}", "undo")
    rows = session.execute(sa.select(Label.item_id, Label.words).where(Label.submission_id == undone.id))
    for chunk in chunked(rows.all()):
        item_ids = [item_id for item_id, _ in chunk]
        votes = current_votes(session, item_ids)
        before = current_votes(session, item_ids, before=undone)
        restored = {
            item_id: before[item_id].get(author.id, NO_WORDS)
            for item_id, words in chunk
            if votes[item_id].get(author.id) == words
        }
        _append(session, project, submission, restored, votes)


def find_submission(session: Session, author: User, key: str) -> Submission | None:
    return session.scalar(
        sa.select(Submission).where(Submission.author_id == author.id, Submission.key == key)
    )


def open_submission(session: Session, project: Project, author: User, key: str, origin: str) -> Submission:
    submission = Submission(project_id=project.id, author_id=author.id, key=key, origin=origin)
    session.add(submission)
    session.flush()
    return submission


def record(session: Session, project: Project, submission: Submission, answers: Mapping[int, Words]) -> int:
    """Fold checked words into the author's votes, and return how many votes that changed."""
    revise, closure = cache(project.taxonomy.revise), cache(project.taxonomy.closure)
    votes = current_votes(session, answers)
    changed = {}
    for item_id, words in answers.items():
        old = votes[item_id].get(submission.author_id, NO_WORDS)
        if closure(new := revise(old, words)) != closure(old):
            changed[item_id] = new
    _append(session, project, submission, changed, votes)
    return len(changed)


def current_votes(session: Session, item_ids: Iterable[int], before: Submission | None = None) -> Votes:
    query = sa.select(Label.item_id, Label.author_id, Label.words, Label.submission_id)
    votes: Votes = defaultdict(dict)
    for item_id, author_id, words, submission_id in session.execute(
        query.where(Label.item_id.in_(item_ids)).order_by(Label.item_id, Label.id)
    ):
        if not before or submission_id < before.id:
            votes[item_id][author_id] = words
    return votes


def count_labelled(session: Session, project: Project) -> int:
    query = sa.select(sa.func.count()).select_from(Consensus).where(Consensus.project_id == project.id)
    return session.scalars(query).one()


def _append(
    session: Session, project: Project, submission: Submission, changed: Mapping[int, Words], votes: Votes
) -> None:
    agree = cache(project.taxonomy.agree)
    labels, consensus = [], []
    source = {"submission_id": submission.id, "author_id": submission.author_id}
    for item_id, words in changed.items():
        labels.append({"item_id": item_id, "words": words, **source})
        if standing := tuple(filter(None, {**votes[item_id], submission.author_id: words}.values())):
            consensus.append({"item_id": item_id, "project_id": project.id, **agree(standing)._asdict()})
    insert_rows(session, Label, labels)
    if voted_before := [item_id for item_id in changed if votes[item_id]]:
        session.connection().execute(sa.delete(Consensus).where(Consensus.item_id.in_(voted_before)))
    insert_rows(session, Consensus, consensus)
