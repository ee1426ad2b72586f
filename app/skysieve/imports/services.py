from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import IO

from skysieve.accounts.models import User
from skysieve.ensembles.services import queue_scoring
from skysieve.errors import Refused, Rejection
from skysieve.home import Home
from skysieve.items.ingest import IngestReport, ingest
from skysieve.items.models import Dataset
from skysieve.items.services import find_dataset
from skysieve.kinds.contract import File, Record
from skysieve.labels.importing import LabelReport, import_labels, read_labels
from skysieve.projects.models import Project


@dataclass(frozen=True)
class Upload:
    dataset: str
    files: Iterable[File | Rejection]
    labels: IO[bytes] | None = None


def import_upload(
    home: Home,
    project: Project,
    author: User,
    upload: Upload,
    score: Callable[[Dataset, Sequence[Record]], None] | None = None,
) -> tuple[IngestReport, LabelReport | None]:
    """Store files, then their labels. Scoring is left to a worker unless the caller does it in `score`."""

    def leave_to_a_worker(dataset: Dataset, _records: Sequence[Record]) -> None:
        with home.db.write() as session:
            queue_scoring(session, project, dataset)

    with home.db.read() as session:
        existing = find_dataset(session, project, upload.dataset)
    table = read_labels(upload.labels, project.taxonomy) if upload.labels else None
    items = ingest(home, project, upload.dataset, upload.files, score or leave_to_a_worker)
    if not (items.dataset or items.rejections or (table and existing)):
        raise Refused("There are no files to import.")
    items.dataset = items.dataset or existing
    if table and items.dataset:
        return items, import_labels(home, project, author, table, items.dataset)
    return items, None
