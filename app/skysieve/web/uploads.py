"""How large a request may be, and where its files wait while they are read."""

import io
import os
import tempfile
from functools import cached_property
from typing import IO, Any

import flask
from multipart import MultipartError, MultipartSegment, PushMultipartParser  # type: ignore[import-untyped]
from werkzeug.datastructures import FileStorage
from werkzeug.exceptions import RequestEntityTooLarge
from werkzeug.formparser import FormDataParser
from werkzeug.http import parse_options_header

from skysieve.core.errors import Refused
from skysieve.web.access import home

MAX_UPLOAD_BYTES = 64 << 30
MAX_FILES_PER_REQUEST = 50_000
# Any other body is read into memory.
MAX_BODY_BYTES = 16 << 20
_OTHER_FIELDS = 20
_READ_BYTES = 256 << 10

TOO_LARGE = (
    f"The request is over a limit: {MAX_UPLOAD_BYTES >> 30} GiB and {MAX_FILES_PER_REQUEST:,} files "
    f"for an upload as multipart/form-data, and {MAX_BODY_BYTES >> 20} MiB for anything else."
)


class _Parser(FormDataParser):
    """Werkzeug's own takes five times as long over a cutout, and gives each its own temporary file."""

    def parse(self, stream: Any, mimetype: str, content_length: int | None, options: Any = None) -> Any:
        if mimetype != "multipart/form-data":
            return super().parse(stream, mimetype, content_length, options)
        spool = self.stream_factory(content_length, None, None)
        try:
            parts = _spooled(PushMultipartParser(options.get("boundary", "")), stream, spool)
        except MultipartError as error:
            raise Refused(f"The body is not valid multipart/form-data: {error.args[0]}.") from None
        form = [
            (part.name or "", part.read().decode(errors="replace")) for part in parts if part.filename is None
        ]
        files = [(part.name or "", part) for part in parts if part.filename is not None]
        return stream, self.cls(form), self.cls(files)


def _spooled(parser: PushMultipartParser, stream: IO[bytes], spool: IO[bytes]) -> list[FileStorage]:
    parts: list[FileStorage] = []
    text_bytes = 0
    for event in parser.parse_blocking(stream.read, _READ_BYTES):
        if isinstance(event, MultipartSegment):
            segment, start = event, spool.tell()
        elif event:
            spool.write(event)
        else:
            # Werkzeug also reads `filename*`, which can spell any name.
            options = (
                {} if segment.filename else parse_options_header(segment.header("Content-Disposition"))[1]
            )
            filename = options.get("filename", segment.filename)
            parts.append(FileStorage(_Part(spool, start, segment.size), filename, segment.name))  # type: ignore[arg-type]
            text_bytes += segment.size if filename is None else 0
            if text_bytes > MAX_BODY_BYTES or len(parts) > MAX_FILES_PER_REQUEST + _OTHER_FIELDS:
                raise RequestEntityTooLarge
    return parts


class Request(flask.Request):
    """Keeps all of a request's files in one temporary file, since thousands would exhaust the handles."""

    form_data_parser_class = _Parser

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
        return tempfile.SpooledTemporaryFile(MAX_BODY_BYTES, buffering=_READ_BYTES, dir=str(home().path))

    def _get_file_stream(self, *args: Any, **kwargs: Any) -> Any:
        return self._spool


class _Part(io.RawIOBase):
    """A stretch of the spool, read like a file. Only one of a request's parts is read at a time."""

    def __init__(self, spool: IO[bytes], start: int, size: int) -> None:
        self._spool, self._start, self._size, self._position = spool, start, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def read(self, size: int | None = -1) -> bytes:
        left = max(self._size - self._position, 0)
        self._spool.seek(self._start + self._position)
        data = self._spool.read(left if size is None or size < 0 else min(size, left))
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
