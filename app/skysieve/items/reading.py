"""The first step of an upload: from files to chunks of records, metadata and rejections."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import NamedTuple

from skysieve.core.batching import CHUNK, on_every_core
from skysieve.core.errors import Rejection
from skysieve.items.sources import bytes_in, in_batches
from skysieve.kinds.contract import Content, File, Kind, Metadata, Note, Record

_CHUNK_BYTES = 64 << 20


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


def open_file(kind: Kind, file: File | Rejection) -> Opened:
    """Read a file's first item at once, and leave any others until they are wanted.

    So an image is decoded on the calling thread, while a large catalogue is never held in memory whole.
    """
    contents = iter([file]) if isinstance(file, Rejection) else kind.read(file)
    return Opened(file, chain(list(islice(contents, 1)), contents))


def open_files(kind: Kind, files: Iterable[File | Rejection]) -> Iterator[Opened]:
    """In order, on several threads: decoding is half the work of storing an image."""

    def open_batch(batch: list[File | Rejection]) -> list[Opened]:
        return [open_file(kind, file) for file in batch]

    return chain.from_iterable(on_every_core(open_batch, in_batches(files), bytes_in))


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
