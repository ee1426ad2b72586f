"""Keeping a copy of a training run's folder in the shared storage, so that another machine can resume it."""

import logging
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import orjson

from skysieve.core.files import PARTIAL
from skysieve.core.home import Home

_COPY_EVERY_S = 15.0
_LIST = "files.json"

log = logging.getLogger(__name__)


class SharedCopy:
    """The copy of one folder of the home. If the home is itself the storage, there is nothing to copy.

    Each version of a file is stored under a name of its own, and a list that is written last says which
    belong together. So a worker that dies in mid-copy leaves the earlier state whole.
    """

    def __init__(self, home: Home, folder: Path) -> None:
        self._storage, self._folder = home.storage, folder
        self._place = folder.relative_to(home.path).as_posix()
        self._is_wanted = not (home.storage.folder and home.storage.folder.resolve() == home.path)
        self._copied: dict[str, str] = {}

    def fetch(self) -> None:
        """Make the folder what the last worker left, if it left anything."""
        sizes = self._storage.sizes(self._place) if self._is_wanted else {}
        if (listed := f"{self._place}/{_LIST}") not in sizes:
            return
        stored = orjson.loads(self._storage.read_range(listed, 0, sizes[listed]))
        if not sizes.keys() >= set(stored.values()):
            return
        shutil.rmtree(self._folder, ignore_errors=True)
        for name, path in stored.items():
            (self._folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self._folder / name).write_bytes(self._storage.read_range(path, 0, sizes[path]))

    @contextmanager
    def kept(self, *patterns: str) -> Iterator[None]:
        """Copy these files as they change, and once more if the run stops short. A whole run deletes them."""
        if not self._is_wanted:
            yield
            return
        ended = threading.Event()

        def keep_copying() -> None:
            while not ended.wait(_COPY_EVERY_S):
                self._try_to_copy(patterns)

        self._try_to_copy(patterns)
        (thread := threading.Thread(target=keep_copying, daemon=True)).start()
        try:
            try:
                yield
            finally:
                ended.set()
                thread.join()
        except BaseException:
            self._try_to_copy(patterns)
            raise
        self._delete_all_but(set())

    def _try_to_copy(self, patterns: tuple[str, ...]) -> None:
        try:
            self._copy([path for pattern in patterns for path in self._folder.glob(pattern)])
        except FileNotFoundError:
            pass  # the run has just replaced it, and the next copy will have what it wrote
        except OSError as error:
            log.warning("The checkpoints could not be copied to the storage: %s", error)

    def _copy(self, paths: list[Path]) -> None:
        stored = {}
        for path in paths:
            if path.is_file() and PARTIAL not in path.suffixes:
                name, facts = path.relative_to(self._folder).as_posix(), path.stat()
                stored[name] = f"{self._place}/{facts.st_mtime_ns}-{facts.st_size}-{path.name}"
                if stored[name] != self._copied.get(name):
                    with path.open("rb") as original, self._storage.create(stored[name]) as copy:
                        shutil.copyfileobj(original, copy)
        if stored != self._copied:
            with self._storage.create(listed := f"{self._place}/{_LIST}") as file:
                file.write(orjson.dumps(stored))
            self._copied = stored
            self._delete_all_but({listed, *stored.values()})

    def _delete_all_but(self, kept: set[str]) -> None:
        for path in self._storage.sizes(self._place).keys() - kept:
            self._storage.delete(path)
