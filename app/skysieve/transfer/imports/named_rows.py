"""Tables that name items and hold no labels: scores that were made elsewhere, and lists to draw from."""

from collections.abc import Iterable, Sequence
from typing import IO, NamedTuple

import orjson
import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.core.batching import chunked
from skysieve.core.errors import Refused, Rejection
from skysieve.core.spreadsheets import read_table
from skysieve.items.editions import editions_of
from skysieve.items.models import Dataset, Entry
from skysieve.items.services import in_project
from skysieve.labels.tables import MAX_TABLE_COLUMNS, MAX_TABLE_ROWS, NAME_COLUMNS, LabelRow, Origin
from skysieve.projects.models import Project
from skysieve.transfer.imports.matching import match_rows, why_unmatched


class NamedTable(NamedTuple):
    columns: list[str]
    # Each row's other cells are its `meta`.
    rows: list[LabelRow]


class NamedItems(NamedTuple):
    # By item, in the table's order.
    rows: dict[int, LabelRow]
    # The datasets that hold those items.
    dataset_ids: set[int]
    rejections: list[Rejection]


def read_named_table(file: IO[bytes]) -> NamedTable:
    columns, rows = read_table(file, NAME_COLUMNS)
    if len(columns) > MAX_TABLE_COLUMNS:
        raise Refused(f"The table is over the limit of {MAX_TABLE_COLUMNS} columns.")
    name_column, origin = next(column for column in NAME_COLUMNS if column in columns), Origin("line")
    table = NamedTable(columns, [])
    for line, cells, overflows in rows:
        if len(table.rows) == MAX_TABLE_ROWS:
            raise Refused(f"The table is over the limit of {MAX_TABLE_ROWS:,} rows.")
        fault = Refused("there are more cells than columns") if overflows else None
        table.rows.append(
            LabelRow(origin, line, cells.pop(name_column, ""), (), orjson.dumps(cells).decode(), fault)
        )
    return table


def rows_for(names: Iterable[str]) -> list[LabelRow]:
    return [LabelRow(Origin("name"), number, name, ()) for number, name in enumerate(names, 1)]


def match_items(
    session: Session, project: Project, dataset: Dataset | None, rows: Sequence[LabelRow]
) -> NamedItems:
    """The item that each row names, in one dataset or in any. Of several rows for one, the last counts."""
    matched = NamedItems({}, set(), [])
    scope = Dataset.id == dataset.id if dataset else in_project(project)
    listed = sa.select(Entry.item_id, Entry.dataset_id).join(Dataset).where(scope)
    for chunk in chunked(match_rows(session, project, dataset, rows, {})):
        named: dict[int, LabelRow] = {}
        for row, found in chunk:
            if found.items == 1 and not row.fault:
                named[found.item_id] = row
            else:
                several = f"{found.items:,} items have this name; give its path, or name a dataset"
                matched.rejections.append(
                    row.rejected(
                        row.fault or (several if found.items else why_unmatched(row.name, found.part))
                    )
                )
        # A name stands for every edition of its object.
        editions = editions_of(session, project, named)
        by_edition = {edition: row for item_id, row in named.items() for edition in editions[item_id]}
        places = session.execute(listed.where(Entry.item_id.in_(by_edition))).all()
        present = {item_id for item_id, _ in places}
        matched.rows.update({item_id: row for item_id, row in by_edition.items() if item_id in present})
        matched.dataset_ids.update(dataset_id for _, dataset_id in places)
    return matched


def left_out(rejections: Sequence[Rejection]) -> str:
    first = "; ".join(f"{each.name[:80]} ({each.reason})" for each in rejections[:3])
    return f"Rows left out: {len(rejections):,}, starting with {first}."
