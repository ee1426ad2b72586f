"""Each scanner's answers against the team's: a ruling where there is one, else the other voters' majority."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from functools import cache

import orjson
import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.accounts.models import User
from skysieve.items.editions import stands_for_its_object
from skysieve.labels.counting import ANSWERS, Act, Vote, ruling_among
from skysieve.labels.models import HAS_BALLOT, Consensus, Gold, Label
from skysieve.projects.models import Project
from skysieve.projects.taxonomy import Taxonomy, Words
from skysieve.review.blindness import Viewer


@dataclass
class ScannerAgreement:
    """One scanner's standing."""

    name: str = ""
    votes: int = 0
    # Items on which there is something to compare with, and those where nothing contradicts it.
    compared: int = 0
    agreed: int = 0
    # Gold items count by the first answer, since a scanner sees the ruling after giving it.
    gold: int = 0
    gold_right: int = 0
    # Question -> (the team's word, the scanner's word) -> how often.
    confusion: defaultdict[str, Counter[tuple[str, str]]] = field(
        default_factory=lambda: defaultdict(Counter)
    )

    def kappa(self, question: str) -> float | None:
        """Cohen's kappa: 1 is full agreement and 0 is chance. It is undefined if both always say the same."""
        counts = self.confusion[question]
        total, theirs, given = counts.total(), Counter[str](), Counter[str]()
        for (team_word, word), count in counts.items():
            theirs[team_word] += count
            given[word] += count
        by_chance = sum(theirs[word] * given[word] for word in given)
        alike = sum(counts[word, word] for word in given)
        return (total * alike - by_chance) / (total**2 - by_chance) if total**2 > by_chance else None


def records_of(session: Session, viewer: Viewer) -> dict[int, ScannerAgreement]:
    """By user id, for everyone who has a vote, including people who have since left the project."""
    project, taxonomy = viewer.project, viewer.project.taxonomy
    records: defaultdict[int, ScannerAgreement] = defaultdict(ScannerAgreement)

    @cache
    def compare(given: Words, others: tuple[Vote, ...]) -> list[tuple[str, str, str]]:
        team = taxonomy.agree([vote.words for vote in others], ruling_among(others)).words
        answers = taxonomy.answers(given)
        return [(q, word, answers[q]) for q, word in taxonomy.answers(team).items() if q in answers]

    query = sa.select(Consensus.ballot, sa.func.count()).where(Consensus.project_id == project.id, HAS_BALLOT)
    for text, count in session.execute(
        query.where(viewer.sees(Consensus.item_id)).group_by(Consensus.ballot)
    ):
        ballot = {voter: Vote(frozenset(words), None, ruling) for voter, words, ruling in orjson.loads(text)}
        for author_id, given in ballot.items():
            record = records[author_id]
            record.votes += count
            others = tuple(vote for voter, vote in ballot.items() if voter != author_id)
            if not given.ruling and (pairs := compare(given.words, others)):
                record.compared += count
                record.agreed += count * all(team_word == word for _, team_word, word in pairs)
                for question, team_word, word in pairs:
                    record.confusion[question][team_word, word] += count
    _count_gold(session, viewer, records)
    users = session.execute(sa.select(User.id, User.name).where(User.id.in_(records)).order_by(User.name))
    return {user_id: replace(records[user_id], name=name) for user_id, name in users}


def count_disputes(session: Session, project: Project) -> tuple[int, int]:
    """How many items are tied, and how many are tied or split."""
    query = sa.select(sa.func.count().filter(Consensus.disputed), sa.func.count())
    tied, contested = session.execute(
        query.where(
            Consensus.project_id == project.id,
            Consensus.contested,
            stands_for_its_object(project, Consensus.item_id),
        )
    ).one()
    return tied, contested


def count_gold(session: Session, project: Project) -> int:
    query = sa.select(sa.func.count()).where(
        Gold.project_id == project.id, stands_for_its_object(project, Gold.item_id)
    )
    return session.scalars(query).one()


def _count_gold(session: Session, viewer: Viewer, records: dict[int, ScannerAgreement]) -> None:
    """Votes from before an item's ruling are left out: the lead chose it, and its answer, by those."""
    query = (
        sa.select(Label.item_id, Label.author_id, Label.act, Label.words, Label.ruling, Consensus.words)
        .join_from(Gold, Label, Label.item_id == Gold.item_id)
        .join(Consensus, Consensus.item_id == Gold.item_id)
        .where(Gold.project_id == viewer.project.id, Consensus.ruled, viewer.sees(Gold.item_id))
        .where(HAS_BALLOT, Label.act.in_([*ANSWERS, Act.GOLD]))
        .order_by(Label.id)
    )
    ruled, heard = set(), set()
    for item_id, author_id, act, words, ruling, answer in session.execute(query):
        if ruling or act == Act.GOLD:
            ruled.add(item_id)
        elif item_id in ruled and (item_id, author_id) not in heard and author_id in records:
            records[author_id].gold += 1
            records[author_id].gold_right += _is_right(viewer.project.taxonomy, words, answer)
        heard.add((item_id, author_id))


def _is_right(taxonomy: Taxonomy, given: Words, gold: Words) -> bool:
    """Part of the answer is not enough: "ditch" fits three of the four classes of streaks."""
    return taxonomy.consistent(given | gold) and taxonomy.closure(given) >= gold
