"""Making the blocks of a dataset's table from its entries, and making them again when those change."""

import re
import secrets
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray
from sqlalchemy.orm import Session, aliased

from skysieve.core.batching import chunked
from skysieve.core.database import insert_rows
from skysieve.core.home import Home
from skysieve.core.lists import among
from skysieve.core.storage import Location
from skysieve.ensembles.models import Ensemble
from skysieve.items.aliases.services import aliases_by_key
from skysieve.items.damage import read_contents
from skysieve.items.models import LOCATION, Dataset, Entry, Item
from skysieve.items.services import list_datasets
from skysieve.jobs.models import Job
from skysieve.jobs.services import active_jobs, queue
from skysieve.orbits.designations import folded, search_terms
from skysieve.orbits.kind import Orbits
from skysieve.orbits.objects.models import SPAN, Block, OutdatedBlock, SearchTerm
from skysieve.projects.models import Project
from skysieve_ml.contract import Progress
from skysieve_ml.orbits import ensemble
from skysieve_ml.orbits.elements import semi_major_axis, stored_name, stored_orbits
from skysieve_ml.orbits.moid import is_pha, moid

_SCORES = ("hoi", "risk", "expected_au")
# NaN is "not known".
ROW = np.dtype(
    [
        *((name, "<i8") for name in ("item_id", "object_id", "name")),
        ("edition", "<f8"),
        *((name, "<f4") for name in ("h", "a", "e", "i", "moid_au", "arc_days", *_SCORES)),
        ("pha", "?"),
    ]
)
Rows = NDArray[np.void]

# A request makes up to this many blocks itself, which takes a few seconds, and leaves more to a job.
_MADE_IN_A_REQUEST = 16
# The characters of a name that order it: as many digits in base 36 as 63 bits hold.
_ORDERED_BY = 12

_edition = aliased(Item)
OBJECT_ID = (
    sa.select(sa.func.min(_edition.id + 0))  # "+ 0" keeps the database to the index on the key
    .where(_edition.project_id == Item.project_id, _edition.key == Item.key)
    .correlate(Item)
    .scalar_subquery()
)
_networks = lru_cache(maxsize=4)(ensemble.Ensemble.read)


