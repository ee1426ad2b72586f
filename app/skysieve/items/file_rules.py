"""Which arriving files are taken, and which belong together, wherever they come from."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple, TypeVar

from skysieve.core.errors import Rejection
from skysieve.kinds.contract import File, Kind

MAX_FILE_BYTES = 64 << 20
MAX_LARGE_FILE_BYTES = 2 << 30
MAX_PATH_BYTES = 1000

T = TypeVar("T")
Files = Iterator[File | Rejection]
# What macOS, Windows and editors leave beside a user's files.
CLUTTER = re.compile(r"(^|[/\\])(\.[^./\\]|__MACOSX([/\\]|$)|(thumbs\.db|desktop\.ini)$)", re.IGNORECASE)
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff]")


class Rules(NamedTuple):
    """As the `Kind` has them."""

    usual_bytes: int = MAX_FILE_BYTES
    large_suffixes: tuple[str, ...] = ()
    companion_suffixes: tuple[str, ...] = ()
    companions_among: Callable[[Sequence[str]], Mapping[int, Sequence[int]]] = lambda _: {}

    @classmethod
    def of(cls, kind: Kind) -> "Rules":
        return cls(kind.max_file_bytes, kind.large_suffixes, kind.companion_suffixes, kind.companions_among)


def with_companions(sources: Sequence[T], path_of: Callable[[T], str], rules: Rules) -> Iterator[list[T]]:
    """Each source in turn, followed by those that belong to it."""
    companions = rules.companions_among([path_of(source) for source in sources])
    taken = {place for places in companions.values() for place in places}
    for place, source in enumerate(sources):
        if place in companions:
            yield [source, *(sources[each] for each in companions[place])]
        elif place not in taken:
            yield [source]


def together(group: Sequence[Iterable[File | Rejection]]) -> Iterable[File | Rejection]:
    """The first source's file, with those of its companions as parts of it."""
    if len(group) == 1:
        return group[0]
    first, *others = chain.from_iterable(group)
    if isinstance(first, Rejection):
        return [first, *others]
    whole = first._replace(companions=tuple(each for each in others if isinstance(each, File)))
    return [whole, *(each for each in others if isinstance(each, Rejection))]


def refusal(path: str, size: int, rules: Rules) -> Rejection | None:
    if path != printable(path) or not 0 < len(path.encode()) <= MAX_PATH_BYTES:
        reason = f"its path must be 1 to {MAX_PATH_BYTES:,} bytes of UTF-8 text, with no control characters"
        return Rejection(printable(path)[:MAX_PATH_BYTES], reason)
    if size > (
        most := MAX_LARGE_FILE_BYTES if path.lower().endswith(rules.large_suffixes) else rules.usual_bytes
    ):
        return Rejection(path, f"is larger than the limit of {most >> 20:,} MiB for one file")
    return None


def printable(path: str) -> str:
    return _UNPRINTABLE.sub("\ufffd", path)
