"""The candidates of a dataset that tracks are made from."""

import zlib
from collections.abc import Collection
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.core.batching import chunked
from skysieve.core.lists import among_few
from skysieve.ensembles.scoring import PLAUSIBLE
from skysieve.items.membership import spans
from skysieve.items.models import Dataset, Entry, Item
from skysieve.items.synthetic import is_synthetic
from skysieve.labels.exposures import among_bad_exposures
from skysieve.labels.models import Consensus
from skysieve.projects.models import Project
from skysieve.review.blindness import Viewer
from skysieve.tracks.models import Sighting

KEEP, DITCH = "keep", "ditch"


class Candidate(NamedTuple):
    item_id: int
    name: str
    verdict: float | None
    kept: bool
    ditched: bool
    # A person has answered, as opposed to a program.
    judged: bool

    @property
    def plausible(self) -> bool:
        return self.verdict is not None and self.verdict >= PLAUSIBLE

    @property
    def trusted(self) -> bool:
        """It is linked on its own merits. A rejected cutout is linked only as a known object's streak."""
        return self.plausible or (self.kept and self.judged)


def candidates_of(
    session: Session, project: Project, dataset: Dataset, viewer: Viewer | None = None
) -> dict[int, Candidate]:
    """The plausible, the kept and the measured, by item id and in the order of their arrival."""
    # "+ 0" makes SQLite start from the labels and the sightings, which are far fewer than a night's entries.
    entries, in_dataset = sa.select(Entry.id), Entry.dataset_id + 0 == dataset.id
    wanted = sa.union(
        entries.where(Entry.dataset_id == dataset.id, Entry.verdict >= PLAUSIBLE),
        entries.join(Consensus, Consensus.item_id + 0 == Entry.item_id).where(
            spans(dataset, Consensus.item_id), in_dataset, Consensus.says(KEEP)
        ),
        entries.join(Sighting, Sighting.item_id == Entry.item_id).where(
            in_dataset, Sighting.dataset_id == dataset.id
        ),
    )
    query = (
        sa.select(Entry.item_id, Entry.name, Entry.verdict, Consensus.words, Consensus.disputed)
        .add_columns(Consensus.is_by_people())
        .outerjoin(Consensus, Consensus.item_id == Entry.item_id)
        .where(
            among_few(Entry.id, wanted),
            ~among_bad_exposures(dataset, Entry.item_id),
            ~is_synthetic(project, Entry.item_id),
        )
        .where(viewer.sees(Entry.item_id) if viewer else sa.true())
        .order_by(Entry.id)
    )
    found: dict[int, Candidate] = {}
    for item_id, name, verdict, words, disputed, judged in session.connection().execute(query):
        agreed = () if disputed else words or ()
        found.setdefault(
            item_id, Candidate(item_id, name, verdict, KEEP in agreed, DITCH in agreed, bool(judged))
        )
    return found


def metadata_of(session: Session, item_ids: Collection[int]) -> dict[int, dict[str, Any]]:
    query, run = sa.select(Item.id, Item.meta), session.connection().execute
    return {id_: meta for chunk in chunked(item_ids) for id_, meta in run(query.where(Item.id.in_(chunk)))}


def sightings_of(session: Session, dataset: Dataset) -> dict[int, Sighting]:
    query = sa.select(Sighting).where(Sighting.dataset_id == dataset.id).order_by(Sighting.item_id)
    return {sighting.item_id: sighting for sighting in session.scalars(query)}


def stamp(*facts: object) -> str:
    """Short text that changes when any of some facts does."""
    return f"{zlib.crc32(repr(facts).encode()):08x}"
