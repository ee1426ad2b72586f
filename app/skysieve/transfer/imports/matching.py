"""Finding the item that each row of a table is about."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.core.batching import chunked
from skysieve.items.aliases.services import find_keys
from skysieve.items.models import Dataset, Entry
from skysieve.items.services import in_project
from skysieve.kinds.contract import name_of
from skysieve.labels.tables import LabelRow
from skysieve.projects.models import Project

# Path -> item.
Places = Mapping[str, int]
# Name -> the path and item of each entry that has it.
_Namesakes = defaultdict[str, list[tuple[str, int]]]

_ROUNDED = re.compile(r"\d([.,]\d+)?E\+?\d+", re.IGNORECASE)


def match_rows(
    session: Session, project: Project, dataset: Dataset | None, rows: Sequence[LabelRow], unstored: Places
) -> Iterator[tuple[LabelRow, list[tuple[str, int]]]]:
    """Each row with the entries that it may mean, in one dataset or the project, or among `unstored`."""
    scope = (
        {dataset.id} if dataset else set(session.scalars(sa.select(Dataset.id).where(in_project(project))))
    )
    waiting: _Namesakes = defaultdict(list)
    for path, item_id in unstored.items():
        waiting[_composed(name_of(path))].append((path, item_id))
    for chunk in chunked(rows):
        names = [_composed(name_of(row.name)) for row in chunk]
        entries = _entries_named(session, scope, names)
        strays = {name for name in names if name not in entries and name.isprintable()}
        if keys := find_keys(session, project, strays):
            renamed = _entries_named(session, scope, keys.values())
            entries.update({name: [(name, id_) for _, id_ in renamed[key]] for name, key in keys.items()})
        for row, name in zip(chunk, names, strict=True):
            yield row, _closest(row, [*entries.get(name, ()), *waiting.get(name, ())])


def why_unmatched(name: str) -> str:
    if _ROUNDED.fullmatch(name):
        return "a spreadsheet has rounded this id; format the column as text and fill it in again"
    return "no item has this name" + ("" if "." in name else " (a file's name includes its ending)")


def _entries_named(session: Session, dataset_ids: set[int], names: Collection[str]) -> _Namesakes:
    wanted = {name for name in names if "\0" not in name}
    # macOS stores accents in file names as separate characters; a table has them joined.
    wanted |= {unicodedata.normalize("NFD", name) for name in wanted if not name.isascii()}
    query = sa.select(Entry.dataset_id, Entry.name, Entry.path, Entry.item_id).where(Entry.name.in_(wanted))
    entries: _Namesakes = defaultdict(list)
    for dataset_id, name, path, item_id in session.connection().execute(query).all():
        if dataset_id in dataset_ids:
            entries[_composed(name)].append((path, item_id))
    return entries


def _closest(row: LabelRow, namesakes: list[tuple[str, int]]) -> list[tuple[str, int]]:
    """The entries at exactly the row's path, or else those whose path ends the same way."""
    if len(namesakes) == 1 and row.name == name_of(row.name):
        return namesakes
    folder = row.origin.folder
    namesakes = [entry for entry in namesakes if entry[0].startswith(folder)] or namesakes
    for given in (folder + row.name, row.name):
        if exact := [entry for entry in namesakes if entry[0] == given]:
            return exact
    tail = _rooted(row.name)
    return [each for each in namesakes if (path := _rooted(each[0])).endswith(tail) or tail.endswith(path)]


def _rooted(path: str) -> str:
    return "/" + _composed(path).replace("\\", "/").removeprefix("./").lstrip("/")


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)
