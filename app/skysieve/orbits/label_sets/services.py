"""What label sets of orbits have beyond any others: files in and out, held-out PHOs, and a profile."""

import io
from collections.abc import Iterator
from typing import IO

import numpy as np
import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.core.batching import chunked
from skysieve.core.errors import Conflict, Refused, Rejection
from skysieve.core.home import Home
from skysieve.core.spreadsheets import write_table
from skysieve.ensembles.services import queue_scoring
from skysieve.items.aliases.services import find_typed
from skysieve.items.editions import is_listed
from skysieve.items.ingest import IngestReport, ingest_by_chunk
from skysieve.items.models import Entry, Item
from skysieve.items.services import get_dataset
from skysieve.jobs.models import Job
from skysieve.jobs.services import queue
from skysieve.kinds.contract import File
from skysieve.labels.models import Consensus
from skysieve.orbits import stored, writing
from skysieve.orbits.files import load_ensemble
from skysieve.orbits.kind import Orbits
from skysieve.orbits.reading.catalogues import read_catalogue
from skysieve.orbits.reading.tables import NAME_COLUMNS, names_in, read_with_plain_names
from skysieve.projects.models import Project
from skysieve.training.sets import services
from skysieve.training.sets.labels import Set
from skysieve.training.sets.models import LabelSet
from skysieve.training.snapshots import mark_test_only
from skysieve_ml.contract import Progress
from skysieve_ml.orbits import elements
from skysieve_ml.orbits.elements import NEAR_EARTH_Q_AU, semi_major_axis
from skysieve_ml.orbits.ensemble import Ensemble
from skysieve_ml.orbits.moid import is_pha

IS_PHA = Item.meta["pha"].as_boolean()
_PHAS_OF = "the PHAs of {}"
_PROFILE_SAMPLE = 2000


def import_set(
    home: Home, project: Project, source: tuple[str, IO[bytes]], name: str, label: str, held_out: bool
) -> list[Rejection]:
    """Make a set from a catalogue, or from a list of stored objects, and return what was left out."""
    file = File("".join(filter(str.isprintable, source[0])), source[1].read(Orbits.max_file_bytes + 1))
    if len(file.content) > Orbits.max_file_bytes:
        raise Refused(f"The file is larger than the limit of {Orbits.max_file_bytes >> 30} GiB. Gzip it.")
    with home.db.read() as session:
        services.check_new(session, project, name, label, file.path)
    try:
        next(read_catalogue(io.BytesIO(file.content)))
    except Refused as not_a_catalogue:
        item_ids, rejections = _listed_items(home, project, file, not_a_catalogue)
        services.make_set(home, project, name, services.NO_LABEL, item_ids, file.path, lambda *_: None)
    else:
        rejections = _store_unlabelled(home, project, file, name)
    # The label comes last, so that a set which cannot be held out trains nothing.
    with home.db.write() as session:
        if held_out:
            _hold_out(session, services.get_set(session, project, name))
        services.relabel(session, project, name, label, made_from=file.path)
    return rejections


def queue_pho_set(session: Session, project: Project, catalogue: str, name: str) -> Job:
    """Make a held-out set of a dataset's potentially hazardous objects."""
    services.get_set(session, project, catalogue)
    services.check_new(session, project, name, "impactor", _PHAS_OF.format(catalogue))
    return queue(session, project, "pho_set", f"Make the set {name}", catalogue=catalogue, name=name)


def pho_set_task(home: Home, project: Project, job: Job, progress: Progress) -> str:
    return make_pho_set(home, project, job.arguments["catalogue"], job.arguments["name"], progress)


def make_pho_set(home: Home, project: Project, catalogue: str, name: str, progress: Progress) -> str:
    with home.db.read() as session:
        members = services.get_set(session, project, catalogue).members
        item_ids = session.scalars(members.join(Item).where(IS_PHA)).all()
    made = services.make_set(home, project, name, "impactor", item_ids, _PHAS_OF.format(catalogue), progress)
    with home.db.write() as session:
        _hold_out(session, services.get_set(session, project, name))
    return made


def export_set(home: Home, project: Project, name: str) -> Iterator[str]:
    """A catalogue, with the set's label and, under `hazard`, what scanners have agreed instead."""
    with home.db.read() as session:
        found = services.get_set(session, project, name)
        agreed = sa.select(Consensus.item_id, Consensus.words).where(Consensus.item_id.in_(found.members))
        answers = {item_id: "".join(words) for item_id, words in session.execute(agreed)}
    columns = list(dict.fromkeys(writing.COLUMNS + writing.COLUMNS_OF_IMPACTORS))
    rows = (
        (key, full_name, found.labelling.word or "", answers.get(item_id, ""), *row)
        for chunk in stored.load(home, Item.id.in_(found.members))
        for item_id, key, full_name, row in zip(*chunk[:3], writing.cells(chunk.orbits, columns), strict=True)
    )
    return write_table(["designation", "full_name", "set_label", "hazard", *columns], rows)


