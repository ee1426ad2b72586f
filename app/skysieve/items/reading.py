"""The first step of an upload: from files to chunks of records, metadata and rejections."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import NamedTuple, TypeVar

from skysieve.core.batching import CHUNK, on_every_core
from skysieve.core.errors import Rejection
from skysieve.items.sources import bytes_in, in_batches
from skysieve.kinds.contract import Content, File, Kind, Metadata, Note, Record

_CHUNK_BYTES = 64 << 20

T = TypeVar("T")
_Read = Callable[[File], Iterator[Content]]


class Opened(NamedTuple):
    file: File | Rejection
    contents: Iterable[Content]


@dataclass
class Chunk:
    """What is stored in one pack and one transaction."""

    records: list[Record] = field(default_factory=list)
    metadata: list[Metadata] = field(default_factory=list)
    rejections: list[Rejection] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)


def open_files(kind: Kind, files: Iterable[File | Rejection]) -> Iterator[Opened]:
    """In order, on several threads: decoding is half the work of storing an image."""
    return chain.from_iterable(open_batches(kind, kind.read, files, lambda batch: batch))


def open_batches(
    kind: Kind, read: _Read, files: Iterable[File | Rejection], use: Callable[[list[Opened]], T]
) -> Iterator[T]:
    """Open the files in batches on several threads, each of which goes on to `use` its batch."""
    turn = threading.Lock()

    def work(batch: list[File | Rejection]) -> T:
        gaining = sum(isinstance(file, File) and kind.gains_from_threads(file) for file in batch)
        with nullcontext() if 2 * gaining >= len(batch) else turn:
            opened = [_open(read, file) for file in batch]
        return use(opened)

    return on_every_core(work, in_batches(files), bytes_in)


def _open(read: _Read, file: File | Rejection) -> Opened:
    """Read a file's first item at once, and leave any others until they are wanted.

    So an image is decoded on the calling thread, while a large catalogue is never held in memory whole.
    """
    contents = iter([file]) if isinstance(file, Rejection) else read(file)
    return Opened(file, chain(list(islice(contents, 1)), contents))


def in_chunks(files: Iterable[Opened], *, for_scoring: bool) -> Iterator[Chunk]:
    """Decoded pixels would double the memory, so they are kept only `for_scoring`."""
    chunk, size = Chunk(), 0
    for content in chain.from_iterable(file.contents for file in files):
        if isinstance(content, Record):
            if not for_scoring:
                content.decoded = None
            chunk.records.append(content)
            size += len(content.content)
        elif isinstance(content, Metadata):
            chunk.metadata.append(content)
        elif isinstance(content, Note):
            chunk.notes.append(content)
        else:
            chunk.rejections.append(content)
        if max(len(chunk.records), len(chunk.metadata)) >= CHUNK or size >= _CHUNK_BYTES:
            yield chunk
            chunk, size = Chunk(), 0
    yield chunk
