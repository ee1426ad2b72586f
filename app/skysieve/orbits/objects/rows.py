"""The rows of the table of objects, as pages, endpoints and files give them."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import sqlalchemy as sa
from pydantic import BaseModel, Field
from sqlalchemy.orm import Session

from skysieve.core.batching import CHUNK
from skysieve.core.home import Home
from skysieve.core.spreadsheets import write_table
from skysieve.items.aliases.services import aliases_by_key
from skysieve.items.models import Dataset, Item
from skysieve.labels.models import Consensus
from skysieve.orbits.designations import in_full
from skysieve.orbits.objects.requests import NUMBERS, Selection
from skysieve.orbits.objects.selecting import Places, Selected, select_all
from skysieve.projects.models import Project
from skysieve_ml.orbits.elements import diameter_m

_HIDDEN_WHILE_BLIND = ("hoi", "risk", "expected_au", "approach_au", "approach_year", "label")
_PLOTTED = 1500


class ObjectRow(BaseModel):
    item_id: str
    name: str
    designation: str = Field(description="The number or designation that the project first knew it by.")
    other_names: list[str]
    h: float | None
    diameter_m: float | None = Field(
        description="From H, for a typical albedo. It can be twice or half this."
    )
    a: float | None
    e: float
    i: float
    moid_au: float | None
    arc_days: float | None
    pha: bool
    hoi: float | None
    risk: float | None
    expected_au: float | None = Field(description="The closest approach to expect in 1,000 years.")
    approach_au: float | None = Field(description="The closest approach that its latest follow-up found.")
    approach_year: int | None
    label: str | None = Field(description="impactor, benign or tied, once it has been answered for.")
    blind: bool = Field(description="A campaign may yet ask you, so its scores and label are left out.")


# What a file has after the names.
MEASURES = [name for name in ObjectRow.model_fields if name in (*NUMBERS, "diameter_m", "pha", "label")]


def rows_at(session: Session, project: Project, selected: Selected, places: Places) -> list[ObjectRow]:
    return [ObjectRow(**row) for row in _rows(session, project, selected, places)]


def _rows(session: Session, project: Project, selected: Selected, places: Places) -> Iterator[dict[str, Any]]:
    """For up to a chunk of rows."""
    item_ids = selected.columns["item_id"][places].tolist()
    query = sa.select(Item.id, Item.key, Item.meta, Consensus.words, Consensus.disputed)
    query = query.outerjoin(Consensus, Consensus.item_id == Item.id).where(Item.id.in_(item_ids))
    items = {row.id: row for row in session.connection().execute(query)}
    aliases = aliases_by_key(session, project, [item.key for item in items.values()])
    numbers = {name: _rounded(selected.columns[name][places], 6) for name in NUMBERS}
    numbers["diameter_m"] = _rounded(diameter_m(selected.columns["h"][places]), 2)
    phas, blind = selected.columns["pha"][places].tolist(), np.isin(places, selected.blind).tolist()
    for row, item_id in enumerate(item_ids):
        _, key, meta, words, tied = items[item_id]
        name = in_full(meta.get("designation", key), [key, *aliases[key]])
        yield {
            "item_id": str(item_id),
            "name": name,
            "designation": key,
            "other_names": [each for each in (key, *aliases[key]) if each not in name],
            **{column: values[row] for column, values in numbers.items()},
            "pha": phas[row],
            "label": "tied" if tied else "".join(words or ()) or None,
            "blind": blind[row],
        } | dict.fromkeys(_HIDDEN_WHILE_BLIND if blind[row] else ())


def _rounded(values: Any, digits: int) -> list[float | None]:
    return [None if value != value else float(f"{value:.{digits}g}") for value in values.tolist()]


def _cells(row: dict[str, Any]) -> list[object]:
    """Flags become 1 or 0, and whole numbers lose their decimal point."""
    cells = (row[name] for name in MEASURES)
    return [int(cell) if isinstance(cell, bool | float) and cell % 1 == 0 else cell for cell in cells]


def objects_table(home: Home, project: Project, wanted: Selection) -> Iterator[str]:
    selected = select_all(home, project, wanted)
    places = selected.between(0, selected.total)

    def rows() -> Iterator[list[object]]:
        for start in range(0, len(places), CHUNK):
            with home.db.read() as session:
                chunk = list(_rows(session, project, selected, places[start : start + CHUNK]))
            yield from ([row["designation"], row["name"], *_cells(row)] for row in chunk)

    return write_table(["designation", "full_name", *MEASURES], rows())


def beside_scores(
    home: Home, project: Project, dataset: Dataset
) -> Callable[[Session, Sequence[int]], list[list[object]]]:
    """What `export scores` adds for each of a chunk of items: `full_name`, and then `MEASURES`."""
    selected = select_all(home, project, Selection(dataset=dataset.name))
    by_id = np.argsort(selected.columns["item_id"])
    listed = selected.columns["item_id"][by_id]

    def cells(session: Session, item_ids: Sequence[int]) -> list[list[object]]:
        # A damaged item has no row, so the one that is found in its place goes unused.
        places = by_id[np.searchsorted(listed, item_ids).clip(max=len(listed) - 1)] if len(listed) else by_id
        rows = _rows(session, project, selected, places)
        found = {int(row["item_id"]): [row["name"], *_cells(row)] for row in rows}
        return [found.get(item_id, [None] * (1 + len(MEASURES))) for item_id in item_ids]

    return cells


def points_of(selected: Selected) -> list[list[float]]:
    """a and e of an even sample of the selection."""
    places = selected.places[:: len(selected.places) // _PLOTTED + 1]
    return list(np.column_stack([selected.columns[name][places] for name in ("a", "e")]).tolist())
