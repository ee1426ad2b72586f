"""Drawing a campaign from score bands (Duev et al. 2019, section 2.2)."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

# No group (an exposure, say) takes more of a sample than this while others have items to give.
GROUP_SHARE = 0.1


class Candidate(NamedTuple):
    id: int
    group: str


@dataclass(frozen=True)
class Band:
    # The band's weight in the sample.
    share: float
    size: int
    # The band's items in random order. Only as many are read as the draw needs.
    candidates: Iterator[Candidate]


class Pick(NamedTuple):
    id: int
    band: str
    # The chance of being drawn, given how many were taken from the item's band and group.
    chance: float


def draw(bands: Mapping[str, Band], size: int) -> list[Pick]:
    """Take up to `size` distinct items. A band that runs short is made up from the others with a share."""
    cap = max(1, int(size * GROUP_SHARE))
    picked: dict[int, tuple[str, str]] = {}
    per_band: Counter[str] = Counter()
    per_group: Counter[str] = Counter()
    seen: Counter[tuple[str, str]] = Counter()
    held_back: defaultdict[str, dict[int, str]] = defaultdict(dict)

    giving = [name for name, band in bands.items() if band.share > 0]
    while giving and len(picked) < size:
        name = min(giving, key=lambda name: (per_band[name] + 0.5) / bands[name].share)
        candidate = next(bands[name].candidates, None)
        if candidate is None:
            giving.remove(name)
        elif candidate.id not in picked:
            seen[name, candidate.group] += 1
            if per_group[candidate.group] < cap:
                picked[candidate.id] = name, candidate.group
                per_band[name] += 1
                per_group[candidate.group] += 1
            elif seen[name, candidate.group] <= size:
                held_back[candidate.group][candidate.id] = name

    # Only full groups are left, so they take turns.
    turns = sorted(
        (turn, group, item, name)
        for group, items in held_back.items()
        for turn, (item, name) in enumerate(items.items())
    )
    for _, group, item, name in turns[: size - len(picked)]:
        picked[item] = name, group

    taken = Counter(picked.values())
    read = {name: sum(count for (band, _), count in seen.items() if band == name) for name in bands}
    return [
        Pick(item, name, min(1.0, read[name] / bands[name].size) * taken[name, group] / seen[name, group])
        for item, (name, group) in picked.items()
    ]
