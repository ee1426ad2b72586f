"""Turning files, folders and archives into one stream of files."""

import lzma
import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple, cast

from skysieve.core.errors import Refused, Rejection
from skysieve.kinds.contract import File, Kind, name_of

MAX_FILE_BYTES = 64 << 20
MAX_LARGE_FILE_BYTES = 2 << 30
MAX_PATH_BYTES = 1000
MAX_ARCHIVE_ENTRIES = 2_000_000
# An archive may unpack to this many times its size, or to twice the largest file if that is more.
MAX_EXPANSION = 100

Files = Iterator[File | Rejection]

_TAR_SUFFIXES = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
_ARCHIVE_SUFFIXES = (".zip", *_TAR_SUFFIXES)
_BATCH_FILES, _BATCH_BYTES = 128, 16 << 20
_MAX_HEADER_BYTES = 16 << 20
_ZIP_ENCRYPTED, _ZIP_DEFLATE64 = 0x1, 9  # a flag, and a method that Python lacks
_ZIP_ENTRY_BYTES = 200  # a generous mean, for an entry in a zip file's list
# What macOS, Windows and editors leave beside a user's files.
_CLUTTER = re.compile(r"(^|[/\\])(\.[^./\\]|__MACOSX([/\\]|$)|(thumbs\.db|desktop\.ini)$)", re.IGNORECASE)
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff]")
# zipfile raises RuntimeError for an unknown compression method.
_DAMAGE = (OSError, EOFError, RuntimeError, ValueError, zlib.error, lzma.LZMAError)


class _Limit(NamedTuple):
    usual_bytes: int
    large_suffixes: tuple[str, ...]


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


def read_paths(paths: Sequence[Path], kind: Kind | None = None, leave_out: Path | None = None) -> Files:
    """The files under each path, in order. A lone folder's own name is not part of its files' paths."""
    unwanted = str(leave_out.resolve()) if leave_out else None
    limit = _Limit(kind.max_file_bytes, kind.large_suffixes) if kind else _Limit(MAX_FILE_BYTES, ())
    for path in paths:
        if path.is_dir():
            folder = path.resolve()
            yield from _read_folder(
                str(folder), f"{folder.name}/" if len(paths) > 1 else "", unwanted, (), limit
            )
        else:
            yield from _read_file(str(path), path.name, limit)


def read_streams(streams: Iterable[tuple[str, IO[bytes]]], kind: Kind) -> Files:
    for path, stream in streams:
        if not _CLUTTER.search(path):
            yield from _read_stream(path, stream, _Limit(kind.max_file_bytes, kind.large_suffixes))


def in_batches(files: Iterable[File | Rejection]) -> Iterator[list[File | Rejection]]:
    batch, size = [], 0
    for file in files:
        batch.append(file)
        size += len(file.content) if isinstance(file, File) else 0
        if len(batch) == _BATCH_FILES or size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    yield batch


def bytes_in(files: Iterable[File | Rejection]) -> int:
    return sum(len(file.content) for file in files if isinstance(file, File))


def _read_folder(
    folder: str, prefix: str, unwanted: str | None, ancestors: tuple[str, ...], limit: _Limit
) -> Files:
    if (real := os.path.realpath(folder)) in ancestors:  # a link back to a folder above
        return
    try:
        children = sorted(os.scandir(folder), key=lambda child: child.name)
    except OSError as error:
        yield Rejection(_printable(prefix or folder), f"cannot be read: {error.strerror}")
        return
    for child in children:
        if _CLUTTER.search(child.name) or child.path == unwanted:
            continue
        if child.is_dir():
            yield from _read_folder(child.path, f"{prefix}{child.name}/", unwanted, (*ancestors, real), limit)
        elif child.is_file():
            yield from _read_file(child.path, prefix + child.name, limit)
        else:
            yield Rejection(_printable(prefix + child.name), "is not a plain file")


def _read_file(source: str, path: str, limit: _Limit) -> Files:
    try:
        # A buffer would only add system calls to a file that is read whole.
        with open(source, "rb", buffering=-1 if path.lower().endswith(_ARCHIVE_SUFFIXES) else 0) as stream:
            yield from _read_stream(path, stream, limit)
    except OSError as error:
        yield Rejection(_printable(path), f"cannot be read: {error.strerror}")


