"""What a lead does with label sets: relabel, freeze, compare and combine them."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa
from pydantic import BaseModel, ConfigDict
from sqlalchemy.orm import Session

from skysieve.audit.services import audit
from skysieve.batching import chunked
from skysieve.database import insert_rows, now
from skysieve.ensembles.services import queue_scoring
from skysieve.errors import Conflict, Refused
from skysieve.home import Home
from skysieve.items.models import Dataset, Entry, Item
from skysieve.items.services import ensure_dataset, find_dataset, get_dataset
from skysieve.kinds.contract import name_of
from skysieve.labels.models import Consensus
from skysieve.projects.models import Project
from skysieve.sets.labels import Set, as_set

Operation = Literal["union", "intersection", "difference"]
# What users write for a set that labels nothing.
NO_LABEL = "none"


class Summary(NamedTuple):
    name: str
    label: str
    held_out: bool
    frozen: bool
    size: int
    # Members that someone has answered for, and those of them whose answer is not the set's label.
    answered: int
    overridden: int
    settings: Mapping[str, Any]


class Combination(BaseModel):
    model_config = ConfigDict(extra="forbid")

    operation: Operation
    first: str
    second: str
    # Of the new set.
    name: str
    label: str


class Overlap(NamedTuple):
    only_first: int
    both: int
    only_second: int


def get_set(session: Session, project: Project, name: str) -> Set:
    return as_set(session, project, get_dataset(session, project, name))


def summarise(session: Session, found: Set) -> Summary:
    dataset, labelling = found
    is_member = found.members.where(Entry.item_id == Consensus.item_id).exists()
    by_words = sa.select(Consensus.words, sa.func.count()).where(is_member).group_by(Consensus.words)
    answers = {words: count for words, count in session.execute(by_words)}
    overridden = sum(
        count for words, count in answers.items() if labelling.word and labelling.word not in words
    )
    return Summary(
        dataset.name,
        labelling.word or NO_LABEL,
        dataset.test_only,
        labelling.frozen,
        _size(session, found),
        sum(answers.values()),
        overridden,
        labelling.settings,
    )


def checked_word(project: Project, label: str) -> str | None:
    word = label.strip().lower()
    return None if word == NO_LABEL else next(iter(project.taxonomy.check([word])))


def check_new(home: Home, project: Project, name: str, label: str) -> None:
    checked_word(project, label)
    with home.db.read() as session:
        _check_unused(session, project, name)


def check_open(found: Set) -> None:
    if found.labelling.frozen:
        raise Conflict(f"{found.dataset.name} is frozen. Combine it into a new set to change it.")


def relabel(session: Session, project: Project, name: str, label: str, **settings: Any) -> Set:
    found = get_set(session, project, name)
    check_open(found)
    found.labelling.word, found.labelling.chosen_at = checked_word(project, label), now()
    found.labelling.settings = found.labelling.settings | settings
    session.add(found.labelling)
    audit(
        session,
        f"labelled the set {found.dataset.name} of {project.name} as {found.labelling.word or NO_LABEL}",
    )
    return found


def freeze(session: Session, project: Project, name: str) -> Set:
    """Fix a set's label and members for good. What is added to its dataset later is no part of it."""
    found = get_set(session, project, name)
    if not found.labelling.frozen:
        last = session.scalar(sa.select(sa.func.max(Entry.id)).where(Entry.dataset_id == found.dataset.id))
        found.labelling.last_entry_id = last or 0
        session.add(found.labelling)
        audit(session, f"froze the set {found.dataset.name} of {project.name}")
    return found


def compare(session: Session, first: Set, second: Set) -> Overlap:
    shared = sa.intersect(first.members, second.members).subquery()
    both = session.scalars(sa.select(sa.func.count()).select_from(shared)).one()
    return Overlap(_size(session, first) - both, both, _size(session, second) - both)


def combine(home: Home, project: Project, wanted: Combination) -> Set:
    """Make a new set. An item that is held out in any set stays held out."""
    operator = {"union": sa.union, "intersection": sa.intersect, "difference": sa.except_}[wanted.operation]
    with home.db.read() as session:
        members = operator(
            *(get_set(session, project, name).members for name in (wanted.first, wanted.second))
        )
    made_from = f"the {wanted.operation} of {wanted.first} and {wanted.second}"
    return make_set(home, project, wanted.name, wanted.label, Item.id.in_(members), made_from=made_from)


def make_set(
    home: Home, project: Project, name: str, label: str, which: sa.ColumnElement[bool], **settings: Any
) -> Set:
    """A new set of the project's items that meet a condition."""
    check_new(home, project, name, label)
    with home.db.read() as session:
        query = sa.select(Item.id, Item.key).where(Item.project_id == project.id, which)
        items = session.execute(query.order_by(Item.id)).all()
    if not items:
        raise Refused(f"{name} would be empty, so it was not made.")
    with home.db.write() as session:
        _check_unused(session, project, name)
        dataset = ensure_dataset(session, project, name)
        relabel(session, project, name, label, **settings)
    for chunk in chunked(items):
        rows = [
            {"dataset_id": dataset.id, "item_id": id_, "path": key, "name": name_of(key)}
            for id_, key in chunk
        ]
        with home.db.write() as session:
            insert_rows(session, Entry, rows)
            session.get_one(Dataset, dataset.id).size += len(rows)
    with home.db.write() as session:
        queue_scoring(session, project, dataset)
        return get_set(session, project, name)


def _size(session: Session, found: Set) -> int:
    if not found.labelling.frozen:
        return found.dataset.size
    return session.scalars(sa.select(sa.func.count()).select_from(found.members.subquery())).one()


def _check_unused(session: Session, project: Project, name: str) -> None:
    if find_dataset(session, project, name):
        raise Conflict(f"{project.name} already has a dataset called {name}.")
