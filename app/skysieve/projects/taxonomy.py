"""A project's questions, the words that answer them, and what each word implies."""

from collections import Counter
from collections.abc import Collection, Iterable
from functools import cached_property, lru_cache
from itertools import combinations
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict

from skysieve.core.errors import Refused

Words = frozenset[str]
NO_WORDS: Words = frozenset()
MAX_CLASSES = 36


class Reason(BaseModel):
    """What a second key can add to a choice. It is kept with the vote, and trains nothing."""

    model_config = ConfigDict(frozen=True)

    key: str
    name: str
    title: str
    hint: str = ""


class Choice(BaseModel):
    """What a scanner can say with one key."""

    model_config = ConfigDict(frozen=True)

    key: str
    title: str
    words: tuple[str, ...]
    # For the guide: how to tell it, and the name under which the kind can picture it.
    hint: str = ""
    example: str | None = None
    reasons: tuple[Reason, ...] = ()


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
    # Each choice is a tick box for one question, which gets its second word when left unticked.
    multiple: bool = False

    @cached_property
    def question_of(self) -> dict[str, str]:
        return {word: question for question, words in self.questions.items() for word in words}

    @cached_property
    def one_key(self) -> bool:
        """The choices exclude each other, so one is a whole answer. Otherwise they are ticked together."""
        pairs = list(combinations(self.choices, 2))
        return bool(pairs) and not any(self.consistent(a.words + b.words) for a, b in pairs)

    @property
    def verdict_words(self) -> tuple[str, ...]:
        """The words of the last question, such as `keep` and `ditch`."""
        return list(self.questions.values())[-1]

    @property
    def keeper(self) -> str:
        """The word for what the project is looking for: the first of its last question."""
        return self.verdict_words[0]

    def closure(self, words: Iterable[str]) -> Words:
        """The words, with all that they imply."""
        return frozenset(each for word in words for each in (word, *self.implies.get(word, ())))

    def is_whole_answer(self, word: str) -> bool:
        """Whether one word says all that some choice does."""
        return any(self.closure([word]) == self.closure(choice.words) for choice in self.choices)

    def answers(self, words: Collection[str]) -> dict[str, str]:
        return {self.question_of[word]: word for word in self.closure(words)}

    def check(self, words: Collection[str]) -> Words:
        """Refuse a submission with an unknown word, or one that contradicts itself."""
        for word in words:
            if word not in self.question_of:
                raise Refused(f"unknown label word {word!r}; the words are {', '.join(self.question_of)}")
        for first in sorted(words):
            for second in sorted(words):
                if not self.consistent((first, second)):
                    raise Refused(f"{first} contradicts {second}")
        return frozenset(words)

    def check_reason(self, words: Words, reason: str | None) -> str | None:
        given = self.closure(words)
        fitting = {each.name for c in self.choices if given.issuperset(c.words) for each in c.reasons}
        if reason is not None and reason not in fitting:
            raise Refused(f"{reason!r} is not a reason for {' '.join(sorted(words))}")
        return reason

    def revise(self, old: Words, new: Words) -> Words:
        """An author's words after a submission: the new ones, and the old that they do not contradict."""
        return new.union(word for word in old if self.consistent((*new, word)))

    def agree(self, votes: Collection[Words], ruling: Words = NO_WORDS) -> Agreement:
        """The majority on each question in turn, among the answers that fit the ruling and earlier ones."""
        closed = [self.closure(vote) for vote in votes]
        if len(closed) == 1 and not ruling:
            return Agreement(closed[0], False)
        tally = Counter(word for vote in closed for word in vote)
        agreed, tied = self.closure(ruling), set[str]()
        for words in self.questions.values():
            rivals = [word for word in words if self.consistent((*agreed, word))]
            most = max((tally[word] for word in rivals), default=0)
            leaders = [word for word in rivals if most and tally[word] == most]
            if len(leaders) > 1:
                tied.update(words)
            elif tied.isdisjoint(self.closure(leaders)):
                agreed |= self.closure(leaders)
        return Agreement(agreed, bool(tied))

    def consistent(self, words: Iterable[str]) -> bool:
        closed = self.closure(words)
        return len({self.question_of[word] for word in closed}) == len(closed)


@lru_cache(maxsize=256)
def parse_taxonomy(text: bytes) -> Taxonomy:
    return Taxonomy.model_validate_json(text)
