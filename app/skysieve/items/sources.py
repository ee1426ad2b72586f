"""Turning files, folders and archives into one stream of files."""

import lzma
import os
import pickle
import re
import stat
import sys
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeVar, cast

from skysieve.core.batching import chunked
from skysieve.core.errors import Refused, Rejection
from skysieve.kinds.contract import File, Kind, name_of

MAX_FILE_BYTES = 64 << 20
MAX_LARGE_FILE_BYTES = 2 << 30
MAX_PATH_BYTES = 1000
MAX_ARCHIVE_ENTRIES = 2_000_000
# An archive may unpack to this many times its size, or to twice the largest file if that is more.
MAX_EXPANSION = 100

T = TypeVar("T")
Files = Iterator[File | Rejection]

_TAR_SUFFIXES = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
_ARCHIVE_SUFFIXES = (".zip", *_TAR_SUFFIXES)
_BATCH_FILES, _BATCH_BYTES = 128, 16 << 20
_SMALL_FILES, _SMALL_BYTES = 32, 256 << 10
_MAX_HEADER_BYTES = 16 << 20
_ZIP_ENCRYPTED, _ZIP_DEFLATE64 = 0x1, 9  # a flag, and a method that Python lacks
_ZIP_ENTRY_BYTES = 200  # a generous mean, for an entry in a zip file's list
# What macOS, Windows and editors leave beside a user's files.
_CLUTTER = re.compile(r"(^|[/\\])(\.[^./\\]|__MACOSX([/\\]|$)|(thumbs\.db|desktop\.ini)$)", re.IGNORECASE)
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff]")
# zipfile raises RuntimeError for an unknown compression method.
_DAMAGE = (OSError, EOFError, RuntimeError, ValueError, zlib.error, lzma.LZMAError)


class _Rules(NamedTuple):
    """As the `Kind` has them."""

    usual_bytes: int = MAX_FILE_BYTES
    large_suffixes: tuple[str, ...] = ()
    companion_suffixes: tuple[str, ...] = ()
    companions_among: Callable[[Sequence[str]], Mapping[int, Sequence[int]]] = lambda _: {}

    @classmethod
    def of(cls, kind: Kind) -> "_Rules":
        return cls(kind.max_file_bytes, kind.large_suffixes, kind.companion_suffixes, kind.companions_among)


class _Member(tarfile.TarInfo):
    def _proc_member(self, archive: tarfile.TarFile) -> Any:
        """tarfile reads an extended header into memory, whatever size it claims.

        It has no public way to refuse one, and names this method as the one for subclasses to override.
        """
        if not self.isreg() and self.size > _MAX_HEADER_BYTES:
            raise Refused(f"has a header over the limit of {_MAX_HEADER_BYTES >> 20} MiB")
        return super()._proc_member(archive)  # type: ignore[misc]


class _ZipStream:
    """ZipFile reads its whole list of entries in one call, which is refused here if the list is too long."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self.seek, self.tell, self.seekable = stream, stream.seek, stream.tell, stream.seekable
        self.is_listed = False

    def read(self, size: int = -1) -> bytes:
        if not self.is_listed:
            _check_archive(size // _ZIP_ENTRY_BYTES, 0, 0)
        return self._stream.read(size)


class Source(NamedTuple):
    """A file on this machine, with the path that its items will have."""

    location: str
    path: str
    companions: tuple["Source", ...] = ()


def read_paths(paths: Sequence[Path], kind: Kind | None = None, leave_out: Path | None = None) -> Files:
    """The files under each path, in order. A lone folder's own name is not part of its files' paths."""
    unwanted = str(leave_out.resolve()) if leave_out else None
    rules = _Rules.of(kind) if kind else _Rules()

    def walk() -> Iterator[Sequence[Source] | Rejection]:
        for group in _with_companions(paths, lambda path: path.as_posix() + "/" * path.is_dir(), rules):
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
    return _read_ahead(((source, *source.companions) for source in sources), _Rules.of(kind))


def read_streams(streams: Iterable[tuple[str, IO[bytes]]], kind: Kind) -> Files:
    rules, wanted = _Rules.of(kind), [each for each in streams if not _CLUTTER.search(each[0])]
    for group in _with_companions(wanted, lambda each: each[0], rules):
        yield from _together([_read_stream(*each, rules) for each in group])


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


def _with_companions(sources: Sequence[T], path_of: Callable[[T], str], rules: _Rules) -> Iterator[list[T]]:
    """Each source in turn, followed by those that belong to it."""
    companions = rules.companions_among([path_of(source) for source in sources])
    taken = {place for places in companions.values() for place in places}
    for place, source in enumerate(sources):
        if place in companions:
            yield [source, *(sources[each] for each in companions[place])]
        elif place not in taken:
            yield [source]


def _together(group: Sequence[Iterable[File | Rejection]]) -> Iterable[File | Rejection]:
    """The first source's file, with those of its companions as parts of it."""
    if len(group) == 1:
        return group[0]
    first, *others = chain.from_iterable(group)
    if isinstance(first, Rejection):
        return [first, *others]
    whole = first._replace(companions=tuple(each for each in others if isinstance(each, File)))
    return [whole, *(each for each in others if isinstance(each, Rejection))]


