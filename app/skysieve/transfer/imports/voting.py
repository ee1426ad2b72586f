"""Importing a table of labels: each row finds its item, and the uploader votes."""

import uuid
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from skysieve.accounts.models import User
from skysieve.core.batching import chunked
from skysieve.core.errors import Refused, Rejection
from skysieve.core.home import Home
from skysieve.items.models import Dataset
from skysieve.items.services import merge_metadata
from skysieve.labels.services import open_submission, record
from skysieve.labels.tables import FOLDER_NAMES, LabelRow
from skysieve.projects.models import Project
from skysieve.projects.taxonomy import Taxonomy, Words
from skysieve.projects.vocabulary import UnknownWord
from skysieve.transfer.imports.matching import Places, match_rows, why_unmatched

# More rows than this with one cause get one message between them.
_FEW = 10


class NothingMatches(Refused):
    """A whole table is about items that are not there."""


@dataclass
class LabelReport:
    changed: int = 0
    # The uploader had already said the same.
    unchanged: int = 0
    # Rows that answer no question.
    blank: int = 0
    rejected: int = 0
    rejections: list[Rejection] = field(default_factory=list)
    # Words that a mapping could bring in, each with its number of rows.
    unknown_words: dict[str, int] = field(default_factory=dict)

    def reject(self, row: LabelRow, reason: object) -> None:
        self.rejected += 1
        self.rejections.append(row.rejected(reason))

    def __str__(self) -> str:
        return (
            f"Labels: {self.changed} stored, {self.unchanged} unchanged, "
            f"{self.blank} left blank, {self.rejected} rejected."
        )


@dataclass
class Matched:
    """A table's usable rows by item, and the report on the others."""

    by_item: dict[int, list[LabelRow]]
    report: LabelReport


def match_labels(
    home: Home,
    project: Project,
    table: Sequence[LabelRow],
    dataset: Dataset | None,
    *,
    refused_paths: Collection[str] = (),
    unstored: Places | None = None,
) -> Matched:
    """Find the rows' items. A row about a file that was refused must not label what its path holds."""
    report, unmatched = LabelReport(), 0
    by_item: defaultdict[int, list[LabelRow]] = defaultdict(list)
    unknown: defaultdict[str, list[LabelRow]] = defaultdict(list)
    with home.db.read() as session:
        for row, entries in match_rows(session, project, dataset, table, unstored or {}):
            unmatched += not entries
            if isinstance(row.fault, UnknownWord):
                unknown[row.fault.word].append(row)
            elif row.fault or not entries:
                report.reject(row, row.fault or why_unmatched(row.name))
            elif len(entries) > 1 and (count := len({item_id for _, item_id in entries})) > 1:
                report.reject(row, f"ambiguous: {count} items have this name; give its path or its dataset")
            elif entries[0][0] in refused_paths:
                report.reject(row, "its file was rejected")
            else:
                by_item[entries[0][1]].append(row)
    if unmatched == len(table) > _FEW:
        raise NothingMatches(
            f"None of the table's {len(table):,} rows names an item of {(dataset or project).name}. "
            f"Import the files first. For {table[0].name!r}: {why_unmatched(table[0].name)}."
        )
    counts = Counter({word: len(rows) for word, rows in unknown.items()})
    report.unknown_words = dict(counts.most_common(100))
    report.rejected += counts.total()
    for rows in unknown.values():
        more = f" (and {len(rows) - 1:,} more rows)" if len(rows) > _FEW else ""
        report.rejections += [row.rejected(f"{row.fault}{more}") for row in rows[: 1 if more else None]]
    return Matched(by_item, report)


def cast_votes(
    home: Home,
    project: Project,
    author: User,
    matched: Matched,
    key_prefix: str = "",
    *,
    dry_run: bool = False,
) -> LabelReport:
    """Record the matched rows as one submission, a chunk to a transaction."""
    report, submission, key = matched.report, None, key_prefix + uuid.uuid4().hex
    for item_ids in chunked(matched.by_item):
        answers, metadata = _combine(
            project.taxonomy, {id_: matched.by_item[id_] for id_ in item_ids}, report
        )
        with home.db.write() as session:
            submission = submission or open_submission(session, project, author, key, "import")
            if dry_run:  # items that are not stored yet have negative ids
                stored = {id_: words for id_, words in answers.items() if id_ > 0}
                changed = record(session, project, submission, stored) + len(answers) - len(stored)
                session.rollback()
                submission = None
            else:
                changed = record(session, project, submission, answers)
                merge_metadata(session, metadata)
        report.changed += changed
        report.unchanged += len(answers) - changed
    return report


def _combine(
    taxonomy: Taxonomy, by_item: dict[int, list[LabelRow]], report: LabelReport
) -> tuple[dict[int, Words], dict[int, Mapping[str, str]]]:
    """Each item's words and metadata. Rows that disagree about one item are all left out."""
    answers, metadata = {}, {}
    for item_id, rows in by_item.items():
        words, meta = rows[0].words, rows[0].meta
        if len(rows) > 1:
            meta = {column: cell for row in rows for column, cell in row.meta.items()}
            # A table that answers for an item corrects the folder that it was filed in.
            rows = [row for row in rows if row.words and row.origin != FOLDER_NAMES] or rows
            try:
                words = taxonomy.check(frozenset().union(*(row.words for row in rows)))
            except Refused as error:
                for row in rows:
                    report.reject(row, f"rows for this item disagree: {error}")
                continue
        if words:
            answers[item_id] = words
        else:
            report.blank += len(rows)
        if meta:
            metadata[item_id] = meta
    return answers, metadata
