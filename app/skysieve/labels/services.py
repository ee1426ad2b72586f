"""What people and programs can say of items, and taking it back. `counting` has the rules."""

import uuid
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy.orm import Session, aliased

from skysieve.accounts.models import User
from skysieve.core.batching import chunked
from skysieve.core.errors import Conflict, Forbidden, NotFound
from skysieve.core.home import Home
from skysieve.items.editions import is_edition_of, stands_for_its_object
from skysieve.items.models import Entry, Item
from skysieve.kinds.registry import kind_of
from skysieve.labels.counting import Act, Statement, Vote
from skysieve.labels.history import Histories
from skysieve.labels.models import Consensus, Label, Submission
from skysieve.projects.models import Project
from skysieve.projects.taxonomy import NO_WORDS, Words

# Item -> author -> their current words and reason, with the newest last.
Ballots = dict[int, dict[int, Vote]]

_LEADS_ORIGINS = ("ruling", "gold")


class Difference(NamedTuple):
    """A ruling or a person's answer that an import differs from, and the label that the two leave."""

    answer: Words
    agreed: Words
    is_tied: bool


class Recorded(NamedTuple):
    """What came of some imported labels."""

    # The items on which the author's vote has changed, and those on which their own answer prevented it.
    changed: set[int]
    refused: set[int]
    differences: dict[int, Difference]


def submit(
    session: Session,
    project: Project,
    author: User,
    key: str,
    answers: Mapping[int, Collection[str]],
    *,
    reason: str | None = None,
    ruling: bool = False,
    replace: bool = False,
) -> None:
    """Store a person's words for some items. A submission whose key has been seen changes nothing.

    With `replace`, the words are the whole vote. Otherwise the earlier words that they allow are kept.
    """
    if find_submission(session, author, key):
        return
    taxonomy, act = project.taxonomy, Act.ANSWER if replace else Act.AMEND

    @cache
    def statement(words: tuple[str, ...]) -> Statement:
        taxonomy.check_reason(taxonomy.check(words), reason)
        return Statement(author.id, act, words, reason, ruling)

    statements = {item_id: statement(tuple(words)) for item_id, words in answers.items()}
    histories = _histories(session, project, author, answers)
    submission = open_submission(session, project, author, key, "ruling" if ruling else "scanner")
    histories.append(submission, statements)


def set_gold(
    session: Session, project: Project, lead: User, key: str, item_id: int, shown: Collection[str] = ()
) -> None:
    """Make an item gold, with the words that the lead was shown as its answer.

    With none, the answer is its ruling, or else the lead's own vote, or else the agreed label.
    """
    if find_submission(session, lead, key):
        return
    taxonomy, histories = project.taxonomy, _histories(session, project, lead, [item_id])
    standing = histories.standing_of(item_id)
    words = taxonomy.check(shown) or standing.ruling or standing.voice_of(lead.id).words
    if standing.rulings and not taxonomy.consistent(standing.ruling | words):
        ruled = ", ".join(taxonomy.answers(standing.ruling).values())
        raise Conflict(f"This item's ruling is {ruled}. Change or withdraw that before making it gold.")
    if not words:
        agreed = standing.consensus()
        if not agreed or agreed["disputed"]:
            raise Conflict("Only an item with an agreed label can be gold. Label it first.")
        words = agreed["words"]
    submission = open_submission(session, project, lead, key, "gold")
    histories.append(submission, {item_id: Statement(lead.id, Act.GOLD, tuple(sorted(words)))})


def withdraw_gold(session: Session, project: Project, lead: User, key: str, item_id: int) -> None:
    """A ruling that was made apart from the gold mark stays."""
    _withdraw(session, project, lead, key, item_id, Act.UNGOLD, "gold")


def withdraw_ruling(session: Session, project: Project, lead: User, key: str, item_id: int) -> None:
    """Let the votes decide again, whoever ruled. The item is no longer gold."""
    _withdraw(session, project, lead, key, item_id, Act.UNRULE, "ruling")


