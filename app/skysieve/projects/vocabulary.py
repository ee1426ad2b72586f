"""From the words that people wrote to a project's own. Nothing is guessed: others need a mapping."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence

from pydantic import TypeAdapter, ValidationError

from skysieve.core.errors import Refused
from skysieve.projects.taxonomy import NO_WORDS, Taxonomy, Words

# Their word, or `column:word` for one column alone -> ours, as text or a list. None of ours ignores it.
WordMapping = Mapping[str, str | Sequence[str]]

_SEPARATOR = re.compile(r"[,;+|]")


class UnknownWord(Refused):
    def __init__(self, message: str, word: str) -> None:
        super().__init__(message)
        # As a mapping's key would have it.
        self.word = word


class Vocabulary:
    def __init__(self, taxonomy: Taxonomy, mapping: WordMapping | None = None) -> None:
        self.taxonomy = taxonomy
        self._own = {_folded(word): frozenset([word]) for word in taxonomy.question_of}
        self._known = dict(self._own)
        self._mapped: dict[str, Words] = {}
        for theirs, ours in (mapping or {}).items():
            try:
                words = self._all([ours] if isinstance(ours, str) else ours)
                self._mapped[_folded(theirs)] = taxonomy.check(words)
            except Refused as error:
                raise Refused(f"The mapping for {theirs!r} cannot be used: {error}.") from None
        self._known |= self._mapped

    def label(self, texts: Iterable[str]) -> Words:
        """A whole label. Where classes are ticked, those that it does not name are unticked."""
        words = self._all(texts)
        return completed(self.taxonomy, words) if words else words

    def in_order(self, texts: Sequence[str]) -> tuple[str, ...]:
        """The same label, with its words in the order of the texts."""
        named = [word for text in texts for word in sorted(self._words(text))]
        return tuple(dict.fromkeys([*named, *sorted(self.label(texts))]))

    def answer(self, question: str, text: str) -> Words:
        """A cell in one question's column."""
        options, specific = self.taxonomy.questions[question], f"{question}:{text}"
        mapped = self._mapped.get(_folded(specific), self._mapped.get(_folded(text)))
        if mapped is not None and (not mapped or question in self.taxonomy.answers(mapped)):
            return mapped
        if (own := self._own.get(_folded(text), NO_WORDS)).intersection(options):
            return own
        raise UnknownWord(f"{question} must be {' or '.join(options)}, not {text!r}", specific)

    def knows(self, text: str) -> bool:
        try:
            self._words(text)
        except UnknownWord:
            return False
        return True

    def is_mapped(self, text: str) -> bool:
        return _folded(text) in self._mapped

    def _all(self, texts: Iterable[str]) -> Words:
        return NO_WORDS.union(*map(self._words, texts))

    def _words(self, text: str) -> Words:
        if (known := self._known.get(_folded(text))) is not None:
            return known
        if len(parts := _SEPARATOR.split(text)) > 1:
            return self._all(parts)
        if all(_folded(word) in self._known for word in text.split()):
            return self._all(text.split())
        words = ", ".join(self.taxonomy.question_of)
        raise UnknownWord(f"unknown label word {text.strip()!r}; map it onto {words}", text.strip())


def parse_mapping(text: str) -> WordMapping:
    try:
        return TypeAdapter(dict[str, str | list[str]]).validate_json(text) if text else {}
    except ValidationError:
        raise Refused(
            'A mapping is a JSON object from your words to ours, such as {"streak": "real"}.'
        ) from None


def completed(taxonomy: Taxonomy, words: Words) -> Words:
    if not taxonomy.multiple:
        return words
    return words.union(no for yes, no in taxonomy.questions.values() if yes not in words)


def classes_of(taxonomy: Taxonomy) -> list[str]:
    return list(taxonomy.questions if taxonomy.multiple else taxonomy.question_of)


def shortest(taxonomy: Taxonomy, words: Words) -> list[str]:
    """The fewest words that name a label, in the project's order."""
    ticked = [word for word in classes_of(taxonomy) if word in words]
    if ticked and taxonomy.multiple:  # a class that was added since is unanswered, and changes no name
        return ticked
    implied = {each for word in words for each in taxonomy.implies.get(word, ())}
    return [word for word in taxonomy.question_of if word in words - implied]


def meanings(taxonomy: Taxonomy) -> list[list[str]]:
    """What a page offers to map a word onto: each class, and each choice that none spells alone."""
    chosen = (shortest(taxonomy, frozenset(choice.words)) for choice in taxonomy.choices)
    return [[name] for name in classes_of(taxonomy)] + [words for words in chosen if len(words) > 1]


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).strip().casefold()
