"""Files in a folder or a bucket: writes that are durable, and waits that have a limit."""

import errno
import fcntl
import os
import sys
import tempfile
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO, Any

import fsspec
from fsspec.implementations.local import LocalFileSystem

from skysieve.core.errors import Refused

PARTIAL = ".partial"
# How long a call to a bucket may take, with the retries that its client makes after a 500 or a 503.
WAIT_S = 60.0
WEB_WAIT_S = 8.0
# A call that moves many bytes, or lists every pack, gets longer.
_SLOWEST_BYTES_PER_S = 200_000
_LISTING_PACKS_S = 3600.0
# How many of a web process's threads may be inside the store, and how long others wait while none comes out.
_WEB_THREADS = 4
_SILENCE_S = 2.0


class Files:
    def __init__(self, url: str, known_as: str = "") -> None:
        self.url = url
        self._durable_folders: set[Path] = set()
        self._wait_s = WAIT_S
        self._gate: _Gate | None = None
        try:
            files, self._root = fsspec.url_to_fs(url)
        except (ValueError, ImportError) as error:  # an unknown scheme, or no s3fs
            raise Refused(f"{known_as or url}: {error}") from None
        self._disk = files if isinstance(files, LocalFileSystem) else None
        self.folder = Path(self._root) if self._disk else None

    def serve_pages(self) -> None:
        """Give up sooner, and keep some threads out of the store, to save labels while it stalls."""
        self._wait_s, self._gate = WEB_WAIT_S, _Gate(self.url)

    def is_same_place(self, other: "Files") -> bool:
        if self.folder and other.folder:
            return self.folder.resolve() == other.folder.resolve()
        return self.url.rstrip("/") == other.url.rstrip("/")

    def read_range(self, path: str, start: int, end: int) -> bytes:
        if start == end:
            return b""
        extra_s = (end - start) / _SLOWEST_BYTES_PER_S
        content: bytes = self._call("cat_file", self._full(path), start=start, end=end, extra_s=extra_s)
        return content

    @contextmanager
    def create(self, path: str) -> Iterator[IO[bytes]]:
        """Write a file that is durable on leaving, and is never seen in part."""
        if not self.folder:
            with tempfile.NamedTemporaryFile() as staged:
                yield staged
                staged.flush()
                extra_s = staged.tell() / _SLOWEST_BYTES_PER_S
                self._call("put_file", staged.name, self._full(path), extra_s=extra_s)
            return
        target = self.folder / path
        partial = target.with_name(f"{target.name}.{uuid.uuid4().hex[:8]}{PARTIAL}")
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb", buffering=1 << 20) as file:
                yield file
            sync(partial)
            partial.rename(target)
        finally:
            partial.unlink(missing_ok=True)
        folders = Path(path).parents
        for folder in folders[:1] if folders[0] in self._durable_folders else folders:
            sync(self.folder / folder)
        self._durable_folders.add(folders[0])

    def exists(self, path: str) -> bool:
        return bool(self._call("exists", self._full(path)))

    def size(self, path: str) -> int:
        """The bytes in a file, which are none if it is missing."""
        try:
            return int(self._call("info", self._full(path))["size"])
        except FileNotFoundError:
            return 0

    def listing(self, folder: str) -> dict[str, dict[str, Any]]:
        """By its path, what the store says of each file under a folder: its size, its time, and so on."""
        extra_s = _LISTING_PACKS_S if folder == "packs" else 0
        found = self._call("find", self._full(folder), detail=True, extra_s=extra_s)
        return {name.removeprefix(self._full("")): facts for name, facts in found.items()}

    def sizes(self, folder: str) -> dict[str, int]:
        """The bytes in each file under a folder, by its path."""
        return {path: facts["size"] for path, facts in self.listing(folder).items()}

    def delete(self, path: str) -> None:
        with suppress(FileNotFoundError):
            self._call("rm_file", self._full(path))

    def _full(self, path: str) -> str:
        return f"{self._root.rstrip('/')}/{path}"

    def _call(self, method: str, *args: Any, extra_s: float = 0, **options: Any) -> Any:
        """Any failure of a bucket that may pass is raised as a `ConnectionError`, which is an outage."""
        # A bucket's client is asked for each time: fsspec keeps one per process, as none can cross a fork.
        files = self._disk or fsspec.url_to_fs(self.url, use_listings_cache=False)[0]
        if files.async_impl:
            options["timeout"] = self._wait_s + extra_s
        gate: AbstractContextManager[None] = self._gate or nullcontext()
        with gate:
            try:
                return getattr(files, method)(*args, **options)
            except Exception as error:
                if self.folder or _is_an_answer(error):
                    raise
                reason = str(error) or "it did not answer in time"
                raise ConnectionError(f"{self.url} cannot be reached: {reason}") from error


def _is_an_answer(error: Exception) -> bool:
    """Whether a bucket has refused the request itself, so that asking again would not help."""
    invalid = isinstance(error, OSError) and error.errno == errno.EINVAL
    return invalid or isinstance(error, FileNotFoundError | PermissionError)


class _Gate:
    """Lets a few threads into the store. The others wait their turn only while calls keep coming back."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._free = threading.Semaphore(_WEB_THREADS)
        self._heard_at = time.monotonic()
        self._inside = 0
        self._lock = threading.Lock()

    def __enter__(self) -> None:
        while not self._free.acquire(timeout=max(0, self._heard_at + _SILENCE_S - time.monotonic())):
            if time.monotonic() >= self._heard_at + _SILENCE_S:
                raise ConnectionError(f"{self._url} is not answering.")
        with self._lock:
            if not self._inside:  # an idle store has not been silent
                self._heard_at = time.monotonic()
            self._inside += 1

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        with self._lock:
            self._inside -= 1
            if error is not ConnectionError:
                self._heard_at = time.monotonic()
        self._free.release()


def sync(path: Path) -> None:
    """Make a file, or the names in a folder, survive a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
        if sys.platform == "darwin":
            # There, fsync leaves the data in the drive's own cache. Network disks refuse the request.
            with suppress(OSError):
                fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
    finally:
        os.close(descriptor)
