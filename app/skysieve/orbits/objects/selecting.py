"""Finding, filtering and ordering the rows of the table of objects."""

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray
from sqlalchemy.orm import Session

from skysieve.campaigns.handout import awaiting_answers
from skysieve.core.home import Home
from skysieve.items.aliases.models import Alias
from skysieve.items.aliases.services import find_typed
from skysieve.items.models import Dataset, Item
from skysieve.items.services import get_dataset, list_datasets
from skysieve.items.synthetic import is_synthetic
from skysieve.labels.models import Consensus
from skysieve.orbits.designations import folded, provisional_beginning
from skysieve.orbits.objects.columns import Columns, columns_of
from skysieve.orbits.objects.models import SearchTerm
from skysieve.orbits.objects.requests import NUMBERS, Selection
from skysieve.orbits.objects.tabulating import OBJECT_ID, catch_up, tabulate
from skysieve.projects.models import Project
from skysieve.review.blindness import Viewer

Places = NDArray[np.intp]

# In the order of sorting.
_LABELS = {
    "impactor": Consensus.says("impactor"),
    "tied": Consensus.disputed,
    "benign": Consensus.says("benign"),
}


class Selected(NamedTuple):
    columns: Columns
    # The rows that were chosen, and a number for each that orders them.
    places: Places
    keys: NDArray[Any]
    # Rows that a search found, of which the viewer may have only names and measurements. They come last.
    blind: Places
    # False while a job has yet to list some objects, or their latest scores.
    complete: bool = True

    @property
    def total(self) -> int:
        return len(self.places) + len(self.blind)

    def between(self, start: int, stop: int) -> Places:
        """The rows from one rank to another. Only those are sorted, and equal ones stay in one order."""
        count = len(self.places)
        blind, stop = self.blind[max(start - count, 0) : max(stop - count, 0)], min(stop, count)
        if start >= stop:
            return blind
        low, high = (np.partition(self.keys, rank)[rank] for rank in (start, stop - 1))
        inside = np.flatnonzero((self.keys >= low) & (self.keys <= high))
        before = np.count_nonzero(self.keys < low)
        ordered = inside[np.argsort(self.keys[inside], kind="stable")][start - before : stop - before]
        return np.concatenate([self.places[ordered], blind])


def select_for(home: Home, viewer: Viewer, wanted: Selection) -> Selected:
    """What one person may see, without keeping them waiting for a large table to be made."""
    with home.db.read() as session:
        datasets = scope_of(session, viewer.project, wanted)
    complete = catch_up(home, viewer.project, datasets)
    with home.db.read() as session:
        found = _select(session, viewer.project, datasets, wanted, _hidden_from(session, viewer))
    return found._replace(complete=complete)


def select_all(home: Home, project: Project, wanted: Selection) -> Selected:
    """The whole selection, for a lead, however long its table takes to make."""
    with home.db.read() as session:
        datasets = scope_of(session, project, wanted)
    for dataset in datasets:
        tabulate(home, project, dataset)
    with home.db.read() as session:
        return _select(session, project, datasets, wanted, {})


def scope_of(session: Session, project: Project, wanted: Selection) -> Sequence[Dataset]:
    return (
        [get_dataset(session, project, wanted.dataset)] if wanted.dataset else list_datasets(session, project)
    )


def _hidden_from(session: Session, viewer: Viewer) -> dict[int, bool]:
    """The objects that the viewer is blind to, and whether each is synthetic, so that its name is too."""
    if viewer.is_lead:
        return {}
    query = sa.select(OBJECT_ID, is_synthetic(viewer.project, Item.id)).where(
        Item.id.in_(awaiting_answers(viewer.user))
    )
    query = query.where(Item.project_id + 0 == viewer.project.id)
    return {object_id: bool(synthetic) for object_id, synthetic in session.execute(query)}