def _read_stream(path: str, stream: IO[bytes], limit: _Limit) -> Files:
    folder = path.removesuffix(name_of(path))
    try:
        size = stream.seek(0, os.SEEK_END)
        stream.seek(0)
        room = max(MAX_EXPANSION * size, 2 * limit.usual_bytes)
        if path.lower().endswith(".zip"):
            yield from _read_zip(folder, stream, limit, room)
        elif path.lower().endswith(_TAR_SUFFIXES):
            yield from _read_tar(folder, stream, limit, room)
        else:
            yield _refusal(path, size, limit) or File(path, stream.read())
    except Refused as error:
        yield Rejection(_printable(path), str(error))
    except UnicodeDecodeError:
        yield Rejection(
            _printable(path), "its file names are not UTF-8; pack it again with tar, or without accents"
        )
    except (*_DAMAGE, tarfile.TarError, zipfile.BadZipFile) as error:
        yield Rejection(_printable(path), f"is damaged or cut short: {error}")


def _read_zip(folder: str, stream: IO[bytes], limit: _Limit, room: int) -> Files:
    guarded = _ZipStream(stream)
    with zipfile.ZipFile(cast(IO[bytes], guarded), metadata_encoding="utf-8") as archive:
        guarded.is_listed = True
        members = archive.infolist()
        _check_archive(len(members), sum(member.file_size for member in members), room)
        if any(member.flag_bits & _ZIP_ENCRYPTED for member in members):
            raise Refused("is encrypted; pack it again without a password")
        if any(member.compress_type == _ZIP_DEFLATE64 for member in members):
            raise Refused("uses Deflate64, as Windows does for large files; pack it again with tar")
        for member in members:
            if member.filename.endswith(("/", "\\")) or _CLUTTER.search(member.filename):
                continue
            path = folder + member.filename
            try:
                yield _refusal(path, member.file_size, limit) or File(path, archive.read(member))
            except (*_DAMAGE, zipfile.BadZipFile) as error:
                yield Rejection(path, f"cannot be unpacked: {error}")


def _read_tar(folder: str, stream: IO[bytes], limit: _Limit, room: int) -> Files:
    unpacked = 0
    with tarfile.open(fileobj=stream, mode="r:*", tarinfo=_Member) as archive:
        for entries, member in enumerate(iter(archive.next, None), 1):
            unpacked = max(unpacked + member.size, archive.offset)  # a sparse file is more than its bytes
            _check_archive(entries, unpacked, room)
            archive.members.clear()  # type: ignore[attr-defined]  # or memory grows with the archive
            if member.isdir() or _CLUTTER.search(member.name):
                continue
            path = folder + member.name.removeprefix("./")
            if member.isfile() and (content := archive.extractfile(member)):
                yield _refusal(path, member.size, limit) or File(path, content.read())
            else:
                yield Rejection(_printable(path), "is a link or a device, not a plain file")
        # tarfile takes a missing or broken header for the end, so look for the real end marker.
        archive.fileobj.seek(archive.offset)
        if archive.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise tarfile.ReadError("the archive ends too early")


def _check_archive(entries: int, unpacked_bytes: int, room: int) -> None:
    if entries > MAX_ARCHIVE_ENTRIES:
        raise Refused(f"has more than the limit of {MAX_ARCHIVE_ENTRIES:,} entries; send it in parts")
    if unpacked_bytes > room:
        raise Refused(f"unpacks to more than the limit of {MAX_EXPANSION} times its size")


def _refusal(path: str, size: int, limit: _Limit) -> Rejection | None:
    if path != _printable(path) or not 0 < len(path.encode()) <= MAX_PATH_BYTES:
        reason = f"its path must be 1 to {MAX_PATH_BYTES:,} bytes of UTF-8 text, with no control characters"
        return Rejection(_printable(path)[:MAX_PATH_BYTES], reason)
    if size > (
        most := MAX_LARGE_FILE_BYTES if path.lower().endswith(limit.large_suffixes) else limit.usual_bytes
    ):
        return Rejection(path, f"is larger than the limit of {most >> 20:,} MiB for one file")
    return None


def _printable(path: str) -> str:
    return _UNPRINTABLE.sub("\ufffd", path)
