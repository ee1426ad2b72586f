"""Letting a project with its own classes train the ensemble of another, the target.

Its agreed labels, put into the target's words, are one voter's votes on copies of its images there.
So they meet other votes, disputes, splits and snapshots as any labels do.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.accounts.audit.services import audit
from skysieve.accounts.models import User
from skysieve.core.batching import chunked
from skysieve.core.errors import Forbidden, Refused, Rejection
from skysieve.core.home import Home
from skysieve.core.storage import Location
from skysieve.ensembles.services import queue_scoring
from skysieve.items.damage import read_contents
from skysieve.items.ingest import ingest
from skysieve.items.models import LOCATION, Dataset, Entry, Item
from skysieve.items.services import find_dataset
from skysieve.items.synthetic import name_of_copies
from skysieve.kinds.contract import File
from skysieve.kinds.exposures import split_key
from skysieve.kinds.registry import kind_of, mapping_target
from skysieve.labels.counting import Act
from skysieve.labels.exporting import naming
from skysieve.labels.models import Consensus
from skysieve.labels.services import program_voter, replace_votes
from skysieve.projects.models import IS_IN_USE, Project
from skysieve.projects.services import get_project, roles_of
from skysieve.projects.taxonomy import Words
from skysieve.projects.vocabulary import Vocabulary, WordMapping, classes_of
from skysieve_ml.splits import split_of

_WHOLE_FRAME = "it is as large as a whole frame, and its label does not say which part is meant; crop it"


class MappedLabels(NamedTuple):
    target: str
    labelled: int
    # Images that the target cannot read, and labels whose classes map onto words that contradict each other.
    rejections: list[Rejection]

    def __str__(self) -> str:
        first = next((f" {each.name}: {each.reason}." for each in self.rejections), "")
        left_out = f" {len(self.rejections):,} cannot, such as{first}" if first else ""
        return f"{self.labelled:,} labels train the {self.target} ensemble.{left_out}"


def get_target(session: Session) -> Project:
    return get_project(session, mapping_target().default_project or "")


def map_classes(home: Home, project: Project, lead: User | None, mapping: WordMapping) -> MappedLabels:
    """Say what each class means in the target's words, and update the target. Other classes train nothing."""
    if kind_of(project).questions:
        raise Refused(f"{project.name} has no classes of its own.")
    classes = {name.casefold(): name for name in classes_of(project.taxonomy)}
    if strange := [name for name in mapping if name.strip().casefold() not in classes]:
        raise Refused(f"{project.name} has no class called {strange[0]!r}.")
    with home.db.write() as session:
        target = get_target(session)
        vocabulary = Vocabulary(target.taxonomy, mapping)
        if lead and roles_of(session, lead).get(target) != "lead":
            raise Forbidden(f"Only a lead of {target.name} can add to what it trains on.")
        project = session.get_one(Project, project.id)
        project.mapping = {
            classes[name.strip().casefold()]: sorted(vocabulary.label([name])) for name in mapping
        }
        audit(session, f"mapped {len(mapping)} classes of {project.name} onto the words of {target.name}")
    return _copy_labels(home, project)


def copy_mapped_labels(home: Home, target: Project) -> None:
    """Bring in what has been labelled in the mapped projects since they were last copied."""
    with home.db.read() as session:
        sources = session.scalars(sa.select(Project).where(Project.mapping.is_not(None), IS_IN_USE)).all()
    for source in sources if target.name == mapping_target().default_project else ():
        _copy_labels(home, source)


def _copy_labels(home: Home, source: Project) -> MappedLabels:
    name = name_of_copies(source)
    with home.db.read() as session:
        target = get_target(session)
        dataset = find_dataset(session, target, name)
        if dataset and dataset.deleted_at:
            return MappedLabels(
                target.name, 0, [Rejection(name, "this dataset was deleted; restore it first")]
            )
        wanted, rejections = _mapped_labels(session, source, target)
        copies = _items_by_key(session, dataset)
    missing = [row for key, (row, _) in wanted.items() if key not in copies]
    stored = ingest(home, target, name, _files(home, target, missing))
    with home.db.write() as session:
        voter = program_voter(session, f"from/{source.name}")
        if stored.dataset:
            queue_scoring(session, target, stored.dataset)
    with home.db.read() as session:
        copies = _items_by_key(session, stored.dataset or dataset)

    for keys in chunked(copies):
        votes = {copies[key]: sorted(wanted[key][1]) if key in wanted else [] for key in keys}
        with home.db.write() as session:
            replace_votes(session, target, voter, votes, Act.COPY)
    return MappedLabels(target.name, len(wanted.keys() & copies.keys()), rejections + stored.rejections)


def _mapped_labels(
    session: Session, source: Project, target: Project
) -> tuple[dict[str, tuple[Any, Words]], list[Rejection]]:
    """By key, each item that has an agreed label in the target's words, with those words."""
    mapping = source.mapping or {}

    @cache
    def translated(classes: Words) -> Words:
        return target.taxonomy.check({word for name in classes for word in mapping.get(name, ())})

    in_test_only = sa.select(Entry.item_id).join(Dataset).where(Dataset.test_only).correlate(None)
    query = (
        sa.select(Item.key, *LOCATION, Entry.name, Item.id, Item.group, Item.split, Consensus.words)
        .join_from(Consensus, Entry, naming(source, None, Consensus.item_id).entry)
        .join(Item, Item.id == Consensus.item_id)
        .where(Consensus.project_id == source.id, ~Consensus.disputed, Item.pack.is_not(None))
        .where(Item.id.not_in(in_test_only))
        .order_by(Consensus.item_id)
    )
    wanted, rejections = {}, []
    for row in session.execute(query):
        # It was in a test-only dataset that has been purged.
        if row.split == "test" != split_of(split_key(row.key, row.group)):
            continue
        try:
            if words := translated(row.words):
                wanted[row.key] = row, words
        except Refused as error:
            rejections.append(Rejection(row.name, str(error)))
    return wanted, rejections


def _files(home: Home, target: Project, rows: Sequence[Any]) -> Iterator[File | Rejection]:
    kind = kind_of(target)
    for chunk in chunked(rows):
        # The id keeps namesakes apart, and the name keeps the exposure, which decides the split.
        contents = read_contents(home, {f"{row.id}/{row.name}": Location(*row[1:5]) for row in chunk})
        for path, content in contents.items():
            yield Rejection(path, _WHOLE_FRAME) if kind.is_searched(content) else File(path, content)


def _items_by_key(session: Session, dataset: Dataset | None) -> dict[str, int]:
    query = sa.select(Item.key, Item.id).join(Entry).where(Entry.dataset_id == (dataset.id if dataset else 0))
    return {key: id_ for key, id_ in session.execute(query)}
