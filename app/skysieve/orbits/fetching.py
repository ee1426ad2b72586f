"""Downloading a catalogue, when a user asks for it."""

import http.client
import urllib.request
from pathlib import Path
from urllib.parse import urlsplit

from skysieve.core.errors import Refused
from skysieve.kinds.contract import name_of
from skysieve.orbits.kind import Orbits
from skysieve_ml.contract import Progress

_TIMEOUT_S = 60
_PIECE_BYTES = 1 << 20


def download(url: str, folder: Path, progress: Progress) -> Path:
    try:
        if urlsplit(url).scheme not in ("http", "https"):
            raise Refused("The address must begin with https:// or http://.")
        path, size = folder / (name_of(urlsplit(url).path).lstrip(".") or "catalogue"), 0
        with urllib.request.urlopen(url, timeout=_TIMEOUT_S) as response, path.open("wb") as file:
            expected = response.length or 0
            while piece := response.read(_PIECE_BYTES):
                size += file.write(piece)
                if max(expected, size) > Orbits.max_file_bytes:
                    raise Refused(f"{url} is larger than the limit of {Orbits.max_file_bytes >> 30} GiB.")
                progress(size / expected if expected else 0, "Downloading")
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise Refused(f"{url} could not be downloaded: {error}") from None
    if size < expected:
        raise Refused(f"The download of {url} ended after {size:,} of {expected:,} bytes.")
    return path
