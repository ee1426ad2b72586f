"""What a lead does with label sets: relabel, freeze, compare and combine them."""

from collections.abc import Iterable
from itertools import takewhile
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa
from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy.orm import Session

from skysieve.accounts.audit.services import audit
from skysieve.core.batching import CHUNK, chunked
from skysieve.core.database import insert_rows, now
from skysieve.core.errors import Conflict, Refused
from skysieve.core.home import Home
from skysieve.ensembles.services import queue_scoring
from skysieve.items.membership import spans
from skysieve.items.models import Dataset, Entry, Item
from skysieve.items.services import ensure_dataset, find_dataset, get_dataset
from skysieve.jobs.models import Job
from skysieve.jobs.services import queue
from skysieve.kinds.registry import kind_of
from skysieve.labels.models import Consensus
from skysieve.projects.models import Project
from skysieve.training.sets.labels import Set, as_set, list_sets
from skysieve.training.sets.models import LabelSet
from skysieve_ml.contract import Progress

Operation = Literal["union", "intersection", "difference"]
# What users write for a set that labels nothing.
NO_LABEL = "none"


class SetSummary(BaseModel):
    name: str
    label: str
    held_out: bool
    frozen: bool
    size: int
    answered: int = Field(description="The members that someone has answered for.")
    overridden: int = Field(description="Those whose agreed answer is not the set's label.")
    settings: dict[str, Any]
    outranked: dict[str, int] = Field(description="By frozen set, the members that keep its label instead.")


class Combination(BaseModel):
    model_config = ConfigDict(extra="forbid")

    operation: Operation
    first: str
    second: str
    name: str = Field(description="Of the new set.")
    label: str

    def __str__(self) -> str:
        return f"the {self.operation} of {self.first} and {self.second}"


class Overlap(NamedTuple):
    only_first: int
    both: int
    only_second: int


def get_set(session: Session, project: Project, name: str) -> Set:
    return as_set(session, project, get_dataset(session, project, name))


def summarise(session: Session, found: Set) -> SetSummary:
    dataset, labelling = found
    is_member = found.members.where(Entry.item_id == Consensus.item_id).exists()
    answer = Consensus.words, Consensus.disputed
    by_words = sa.select(*answer, sa.func.count()).group_by(*answer)
    answers = session.execute(by_words.where(spans(dataset, Consensus.item_id), is_member)).all()
    return SetSummary(
        name=dataset.name,
        label=labelling.word or NO_LABEL,
        held_out=dataset.test_only,
        frozen=labelling.frozen,
        size=_size(session, found),
        answered=sum(count for *_, count in answers),
        overridden=sum(
            count
            for words, tied, count in answers
            if labelling.word and labelling.word not in words and not tied
        ),
        settings=labelling.settings,
        outranked=_outranked(session, found),
    )


def _outranked(session: Session, found: Set) -> dict[str, int]:
    """A member that is in several frozen sets keeps the label of the first, so only that one counts it."""
    project = session.get_one(Project, found.dataset.project_id)
    frozen = list_sets(session, project, LabelSet.last_entry_id.is_not(None))
    above = takewhile(lambda each: each.dataset.id != found.dataset.id, frozen)
    labelled, word = [each for each in above if each.labelling.word], found.labelling.word
    counts = {
        each.dataset.name: _count_shared(session, found, each, apart_from=labelled[:place])
        for place, each in enumerate(labelled)
        if word and each.labelling.word != word
    }
    return {name: count for name, count in counts.items() if count}


def checked_word(project: Project, label: str) -> str | None:
    word = label.strip().lower()
    return None if word == NO_LABEL else next(iter(project.taxonomy.check([word])))


def check_new(session: Session, project: Project, name: str, label: str, made_from: str) -> None:
    """A name is free if no dataset has it, or only a set that was left unfinished by the same request."""
    checked_word(project, label)
    dataset = find_dataset(session, project, name)
    if dataset and as_set(session, project, dataset).labelling.settings != {"unfinished": made_from}:
        raise Conflict(f"{project.name} already has a dataset called {name}.")


def check_open(found: Set) -> None:
    if found.labelling.frozen:
        raise Conflict(
            f"{found.dataset.name} is frozen, so it keeps its label and its members for good. "
            "To change the label of a member, answer for it."
        )


