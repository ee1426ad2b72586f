"""Importing a table of labels: each row finds its item, and the uploader votes."""

import hashlib
import uuid
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import islice

import sqlalchemy as sa

from skysieve.accounts.models import User
from skysieve.core.batching import chunked
from skysieve.core.errors import Refused, Rejection
from skysieve.core.home import Home
from skysieve.core.wording import counting
from skysieve.items.editions import editions_of
from skysieve.items.facts import add_facts, table_source
from skysieve.items.models import Dataset, Item
from skysieve.labels.services import Difference, has_voted, open_submission, record
from skysieve.labels.tables import FOLDER_NAMES, LabelRow
from skysieve.projects.models import Project
from skysieve.projects.taxonomy import Taxonomy, Words
from skysieve.projects.vocabulary import UnknownWord, shortest
from skysieve.transfer.imports.matching import Places, match_rows, why_unmatched
from skysieve.transfer.imports.models import Import

# More rows than this with one cause get one message between them.
_FEW = 10
_DIFFERENCES_NAMED = 1000


class NothingMatches(Refused):
    """A whole table is about items that are not there."""


@dataclass
class LabelReport:
    changed: int = 0
    # The uploader had already said the same.
    unchanged: int = 0
    # Rows that answer no question, and those of them whose item keeps the uploader's earlier label.
    blank: int = 0
    still_labelled: int = 0
    # Rows that differ from a ruling or from an answer on a page; those that leave a tie; and the first.
    differing: int = 0
    tied: int = 0
    differences: list[Rejection] = field(default_factory=list)
    rejected: int = 0
    rejections: list[Rejection] = field(default_factory=list)
    # Words that a mapping could bring in, each with its number of rows.
    unknown_words: dict[str, int] = field(default_factory=dict)

    def reject(self, row: LabelRow, reason: object) -> None:
        self.rejected += 1
        self.rejections.append(row.rejected(reason))

    @property
    def remarks(self) -> list[str]:
        """What the counts alone would hide."""
        remarks = []
        if self.differing:
            remarks.append(
                f"In {counting(self.differing, 'row')}, a ruling or an answer given on a page says otherwise."
            )
        if self.tied:
            remarks.append(f"That leaves {counting(self.tied, 'item')} tied, until another vote or a ruling.")
        if self.still_labelled:
            remarks.append(
                f"{self.still_labelled:,} of those left blank keep your earlier label. "
                "To remove it, withdraw the import that gave it."
            )
        return remarks

    def __str__(self) -> str:
        counts = f"{self.changed} stored, {self.unchanged} unchanged, {self.blank} left blank"
        return " ".join([f"Labels: {counts}, {self.rejected} rejected.", *self.remarks])


@dataclass
class Matched:
    """A table's usable rows by item, and the report on the others."""

    by_item: dict[int, list[LabelRow]]
    report: LabelReport
    fingerprint: str


def fingerprint_of(table: Sequence[LabelRow]) -> str:
    """The same for a table that is sent again, even with another mapping."""
    return hashlib.sha256("\n".join([row.name for row in table]).encode(errors="replace")).hexdigest()[:16]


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
        for row, found in match_rows(session, project, dataset, table, unstored or {}):
            unmatched += not (found.items or found.part)
            if isinstance(row.fault, UnknownWord):
                unknown[row.fault.word].append(row)
            elif row.fault or not found.items:
                report.reject(row, row.fault or why_unmatched(row.name, found.part))
            elif found.items > 1:
                report.reject(
                    row, f"ambiguous: {found.items} items have this name; give its path or its dataset"
                )
            elif found.path in refused_paths:
                report.reject(row, "its file was rejected")
            else:
                by_item[found.item_id].append(row)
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
    return Matched(by_item, report, fingerprint_of(table))


def cast_votes(
    home: Home, project: Project, author: User, matched: Matched, entry: Import | None
) -> LabelReport:
    """Record the matched rows as one submission of an import, a chunk to a transaction.

    With no import, it is a dry run, which reports the same and stores nothing.
    """
    report, submission = matched.report, None
    key = (entry.submission_prefix if entry else "") + uuid.uuid4().hex
    for item_ids in chunked(matched.by_item):
        by_item = {item_id: matched.by_item[item_id] for item_id in item_ids}
        labels, blank, metadata = _combine(project.taxonomy, by_item, report)
        # In a dry run, items that are not stored yet have negative ids.
        stored = {item_id: words for item_id, words in labels.items() if item_id > 0}
        with home.db.write() as session:
            submission = submission or open_submission(session, project, author, key, "import")
            recorded = record(session, project, submission, stored)
            if blank:
                kept = sa.select(sa.func.count()).where(Item.id.in_(blank), has_voted(author.id, Item.id))
                report.still_labelled += session.scalars(kept).one()
            if entry:
                editions = editions_of(session, project, metadata)
                facts = {edition: meta for id_, meta in metadata.items() for edition in editions[id_]}
                add_facts(session, table_source(entry.id), facts)
            else:
                session.rollback()
                submission = None
        report.changed += len(recorded.changed) + len(labels) - len(stored)
        report.unchanged += len(stored) - len(recorded.changed) - len(recorded.refused)
        report.differing += len(recorded.differences)
        report.tied += sum(each.is_tied for each in recorded.differences.values())
        named = islice(recorded.differences.items(), _DIFFERENCES_NAMED - len(report.differences))
        report.differences += [
            by_item[item_id][0].rejected(_explain(project.taxonomy, frozenset(labels[item_id]), difference))
            for item_id, difference in named
        ]
    return report


def _explain(taxonomy: Taxonomy, imported: Words, difference: Difference) -> str:
    ours, theirs, agreed = (
        " ".join(shortest(taxonomy, words)) for words in (imported, difference.answer, difference.agreed)
    )
    if difference.is_tied:
        return f"it says {ours}, but an answer says {theirs}, and the item is tied"
    if difference.answer <= difference.agreed:
        return f"it says {ours}, but the answer {theirs} stands"
    return f"it says {ours}, and an answer says {theirs}, but other answers make the label {agreed}"


def _combine(
    taxonomy: Taxonomy, by_item: dict[int, list[LabelRow]], report: LabelReport
) -> tuple[dict[int, tuple[str, ...]], list[int], dict[int, dict[str, str]]]:
    """Each item's words, the items that have none, and metadata. Rows that disagree are all left out."""
    labels, blank, metadata = {}, [], {}
    for item_id, rows in by_item.items():
        words, meta = rows[0].words, rows[0].meta
        if len(rows) > 1:
            meta = {column: cell for row in rows for column, cell in row.meta.items()}
            # A table that answers for an item corrects the folder that it was filed in.
            rows = [row for row in rows if row.words and row.origin != FOLDER_NAMES] or rows
            words = tuple(dict.fromkeys(word for row in rows for word in row.words))
            try:
                taxonomy.check(words)
            except Refused as error:
                for row in rows:
                    report.reject(row, f"rows for this item disagree: {error}")
                continue
        if words:
            labels[item_id] = words
        else:
            report.blank += len(rows)
            blank.append(item_id)
        if meta:
            metadata[item_id] = meta
    return labels, blank, metadata
