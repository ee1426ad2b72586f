"""Drawing a campaign from score bands (Duev et al. 2019, section 2.2)."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

# No group (an exposure, say) takes more of a sample than this while others have items to give.
GROUP_SHARE = 0.1
# How many of a band's items the spread chooses among.
SHORTLIST = 2000


class Candidate(NamedTuple):
    id: int
    group: str
    # True if the item was drawn by chance alone, so that it can represent others in an estimate.
    at_random: bool = True


@dataclass(frozen=True)
class Band:
    # The band's weight in the sample.
    share: float
    size: int
    # The band's items in the order to take them. Only as many are read as the draw needs.
    candidates: Iterator[Candidate]


class Pick(NamedTuple):
    id: int
    band: str
    # The chance of being drawn, given how many were taken from its band and group. None if it was chosen.
    chance: float | None


# Given items' ids, returns their embeddings and a weight for each. Equal weights favour none.
Looks = Callable[[Sequence[int]], tuple[NDArray[np.int8], NDArray[np.float64]]]


def spread(
    shuffled: Iterator[Candidate], at_random: int, looks: Looks, rng: Generator
) -> Iterator[Candidate]:
    """Yield `at_random` items in their shuffled order, and then those least like any yielded before.

    Each is drawn in proportion to its squared distance from the nearest so far (k-means++ seeding, Arthur and
    Vassilvitskii 2007): one ghost cannot take the sample, and neither can a few oddities.
    """
    first = list(islice(shuffled, at_random))
    yield from first
    first = first[-SHORTLIST:]  # a sample of them says as well what has been seen, at a fixed cost
    shortlist = first + list(islice(shuffled, SHORTLIST))
    if len(shortlist) > len(first):
        embeddings, wanted = looks([candidate.id for candidate in shortlist])
        vectors = embeddings / np.maximum(np.linalg.norm(embeddings.astype(float), axis=1, keepdims=True), 1)
        distance = np.full(len(shortlist), 2.0)
        for turn in range(len(shortlist)):
            place = turn
            if turn >= len(first):
                cumulative = np.cumsum(distance * wanted)
                place = int(np.searchsorted(cumulative, rng.random() * cumulative[-1], "right"))
                yield shortlist[place]._replace(at_random=False)
            # An exact look-alike keeps a sliver of a chance, so that the order can be completed.
            distance = np.minimum(distance, np.maximum(1 - vectors @ vectors[place], 1e-9))
            distance[place] = 0
    yield from (candidate._replace(at_random=False) for candidate in shuffled)


def draw(bands: Mapping[str, Band], size: int) -> list[Pick]:
    """Take up to `size` distinct items. A band that runs short is made up from the others with a share."""
    cap = max(1, int(size * GROUP_SHARE))
    picked: dict[int, tuple[str, Candidate]] = {}
    per_band: Counter[str] = Counter()
    per_group: Counter[str] = Counter()
    seen: Counter[tuple[str, str]] = Counter()
    held_back: defaultdict[str, dict[int, tuple[str, Candidate]]] = defaultdict(dict)

    giving = [name for name, band in bands.items() if band.share > 0]
    while giving and len(picked) < size:
        name = min(giving, key=lambda name: (per_band[name] + 0.5) / bands[name].share)
        candidate = next(bands[name].candidates, None)
        if candidate is None:
            giving.remove(name)
        elif candidate.id not in picked:
            seen[name, candidate.group] += candidate.at_random
            if per_group[candidate.group] < cap:
                picked[candidate.id] = name, candidate
                per_band[name] += 1
                per_group[candidate.group] += 1
            elif len(held_back[candidate.group]) < size:
                held_back[candidate.group][candidate.id] = name, candidate

    # Any items that are left belong to groups that have reached the cap, so take from those in turn.
    turns = sorted((turn, *held) for group in held_back.values() for turn, held in enumerate(group.values()))
    for _, name, candidate in turns[: size - len(picked)]:
        picked[candidate.id] = name, candidate
        per_band[name] += 1

    taken = Counter((name, candidate.group) for name, candidate in picked.values() if candidate.at_random)
    read = {name: sum(count for (band, _), count in seen.items() if band == name) for name in bands}

    def chance(name: str, candidate: Candidate) -> float | None:
        if per_band[name] >= bands[name].size:
            return 1.0
        cell = name, candidate.group
        return read[name] / bands[name].size * taken[cell] / seen[cell] if candidate.at_random else None

    return [Pick(item, name, chance(name, candidate)) for item, (name, candidate) in picked.items()]
