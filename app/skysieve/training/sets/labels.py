"""Which word each set has, and which items take their label from it."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.core.database import shuffled
from skysieve.items.editions import is_edition_of
from skysieve.items.models import Dataset, Entry, Item
from skysieve.items.services import in_project
from skysieve.kinds.registry import kind_of
from skysieve.labels.models import Consensus
from skysieve.projects.models import Project
from skysieve.projects.taxonomy import Words
from skysieve.training.sets.models import LabelSet

# A training run takes at most this many items from one set: always the same ones, chosen at random.
MAX_FROM_A_SET = 200_000
# A page has no time to find what larger sets than this share.
_COUNTED_UP_TO = 100_000


class Set(NamedTuple):
    dataset: Dataset
    labelling: LabelSet

    @property
    def members(self) -> sa.Select[int]:
        entries = sa.select(Entry.item_id).where(Entry.dataset_id == self.dataset.id)
        return entries.where(Entry.id <= self.labelling.last_entry_id) if self.labelling.frozen else entries

    def holds(self, project: Project, item_id: sa.SQLColumnExpression[int]) -> sa.ColumnElement[bool]:
        """The condition that this item, or another edition of its object, is a member."""
        # "+ 0" keeps SQLite from choosing the dataset's index over the item's.
        member = sa.exists().where(
            is_edition_of(project, Entry.item_id, item_id), Entry.dataset_id + 0 == self.dataset.id
        )
        within = Entry.id <= self.labelling.last_entry_id if self.labelling.frozen else sa.true()
        return member.where(within).correlate_except(Entry)


def as_set(session: Session, project: Project, dataset: Dataset) -> Set:
    return _as_set(session, project, dataset, session.get(LabelSet, dataset.id))


def _as_set(session: Session, project: Project, dataset: Dataset, stored: LabelSet | None) -> Set:
    if stored:
        return Set(dataset, stored)
    word = None
    if (kind := kind_of(project)).has_label_sets:
        first = sa.select(sa.func.min(Entry.id)).where(Entry.dataset_id == dataset.id).scalar_subquery()
        meta = session.scalar(sa.select(Item.meta).join(Entry).where(Entry.id == first))
        word = kind.default_set_label(meta or {})
    return Set(dataset, LabelSet(dataset_id=dataset.id, word=word, settings={}))


def list_sets(session: Session, project: Project, *only: sa.ColumnElement[bool]) -> list[Set]:
    """In order of precedence. An item has the word that was frozen first, or else the one chosen last."""
    query = sa.select(Dataset, LabelSet).outerjoin(LabelSet, LabelSet.dataset_id == Dataset.id)
    rows = session.execute(query.where(in_project(project), *only)).all()
    sets = [_as_set(session, project, dataset, stored) for dataset, stored in rows]
    sets.sort(key=lambda s: (s.labelling.chosen_at or datetime.min, s.dataset.id), reverse=True)
    return sorted(sets, key=lambda s: (not s.labelling.frozen, s.labelling.frozen_at or datetime.min))


def count_presumed(session: Session, project: Project) -> tuple[int, bool]:
    """How many objects a retrain would take from sets, and whether that is exact or only an upper limit."""
    sets = [each for each in list_sets(session, project) if each.labelling.word]
    most = sum(min(each.dataset.size, MAX_FROM_A_SET) for each in sets)
    if not sets or most > _COUNTED_UP_TO:
        return most, not sets
    members = Item.id.in_(sa.union_all(*(each.members for each in sets)))
    unanswered = ~sa.exists().where(Consensus.item_id == Item.id)
    return session.scalars(
        sa.select(sa.func.count(Item.key.distinct())).where(members, unanswered)
    ).one(), True


def presumed_labels(session: Session, project: Project, items: Any) -> Iterator[tuple[Any, Words]]:
    """The rows of `items`, a select from `Item`, that no one has answered for, with their set's words.

    An object comes once, with the elements that the set which labels it was given.
    """
    unanswered = items.where(~sa.exists().where(Consensus.item_id == Item.id))
    overruled: dict[str, list[Set]] = {}
    given: set[str] = set()
    for each in list_sets(session, project):
        if not (word := each.labelling.word):
            continue
        rivals = [rival for other, sets in overruled.items() if other != word for rival in sets]
        query = unanswered.where(Item.id.in_(each.members)).add_columns(Item.key)
        for rival in rivals:
            query = query.where(~rival.holds(project, Item.id))
        words = project.taxonomy.closure([word])
        for row in session.execute(query.order_by(shuffled(Item.id, 0), Item.id).limit(MAX_FROM_A_SET)):
            if row.key not in given:
                given.add(row.key)
                yield row, words
        overruled.setdefault(word, []).append(each)