def _walk(
    folder: str, prefix: str, unwanted: str | None, ancestors: tuple[str, ...], rules: _Rules
) -> Iterator[Sequence[Source] | Rejection]:
    if (real := os.path.realpath(folder)) in ancestors:  # a link back to a folder above
        return
    try:
        children = sorted(os.scandir(folder), key=attrgetter("name"))
    except OSError as error:
        yield Rejection(_printable(prefix or folder), f"cannot be read: {error.strerror}")
        return
    wanted = [child for child in children if not _CLUTTER.match(child.name) and child.path != unwanted]
    # A folder that is named like an image has no companions.
    for group in _with_companions(wanted, lambda child: child.name + "/" * child.is_dir(), rules):
        if group[0].is_dir():
            yield from _walk(group[0].path, f"{prefix}{group[0].name}/", unwanted, (*ancestors, real), rules)
        else:
            yield [Source(child.path, prefix + child.name) for child in group]


def _read_ahead(
    groups: Iterable[Sequence[Source] | Rejection], rules: _Rules
) -> Iterator[Iterable[File | Rejection]]:
    """Each group's files. A few small ones are asked for at once, so that the disk fetches them together."""
    for batch in chunked(groups, _SMALL_FILES):
        sources = [source for group in batch if not isinstance(group, Rejection) for source in group]
        small = dict(_read_small(sources))
        for group in batch:
            if isinstance(group, Rejection):
                yield [group]
            else:
                yield _together([_files_in(source, small.get(source), rules) for source in group])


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


def _files_in(source: Source, content: bytes | None, rules: _Rules) -> Iterable[File | Rejection]:
    if content is None or source.path.lower().endswith(_ARCHIVE_SUFFIXES):
        return _read_file(source, rules)
    return [_refusal(source.path, len(content), rules) or File(source.path, content)]


def _read_file(source: Source, rules: _Rules) -> Files:
    try:
        if not stat.S_ISREG(os.stat(source.location).st_mode):  # opening a named pipe could wait for ever
            yield Rejection(_printable(source.path), "is not a plain file")
            return
        with open(source.location, "rb") as stream:
            yield from _read_stream(source.path, stream, rules)
    except OSError as error:
        yield Rejection(_printable(source.path), f"cannot be read: {error.strerror}")


def _read_stream(path: str, stream: IO[bytes], rules: _Rules) -> Files:
    folder = path.removesuffix(name_of(path))
    try:
        size = stream.seek(0, os.SEEK_END)
        stream.seek(0)
        room = max(MAX_EXPANSION * size, 2 * rules.usual_bytes)
        if path.lower().endswith(".zip"):
            yield from _read_zip(folder, stream, rules, room)
        elif path.lower().endswith(_TAR_SUFFIXES):
            yield from _read_tar(folder, stream, rules, room)
        else:
            yield _refusal(path, size, rules) or File(path, stream.read())
    except Refused as error:
        yield Rejection(_printable(path), str(error))
    except UnicodeDecodeError:
        yield Rejection(
            _printable(path), "its file names are not UTF-8; pack it again with tar, or without accents"
        )
    except (*_DAMAGE, tarfile.TarError, zipfile.BadZipFile) as error:
        yield Rejection(_printable(path), f"is damaged or cut short: {error}")


def _read_zip(folder: str, stream: IO[bytes], rules: _Rules, room: int) -> Files:
    guarded = _ZipStream(stream)
    with zipfile.ZipFile(cast(IO[bytes], guarded), metadata_encoding="utf-8") as archive:
        guarded.is_listed = True
        members = archive.infolist()
        _check_archive(len(members), sum(member.file_size for member in members), room)
        if any(member.flag_bits & _ZIP_ENCRYPTED for member in members):
            raise Refused("is encrypted; pack it again without a password")
        if any(member.compress_type == _ZIP_DEFLATE64 for member in members):
            raise Refused("uses Deflate64, as Windows does for large files; pack it again with tar")

        def read(member: zipfile.ZipInfo) -> Files:
            path = folder + member.filename
            try:
                yield _refusal(path, member.file_size, rules) or File(path, archive.read(member))
            except (*_DAMAGE, zipfile.BadZipFile) as error:
                yield Rejection(path, f"cannot be unpacked: {error}")

        wanted = [
            member
            for member in members
            if not member.filename.endswith(("/", "\\")) and not _CLUTTER.search(member.filename)
        ]
        for group in _with_companions(wanted, lambda member: member.filename, rules):
            yield from _together([read(member) for member in group])


