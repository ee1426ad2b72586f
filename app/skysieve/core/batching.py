"""Cutting a stream into chunks, and working on the next ones while the last is used."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

from skysieve_ml.machine import usable_cores

T = TypeVar("T")
U = TypeVar("U")

# Rows per transaction and items per pack: long enough to be cheap, short enough not to hold up a scanner.
CHUNK = 1000
_BYTES_AHEAD = 64 << 20


def chunked(things: Iterable[T], size: int = CHUNK) -> Iterator[list[T]]:
    stream = iter(things)
    while chunk := list(islice(stream, size)):
        yield chunk


def one_ahead(things: Iterable[T]) -> Iterator[T]:
    """Yield the same things, making the next on another thread meanwhile."""
    stream = chunked(things, 1)
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, stream, None)
        while made := coming.result():
            coming = thread.submit(next, stream, None)
            yield made[0]


def on_every_core(work: Callable[[T], U], things: Iterable[T], bytes_in: Callable[[T], int]) -> Iterator[U]:
    """`map` on threads. Unlike an executor's own, it reads only a little ahead, so memory stays flat."""
    # Two to a core, so that one can run while the other waits for Python's lock.
    count = 2 * usable_cores()
    coming: deque[tuple[Future[U], int]] = deque()
    with ThreadPoolExecutor(count) as threads:
        for thing in things:
            coming.append((threads.submit(work, thing), bytes_in(thing)))
            while len(coming) > 2 * count or sum(size for _, size in coming) > _BYTES_AHEAD:
                yield coming.popleft()[0].result()
        yield from (result.result() for result, _ in coming)
