"""Freezing what a training run will see, and keeping test items out of it."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy.orm import Session, aliased

from skysieve.core.batching import CHUNK, chunked
from skysieve.core.bulk import copy_rows
from skysieve.core.errors import Conflict, NotFound
from skysieve.core.home import Home
from skysieve.core.spreadsheets import write_table
from skysieve.core.storage import Location
from skysieve.ensembles.models import Ensemble
from skysieve.items.damage import read_content, whole_among
from skysieve.items.editions import is_edition_of, is_listed, stands_for_its_object
from skysieve.items.models import LOCATION, Dataset, Entry, Item
from skysieve.items.sampling import at_random
from skysieve.kinds.registry import mapping_target
from skysieve.labels.exporting import answer_cells, naming
from skysieve.labels.exposures import in_bad_exposure
from skysieve.labels.models import Consensus
from skysieve.labels.tables import question_columns
from skysieve.projects.models import Project
from skysieve.projects.taxonomy import NO_WORDS, Words
from skysieve.training.models import Snapshot, SnapshotItem
from skysieve.training.sets.labels import presumed_labels
from skysieve_ml.contract import Example

SAMPLE_SIZE = 4000


class TrainingSet(NamedTuple):
    labelled: list[Example]
    sample: list[Example]
    digest: str


def gather(home: Home, project: Project, seed: int) -> TrainingSet:
    """The agreed labels, and a random sample of the project's items from outside the test split.

    Damaged items are left out, so that no run fails on one halfway through.
    """
    in_test_only = (
        sa.select(Entry.id)
        .join(Dataset)
        .where(Dataset.test_only, is_edition_of(project, Entry.item_id, Item.id))
    )
    split = sa.case((in_test_only.correlate(Item).exists(), "test"), else_=Item.split)
    items = sa.select(Item.id, *LOCATION, split).where(Item.project_id == project.id)
    items = items.where(Item.pack.is_not(None), is_listed(Item.id), ~in_bad_exposure(Item.id))
    agreed = items.add_columns(Consensus.words).join(Consensus).where(~Consensus.disputed)
    agreed = agreed.where(stands_for_its_object(project, Item.id))
    undisputed = items.outerjoin(Consensus).where(Consensus.disputed.is_not(True))
    locations: dict[int, Location] = {}

    def example(row: Sequence[Any], words: Words) -> Example:
        locations[row[0]] = location = Location(*row[1:5])
        return Example(row[0], partial(read_content, home, location), row[5], words)

    with home.db.read() as session:
        labelled = {row[0]: example(row, row[-1]) for row in session.execute(agreed.order_by(Item.id))}
        for row, words in presumed_labels(session, project, items):
            labelled.setdefault(row[0], replace(example(row, words), presumed=True))
        drawn = at_random(session, undisputed.where(split != "test"), SAMPLE_SIZE, seed)
        sample = [labelled.get(row[0]) or example(row, NO_WORDS) for row in drawn]
    whole = whole_among(home, locations)
    labelled = {id_: each for id_, each in labelled.items() if id_ in whole}
    sample = [each for each in sample if each.id in whole]
    digest = hashlib.sha256()
    for each in labelled.values():
        digest.update(f"{each.id} {each.split} {sorted(each.words)} {each.presumed}\n".encode())
    return TrainingSet(list(labelled.values()), sample, digest.hexdigest())


def freeze(home: Home, project: Project, examples: TrainingSet) -> Snapshot:
    snapshot = Snapshot(project_id=project.id, label_count=len(examples.labelled), digest=examples.digest)
    with home.db.write() as session:
        session.add(snapshot)
    for chunk in chunked([*examples.labelled, *(each for each in examples.sample if not each.words)]):
        rows = [
            {"snapshot_id": snapshot.id, "item_id": e.id, "split": e.split, "words": e.words} for e in chunk
        ]
        with home.db.write() as session:
            copy_rows(session, SnapshotItem, rows)
    return snapshot


def export_snapshot(home: Home, project: Project, ensemble: Ensemble) -> Iterator[str]:
    """CSV with the labels as they were frozen. An item that is no longer in a dataset has no name."""
    if not ensemble.snapshot_id:
        raise NotFound(f"Version {ensemble.version} was not trained on this project's labels.")
    named, cells = naming(project, None, SnapshotItem.item_id, once=False), answer_cells(project.taxonomy)
    query = sa.select(named.name, SnapshotItem.words, SnapshotItem.split, SnapshotItem.item_id)
    query = query.outerjoin_from(SnapshotItem, Entry, named.entry).order_by(SnapshotItem.item_id)
    query = query.where(SnapshotItem.snapshot_id == ensemble.snapshot_id).execution_options(yield_per=CHUNK)

    def rows() -> Iterator[tuple[object, ...]]:
        with home.db.read() as session:
            for name, words, split, item_id in session.connection().execute(query):
                if words:
                    yield name or "", *cells(words), split, item_id

    return write_table(
        ["name", *question_columns(project.taxonomy, ("split", "item_id")), "split", "item_id"], rows()
    )


def mark_test_only(session: Session, dataset: Dataset) -> None:
    """Keep a dataset's items out of training for good."""
    # Other editions of its objects count, and so do a mapped project's copies in its target.
    projects = [dataset.project_id]
    if session.get_one(Project, dataset.project_id).mapping is not None:
        projects += session.scalars(
            sa.select(Project.id).where(Project.name == mapping_target().default_project)
        )
    same = aliased(Item)
    seen = (
        sa.select(Entry.id)
        .join(Item)
        .join(same, sa.and_(same.project_id.in_(projects), same.key == Item.key))
    )
    seen = seen.join(SnapshotItem, SnapshotItem.item_id == same.id)
    if session.scalar(seen.where(Entry.dataset_id == dataset.id, SnapshotItem.split != "test").limit(1)):
        raise Conflict(
            f"Training has already seen {dataset.name}, or items made from it, so it cannot be test-only."
        )
    session.get_one(Dataset, dataset.id).test_only = True