def relabel(session: Session, project: Project, name: str, label: str, **settings: Any) -> Set:
    """Choose a set's label. `settings`, if any are given, say how it was made."""
    found = get_set(session, project, name)
    check_open(found)
    found.labelling.word, found.labelling.chosen_at = checked_word(project, label), now()
    found.labelling.settings = settings or found.labelling.settings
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
        found.labelling.last_entry_id, found.labelling.frozen_at = last or 0, now()
        session.add(found.labelling)
        audit(session, f"froze the set {found.dataset.name} of {project.name}")
    return found


def compare(session: Session, first: Set, second: Set) -> Overlap:
    both = _count_shared(session, first, second)
    return Overlap(_size(session, first) - both, both, _size(session, second) - both)


def _count_shared(session: Session, first: Set, second: Set, apart_from: Iterable[Set] = ()) -> int:
    fewer, more = sorted((first, second), key=lambda each: each.dataset.size)
    members = fewer.members.subquery()
    project = session.get_one(Project, first.dataset.project_id)
    nowhere_else = (~each.holds(project, members.c.item_id) for each in apart_from)
    shared = sa.select(sa.func.count()).where(more.holds(project, members.c.item_id), *nowhere_else)
    return session.scalars(shared.select_from(members)).one()


def queue_combination(session: Session, project: Project, wanted: Combination) -> Job:
    """Make a new set from two. An item that is held out in any set stays held out."""
    check_new(session, project, wanted.name, wanted.label, str(wanted))
    _combined(session, project, wanted)
    return queue(session, project, "combine_sets", f"Make the set {wanted.name}", **wanted.model_dump())


def combine_task(home: Home, project: Project, job: Job, progress: Progress) -> str:
    wanted = Combination(**job.arguments)
    with home.db.read() as session:
        item_ids = session.scalars(_combined(session, project, wanted)).all()
    return make_set(home, project, wanted.name, wanted.label, item_ids, str(wanted), progress)


def make_set(
    home: Home,
    project: Project,
    name: str,
    label: str,
    item_ids: Iterable[int],
    made_from: str,
    progress: Progress,
) -> str:
    """A new set of stored items. It has no label until it is whole, and the same call finishes it."""
    if not (wanted := set(item_ids)):
        raise Refused(f"{name} would be empty, so it was not made.")
    with home.db.write() as session:
        check_new(session, project, name, label, made_from)
        dataset = ensure_dataset(session, project, name)
        members = relabel(session, project, name, NO_LABEL, unfinished=made_from).members
    with home.db.read() as session:
        missing = sorted(wanted.difference(session.scalars(members)))
    name_in = kind_of(project).name_in
    for number, chunk in enumerate(chunked(missing)):
        progress(number * CHUNK / len(missing), "Adding its members")
        with home.db.write() as session:
            keys = session.execute(sa.select(Item.id, Item.key).where(Item.id.in_(chunk)).order_by(Item.id))
            rows = [{"dataset_id": dataset.id, "item_id": i, "path": k, "name": name_in(k)} for i, k in keys]
            insert_rows(session, Entry, rows)
            session.get_one(Dataset, dataset.id).size += len(rows)
    with home.db.write() as session:
        queue_scoring(session, project, relabel(session, project, name, label, made_from=made_from).dataset)
    return f"{dataset.name} has {len(wanted):,} members."


def _combined(session: Session, project: Project, wanted: Combination) -> sa.CompoundSelect[int]:
    """An object that is in both sets comes as it is in the first."""
    first, second = (get_set(session, project, name) for name in (wanted.first, wanted.second))
    ours, theirs = first.members.subquery().c.item_id, second.members.subquery().c.item_id
    if wanted.operation == "union":
        return sa.union(sa.select(ours), sa.select(theirs).where(~first.holds(project, theirs)))
    in_both = second.holds(project, ours)
    return sa.union(sa.select(ours).where(in_both if wanted.operation == "intersection" else ~in_both))


def _size(session: Session, found: Set) -> int:
    if not found.labelling.frozen:
        return found.dataset.size
    return session.scalars(sa.select(sa.func.count()).select_from(found.members.subquery())).one()
