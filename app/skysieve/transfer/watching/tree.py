"""Finding new and changed files by polling, which unlike inotify also works on network disks.

A look costs one `stat` for each folder that changed lately and for a share of the rest, and a listing for
each that changed since the last look. A file can change while its folder does not, so a look also costs a
`stat` for each of a fixed number of files. None of these costs grows with the files of past nights.
"""

import hashlib
import logging
import os
import time
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import sqlalchemy as sa

from skysieve.core.batching import chunked
from skysieve.core.database import insert_rows, is_passing
from skysieve.core.home import Home
from skysieve.projects.models import Project
from skysieve.transfer.watching.models import WatchedFile, WatchedFolder

_BUSY_S = 600
_QUIET_FOLDERS_PER_LOOK = 5000
# Of the busy folders' files, and of all files. Opening a folder costs as much as this many of its files.
_FILES_PER_LOOK, _FILES_PER_FOLDER = 1000, 30
# A change this soon after the last may leave a folder's modification time as it was.
_CLOCK_GRAIN_S = 2

# A file's size and its status time, which a change of permissions also moves.
Stamp = tuple[int, int]

log = logging.getLogger(__name__)


@dataclass
class Folder:
    id: int
    path: str
    settled_ns: int | None
    listed_ns: int | None = None
    # Loaded only while the folder is busy.
    taken: set[int] | None = None
    # Files that were read but may yet change: name -> their stamp then, and when to read them regardless.
    provisional: dict[str, tuple[Stamp, float]] = field(default_factory=dict)


class Arrival(NamedTuple):
    folder: Folder
    name: str
    stamp: Stamp
    # It was read before, so what it holds now replaces what it held then.
    changed: bool

    @property
    def changed_s(self) -> float:
        """By the status time, since a program that copies a file may give it any modification time."""
        return self.stamp[1] / 1e9

    @property
    def path(self) -> str:
        return os.path.join(self.folder.path, self.name)


