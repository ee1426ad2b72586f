"""From the classes that a lead names to a project's questions."""

from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest

from skysieve.core.errors import Refused
from skysieve.projects.taxonomy import MAX_CLASSES, Choice, Taxonomy


def questions_from(classes: Sequence[str], *, multiple: bool) -> Taxonomy:
    names = [name.strip() for name in classes]
    if not (1 if multiple else 2) <= len(names) <= MAX_CLASSES:
        raise Refused(f"A project has up to {MAX_CLASSES} classes, and a single choice needs at least two.")
    if not all(0 < len(name) <= 100 and name.isprintable() for name in names):
        raise Refused("A class's name needs 1 to 100 printable characters.")
    questions = {name: (name, f"not {name}") for name in names} if multiple else {"class": tuple(names)}
    spelled = [*names, *(f"not {name}" for name in names if multiple)]
    for word, count in Counter(word.casefold() for word in spelled).items():
        if count > 1:
            raise Refused(f"The classes give the word {word!r} two meanings.")
    keys = "1234567890"[: len(names)]
    choices = [
        Choice(key=key, title=name, words=(name,)) for key, name in zip_longest(keys, names, fillvalue="")
    ]
    return Taxonomy(questions=questions, choices=tuple(choices), multiple=multiple)
