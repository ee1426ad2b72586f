"""Choosing and reading a bounded number of an installation's stored cutouts."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, islice, zip_longest

from numpy.random import Generator

from skysieve_ml.contract import Example
from skysieve_ml.streaks.images import decode
from skysieve_ml.streaks.rendering import Grey


def sample(examples: Sequence[Example], limit: int, rng: Generator) -> list[Example]:
    return [examples[place] for place in rng.permutation(len(examples))[:limit].tolist()]


def sample_evenly(examples: Iterable[Example], limit: int, rng: Generator) -> list[Example]:
    """Take from each distinct label in turn, so that a flood of one does not crowd out the rare ones."""
    groups = defaultdict(list)
    for example in examples:
        groups[example.words].append(example)
    turns = chain.from_iterable(zip_longest(*(sample(group, limit, rng) for group in groups.values())))
    return list(islice(filter(None, turns), limit))


def read(examples: Sequence[Example], tick: Callable[[], None]) -> list[Grey]:
    """Decode the examples, calling `tick` now and then so that a slow store can be cancelled."""
    images = []
    for place, example in enumerate(examples):
        if place % 200 == 0:
            tick()
        images.append(decode(example.read()))
    return images