def _read_tar(folder: str, stream: IO[bytes], rules: _Rules, room: int) -> Files:
    """A tar file has no list of its files. One is made only if it has a file that might have companions."""
    groups: dict[int, list[int]] | None = None
    # A compressed archive can only be read forwards, so a group's files are put aside until the last of them.
    waiting_at: dict[int, int] = {}
    with tempfile.SpooledTemporaryFile(MAX_FILE_BYTES) as spool:

        def waiting(place: int) -> list[File | Rejection]:
            spool.seek(waiting_at.pop(place))
            return [pickle.load(spool)]

        for place, (path, member, archive) in enumerate(_tar_members(folder, stream, room)):
            if member.isfile() and (content := archive.extractfile(member)):
                file = _refusal(path, member.size, rules) or File(path, content.read())
            else:
                file = Rejection(_printable(path), "is a link or a device, not a plain file")
            if groups is None and path.lower().endswith(rules.companion_suffixes):
                groups = _groups_in_tar(stream, rules, room)
            if not groups or place not in groups:
                yield file
                continue
            waiting_at[place] = spool.seek(0, os.SEEK_END)
            pickle.dump(file, spool)
            if place == max(groups[place]):
                yield from _together([waiting(each) for each in groups[place]])


def _groups_in_tar(stream: IO[bytes], rules: _Rules, room: int) -> dict[int, list[int]]:
    """For the place of each file that has companions or is one, the places of them all."""
    resume_at, paths = stream.tell(), {}
    stream.seek(0)
    with suppress(*_DAMAGE, tarfile.TarError, Refused):  # the reading will come to this, and report it
        for place, (path, *_) in enumerate(_tar_members("", stream, room)):
            if path.lower().endswith(rules.companion_suffixes):
                paths[place] = path
    stream.seek(resume_at)
    groups = _with_companions(list(paths), paths.__getitem__, rules)
    return {place: group for group in groups if len(group) > 1 for place in group}


def _tar_members(
    folder: str, stream: IO[bytes], room: int
) -> Iterator[tuple[str, tarfile.TarInfo, tarfile.TarFile]]:
    unpacked = 0
    with tarfile.open(fileobj=stream, mode="r:*", tarinfo=_Member) as archive:
        for entries, member in enumerate(iter(archive.next, None), 1):
            unpacked = max(unpacked + member.size, archive.offset)  # a sparse file is more than its bytes
            _check_archive(entries, unpacked, room)
            archive.members.clear()  # type: ignore[attr-defined]  # or memory grows with the archive
            if not member.isdir() and not _CLUTTER.search(member.name):
                yield folder + member.name.removeprefix("./"), member, archive
        # tarfile takes a missing or broken header for the end, so look for the real end marker.
        archive.fileobj.seek(archive.offset)
        if archive.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise tarfile.ReadError("the archive ends too early")


def _check_archive(entries: int, unpacked_bytes: int, room: int) -> None:
    if entries > MAX_ARCHIVE_ENTRIES:
        raise Refused(f"has more than the limit of {MAX_ARCHIVE_ENTRIES:,} entries; send it in parts")
    if unpacked_bytes > room:
        raise Refused(f"unpacks to more than the limit of {MAX_EXPANSION} times its size")


def _refusal(path: str, size: int, rules: _Rules) -> Rejection | None:
    if path != _printable(path) or not 0 < len(path.encode()) <= MAX_PATH_BYTES:
        reason = f"its path must be 1 to {MAX_PATH_BYTES:,} bytes of UTF-8 text, with no control characters"
        return Rejection(_printable(path)[:MAX_PATH_BYTES], reason)
    if size > (
        most := MAX_LARGE_FILE_BYTES if path.lower().endswith(rules.large_suffixes) else rules.usual_bytes
    ):
        return Rejection(path, f"is larger than the limit of {most >> 20:,} MiB for one file")
    return None


def _printable(path: str) -> str:
    return _UNPRINTABLE.sub("\ufffd", path)
