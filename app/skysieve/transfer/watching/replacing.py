"""Letting a watched file that has changed take the place of what it held before."""

import logging
from collections.abc import Iterable, Mapping, Set

import sqlalchemy as sa

from skysieve.core.batching import chunked
from skysieve.core.errors import Rejection
from skysieve.core.home import Home
from skysieve.items.entries import remove_entries
from skysieve.items.models import Claim, Dataset, Entry, Item
from skysieve.items.reading import open_files
from skysieve.items.services import find_writable
from skysieve.kinds.contract import File, Metadata, Record
from skysieve.kinds.registry import kind_of
from skysieve.projects.models import Project
from skysieve.transfer.imports.withdrawing import is_needed

log = logging.getLogger(__name__)


def make_way(home: Home, project: Project, dataset_name: str, files: Iterable[File | Rejection]) -> None:
    """Clear away the items that these files gave before, and no longer hold.

    A file that cannot be read at present, as in the middle of being written, clears nothing.
    """
    with home.db.read() as session:
        if not (dataset := find_writable(session, project, dataset_name)):
            return
    for file, contents in open_files(kind_of(project), files):
        keys, rejected, has_others = {}, set(), False
        for each in contents:
            if isinstance(each, Record):
                keys[each.path] = each.key
            elif isinstance(each, Rejection):
                rejected.add(each.name)
            has_others |= isinstance(each, Rejection | Metadata)
        if isinstance(file, File) and (keys or not has_others):
            for part in _known_in_full(file, rejected):
                for chunk in chunked(_outdated(home, dataset, part.path, keys)):
                    _clear(home, project, dataset, chunk)


def _known_in_full(file: File, rejected: Set[str]) -> list[File]:
    """The file, unless one of its group was rejected, and its companions, which may have come first."""
    if file.companions and any(each.path in rejected for each in (file, *file.companions)):
        return [each for each in file.companions if each.path not in rejected]
    return [file, *file.companions]


def _outdated(home: Home, dataset: Dataset, path: str, keys: Mapping[str, str]) -> list[int]:
    """The ids of the file's entries that differ from its items now. An upload's are not the watcher's."""
    its = Entry.path == path
    if path not in keys:  # the items of a file of several are named like `path[3]` or `path_x1_y2.fits`
        its |= sa.or_(*(Entry.path.startswith(path + mark, autoescape=True) for mark in "[_"))
    query = sa.select(Entry.id, Entry.path, Item.key).join(Item)
    with home.db.read() as session:
        rows = session.execute(query.where(Entry.dataset_id == dataset.id, Entry.import_id.is_(None), its))
        # SQLite's LIKE ignores case.
        return [id_ for id_, at, key in rows if at.startswith(path) and keys.get(at) != key]


def _clear(home: Home, project: Project, dataset: Dataset, entry_ids: list[int]) -> None:
    """A label speaks of the pixels that its author saw, so an item that has one stays, under another path."""
    is_kept = is_needed(project) | sa.exists().where(Claim.entry_id == Entry.id)
    with home.db.write() as session:
        rows = session.execute(sa.select(Entry, is_kept).where(Entry.id.in_(entry_ids))).all()
        for entry, stays in rows:
            log.warning("%r has changed, so what it held before is replaced", entry.path)
            if stays:
                entry.path = f"replaced/{entry.id}/{entry.path}"
        remove_entries(session, dataset, [entry.id for entry, stays in rows if not stays])
