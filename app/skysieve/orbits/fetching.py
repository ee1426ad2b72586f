"""Downloading a catalogue, when a user asks for it."""

import http.client
import urllib.request
from collections.abc import Sequence
from urllib.parse import urlsplit

from skysieve.ensembles.scoring import score_arrivals, score_dataset
from skysieve.errors import Refused
from skysieve.home import Home
from skysieve.items.ingest import IngestReport, ingest
from skysieve.items.models import Dataset
from skysieve.kinds.contract import File, Record, name_of
from skysieve.kinds.orbits import Orbits
from skysieve.projects.models import Project
from skysieve_ml.contract import Progress

_TIMEOUT_S = 60
_PIECE_BYTES = 1 << 20


def download(url: str, progress: Progress) -> File:
    content = bytearray()
    try:
        if urlsplit(url).scheme not in ("http", "https"):
            raise Refused("The address must begin with https:// or http://.")
        with urllib.request.urlopen(url, timeout=_TIMEOUT_S) as response:
            expected = response.length or 0
            while piece := response.read(_PIECE_BYTES):
                content += piece
                if max(expected, len(content)) > Orbits.max_file_bytes:
                    raise Refused(f"{url} is larger than the limit of {Orbits.max_file_bytes >> 30} GiB.")
                progress(len(content) / expected if expected else 0, "Downloading")
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise Refused(f"{url} could not be downloaded: {error}") from None
    if len(content) < expected:
        raise Refused(f"The download of {url} ended after {len(content):,} of {expected:,} bytes.")
    return File(name_of(urlsplit(url).path) or "catalogue", bytes(content))


def store(home: Home, project: Project, name: str, file: File, progress: Progress) -> IngestReport:
    """Make or refresh a dataset. An object that it has gets the new elements and keeps its labels."""

    def score(dataset: Dataset, records: Sequence[Record]) -> None:
        progress(1, f"Storing: {dataset.name} has {dataset.size:,} orbits")
        score_arrivals(home, project, dataset, records)

    report = ingest(home, project, name, [file], score)
    if report.dataset:
        score_dataset(home, project, report.dataset, progress)
    return report
