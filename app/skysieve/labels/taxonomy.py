"""A project's questions, the words that answer them, and what each word implies."""

from collections import Counter
from collections.abc import Collection, Iterable
from functools import cached_property, lru_cache
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict

from skysieve.errors import Refused

Words = frozenset[str]
NO_WORDS: Words = frozenset()


class Choice(BaseModel):
    """What a scanner can say with one key."""

    model_config = ConfigDict(frozen=True)

    key: str
    title: str
    words: tuple[str, ...]


class Agreement(NamedTuple):
    words: Words
    # A question is tied, so the item trains nothing.
    disputed: bool


class Taxonomy(BaseModel):
    # Question -> its words. Scores are the probability of the first, and earlier questions gate later ones.
    questions: dict[str, tuple[str, ...]]
    # Word -> every other word that follows from it.
    implies: dict[str, tuple[str, ...]] = {}
    choices: tuple[Choice, ...]

    @cached_property
    def question_of(self) -> dict[str, str]:
        return {word: question for question, words in self.questions.items() for word in words}

    def closure(self, words: Iterable[str]) -> Words:
        """The words, with all that they imply."""
        return frozenset(each for word in words for each in (word, *self.implies.get(word, ())))

    def answers(self, words: Collection[str]) -> dict[str, str]:
        return {self.question_of[word]: word for word in self.closure(words)}

    def check(self, words: Collection[str]) -> Words:
        """Refuse a submission with an unknown word, or one that contradicts itself."""
        for word in words:
            if word not in self.question_of:
                raise Refused(f"unknown label word {word!r}; the words are {', '.join(self.question_of)}")
        for first in sorted(words):
            for second in sorted(words):
                if not self._consistent((first, second)):
                    raise Refused(f"{first} contradicts {second}")
        return frozenset(words)

    def revise(self, old: Words, new: Words) -> Words:
        """An author's words after a submission: the new ones, and the old that they do not contradict."""
        return new.union(word for word in old if self._consistent((*new, word)))

    def agree(self, votes: Collection[Words]) -> Agreement:
        """The majority on each question in turn, among the answers that fit what is already settled."""
        closed = [self.closure(vote) for vote in votes]
        if len(closed) == 1:
            return Agreement(closed[0], False)
        tally = Counter(word for vote in closed for word in vote)
        agreed, tied = NO_WORDS, set[str]()
        for words in self.questions.values():
            rivals = [word for word in words if self._consistent((*agreed, word))]
            most = max((tally[word] for word in rivals), default=0)
            leaders = [word for word in rivals if most and tally[word] == most]
            if len(leaders) > 1:
                tied.update(words)
            elif tied.isdisjoint(self.closure(leaders)):
                agreed |= self.closure(leaders)
        return Agreement(agreed, bool(tied))

    def _consistent(self, words: Iterable[str]) -> bool:
        closed = self.closure(words)
        return len({self.question_of[word] for word in closed}) == len(closed)


@lru_cache(maxsize=256)
def parse_taxonomy(text: bytes) -> Taxonomy:
    return Taxonomy.model_validate_json(text)


STREAKS = Taxonomy(
    questions={"rb": ("real", "bogus"), "sl": ("short", "long"), "kd": ("keep", "ditch")},
    implies={"keep": ("real", "short"), "long": ("real", "ditch"), "short": ("real",), "bogus": ("ditch",)},
    choices=(
        Choice(key="k", title="Fast-moving object", words=("real", "short", "keep")),
        Choice(key="d", title="Cosmic ray or short artefact", words=("real", "short", "ditch")),
        Choice(key="l", title="Trail that leaves the frame", words=("real", "long", "ditch")),
        Choice(key="b", title="No streak", words=("bogus", "ditch")),
    ),
)

HAZARD = Taxonomy(
    questions={"hazard": ("impactor", "benign")},
    choices=(
        Choice(key="i", title="Potential impactor", words=("impactor",)),
        Choice(key="b", title="Benign", words=("benign",)),
    ),
)
