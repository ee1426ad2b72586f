"""A training run's folder, which outlives a crash or a cancellation so that the run can resume anywhere."""

import fcntl
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import sqlalchemy as sa

from skysieve.core.batching import chunked
from skysieve.core.errors import Conflict
from skysieve.core.home import Home
from skysieve.core.storage import Location
from skysieve.ensembles.models import Ensemble
from skysieve.items.damage import read_content, whole_among
from skysieve.items.models import LOCATION, Item
from skysieve.jobs.models import Job
from skysieve.projects.models import Project
from skysieve.training.checkpoints import SharedCopy
from skysieve.training.snapshots import TrainingSet, freeze
from skysieve_ml.contract import Example, Split


class Workspace(NamedTuple):
    checkpoints: Path
    out: Path
    snapshot_id: int
    labelled: list[Example]
    sample: list[Example]


@contextmanager
def workspace(
    home: Home, project: Project, job: Job, current: Ensemble | None, examples: TrainingSet
) -> Iterator[Workspace]:
    """Take over the last attempt with this recipe if it was at the same run, or else start afresh.

    A job that is run again after a crash keeps the labels that it began with, whatever has come since.
    """
    folder = home.path / "training" / f"{project.id}-{job.arguments['recipe']}"
    folder.parent.mkdir(exist_ok=True)
    record, checkpoints, out = folder / "attempt.json", folder / "checkpoints", folder / "out"
    with folder.with_suffix(".lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Conflict("A retrain is already under way.") from None
        (shared := SharedCopy(home, folder)).fetch()
        run = [job.arguments, current and current.folder, home.settings.training_effort]
        last = json.loads(record.read_text()) if record.exists() else {}
        if last.get("run") == run and (last["job"] == job.id or last["digest"] == examples.digest):
            labelled, sample = _examples(home, last["labelled"]), _examples(home, last["sample"])
        else:
            shutil.rmtree(folder, ignore_errors=True)
            labelled, sample = examples.labelled, examples.sample
            last = {"run": run, "digest": examples.digest, "snapshot": freeze(home, project, examples).id}
            for name, group in (("labelled", labelled), ("sample", sample)):
                last[name] = [[each.id, each.split, sorted(each.words), each.presumed] for each in group]
        shutil.rmtree(out, ignore_errors=True)
        out.mkdir(parents=True)
        checkpoints.mkdir(exist_ok=True)
        record.with_suffix(".partial").write_text(json.dumps(last | {"job": job.id}))
        record.with_suffix(".partial").replace(record)
        with shared.kept(record.name, "checkpoints/**/*"):
            yield Workspace(checkpoints, out, last["snapshot"], labelled, sample)
        shutil.rmtree(folder)


def _examples(home: Home, rows: list[tuple[int, Split, list[str], bool]]) -> list[Example]:
    """Those of the recorded examples whose contents are still stored and whole."""
    query = sa.select(Item.id, *LOCATION)
    with home.db.read() as session:
        locations = {
            id_: Location(pack, *place)
            for chunk in chunked(row[0] for row in rows)
            for id_, pack, *place in session.execute(query.where(Item.id.in_(chunk)))
            if pack
        }
    whole = whole_among(home, locations)
    return [
        Example(id_, partial(read_content, home, locations[id_]), split, frozenset(words), presumed)
        for id_, split, words, presumed in rows
        if id_ in whole
    ]