class Tree:
    def __init__(self, home: Home, project: Project, root: Path) -> None:
        self._home, self._project, self._root = home, project, str(root)
        with home.db.read() as session:
            rows = session.scalars(sa.select(WatchedFolder).where(WatchedFolder.project_id == project.id))
            known = [Folder(row.id, os.fsdecode(row.path), row.settled_ns, row.settled_ns) for row in rows]
        self._folders = {folder.path: folder for folder in known if Path(folder.path).is_relative_to(root)}
        self._busy = dict(self._folders)  # the first look is at everything
        self._quiet: deque[Folder] = deque()
        self._due: deque[Folder] = deque()
        self._rounds = _Round(self._busy), _Round(self._folders)

    def look(self, *, at_every_file: bool = False) -> Iterator[Arrival]:
        """New and changed files. Each must be passed to `record` before the next look."""
        yield from self._look_at_folders()
        shares = (
            [_files_in(list(self._folders.values()))] if at_every_file else map(_Round.share, self._rounds)
        )
        changed = (
            each for share in shares for folder, names in share for each in self._changed(folder, names)
        )
        yield from {arrival.path: arrival for arrival in changed}.values()

    def _look_at_folders(self) -> Iterator[Arrival]:
        if self._root not in self._folders:
            self._add([self._root])
        turn = [self._quiet.popleft() for _ in range(min(len(self._quiet), _QUIET_FOLDERS_PER_LOOK))]
        self._busy |= {folder.path: folder for folder in turn}
        self._due = deque(self._busy.values())
        while self._due:
            folder = self._due.popleft()
            try:
                yield from self._look_at(folder)
            except (FileNotFoundError, NotADirectoryError):
                self._forget(folder)
            except OSError as error:
                if is_passing(error):
                    raise
                log.warning("Cannot look into %r: %s", folder.path, error.strerror)
                self._rest(folder)

    def record(self, whole: Sequence[Arrival], provisional: Sequence[tuple[Arrival, float]]) -> None:
        """A provisional file arrives again when it changes, or at the time given with it."""
        with self._home.db.write() as session:
            for folder_id, stamps in _by_folder(whole).items():
                ours = (WatchedFile.folder_id == folder_id, WatchedFile.name_hash.in_(stamps))
                session.connection().execute(sa.delete(WatchedFile).where(*ours))
                rows = [
                    {"folder_id": folder_id, "name_hash": name, "stamp": at} for name, at in stamps.items()
                ]
                insert_rows(session, WatchedFile, rows)
        for arrival in whole:
            arrival.folder.provisional.pop(arrival.name, None)
            if arrival.folder.taken is not None:
                arrival.folder.taken.add(_hash(arrival.name))
        for arrival, again_s in provisional:
            arrival.folder.provisional[arrival.name] = arrival.stamp, again_s

    def _look_at(self, folder: Folder) -> Iterator[Arrival]:
        modified_ns = os.stat(folder.path).st_mtime_ns
        age_s = time.time() - modified_ns / 1e9
        changed = modified_ns != folder.listed_ns
        names = self._list(folder) if changed else list(folder.provisional)
        found = False
        for name in names:
            earlier, again_s = folder.provisional.get(name, (None, 0))
            if (stamp := _stamp(folder, name)) and (stamp != earlier or time.time() >= again_s):
                found = True
                yield Arrival(folder, name, stamp, changed=earlier not in (None, stamp))
        folder.listed_ns = None if changed and abs(age_s) < _CLOCK_GRAIN_S else modified_ns
        if age_s > _BUSY_S and not found and folder.path != self._root:
            self._rest(folder)

    def _changed(self, folder: Folder, names: Sequence[str]) -> Iterator[Arrival]:
        """Those of these files that were taken in whole, and are no longer as they were."""
        by_hash = {_hash(name): name for name in names if name not in folder.provisional}
        query = sa.select(WatchedFile.name_hash, WatchedFile.stamp).where(WatchedFile.folder_id == folder.id)
        with self._home.db.read() as session:
            rows = session.connection().execute(query.where(WatchedFile.name_hash.in_(by_hash))).all()
        for name_hash, then in rows:
            if then and (stamp := _stamp(folder, by_hash[name_hash])) and _hash(str(stamp)) != then:
                yield Arrival(folder, by_hash[name_hash], stamp, changed=True)

    def _list(self, folder: Folder) -> list[str]:
        """The names of files not yet taken. It also notes new folders, and forgets files that went."""
        if folder.taken is None:
            with self._home.db.read() as session:
                query = sa.select(WatchedFile.name_hash).where(WatchedFile.folder_id == folder.id)
                folder.taken = set(session.connection().scalars(query))
        names, subfolders, gone = [], [], set(folder.taken)
        with os.scandir(folder.path) as children:
            for child in children:
                if child.name.startswith("."):  # also what rsync has not finished
                    continue
                if not child.is_dir():
                    gone.discard(name_hash := _hash(child.name))
                    if name_hash not in folder.taken or child.name in folder.provisional:
                        names.append(child.name)
                elif child.path not in self._folders and not _leads_back(child):
                    subfolders.append(child.path)
        self._add(sorted(subfolders))
        for chunk in chunked(gone):
            with self._home.db.write() as session:
                ours = (WatchedFile.folder_id == folder.id, WatchedFile.name_hash.in_(chunk))
                session.connection().execute(sa.delete(WatchedFile).where(*ours))
        folder.taken -= gone
        folder.provisional = {name: folder.provisional[name] for name in folder.provisional.keys() & names}
        return sorted(names)

    def _add(self, paths: Sequence[str]) -> None:
        for chunk in chunked(paths):
            wanted = {os.fsencode(path): path for path in chunk}
            query = sa.select(WatchedFolder.path, WatchedFolder.id).where(
                WatchedFolder.project_id == self._project.id, WatchedFolder.path.in_(wanted)
            )
            with self._home.db.write() as session:
                fresh = wanted.keys() - set(session.scalars(query))
                insert_rows(
                    session, WatchedFolder, [{"project_id": self._project.id, "path": p} for p in fresh]
                )
                ids = {path: id_ for path, id_ in session.execute(query)}
            for encoded, path in wanted.items():
                self._folders[path] = self._busy[path] = Folder(ids[encoded], path, None)
                self._due.append(self._folders[path])

    def _rest(self, folder: Folder) -> None:
        """Look at a folder only now and then, and let a restart skip it if all in it is settled."""
        settled_ns = None if folder.provisional else folder.listed_ns
        if settled_ns != folder.settled_ns:
            with self._home.db.write() as session:
                session.execute(
                    sa.update(WatchedFolder)
                    .where(WatchedFolder.id == folder.id)
                    .values(settled_ns=settled_ns)
                )
        folder.settled_ns, folder.taken = settled_ns, None
        self._quiet.append(self._busy.pop(folder.path))

    def _forget(self, folder: Folder) -> None:
        with self._home.db.write() as session:
            session.connection().execute(sa.delete(WatchedFile).where(WatchedFile.folder_id == folder.id))
            session.execute(sa.delete(WatchedFolder).where(WatchedFolder.id == folder.id))
        del self._folders[folder.path], self._busy[folder.path]
        if parent := self._folders.get(os.path.dirname(folder.path)):
            parent.listed_ns = None  # it may have been made again since its parent was listed


class _Round:
    """Goes through the files of some folders again and again, a share at a time."""

    def __init__(self, folders: Mapping[str, Folder]) -> None:
        self._folders = folders
        self._coming: Iterator[tuple[Folder, list[str]]] = iter(())

    def share(self) -> Iterator[tuple[Folder, list[str]]]:
        cost = 0
        for folder, names in self._coming:
            if folder.path in self._folders:
                yield folder, names
            if (cost := cost + _FILES_PER_FOLDER + len(names)) >= _FILES_PER_LOOK:
                return
        self._coming = _files_in(list(self._folders.values()))


def _files_in(folders: Sequence[Folder]) -> Iterator[tuple[Folder, list[str]]]:
    for folder in folders:
        with suppress(OSError), os.scandir(folder.path) as children:  # a look at the folder reports it
            for names in chunked(child.name for child in children):
                yield folder, names


def _stamp(folder: Folder, name: str) -> Stamp | None:
    try:
        status = os.stat(os.path.join(folder.path, name))
    except OSError:  # gone again, or a broken link
        return None
    return status.st_size, status.st_ctime_ns


def _leads_back(child: os.DirEntry[str]) -> bool:
    return child.is_symlink() and Path(child.path).parent.resolve().is_relative_to(Path(child.path).resolve())


def _by_folder(arrivals: Sequence[Arrival]) -> dict[int, dict[int, int]]:
    """By folder, the hash of each file's name with that of its stamp."""
    hashes: defaultdict[int, dict[int, int]] = defaultdict(dict)
    for arrival in arrivals:
        hashes[arrival.folder.id][_hash(arrival.name)] = _hash(str(arrival.stamp))
    return hashes


def _hash(name: str) -> int:
    return int.from_bytes(hashlib.blake2b(os.fsencode(name), digest_size=8).digest(), signed=True)
