"""What the acts on one item add up to. Nothing here touches the database.

Votes are worked out afresh from the acts that stand, so taking one back leaves no trace of it in them.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import Any, NamedTuple

import orjson

from skysieve.projects.taxonomy import NO_WORDS, Taxonomy, Words


class Act(StrEnum):
    # A person's whole answer, which replaces their vote. One with no words takes it back.
    ANSWER = "answer"
    # A person's answer to some questions, which keeps what they said of the others.
    AMEND = "amend"
    # A table's or a folder's label. It corrects its author's earlier imports, but none of their answers.
    IMPORT = "import"
    # An import that is the whole vote, as a mapped project's label is.
    COPY = "copy"
    # What a program has worked out. It counts only while no person has said anything.
    INFER = "infer"
    GOLD = "gold"
    UNGOLD = "ungold"
    # It withdraws every ruling, and with them the gold mark, which would have no answer.
    UNRULE = "unrule"
    # It says nothing itself, and records the vote that is left once a submission is taken back.
    UNDO = "undo"


# The acts by which a person judges an item.
ANSWERS = (Act.ANSWER, Act.AMEND)


class Statement(NamedTuple):
    author_id: int
    act: str
    # In the order given, and without what they imply, so that a correction takes their implications along.
    said: tuple[str, ...] = ()
    reason: str | None = None
    ruling: bool = False


class Vote(NamedTuple):
    words: Words = NO_WORDS
    reason: str | None = None
    ruling: bool = False


NO_VOTE = Vote()


class Voice(NamedTuple):
    """Where one author stands."""

    words: Words = NO_WORDS
    reason: str | None = None
    # Those of the words that they gave as answers, and whether they meant that to be their whole vote.
    answered: Words = NO_WORDS
    is_whole: bool = False
    is_inferred: bool = False


@dataclass
class Standing:
    taxonomy: Taxonomy
    voices: dict[int, Voice] = field(default_factory=dict)
    # By author, with the newest last.
    rulings: dict[int, Words] = field(default_factory=dict)
    # Who made the item gold, and with what answer. That serves as a ruling while there is no other.
    gold: tuple[int, Words] | None = None

    @classmethod
    def after(cls, taxonomy: Taxonomy, statements: Iterable[Statement]) -> "Standing":
        standing = cls(taxonomy)
        for statement in statements:
            standing._hear(statement)
        return standing

    def voice_of(self, author_id: int) -> Voice:
        return self.voices.get(author_id, Voice())

    @cached_property
    def has_answers(self) -> bool:
        """Whether a person has judged the item, other than by an import."""
        return bool(self._rulings) or any(voice.answered for voice in self.voices.values())

    @property
    def ruling(self) -> Words:
        return next(reversed(self._rulings.values()), NO_WORDS)

    def ballot(self) -> list[tuple[int, Vote]]:
        """Each author's vote, with the rulings last. A ruling that is also its author's vote comes once."""
        closure, rulings = self.taxonomy.closure, self._rulings
        votes = {id_: Vote(each.words, each.reason) for id_, each in self.voices.items() if each.words}
        ruled = []
        for author_id, words in rulings.items():
            is_their_vote = closure(votes.get(author_id, NO_VOTE).words) == closure(words)
            vote = votes.pop(author_id) if is_their_vote else Vote(words)
            ruled.append((author_id, vote._replace(ruling=True)))
        return [*votes.items(), *ruled]

    def consensus(self) -> dict[str, Any] | None:
        """The columns of the item's `Consensus`, or None if it is not labelled."""
        taxonomy, ruling = self.taxonomy, self.ruling
        people = {id_: voice for id_, voice in self.voices.items() if voice.words and not voice.is_inferred}
        counted = people.values() if people or ruling else self.voices.values()
        votes = [voice.words for voice in counted if voice.words]
        if not votes and not ruling:
            return None
        words, disputed = taxonomy.agree(votes, ruling)
        answers = [voice.words for voice in counted if voice.answered]
        if 0 < len(answers) < len(votes):  # imports can put people's answers in dispute, but not outvote them
            theirs = taxonomy.agree(answers, ruling).words
            if not taxonomy.consistent(words | theirs):
                words, disputed = words & theirs, True
        divided = not ruling and not taxonomy.consistent(word for vote in votes for word in vote)
        cast = [(id_, sorted(v.words), v.ruling) for id_, v in self.ballot() if id_ in people or v.ruling]
        return {
            "words": words,
            "disputed": disputed,
            "contested": disputed or divided,
            "ruled": bool(ruling),
            "votes": len(people),
            "ballot": orjson.dumps(sorted(cast, key=lambda each: math.inf if each[2] else each[0])).decode(),
        }

    def refuses(self, author_id: int, imported: Words) -> bool:
        """Whether an author's own answer keeps these words out of their vote."""
        voice, closure = self.voice_of(author_id), self.taxonomy.closure
        if voice.is_whole:
            return not closure(imported) <= closure(voice.words)
        return not self.taxonomy.consistent(voice.answered | imported)

    def answer_against(self, author_id: int, imported: Words) -> Words:
        """A ruling or a person's answer that an author's import differs from, or no words."""
        if not self.taxonomy.consistent(self.ruling | imported):
            return self.ruling
        if self.refuses(author_id, imported):
            return self.voice_of(author_id).answered
        answers = (voice.answered for voice in self.voices.values())
        return next((words for words in answers if not self.taxonomy.consistent(words | imported)), NO_WORDS)

    @property
    def _rulings(self) -> dict[int, Words]:
        return self.rulings or dict([self.gold] if self.gold else [])

    def _hear(self, statement: Statement) -> None:
        author_id, act, words = statement.author_id, statement.act, frozenset(statement.said)
        if act == Act.GOLD:
            self.gold = author_id, words
        elif act == Act.UNGOLD:
            self.gold = None
        elif act == Act.UNRULE:
            self.rulings, self.gold = {}, None
        else:
            self.voices[author_id] = self._revised(statement, words)
        if statement.ruling:
            earlier = self.rulings.pop(author_id, NO_WORDS)
            self.rulings[author_id] = self.taxonomy.revise(earlier, words) if act == Act.AMEND else words

    def _revised(self, statement: Statement, words: Words) -> Voice:
        old, taxonomy = self.voice_of(statement.author_id), self.taxonomy
        if statement.act == Act.ANSWER:
            return Voice(words, statement.reason, answered=words, is_whole=bool(words))
        if statement.act == Act.AMEND:
            revised = taxonomy.revise(old.words, words)
            same = taxonomy.closure(revised) == taxonomy.closure(old.words)
            reason = statement.reason or (old.reason if same else None)
            return Voice(revised, reason, taxonomy.revise(old.answered, words), old.is_whole)
        if statement.act == Act.INFER:
            return Voice(words, is_inferred=True)
        if old.is_whole or self.refuses(statement.author_id, words):
            return old
        kept = old.answered if statement.act == Act.COPY else old.words
        return old._replace(words=taxonomy.revise(kept, words))


def ruling_among(votes: Sequence[Vote]) -> Words:
    """The newest ruling's words, or none."""
    return next((vote.words for vote in reversed(votes) if vote.ruling), NO_WORDS)