def _select(
    session: Session,
    project: Project,
    datasets: Sequence[Dataset],
    wanted: Selection,
    hidden: dict[int, bool],
) -> Selected:
    columns = columns_of(session, project, datasets)
    objects, chosen = columns["object_id"], np.ones(len(columns["item_id"]), bool)
    exact, alike = _named(session, project, wanted.q) if wanted.q else ([], [])
    if wanted.q:
        chosen = np.isin(objects, exact + alike)
    blind = np.zeros(0, np.intp)
    if hidden:
        if wanted.given().keys() - {"sort"} == {"q"}:  # anything else would choose by what is hidden
            blind = np.flatnonzero(
                chosen & np.isin(objects, [id_ for id_, made in hidden.items() if not made])
            )
        chosen &= ~np.isin(objects, list(hidden))
    for name in NUMBERS:
        for end, compare in (("min", operator.ge), ("max", operator.le)):
            if (bound := getattr(wanted, f"{end}_{name}")) is not None:
                chosen &= compare(columns[name], bound)
    if wanted.pha is not None:
        chosen &= columns["pha"] == wanted.pha
    by = (wanted.sort or "closest_au").removeprefix("-")
    if wanted.label or by == "label":
        columns = columns | {"label": _labels(session, project, columns["item_id"])}
    if wanted.label:
        labels = columns["label"]
        chosen &= np.isnan(labels) if wanted.label == "none" else labels == list(_LABELS).index(wanted.label)

    places = np.flatnonzero(chosen)
    keys = columns[by][places]
    keys = keys.astype(np.float32) if by == "pha" else keys
    keys = -keys if (wanted.sort or "").startswith("-") else keys
    if by != "name":
        keys[np.isnan(keys)] = np.inf  # what is not known comes last either way
    if exact and not wanted.sort:
        keys[np.isin(objects[places], exact)] = -np.inf
    return Selected(columns, places, keys, blind)


def _named(session: Session, project: Project, text: str) -> tuple[list[int], list[int]]:
    """The objects that have this very name, and those that have one which begins so."""
    keys = find_typed(session, project, [text]).values()
    exact = list(
        session.scalars(sa.select(OBJECT_ID).where(Item.project_id == project.id, Item.key.in_(keys)))
    )
    if not (term := folded(text)):
        return exact, []
    terms = sa.select(SearchTerm.object_id).where(SearchTerm.project_id == project.id)
    exact += session.scalars(terms.where(SearchTerm.term == term))
    alike = _designated(session, project, text)
    if not (exact and text[0].isdigit()):  # 433 means Eros, and not comet 433P as well
        alike += session.connection().scalars(terms.where(SearchTerm.begins_with(term)))
    return exact, alike


def _designated(session: Session, project: Project, text: str) -> list[int]:
    """The objects that have a provisional designation which begins so."""
    if not (beginning := provisional_beginning(text)):
        return []

    def begins_so(name: sa.SQLColumnExpression[str]) -> sa.ColumnElement[bool]:
        # The range is for the index. It ends at the next year, which comes later in every collation.
        return sa.and_(name >= beginning, name < str(int(beginning[:4]) + 1), name.startswith(beginning))

    objects = sa.select(OBJECT_ID).where(Item.project_id == project.id)
    renamed = sa.select(Alias.key).where(Alias.project_id == project.id, begins_so(Alias.alias))
    found = sa.union(objects.where(begins_so(Item.key)), objects.where(Item.key.in_(renamed)))
    return list(session.connection().scalars(found))


def _labels(session: Session, project: Project, item_ids: NDArray[np.int64]) -> NDArray[np.float32]:
    labels = np.full(len(item_ids), np.nan, np.float32)
    for number, condition in enumerate(_LABELS.values()):
        said = sa.select(Consensus.item_id).where(Consensus.project_id == project.id, condition)
        labels[np.isin(item_ids, np.fromiter(session.connection().scalars(said), np.int64))] = number
    return labels
