"""Answers that a browser saves as a file."""

import tempfile
from collections.abc import Iterable
from contextlib import ExitStack
from urllib.parse import quote

from flask import Response
from werkzeug.wsgi import FileWrapper

from skysieve.web.access import home
from skysieve.web.places import become_a_transfer

_MEDIA_TYPES = {"csv": "text/csv", "json": "application/json", "zip": "application/zip"}
_IN_MEMORY_BYTES = 256 << 10


def download(content: bytes | Iterable[str] | Iterable[bytes], name: str, media_type: str = "") -> Response:
    """The media type is that of the name's ending, unless it is given.

    The file is made whole before any is sent. Otherwise a client that stopped reading would keep a query
    open, and SQLite's journal would grow for as long.
    """
    if isinstance(content, bytes):
        return streamed_download([content], name, media_type)
    become_a_transfer()
    with ExitStack() as on_failure:
        # In the home, because the system's temporary folder may be memory.
        spool = on_failure.enter_context(
            tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES, dir=str(home().path))
        )
        for part in content:
            spool.write(part.encode() if isinstance(part, str) else part)
        response = streamed_download(FileWrapper(spool, _IN_MEMORY_BYTES), name, media_type)
        response.content_length = spool.tell()
        spool.seek(0)
        on_failure.pop_all()
    return response


def streamed_download(content: Iterable[bytes], name: str, media_type: str = "") -> Response:
    """For a file too large to make first. No query may stay open between its parts: see `Database.rows`."""
    response = Response(content, mimetype=media_type or _MEDIA_TYPES[name.rpartition(".")[2]])
    filename = {"filename": name} if name.isascii() else {"filename*": f"UTF-8''{quote(name, safe='')}"}
    response.headers.set("Content-Disposition", "attachment", **filename)
    return response
