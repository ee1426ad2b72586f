"""The files in a stream, which is a zip file, a tar file or else one plain file."""

import lzma
import os
import pickle
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any, cast

from skysieve.core.errors import Refused, Rejection
from skysieve.items.file_rules import (
    CLUTTER,
    MAX_FILE_BYTES,
    Files,
    Rules,
    printable,
    refusal,
    together,
    with_companions,
)
from skysieve.kinds.contract import File, name_of

MAX_ARCHIVE_ENTRIES = 2_000_000
# An archive may unpack to this many times its size, or to twice the largest file if that is more.
MAX_EXPANSION = 100

_TAR_SUFFIXES = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
ARCHIVE_SUFFIXES = (".zip", *_TAR_SUFFIXES)
_MAX_HEADER_BYTES = 16 << 20
_ZIP_ENCRYPTED, _ZIP_DEFLATE64 = 0x1, 9  # a flag, and a method that Python lacks
_ZIP_ENTRY_BYTES = 200  # a generous mean, for an entry in a zip file's list
# zipfile raises RuntimeError for an unknown compression method.
_DAMAGE = (OSError, EOFError, RuntimeError, ValueError, zlib.error, lzma.LZMAError)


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


def read_stream(path: str, stream: IO[bytes], rules: Rules) -> Files:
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
            yield refusal(path, size, rules) or File(path, stream.read())
    except Refused as error:
        yield Rejection(printable(path), str(error))
    except UnicodeDecodeError:
        yield Rejection(
            printable(path), "its file names are not UTF-8; pack it again with tar, or without accents"
        )
    except (*_DAMAGE, tarfile.TarError, zipfile.BadZipFile) as error:
        yield Rejection(printable(path), f"is damaged or cut short: {error}")


def _read_zip(folder: str, stream: IO[bytes], rules: Rules, room: int) -> Files:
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
                yield refusal(path, member.file_size, rules) or File(path, archive.read(member))
            except (*_DAMAGE, zipfile.BadZipFile) as error:
                yield Rejection(path, f"cannot be unpacked: {error}")

        wanted = [
            member
            for member in members
            if not member.filename.endswith(("/", "\\")) and not CLUTTER.search(member.filename)
        ]
        for group in with_companions(wanted, lambda member: member.filename, rules):
            yield from together([read(member) for member in group])


def _read_tar(folder: str, stream: IO[bytes], rules: Rules, room: int) -> Files:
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
                file = refusal(path, member.size, rules) or File(path, content.read())
            else:
                file = Rejection(printable(path), "is a link or a device, not a plain file")
            if groups is None and path.lower().endswith(rules.companion_suffixes):
                groups = _groups_in_tar(stream, rules, room)
            if not groups or place not in groups:
                yield file
                continue
            waiting_at[place] = spool.seek(0, os.SEEK_END)
            pickle.dump(file, spool)
            if place == max(groups[place]):
                yield from together([waiting(each) for each in groups[place]])
            if not waiting_at:  # or the spool would grow as large as the whole archive
                spool.truncate(0)


def _groups_in_tar(stream: IO[bytes], rules: Rules, room: int) -> dict[int, list[int]]:
    """For the place of each file that has companions or is one, the places of them all."""
    resume_at, paths = stream.tell(), {}
    stream.seek(0)
    with suppress(*_DAMAGE, tarfile.TarError, Refused):  # the reading will come to this, and report it
        for place, (path, *_) in enumerate(_tar_members("", stream, room)):
            if path.lower().endswith(rules.companion_suffixes):
                paths[place] = path
    stream.seek(resume_at)
    groups = with_companions(list(paths), paths.__getitem__, rules)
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
            if not member.isdir() and not CLUTTER.search(member.name):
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