def infer(session: Session, project: Project, program: str, labels: Mapping[int, Collection[str]]) -> int:
    """Set what a program says of up to a chunk of items, and return how many that changed.

    No words take its label back. A person's word outranks it, and no campaign counts it as a vote.
    """
    in_order = {item_id: sorted(words) for item_id, words in labels.items()}
    return replace_votes(session, project, program_voter(session, program), in_order, Act.INFER)


def replace_votes(
    session: Session, project: Project, voter: User, labels: Mapping[int, Sequence[str]], act: Act
) -> int:
    """Give a voter these whole votes, writing only those that differ, and return how many did."""
    histories, check = Histories(session, project, voter.id, labels), cache(project.taxonomy.check)
    statements = {
        item_id: Statement(voter.id, act, tuple(words))
        for item_id, words in labels.items()
        if check(frozenset(words)) != histories.standing_of(item_id).voice_of(voter.id).words
    }
    if statements:
        origin = {Act.INFER: "program", Act.ANSWER: "scanner"}.get(act, "import")
        histories.append(open_submission(session, project, voter, uuid.uuid4().hex, origin), statements)
    return len(statements)


def program_voter(session: Session, name: str) -> User:
    """The account under which something other than a person votes. Nobody can log in to it."""
    name = f"skysieve/{name}"  # the slash keeps people from taking the name
    voter = session.scalar(sa.select(User).where(User.name == name))
    if not voter:
        session.add(voter := User(name=name, active=False))
        session.flush()
    return voter


def record(
    session: Session, project: Project, submission: Submission, labels: Mapping[int, tuple[str, ...]]
) -> Recorded:
    """Store a chunk of an import's checked words, even those that change nothing while other acts stand."""
    author_id = submission.author_id
    histories = Histories(session, project, author_id, labels)
    statement = cache(lambda words: Statement(author_id, Act.IMPORT, words))
    refused, differences = set(), {}
    for item_id, words in labels.items():
        standing = histories.standing_of(item_id)
        if standing.has_answers and (answer := standing.answer_against(author_id, frozenset(words))):
            after = histories.standing_of(item_id, statement(words)).consensus()
            assert after  # it has an answer
            differences[item_id] = Difference(answer, after["words"], after["disputed"])
            if standing.refuses(author_id, frozenset(words)):
                refused.add(item_id)
    changed = histories.append(submission, {item_id: statement(words) for item_id, words in labels.items()})
    return Recorded(changed, refused, differences)


def undo(session: Session, project: Project, author: User, key: str, *, is_lead: bool = True) -> None:
    """Leave everything as if one of the author's submissions had never been made."""
    undone = find_submission(session, author, key)
    if not undone or undone.project_id != project.id:
        raise NotFound("There is no such submission to undo.")
    if undone.origin in _LEADS_ORIGINS and not is_lead:
        raise Forbidden(f"Only a lead of {project.name} can take back a ruling or a gold mark.")
    for chunk in chunked(_items_to_restore(session, undone)):
        _restore(session, project, undone, chunk)


def withdraw(home: Home, project: Project, submission: Submission) -> set[int]:
    """Undo a submission of any size in short transactions, and return where that changed its author's vote.

    If it is interrupted, calling it again finishes the work.
    """
    with home.db.read() as session:
        item_ids = _items_to_restore(session, submission)
    changed: set[int] = set()
    for chunk in chunked(item_ids):
        with home.db.write() as session:
            changed |= _restore(session, project, session.get_one(Submission, submission.id), chunk)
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


def current_ballots(session: Session, item_ids: Iterable[int]) -> Ballots:
    query = sa.select(Label.item_id, Label.author_id, Label.words, Label.reason)
    ballots: Ballots = defaultdict(dict)
    for item_id, author_id, words, reason in session.connection().execute(
        query.where(Label.item_id.in_(item_ids)).order_by(Label.item_id, Label.id)
    ):
        ballots[item_id].pop(author_id, None)
        ballots[item_id][author_id] = Vote(words, reason)
    return ballots


