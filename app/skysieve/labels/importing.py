"""Importing a table of labels: each row finds its item, and the uploader votes."""

import uuid
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import IO, NamedTuple

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.accounts.models import User
from skysieve.batching import chunked
from skysieve.errors import Refused, Rejection
from skysieve.home import Home
from skysieve.items.models import Dataset, Entry
from skysieve.items.services import in_project, merge_metadata
from skysieve.kinds.contract import name_of
from skysieve.labels.services import open_submission, record
from skysieve.labels.taxonomy import NO_WORDS, Taxonomy, Words
from skysieve.projects.models import Project
from skysieve.spreadsheets import read_table

# The first of these that a table has says which item a row is about.
_NAME_COLUMNS = ("path", "name", "filename", "file")


class LabelRow(NamedTuple):
    line: int
    name: str
    words: Words
    meta: dict[str, str]

    def rejected(self, reason: object) -> Rejection:
        return Rejection(self.name, f"line {self.line}: {reason}")


class LabelTable(NamedTuple):
    rows: list[LabelRow]
    rejections: list[Rejection]


@dataclass
class LabelReport:
    changed: int = 0
    # The uploader had already said the same.
    unchanged: int = 0
    # Rows that answer no question.
    blank: int = 0
    rejections: list[Rejection] = field(default_factory=list)

    @property
    def rejected(self) -> int:
        return len(self.rejections)

    def __str__(self) -> str:
        return (
            f"Labels: {self.changed} stored, {self.unchanged} unchanged, "
            f"{self.blank} left blank, {self.rejected} rejected."
        )


def read_labels(file: IO[bytes], taxonomy: Taxonomy) -> LabelTable:
    """Read and check a whole table, so that an unusable one is refused before anything is stored."""
    columns, rows = read_table(file, _NAME_COLUMNS)
    name_column = next(column for column in _NAME_COLUMNS if column in columns)
    answer_columns = [column for column in (*taxonomy.questions, "label") if column in columns]
    if not answer_columns:
        raise Refused(f"The table needs a column called {', '.join(taxonomy.questions)} or label.")

    @cache
    def words_of(cells: tuple[str, ...]) -> Words:
        words = []
        for column, cell in zip(answer_columns, cells, strict=True):
            if column == "label":
                words += cell.lower().replace(",", " ").split()
            elif cell.lower() in taxonomy.questions[column]:
                words.append(cell.lower())
            elif cell:
                raise Refused(f"{column} must be {' or '.join(taxonomy.questions[column])}, not {cell!r}")
        return taxonomy.check(words)

    table = LabelTable([], [])
    for line, cells, overflows in rows:
        answers = tuple(cells.pop(column, "") for column in answer_columns)
        row = LabelRow(line, cells.pop(name_column, ""), NO_WORDS, cells)
        try:
            if not row.name:
                raise Refused(f"the {name_column} is empty")
            if overflows:
                raise Refused("there are more cells than columns")
            table.rows.append(LabelRow(line, row.name, words_of(answers), cells))
        except Refused as error:
            table.rejections.append(row.rejected(error))
    return table


def import_labels(
    home: Home, project: Project, author: User, table: LabelTable, dataset: Dataset | None = None
) -> LabelReport:
    """Vote as `author`, looking for the rows' items in one dataset or in the whole project."""
    report = LabelReport(rejections=list(table.rejections))
    by_item: defaultdict[int, list[LabelRow]] = defaultdict(list)
    with home.db.read() as session:
        datasets = sa.select(Dataset.id).where(in_project(project))
        scope = {dataset.id} if dataset else set(session.scalars(datasets))
        for chunk in chunked(table.rows):
            entries = _entries_by_name(session, scope, chunk)
            for row in chunk:
                found = _matching_items(row.name, entries[name_of(row.name)])
                if len(found) == 1:
                    by_item[found.pop()].append(row)
                elif found:
                    reason = f"ambiguous: {len(found)} items have this name; give its path or its dataset"
                    report.rejections.append(row.rejected(reason))
                else:
                    report.rejections.append(row.rejected("no item has this name"))

    submission = None
    for item_ids in chunked(by_item):
        answers, metadata = _combine(project.taxonomy, {id_: by_item[id_] for id_ in item_ids}, report)
        with home.db.write() as session:
            submission = submission or open_submission(session, project, author, uuid.uuid4().hex, "import")
            changed = record(session, project, submission, answers)
            merge_metadata(session, metadata)
        report.changed += changed
        report.unchanged += len(answers) - changed
    return report


def _entries_by_name(
    session: Session, dataset_ids: set[int], rows: Sequence[LabelRow]
) -> defaultdict[str, list[tuple[str, int]]]:
    query = sa.select(Entry.dataset_id, Entry.name, Entry.path, Entry.item_id)
    entries = defaultdict(list)
    for dataset_id, name, path, item_id in session.execute(
        query.where(Entry.name.in_({name_of(row.name) for row in rows}))
    ):
        if dataset_id in dataset_ids:
            entries[name].append((path, item_id))
    return entries


def _matching_items(given: str, namesakes: Sequence[tuple[str, int]]) -> set[int]:
    """The items at exactly this path, or else those whose path ends the same way."""
    if exact := {item_id for path, item_id in namesakes if path == given}:
        return exact
    tail = _rooted(given)
    return {
        item_id for path, item_id in namesakes if _rooted(path).endswith(tail) or tail.endswith(_rooted(path))
    }


def _rooted(path: str) -> str:
    return "/" + path.replace("\\", "/").removeprefix("./").lstrip("/")


def _combine(
    taxonomy: Taxonomy, by_item: dict[int, list[LabelRow]], report: LabelReport
) -> tuple[dict[int, Words], dict[int, dict[str, str]]]:
    """Each item's words and metadata. Rows that disagree about one item are all left out."""
    answers, metadata = {}, {}
    for item_id, rows in by_item.items():
        words, meta = rows[0].words, rows[0].meta
        if len(rows) > 1:
            meta = {column: cell for row in rows for column, cell in row.meta.items()}
            try:
                words = taxonomy.check(words.union(*(row.words for row in rows)))
            except Refused as error:
                report.rejections += [row.rejected(f"rows for this item disagree: {error}") for row in rows]
                continue
        if words:
            answers[item_id] = words
        else:
            report.blank += len(rows)
        if meta:
            metadata[item_id] = meta
    return answers, metadata
