"""Running what the cascade skipped, so that a dataset has every member's score."""

from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.core.batching import CHUNK, chunked
from skysieve.core.errors import Conflict
from skysieve.core.home import Home
from skysieve.core.spreadsheets import write_table
from skysieve.core.storage import Location
from skysieve.ensembles.models import Ensemble, Score
from skysieve.ensembles.scoring import PLAUSIBLE, current_scorer, score_dataset
from skysieve.items.damage import read_contents
from skysieve.items.models import LOCATION, Dataset, Entry, Item
from skysieve.jobs.models import Job
from skysieve.jobs.services import queue
from skysieve.kinds.registry import kind_of
from skysieve.projects.models import Project
from skysieve.streaks.kind import require_streaks
from skysieve_ml.contract import Progress
from skysieve_ml.streaks.manifest import Manifest

# Few, since the deep networks take a tenth of a second on each, and a job is cancelled between chunks.
_AT_ONCE = 256


def queue_every_member(session: Session, project: Project, dataset: Dataset) -> Job:
    require_streaks(project)
    return queue(
        session, project, "every_member", f"Run every member on {dataset.name}", dataset_id=dataset.id
    )


def every_member_task(home: Home, project: Project, job: Job, progress: Progress) -> str:
    """Fill in the skipped members. Verdicts stay as the cascade gave them."""
    with home.db.read() as session:
        dataset = session.get_one(Dataset, job.arguments["dataset_id"])
    scored_by = score_dataset(home, project, dataset, lambda _share, message: progress(0, message))
    ensemble, scorer = current_scorer(home, project)
    if ensemble.id != scored_by.id:
        raise Conflict(f"Version {ensemble.version} has just become current. Ask again.")
    names, decode = _member_names(home, ensemble), kind_of(project).decode
    query = scores_in(dataset, ensemble, Entry.id, Score.members, Item.id, *LOCATION)
    query = query.join(Item, Item.id == Entry.item_id).where(Item.pack.is_not(None))
    with home.db.read() as session:
        entry_ids = session.scalars(sa.select(Entry.id).where(Entry.dataset_id == dataset.id)).all()
    for number, chunk in enumerate(chunked(entry_ids, _AT_ONCE)):
        progress(number * _AT_ONCE / len(entry_ids), f"Running every member of version {ensemble.version}")
        with home.db.read() as session:
            rows = session.execute(query.where(Entry.id.in_(chunk))).all()
        wanted = {id_: Location(*location) for _, ran, id_, *location in rows if len(ran) < len(names)}
        if not (contents := read_contents(home, wanted)):
            continue
        scores = scorer.score([decode(content) for content in contents.values()], every_member=True).members
        filled = [
            {
                "ensemble_id": ensemble.id,
                "item_id": id_,
                "members": {n: round(float(scores[n][at]), 7) for n in names},
            }
            for at, id_ in enumerate(contents)
        ]
        with home.db.write() as session:
            session.execute(sa.update(Score), filled)
    return f"Every member of version {ensemble.version} has scored {dataset.name}."


def export_members(home: Home, dataset: Dataset, ensemble: Ensemble) -> Iterator[str]:
    """CSV with a column for each member, empty where it was skipped."""
    names = _member_names(home, ensemble)
    query = scores_in(dataset, ensemble, Entry.name, Score.members, Score.verdict).execution_options(
        yield_per=CHUNK
    )
    with home.db.read() as session:
        rows = (
            (name, *(f"{ran[each]:.6f}" if each in ran else "" for each in names), int(verdict >= PLAUSIBLE))
            for name, ran, verdict in session.connection().execute(query)
        )
        yield from write_table(["name", *names, "plausible"], rows)


def _member_names(home: Home, ensemble: Ensemble) -> list[str]:
    return Manifest.read(home.storage.ensemble_folder(ensemble.folder)).members


def scores_in(dataset: Dataset, ensemble: Ensemble, *columns: Any) -> Any:
    query = sa.select(*columns).join_from(Entry, Score, Score.item_id == Entry.item_id)
    return query.where(Entry.dataset_id == dataset.id, Score.ensemble_id == ensemble.id).order_by(Entry.id)
