"""Answers that a browser saves as a file."""

from collections.abc import Iterable
from urllib.parse import quote

from flask import Response

_MEDIA_TYPES = {"csv": "text/csv", "json": "application/json", "zip": "application/zip"}


def download(content: bytes | Iterable[str] | Iterable[bytes], name: str, media_type: str = "") -> Response:
    """The media type is that of the name's ending, unless it is given."""
    response = Response(content, mimetype=media_type or _MEDIA_TYPES[name.rpartition(".")[2]])
    filename = {"filename": name} if name.isascii() else {"filename*": f"UTF-8''{quote(name, safe='')}"}
    response.headers.set("Content-Disposition", "attachment", **filename)
    return response
