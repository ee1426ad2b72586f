"""Finding the item that each row of a table is about."""

import re
import unicodedata
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.core.batching import chunked
from skysieve.core.lists import among
from skysieve.items.aliases.services import find_typed
from skysieve.items.editions import editions_of
from skysieve.items.models import Dataset, Entry
from skysieve.items.services import in_project
from skysieve.kinds.contract import name_of
from skysieve.kinds.registry import kind_of
from skysieve.labels.tables import LabelRow
from skysieve.projects.models import Project

# Path -> item.
Places = Mapping[str, int]

# An entry's path and item.
_Entry = tuple[str, int]

_FEW_NAMESAKES = 10
# Each takes a query of its own.
_MOST_FILES_LOOKED_INTO = 1000
_ROUNDED = re.compile(r"\d([.,]\d+)?E\+?\d+", re.IGNORECASE)


class Found(NamedTuple):
    """How many items a row may mean, and the first of them."""

    items: int = 0
    path: str = ""
    item_id: int = 0
    # Where it means none because it names a frame or a file of several images: the name of an item of that.
    part: str = ""


class _Namesakes:
    """The entries that have one name. All of a survey's cutouts may, so they are indexed by path."""

    def __init__(self, entries: list[_Entry]) -> None:
        self._entries = entries
        self._found: dict[tuple[str, str], Found] = {}

    def find(self, row: LabelRow) -> Found:
        if len(self._entries) == 1 and row.name == name_of(row.name):
            return Found(1, *self._entries[0])
        if (wanted := (row.origin.folder, row.name)) not in self._found:
            entries = self._closest(*wanted)
            self._found[wanted] = Found(len({id_ for _, id_ in entries}), *entries[0]) if entries else Found()
        return self._found[wanted]

    def _closest(self, folder: str, name: str) -> list[_Entry]:
        """The entries at exactly this path, or else those whose path ends the same way.

        If any lie in the table's own folder, only those are meant.
        """
        by_path, by_ending = self._indexes
        if exact := by_path.get(_rooted(folder + name)):
            return [entry for entry in exact if entry[0] == folder + name] or exact
        first = bisect_left(self._in_order, (folder,))
        within = folder if first < len(self._in_order) and self._in_order[first][0].startswith(folder) else ""
        if exact := [
            each for each in by_path.get(_rooted(name), ()) if each[0] == name and name.startswith(within)
        ]:
            return exact
        whole, *shorter = _endings(name)
        alike = [
            *by_ending.get(whole, ()),
            *(entry for ending in shorter for entry in by_path.get(ending, ())),
        ]
        return [entry for entry in alike if entry[0].startswith(within)]

    @cached_property
    def _in_order(self) -> list[_Entry]:
        return sorted(self._entries)

    @cached_property
    def _indexes(self) -> tuple[dict[str, list[_Entry]], dict[str, list[_Entry]]]:
        by_path, by_ending = defaultdict(list), defaultdict(list)
        for entry in self._entries:
            endings = _endings(entry[0])
            by_path[endings[0]].append(entry)
            for ending in endings:
                by_ending[ending].append(entry)
        return by_path, by_ending


def match_rows(
    session: Session, project: Project, dataset: Dataset | None, rows: Sequence[LabelRow], unstored: Places
) -> Iterator[tuple[LabelRow, Found]]:
    """Each row with the items that it may mean, in one dataset or the project, or among `unstored`."""
    scope = (
        {dataset.id} if dataset else set(session.scalars(sa.select(Dataset.id).where(in_project(project))))
    )
    name_in = kind_of(project).name_in
    waiting: defaultdict[str, list[_Entry]] = defaultdict(list)
    for path, item_id in unstored.items():
        waiting[_composed(name_in(path))].append((path, item_id))
    # Names that many entries share are looked up once, however many chunks they are in.
    common: dict[str, _Namesakes] = {}
    large_suffixes, parts = kind_of(project).large_suffixes, dict[str, str]()
    for chunk in chunked(rows):
        names = [_composed(name_in(row.name)) for row in chunk]
        entries = _entries_named(session, project, scope, wanted := set(names) - common.keys())
        strays = {name for name in wanted if name not in entries and name.isprintable()}
        if keys := find_typed(session, project, strays):
            renamed = _entries_named(session, project, scope, keys.values())
            entries.update({name: [(name, id_) for _, id_ in renamed[key]] for name, key in keys.items()})
        namesakes: dict[str, _Namesakes] = {}
        for name in wanted:
            found = [*entries.get(name, ()), *waiting.get(name, ())]
            (common if len(found) > _FEW_NAMESAKES else namesakes)[name] = _Namesakes(found)
        for row, name in zip(chunk, names, strict=True):
            match = (namesakes.get(name) or common[name]).find(row)
            may_have_parts = not match.items and name.lower().endswith(large_suffixes) and name.isprintable()
            if may_have_parts and name not in parts and len(parts) < _MOST_FILES_LOOKED_INTO:
                parts[name] = _a_part_of(session, scope, name, waiting)
            yield row, match._replace(part=parts.get(name, "")) if may_have_parts else match


def _a_part_of(session: Session, dataset_ids: set[int], name: str, unstored: Collection[str]) -> str:
    """The name of one of a file's items, like `a.npy[0]` or `a.fits_x1_y2.fits`, if it has such."""
    beginnings = (f"{name}[", f"{name}_x")
    # A range can use the index, which LIKE cannot. These hold the names under any collation.
    near = Entry.name.between(f"{name}[0", f"{name}[9z") | Entry.name.between(f"{name}_x", f"{name}_y")
    stored = session.execute(sa.select(Entry.dataset_id, Entry.name).where(near).limit(100))
    names = chain((each for dataset_id, each in stored.all() if dataset_id in dataset_ids), unstored)
    return next((each for each in names if each.startswith(beginnings)), "")


def why_unmatched(name: str, part: str = "") -> str:
    if part:
        whole = "a frame" if part.endswith(".fits") else "a file of several images"
        return f"it names {whole}, which is not an item itself; name one of its items, such as {part}"
    if _ROUNDED.fullmatch(name):
        return "a spreadsheet has rounded this id; format the column as text and fill it in again"
    return "no item has this name" + ("" if "." in name else " (a file's name includes its ending)")


def _entries_named(
    session: Session, project: Project, dataset_ids: set[int], names: Collection[str]
) -> defaultdict[str, list[_Entry]]:
    """An object's editions are all given as its first, since a label is for them all."""
    wanted = {name for name in names if "\0" not in name}
    # macOS stores accents in file names as separate characters; a table has them joined.
    wanted |= {unicodedata.normalize("NFD", name) for name in wanted if not name.isascii()}
    query = sa.select(Entry.dataset_id, Entry.name, Entry.path, Entry.item_id).where(
        among(Entry.name, wanted)
    )
    rows = [row for row in session.connection().execute(query).all() if row[0] in dataset_ids]
    editions = editions_of(session, project, [row[3] for row in rows])
    entries = defaultdict(list)
    for _, name, path, item_id in rows:
        entries[_composed(name)].append((path, editions[item_id][0]))
    return entries


def _endings(path: str) -> list[str]:
    """The whole path, and each shorter one that it ends with."""
    rooted = _rooted(path)
    return [rooted[slash.start() :] for slash in re.finditer("/", rooted)]


def _rooted(path: str) -> str:
    return "/" + _composed(path).replace("\\", "/").removeprefix("./").lstrip("/")


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)