def compare(home: Home, project: Project, first: str, second: str) -> dict[str, tuple[float, float]]:
    """Each measure's value in the two sets. Those of the orbits are from an even sample of each."""
    with home.db.read() as session:
        datasets = [get_dataset(session, project, name) for name in (first, second)]
        sets = [Set(each, session.get(LabelSet, each.id) or LabelSet()) for each in datasets]  # labels aside
        only_first, both, only_second = services.compare(session, *sets)
    ensemble = load_ensemble(home, project, None)
    one, other = (_profile(home, ensemble, each) for each in sets)
    measures = {measure: (one[measure], other[measure]) for measure in one if measure in other}
    return {"In this set only": (only_first, only_second), "In both": (both, both), **measures}


def _store_unlabelled(home: Home, project: Project, file: File, name: str) -> list[Rejection]:
    report = IngestReport()
    for chunk in ingest_by_chunk(home, project, name, [file], for_scoring=False):
        # Until a label is chosen, the new dataset would count as a catalogue, and so train as benign.
        if chunk.dataset and not report.dataset:
            with home.db.write() as session:
                services.relabel(session, project, name, services.NO_LABEL, unfinished=file.path)
        report.add(chunk)
    if not report.dataset:
        raise Refused(f"No row could be read. {report.rejections[0].name}: {report.rejections[0].reason}")
    with home.db.write() as session:
        queue_scoring(session, project, report.dataset)
    return report.rejections


def _hold_out(session: Session, found: Set) -> None:
    """Make a set test-only. Training never learns from a PHA, so having met one is no obstacle."""
    try:
        if session.scalar(found.members.join(Item).where(~IS_PHA).limit(1)):
            mark_test_only(session, found.dataset)
    except Conflict as error:
        raise Conflict(f"{error} It was made all the same, with no label, and trains nothing.") from None
    found.dataset.test_only = True


def sample_of(home: Home, found: Set, most: int) -> elements.Orbits:
    """About this many of a set's orbits, evenly spread, or all of a smaller one."""
    sample = found.members.where(Entry.id % (found.dataset.size // most + 1) == 0)
    chunks = [chunk.orbits for chunk in stored.load(home, Item.id.in_(sample))]
    return np.concatenate([elements.make_orbits(0), *chunks])


def _profile(home: Home, ensemble: Ensemble, found: Set) -> dict[str, float]:
    if not len(orbits := sample_of(home, found, _PROFILE_SAMPLE)):
        return {}
    scores = ensemble.assess(orbits)
    measures = {
        "Median a (au)": np.median(np.where(orbits["e"] < 1, semi_major_axis(orbits), 1e6)),
        "Median e": np.median(orbits["e"]),
        "Median i (degrees)": np.median(orbits["i"]),
        "Near-Earth (%)": 100 * np.mean(orbits["q"] < NEAR_EARTH_Q_AU),
        "PHAs (%)": 100 * np.mean(is_pha(orbits, scores.moid_au)),
        "Flagged (%)": 100 * np.mean(scores.flagged),
    }
    return {name: round(float(value), 3) for name, value in measures.items()}


def _listed_items(
    home: Home, project: Project, file: File, not_a_catalogue: Refused
) -> tuple[list[int], list[Rejection]]:
    try:
        table = read_with_plain_names(io.BytesIO(file.content), NAME_COLUMNS)
    except Refused:
        raise Refused(
            f"{not_a_catalogue} A list of known objects needs a column called designation."
        ) from None
    item_ids, rejections = [], []
    with home.db.read() as session:
        for rows in chunked(table.rows):
            wanted = {row.line: names_in(row.cells) for row in rows}
            known = find_typed(session, project, {name for names in wanted.values() for name in names})
            query = sa.select(Item.key, Item.id).where(
                Item.project_id == project.id, Item.key.in_(known.values())
            )
            # A name means the latest elements that a dataset has for it.
            latest = query.order_by(is_listed(Item.id), Item.edition, Item.id)
            ids = {key: item_id for key, item_id in session.execute(latest)}
            for line, names in wanted.items():
                if item_id := next((ids[known[name]] for name in names if known.get(name) in ids), None):
                    item_ids.append(item_id)
                else:
                    reason = _why_unknown(session, project, names[0]) if names else "the row names no object"
                    rejections.append(Rejection(f"{file.path}, line {line}", reason))
    if not item_ids:
        raise Refused(f"{not_a_catalogue} Nor does it name any object that {project.name} has an orbit for.")
    return item_ids, rejections


def _why_unknown(session: Session, project: Project, name: str) -> str:
    keys = None if any(map(str.isdigit, name)) else Orbits().keys_called(project.id, name)
    if keys is not None and (key := session.scalar(keys.limit(1))):
        return f"{name} could be the name of several objects: give a designation, such as {key}"
    return f"{project.name} has no orbit for {name}"
