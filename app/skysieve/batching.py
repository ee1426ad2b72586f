"""Cutting a stream into chunks, and preparing one chunk while the last is used."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

T = TypeVar("T")

# Rows per transaction and items per pack: long enough to be cheap, short enough not to hold up a scanner.
CHUNK = 1000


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
