"""A dry run of ingest: the same reading and the same checks, with nothing stored."""

from collections.abc import Iterable

from skysieve.errors import Rejection
from skysieve.home import Home
from skysieve.items.contents import item_ids
from skysieve.items.ingest import IngestReport, Sift, by_path, in_chunks, keys_at, read_on_threads
from skysieve.items.models import Dataset
from skysieve.items.services import find_dataset
from skysieve.kinds import kind_of
from skysieve.kinds.contract import File
from skysieve.projects.models import Project


def rehearse(
    home: Home, project: Project, dataset_name: str, files: Iterable[File | Rejection], sift: Sift
) -> tuple[IngestReport, dict[str, int]]:
    """What `ingest` would report, and the item at each path that it would add. New items get negative ids."""
    report = IngestReport()
    taken: dict[str, str] = {}
    ids: dict[str, int] = {}
    places: dict[str, int] = {}
    for chunk in in_chunks(read_on_threads(kind_of(project), files, sift)):
        report.rejections += chunk.rejections
        if not chunk.records and not chunk.metadata:
            continue
        with home.db.read() as session:
            dataset = find_dataset(session, project, dataset_name) or Dataset(id=0, name=dataset_name)
            taken |= keys_at(session, dataset, chunk.records)
            ids |= item_ids(session, project, chunk.records)
        added, repeated = by_path(dataset, taken, chunk.records, report)
        before = len(ids)
        places |= {record.path: ids.setdefault(record.key, -1 - len(ids)) for record in added}
        report.new += len(ids) - before
        report.known += len(added) + len(repeated) - (len(ids) - before)
        report.dataset = dataset
    return report, places
