"""The labels that come among an upload's files: in the names of folders, and in tables."""

import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain, islice, takewhile

from skysieve.core.errors import Refused, Rejection
from skysieve.items.reading import Opened
from skysieve.kinds.contract import Content, File, Record, name_of
from skysieve.kinds.registry import kind_of
from skysieve.labels.tables import FOLDER_NAMES, TABLE_SUFFIXES, LabelRow, read_labels
from skysieve.projects.models import Project
from skysieve.projects.taxonomy import Words
from skysieve.projects.vocabulary import Vocabulary, WordMapping

# With more folders than this they are quadrants or nights, not classes.
_MOST_CLASSES = 30
_PARTS = re.compile(r"[^/\\]+")


class LabelledSet:
    """Gathers the labels that it meets as an upload's files are read.

    A path can hold `keep/` or `long/` for other reasons. So unless `folder_labels` settles it, folders give
    labels only once a folder's name is in the mapping, or two classes are seen side by side that are not both
    among the kind's everyday words.
    """

    def __init__(self, project: Project, mapping: WordMapping, *, folder_labels: bool | None) -> None:
        self.table_rows: list[LabelRow] = []
        self._folder_rows: list[LabelRow] = []
        self._mapping, self._folder_labels = mapping, folder_labels
        self._vocabulary = Vocabulary(project.taxonomy, mapping)
        self._everyday_words = kind_of(project).everyday_words
        self._class_folders: Counter[str] = Counter()
        self._other_folders: Counter[str] = Counter()
        # The folders above a class -> the first label that was seen below them.
        self._first_below: dict[tuple[str, ...], Words] = {}
        self._label_of = lru_cache(1000)(self._read_folder)

    @property
    def folder_rows(self) -> list[LabelRow]:
        return self._folder_rows if self._folder_labels else []

    @property
    def unsure_folders(self) -> dict[str, int]:
        """Folders named like a class that gave no label, each with its number of files."""
        return {} if self._folder_labels else dict(self._class_folders)

    @property
    def other_folders(self) -> dict[str, int]:
        """Folders that a mapping could turn into classes, each with its number of files."""
        return dict(self._other_folders) if len(self._other_folders) <= _MOST_CLASSES else {}

    def notice(self, folders: Iterable[str]) -> None:
        """Take account of folders whose files come in other requests."""
        for folder in folders if self._folder_labels is None else ():
            self._label_of(folder)

    def gather(self, files: Iterable[Opened]) -> Iterator[Opened]:
        """The same files, with their labels noted, and with nothing left to store in the tables."""
        for file, contents in files:
            yield Opened(file, self._without_labels(file, contents) if isinstance(file, File) else contents)

    def _without_labels(self, file: File, contents: Iterable[Content]) -> Iterable[Content]:
        if file.path.lower().endswith(TABLE_SUFFIXES):
            # A catalogue has the same endings, so the kind has the first say.
            first = list(islice(contents := iter(contents), 2))
            if len(first) == 1 and isinstance(first[0], Rejection):
                return self._read_table(file, first[0])
            contents = chain(first, contents)
        folder = file.path.removesuffix(name_of(file.path))
        if not folder or self._folder_labels is False:
            return contents
        label = self._label_of(folder)
        (self._class_folders if label else self._other_folders)[name_of(folder[:-1])] += 1
        return self._labelled(contents, label) if label else contents

    def add_path(self, path: str) -> None:
        """Take the label from the folder of a file that an earlier request brought."""
        if label := self._label_of(path.removesuffix(name_of(path))):
            self._folder_rows.append(label._replace(name=path))

    def _labelled(self, contents: Iterable[Content], label: LabelRow) -> Iterator[Content]:
        candidates = []
        for each in contents:
            if isinstance(each, Record) and each.is_one_of_many:
                candidates.append(each.path)
            elif isinstance(each, Record):
                self._folder_rows.append(label._replace(name=each.path))
            yield each
        if len(candidates) > 1:
            # A frame is filed under `keep` for its asteroid, and not for the satellite that also crossed it.
            doubt = "its frame has several candidates, and the folder does not say which it means"
            label = label._replace(fault=Refused(f"{doubt}; label this one by its own name"))
        self._folder_rows += [label._replace(name=path) for path in candidates]

    def _read_folder(self, folder: str) -> LabelRow | None:
        """The label that a file's innermost folders spell, or None if its own folder is not a class."""
        vocabulary, parts = self._vocabulary, _PARTS.findall(folder)
        if not (classes := list(takewhile(vocabulary.knows, reversed(parts)))):
            return None
        words, above = vocabulary.label(classes), tuple(parts[: -len(classes)])
        first = self._first_below.setdefault(above, words)
        side_by_side = first != words and not (first | words) <= self._everyday_words
        if side_by_side or any(map(vocabulary.is_mapped, classes)):
            self._folder_labels = True
        try:
            return LabelRow(FOLDER_NAMES, 0, "", tuple(sorted(vocabulary.taxonomy.check(words))))
        except Refused as error:
            return LabelRow(FOLDER_NAMES, 0, "", (), fault=error)

    def _read_table(self, file: File, as_an_item: Rejection) -> list[Rejection]:
        try:
            taxonomy = self._vocabulary.taxonomy
            self.table_rows += read_labels(io.BytesIO(file.content), taxonomy, self._mapping, file.path)
        except Refused as error:
            return [Rejection(as_an_item.name, f"{as_an_item.reason.rstrip('.')}. Nor is it labels. {error}")]
        return []
