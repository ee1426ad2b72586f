"""Each scanner's answers against the team's: a ruling where there is one, else the other voters' majority."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cache

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.accounts.models import User
from skysieve.batching import chunked
from skysieve.labels.models import Consensus, Gold, Label
from skysieve.labels.services import Vote, current_ballots, has_voted, is_listed, ruling_among
from skysieve.labels.taxonomy import Taxonomy, Words
from skysieve.projects.models import Project


@dataclass
class Record:
    """One scanner's standing."""

    name: str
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
        total, theirs, own = counts.total(), Counter[str](), Counter[str]()
        for (team_word, word), count in counts.items():
            theirs[team_word] += count
            own[word] += count
        by_chance = sum(theirs[word] * own[word] for word in own)
        alike = sum(counts[word, word] for word in own)
        return (total * alike - by_chance) / (total**2 - by_chance) if total**2 > by_chance else None


def records_of(session: Session, project: Project) -> dict[int, Record]:
    """By user id, for everyone who has a vote, including people who have since left the project."""
    taxonomy = project.taxonomy
    counts = (
        sa.select(User.id, User.name, sa.func.count(Label.item_id.distinct()))
        .join(Label, Label.author_id == User.id)
        .join(Consensus, Consensus.item_id == Label.item_id)
        .where(Consensus.project_id == project.id, has_voted(User.id, Label.item_id))
        .group_by(User.id, User.name)
        .order_by(User.name)
    )
    records = {user_id: Record(name, votes) for user_id, name, votes in session.execute(counts)}

    @cache
    def compare(own: Words, others: tuple[Vote, ...]) -> list[tuple[str, str, str]]:
        team = taxonomy.agree([vote.words for vote in others], ruling_among(others)).words
        answers = taxonomy.answers(own)
        return [(q, word, answers[q]) for q, word in taxonomy.answers(team).items() if q in answers]

    shared = sa.select(Consensus.item_id).where(Consensus.project_id == project.id, Consensus.votes > 1)
    for chunk in chunked(session.scalars(shared).all()):
        for ballot in current_ballots(session, chunk).values():
            for author_id, own in ballot.items():
                others = tuple(vote for voter, vote in ballot.items() if voter != author_id and vote.words)
                if author_id in records and not own.ruling and (pairs := compare(own.words, others)):
                    record = records[author_id]
                    record.compared += 1
                    record.agreed += all(team_word == word for _, team_word, word in pairs)
                    for question, team_word, word in pairs:
                        record.confusion[question][team_word, word] += 1
    _count_gold(session, project, taxonomy, records)
    return records


def count_disputes(session: Session, project: Project) -> tuple[int, int]:
    """How many items are tied, and how many are tied or split."""
    query = sa.select(sa.func.count().filter(Consensus.disputed), sa.func.count())
    tied, contested = session.execute(
        query.where(Consensus.project_id == project.id, Consensus.contested, is_listed(Consensus.item_id))
    ).one()
    return tied, contested


def count_gold(session: Session, project: Project) -> int:
    query = sa.select(sa.func.count()).where(Gold.project_id == project.id, is_listed(Gold.item_id))
    return session.scalars(query).one()


def _count_gold(session: Session, project: Project, taxonomy: Taxonomy, records: dict[int, Record]) -> None:
    query = (
        sa.select(Label.item_id, Label.author_id, Label.words, Label.ruling, Consensus.words)
        .join_from(Gold, Label, Label.item_id == Gold.item_id)
        .join(Consensus, Consensus.item_id == Gold.item_id)
        .where(Gold.project_id == project.id, Consensus.ruled)
        .order_by(Label.id)
    )
    rows = session.execute(query).all()
    heard = {(item_id, author_id) for item_id, author_id, _, ruling, _ in rows if ruling}
    for item_id, author_id, words, _, answer in rows:
        if (item_id, author_id) not in heard and author_id in records:
            heard.add((item_id, author_id))
            records[author_id].gold += 1
            records[author_id].gold_right += taxonomy.consistent(words | answer)