def outdate(session: Session, dataset: Dataset, entry_ids: Collection[int]) -> None:
    if session.get_one(Project, dataset.project_id).kind != Orbits.name:
        return
    noted = sa.select(OutdatedBlock.number).where(OutdatedBlock.dataset_id == dataset.id)
    numbers = {entry_id // SPAN for entry_id in entry_ids}.difference(session.scalars(noted))
    insert_rows(session, OutdatedBlock, [{"dataset_id": dataset.id, "number": each} for each in numbers])


def outdate_scored(session: Session, project: Project, dataset: Dataset, item_ids: Collection[int]) -> None:
    if project.kind == Orbits.name:
        entries = sa.select(Entry.id).where(Entry.item_id.in_(item_ids), Entry.dataset_id + 0 == dataset.id)
        outdate(session, dataset, session.connection().scalars(entries).all())


def forget_terms(session: Session, project: Project, key_of_alias: Mapping[str, str]) -> None:
    """A term that another of an object's names also gives comes back when its blocks are made again."""
    items = sa.select(Item.id).where(Item.project_id == project.id, among(Item.key, key_of_alias.values()))
    terms = {term for alias in key_of_alias for term in search_terms(alias)}
    going = sa.delete(SearchTerm).where(SearchTerm.project_id == project.id, among(SearchTerm.term, terms))
    session.connection().execute(going.where((SearchTerm.object_id + 0).in_(items)))
    _outdate_entries(session, Entry.item_id.in_(items))


def outdate_mended(session: Session, item_ids: Collection[int]) -> None:
    """A block that was made while they were damaged has no rows for them."""
    for chunk in chunked(item_ids):
        _outdate_entries(session, Entry.item_id.in_(chunk))


def _outdate_entries(session: Session, which: sa.ColumnElement[bool]) -> None:
    entry_ids = defaultdict(list)
    for dataset_id, entry_id in session.execute(sa.select(Entry.dataset_id, Entry.id).where(which)):
        entry_ids[dataset_id].append(entry_id)
    for dataset_id, its_own in entry_ids.items():
        outdate(session, session.get_one(Dataset, dataset_id), its_own)


def tabulate(home: Home, project: Project, dataset: Dataset, progress: Progress = lambda *_: None) -> None:
    if project.kind != Orbits.name:
        return
    with home.db.read() as session:
        numbers = _due(session, dataset)
    for done, number in enumerate(numbers):
        progress(done / len(numbers), f"Listing the objects of {dataset.name}")
        _make_block(home, project, dataset, number)


def catch_up(home: Home, project: Project, datasets: Sequence[Dataset]) -> bool:
    """Bring tables up to date for a request, or have a job do it if that is long. Say if they now are."""
    with home.db.read() as session:
        if active_jobs(session, project, "tabulate"):
            return not any(_is_behind(session, dataset) for dataset in datasets)
        due = [(dataset, number) for dataset in datasets for number in _due(session, dataset)]
    if len(due) > _MADE_IN_A_REQUEST:
        with home.db.write() as session:
            queue(session, project, "tabulate", "List the objects")
        return False
    for dataset, number in due:
        _make_block(home, project, dataset, number)
    return True


def tabulate_task(home: Home, project: Project, job: Job, progress: Progress) -> str:
    with home.db.read() as session:
        datasets = list_datasets(session, project)
    for dataset in datasets:
        tabulate(home, project, dataset, progress)
    return "Every object is listed."


def _is_behind(session: Session, dataset: Dataset) -> bool:
    listed = sa.select(sa.func.coalesce(sa.func.sum(Block.entries), 0)).where(Block.dataset_id == dataset.id)
    differs = listed.scalar_subquery() != Dataset.size
    outdated = sa.exists().where(OutdatedBlock.dataset_id == dataset.id)
    return bool(session.scalar(sa.select(differs | outdated).where(Dataset.id == dataset.id)))


def _due(session: Session, dataset: Dataset) -> list[int]:
    """The blocks that are outdated, or that lack some of their entries."""
    if not _is_behind(session, dataset):
        return []
    ids = session.connection().scalars(sa.select(Entry.id).where(Entry.dataset_id == dataset.id))
    numbers, counts = np.unique(np.fromiter(ids, np.int64) // SPAN, return_counts=True)
    made = session.execute(sa.select(Block.number, Block.entries).where(Block.dataset_id == dataset.id))
    differing = set(zip(numbers.tolist(), counts.tolist(), strict=True)) ^ set(map(tuple, made))
    outdated = session.scalars(sa.select(OutdatedBlock.number).where(OutdatedBlock.dataset_id == dataset.id))
    return sorted({number for number, _ in differing}.union(outdated))


def _make_block(home: Home, project: Project, dataset: Dataset, number: int) -> None:
    # "+ 0" keeps the database to the span of ids, rather than to the whole dataset.
    within = Entry.id.between(number * SPAN, number * SPAN + SPAN - 1), Entry.dataset_id + 0 == dataset.id
    state = sa.select(Entry.item_id, Entry.ensemble_id).where(*within).order_by(Entry.id)
    with home.db.read() as session:
        query = state.join(Item).add_columns(Item.key, OBJECT_ID, Item.edition, *LOCATION)
        entries = session.connection().execute(query).all()
        aliases = aliases_by_key(session, project, [entry.key for entry in entries])
        versions = sa.select(Ensemble.id, Ensemble.folder).where(Ensemble.project_id == project.id)
        folders = {id_: folder for id_, folder in session.execute(versions) if folder}
    stored = {place: Location._make(entry[5:]) for place, entry in enumerate(entries) if entry.pack}
    contents = dict(sorted(read_contents(home, stored).items()))
    whole = [entries[place] for place in contents]
    rows = _rows(home, whole, list(contents.values()), folders)
    terms = {
        (term, object_id)
        for (_, _, key, object_id, *_), content in zip(whole, contents.values(), strict=True)
        for name in {key, *aliases[key], *_comet_name(key, content)}
        for term in search_terms(name)
    }
    with home.db.write() as session:
        if session.connection().execute(state).all() != [entry[:2] for entry in entries]:
            return  # it has changed meanwhile, and is still due
        for model in (Block, OutdatedBlock):
            session.connection().execute(sa.delete(model).filter_by(dataset_id=dataset.id, number=number))
        if entries:
            block = {"entries": len(entries), "stamp": secrets.randbits(40), "rows": rows.tobytes()}
            session.add(Block(dataset_id=dataset.id, number=number, **block))
        _add_terms(session, project, terms)


def _rows(home: Home, entries: Sequence[Any], contents: Sequence[bytes], folders: dict[int, str]) -> Rows:
    """Each entry has the scores of the version that scored it last."""
    orbits, rows = stored_orbits(contents), np.zeros(len(entries), ROW)
    places = defaultdict(list)
    for place, entry in enumerate(entries):
        places[folders.get(entry[1])].append(place)
    for folder, chosen in places.items():
        found = _networks(home.storage.ensemble_folder(folder)).assess(orbits[chosen]) if folder else None
        rows["moid_au"][chosen] = found.moid_au if found else moid(orbits[chosen])
        for name in _SCORES:
            rows[name][chosen] = getattr(found, name, np.nan)
    for name, column in (("item_id", 0), ("object_id", 3), ("edition", 4)):
        rows[name] = [entry[column] for entry in entries]
    rows["name"] = [_place_by_name(stored_name(content)) for content in contents]
    rows["a"] = np.where(orbits["e"] == 1, np.nan, semi_major_axis(orbits))
    rows["h"], rows["pha"] = orbits["H"], is_pha(orbits, rows["moid_au"].astype(float))
    for name in ("e", "i", "arc_days"):
        rows[name] = orbits[name]
    return rows


def _place_by_name(name: str) -> int:
    """Numbered asteroids come first, by number, and then the rest as in a dictionary."""
    if numbered := re.match(r"\(?([0-9]{1,9})(?:\)|$| (?![A-Z]{2}[0-9]*$|P-L|T-[123]))", name):
        return int(numbered[1])
    letters = folded(name).encode("ascii", "ignore")[:_ORDERED_BY]
    return int(letters.ljust(_ORDERED_BY, b"0"), 36)


def _comet_name(key: str, content: bytes) -> list[str]:
    """A comet that release 0.1.0 stored has its name only in its content."""
    return [name] if "/" in (name := stored_name(content)) and name != key else []


def _add_terms(session: Session, project: Project, terms: set[tuple[str, int]]) -> None:
    known = sa.select(SearchTerm.term, SearchTerm.object_id).where(SearchTerm.project_id == project.id)
    for chunk in chunked(sorted(terms)):
        had = known.where(SearchTerm.term.in_({term for term, _ in chunk}))
        had = had.where((SearchTerm.object_id + 0).in_({object_id for _, object_id in chunk}))
        fresh = set(chunk).difference(map(tuple, session.connection().execute(had)))
        rows = [{"project_id": project.id, "term": term, "object_id": id_} for term, id_ in fresh]
        insert_rows(session, SearchTerm, rows)
