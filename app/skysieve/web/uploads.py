"""How large a request may be, and where its files wait while they are read."""

import io
import os
import tempfile
from collections import deque
from functools import cached_property
from typing import IO, Any

import flask
from werkzeug.formparser import FormDataParser

from skysieve.errors import Refused
from skysieve.web.access import home

MAX_UPLOAD_BYTES = 64 << 30
MAX_FILES_PER_REQUEST = 50_000
# Any other body is read into memory.
MAX_BODY_BYTES = 16 << 20

TOO_LARGE = (
    f"The request is over a limit: {MAX_UPLOAD_BYTES >> 30} GiB and {MAX_FILES_PER_REQUEST:,} files "
    f"for an upload as multipart/form-data, and {MAX_BODY_BYTES >> 20} MiB for anything else."
)


class _CutAtBoundaries:
    """The same bytes, with each boundary at the start of a read.

    Werkzeug's pattern for a boundary then matches at once. Searching for it takes half as long as decoding.
    """

    def __init__(self, stream: IO[bytes], boundary: str) -> None:
        self._stream, self._mark = stream, f"\r\n--{boundary}".encode()
        self._pieces: deque[bytes] = deque()

    def read(self, size: int) -> bytes:
        if not self._pieces:
            first, *others = self._stream.read(size).split(self._mark)
            self._pieces.extend(filter(None, [first, *(self._mark + piece for piece in others)]))
        return self._pieces.popleft() if self._pieces else b""


class _Parser(FormDataParser):
    def parse(self, stream: Any, mimetype: str, content_length: int | None, options: Any = None) -> Any:
        if mimetype == "multipart/form-data":
            stream = _CutAtBoundaries(stream, options.get("boundary", ""))
        return super().parse(stream, mimetype, content_length, options)


class Request(flask.Request):
    """Keeps all of a request's files in one temporary file.

    Werkzeug gives each its own, in memory or open on disk, and thousands would exhaust either.
    """

    form_data_parser_class = _Parser
    max_form_parts = MAX_FILES_PER_REQUEST + 20

    @property  # type: ignore[misc]
    def max_content_length(self) -> int:  # type: ignore[override]
        is_upload = self.mimetype == "multipart/form-data" and "project" in flask.g
        return MAX_UPLOAD_BYTES if is_upload else MAX_BODY_BYTES

    def get_json(self, force: bool = False, silent: bool = False, cache: bool = True) -> Any:
        body = super().get_json(force, silent, cache)
        if body is None and not silent:  # APIFlask would take `null` for `{}`
            raise Refused("The body must be a JSON object.")
        return body

    def on_json_loading_failed(self, e: ValueError | None) -> Any:
        raise Refused(f"The body must be JSON: {e}." if e else "The body must be JSON.")

    def close(self) -> None:
        super().close()
        if "_spool" in vars(self):
            self._spool.close()

    @cached_property
    def _spool(self) -> IO[bytes]:
        # In the home, because the system's temporary folder may be memory.
        return tempfile.TemporaryFile(dir=home().path, buffering=0)

    def _get_file_stream(self, *args: Any, **kwargs: Any) -> Any:
        return _Part(self._spool)


class _Part(io.RawIOBase):
    """A stretch of the spool: written once at its end, then read like a file."""

    def __init__(self, spool: IO[bytes]) -> None:
        self._spool, self._start, self._size, self._position = spool, spool.tell(), 0, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        left = memoryview(data)
        while left:
            left = left[self._spool.write(left) :]
        self._size += len(data)
        return len(data)

    def read(self, size: int | None = -1) -> bytes:
        left = max(self._size - self._position, 0)
        wanted = left if size is None or size < 0 else min(size, left)
        data = os.pread(self._spool.fileno(), wanted, self._start + self._position)
        self._position += len(data)
        return data

    def readinto(self, buffer: Any) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise OSError("a seek to before the start of the file")
        self._position = position
        return position
