"""Turning files, folders and archives into one stream of files."""

import os
import stat
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import IO, NamedTuple

from skysieve.core.batching import chunked
from skysieve.core.errors import Rejection
from skysieve.items.archives import ARCHIVE_SUFFIXES, read_stream
from skysieve.items.file_rules import CLUTTER, Files, Rules, printable, refusal, together, with_companions
from skysieve.kinds.contract import File, Kind

_BATCH_FILES, _BATCH_BYTES = 128, 16 << 20
_SMALL_FILES, _SMALL_BYTES = 32, 256 << 10


class Source(NamedTuple):
    """A file on this machine, with the path that its items will have."""

    location: str
    path: str
    companions: tuple["Source", ...] = ()


def read_paths(paths: Sequence[Path], kind: Kind | None = None, leave_out: Path | None = None) -> Files:
    """The files under each path, in order. A lone folder's own name is not part of its files' paths."""
    unwanted = str(leave_out.resolve()) if leave_out else None
    rules = Rules.of(kind) if kind else Rules()

    def walk() -> Iterator[Sequence[Source] | Rejection]:
        for group in with_companions(paths, lambda path: path.as_posix() + "/" * path.is_dir(), rules):
            if group[0].is_dir():
                folder = group[0].resolve()
                yield from _walk(
                    str(folder), f"{folder.name}/" if len(paths) > 1 else "", unwanted, (), rules
                )
            else:
                yield [Source(str(path), path.name) for path in group]

    return chain.from_iterable(_read_ahead(walk(), rules))


def read_each(sources: Iterable[Source], kind: Kind) -> Iterator[Iterable[File | Rejection]]:
    """For each source in turn, the file with its companions, or the files in it if it is an archive."""
    return _read_ahead(((source, *source.companions) for source in sources), Rules.of(kind))


def read_streams(streams: Iterable[tuple[str, IO[bytes]]], kind: Kind) -> Files:
    rules, wanted = Rules.of(kind), [each for each in streams if not CLUTTER.search(each[0])]
    for group in with_companions(wanted, lambda each: each[0], rules):
        yield from together([read_stream(*each, rules) for each in group])


def in_batches(files: Iterable[File | Rejection]) -> Iterator[list[File | Rejection]]:
    batch, size = [], 0
    for file in files:
        batch.append(file)
        size += size_of(file)
        if len(batch) == _BATCH_FILES or size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    yield batch


def bytes_in(files: Iterable[File | Rejection]) -> int:
    return sum(map(size_of, files))


def size_of(file: File | Rejection) -> int:
    return len(file.content) + bytes_in(file.companions) if isinstance(file, File) else 0


def _walk(
    folder: str, prefix: str, unwanted: str | None, ancestors: tuple[str, ...], rules: Rules
) -> Iterator[Sequence[Source] | Rejection]:
    if (real := os.path.realpath(folder)) in ancestors:  # a link back to a folder above
        return
    try:
        children = sorted(os.scandir(folder), key=attrgetter("name"))
    except OSError as error:
        yield Rejection(printable(prefix or folder), f"cannot be read: {error.strerror}")
        return
    wanted = [child for child in children if not CLUTTER.match(child.name) and child.path != unwanted]
    # A folder that is named like an image has no companions.
    for group in with_companions(wanted, lambda child: child.name + "/" * child.is_dir(), rules):
        if group[0].is_dir():
            yield from _walk(group[0].path, f"{prefix}{group[0].name}/", unwanted, (*ancestors, real), rules)
        else:
            yield [Source(child.path, prefix + child.name) for child in group]


def _read_ahead(
    groups: Iterable[Sequence[Source] | Rejection], rules: Rules
) -> Iterator[Iterable[File | Rejection]]:
    """Each group's files. A few small ones are asked for at once, so that the disk fetches them together."""
    for batch in chunked(groups, _SMALL_FILES):
        sources = [source for group in batch if not isinstance(group, Rejection) for source in group]
        small = dict(_read_small(sources))
        for group in batch:
            if isinstance(group, Rejection):
                yield [group]
            else:
                yield together([_files_in(source, small.get(source), rules) for source in group])


def _read_small(sources: Iterable[Source]) -> Iterator[tuple[Source, bytes]]:
    """The contents of those that are small and give no trouble.

    Each system call hands Python's lock to another thread, and `open` would make twice as many.
    """
    opened = []
    try:
        for source in sources:
            with suppress(OSError):
                if 0 < (size := os.stat(source.location).st_size) <= _SMALL_BYTES:
                    opened.append((source, size, descriptor := os.open(source.location, os.O_RDONLY)))
                    if sys.platform == "linux":
                        os.posix_fadvise(descriptor, 0, size, os.POSIX_FADV_WILLNEED)
        for source, size, descriptor in opened:
            with suppress(OSError):
                if len(content := os.read(descriptor, size + 1)) == size:
                    yield source, content
    finally:
        for *_, descriptor in opened:
            os.close(descriptor)


def _files_in(source: Source, content: bytes | None, rules: Rules) -> Iterable[File | Rejection]:
    if content is None or source.path.lower().endswith(ARCHIVE_SUFFIXES):
        return _read_file(source, rules)
    return [refusal(source.path, len(content), rules) or File(source.path, content)]


def _read_file(source: Source, rules: Rules) -> Files:
    try:
        if not stat.S_ISREG(os.stat(source.location).st_mode):  # opening a named pipe could wait for ever
            yield Rejection(printable(source.path), "is not a plain file")
            return
        with open(source.location, "rb") as stream:
            yield from read_stream(source.path, stream, rules)
    except OSError as error:
        yield Rejection(printable(source.path), f"cannot be read: {error.strerror}")
