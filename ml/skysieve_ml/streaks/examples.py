"""Choosing and reading a bounded number of an installation's stored cutouts."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, islice, zip_longest

import numpy as np
from numpy.random import Generator

from skysieve_ml.contract import Example, Split, TrainingRun
from skysieve_ml.imaging.images import decode as decode_cutout
from skysieve_ml.imaging.rendering import Grey
from skysieve_ml.streaks.categories import Category, allowed
from skysieve_ml.streaks.frames import Fit
from skysieve_ml.streaks.training_data import LabelledFrames, takes_implants

Tick = Callable[[], None]


def sample(examples: Sequence[Example], limit: int, rng: Generator) -> list[Example]:
    return [examples[place] for place in rng.permutation(len(examples))[:limit].tolist()]


def sample_evenly(examples: Iterable[Example], limit: int, rng: Generator) -> list[Example]:
    """Take from each distinct label in turn, so that a flood of one does not crowd out the rare ones."""
    groups = defaultdict(list)
    for example in examples:
        groups[example.words].append(example)
    turns = chain.from_iterable(zip_longest(*(sample(group, limit, rng) for group in groups.values())))
    return list(islice(filter(None, turns), limit))


def read(run: TrainingRun, examples: Sequence[Example], tick: Tick) -> list[Grey]:
    """Decode the examples, calling `tick` now and then so that a slow store can be cancelled."""
    images, decode = [], run.decode or decode_cutout
    for place, example in enumerate(examples):
        if place % 200 == 0:
            tick()
        images.append(decode(example.read()))
    return images


def labelled_frames(
    run: TrainingRun, split: Split, limit: int, rng: Generator, tick: Tick, fit: Fit
) -> tuple[LabelledFrames, list[Grey]]:
    """A split's labelled cutouts, and the bogus ones among them that can take implants."""
    usable = (example for example in run.labelled if example.split == split and example.words)
    chosen = [example for example in sample_evenly(usable, limit, rng) if allowed(example.words).any()]
    images = read(run, chosen, tick)
    backgrounds = [
        image
        for image, example in zip(images, chosen, strict=True)
        if "bogus" in example.words and takes_implants(image)
    ]
    categories = np.array([allowed(example.words) for example in chosen], bool).reshape(-1, len(Category))
    return LabelledFrames(fit(images), categories), backgrounds