def words_in_order(session: Session, item_ids: Iterable[int]) -> dict[int, dict[int, tuple[str, ...]]]:
    """By item and author, the words of their vote, in the order in which they last gave them."""
    query = sa.select(Label.item_id, Label.author_id, Label.words, Label.said).where(
        Label.item_id.in_(item_ids)
    )
    votes: dict[int, dict[int, tuple[str, ...]]] = defaultdict(dict)
    given: dict[tuple[int, int, Words], tuple[str, ...]] = {}
    for item_id, author_id, words, said in session.connection().execute(
        query.order_by(Label.item_id, Label.id)
    ):
        if words.issuperset(said) and said:
            given[item_id, author_id, words] = said
        first = given.get((item_id, author_id, words), ())
        votes[item_id][author_id] = tuple(dict.fromkeys([*first, *sorted(words)]))
    return votes


def has_voted(
    author_id: int | sa.SQLColumnExpression[int], item_id: sa.SQLColumnExpression[int]
) -> sa.ColumnElement[bool]:
    """The condition that an author has a vote on an item, and has not taken it back."""
    label = aliased(Label)
    newest = sa.select(label.words != NO_WORDS).where(label.author_id == author_id, label.item_id == item_id)
    newest = newest.order_by(label.id.desc()).limit(1).correlate_except(label)
    return sa.func.coalesce(newest.scalar_subquery(), sa.false(), type_=sa.Boolean)


def count_labelled(session: Session, project: Project) -> int:
    query = sa.select(sa.func.count()).select_from(Consensus).where(Consensus.project_id == project.id)
    return session.scalars(query.where(stands_for_its_object(project, Consensus.item_id))).one()


def _select_has_entry(is_its_entry: sa.ColumnElement[bool]) -> sa.Select[int, int, bool]:
    query = sa.select(Item.id, Item.project_id, sa.exists().where(is_its_entry))
    return query.where(Item.id.in_(sa.bindparam("items", expanding=True)))


# Every label of an image runs this, so it is built once.
_HAS_ENTRY = _select_has_entry(Entry.item_id == Item.id)


def _histories(session: Session, project: Project, author: User, item_ids: Collection[int]) -> Histories:
    """Refuse an item that has left every dataset, since what is said of it would show nowhere."""
    query = _HAS_ENTRY
    if kind_of(project).has_editions:
        query = _select_has_entry(is_edition_of(project, Entry.item_id, Item.id))
    rows = session.connection().execute(query, {"items": list(item_ids)})
    found = {item_id: has_entry for item_id, owner, has_entry in rows if owner == project.id}
    for item_id in item_ids:
        if item_id not in found:
            raise NotFound(f"{project.name} has no item {item_id}.")
        if not found[item_id]:
            raise Conflict(
                f"Item {item_id} has been withdrawn from {project.name}, so it cannot be labelled."
            )
    return Histories(session, project, author.id, item_ids)


def _withdraw(
    session: Session, project: Project, lead: User, key: str, item_id: int, act: Act, origin: str
) -> None:
    if not find_submission(session, lead, key):
        histories = _histories(session, project, lead, [item_id])
        submission = open_submission(session, project, lead, key, origin)
        histories.append(submission, {item_id: Statement(lead.id, act)})


def _items_to_restore(session: Session, undone: Submission) -> Sequence[int]:
    """The items of a submission that have not been restored already."""
    undoing = find_submission(session, session.get_one(User, undone.author_id), f"undo:{undone.key}")
    items = sa.select(Label.item_id).where(Label.submission_id == undone.id)
    restored = sa.select(Label.item_id).where(Label.submission_id == (undoing.id if undoing else 0))
    return sorted(set(session.scalars(items)).difference(session.scalars(restored)))


def _restore(session: Session, project: Project, undone: Submission, item_ids: Sequence[int]) -> set[int]:
    undone.undone = True
    session.flush()
    author, key = session.get_one(User, undone.author_id), f"undo:{undone.key}"
    undoing = find_submission(session, author, key) or open_submission(session, project, author, key, "undo")
    histories = Histories(session, project, author.id, item_ids)
    return histories.append(undoing, dict.fromkeys(item_ids, Statement(author.id, Act.UNDO)))
