"""Letting go of what can be worked out again or is of no more use: old scores, embeddings and jobs."""

from datetime import timedelta

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.campaigns.models import Campaign, Draw
from skysieve.core.batching import CHUNK, chunked
from skysieve.core.database import now
from skysieve.core.home import Home
from skysieve.ensembles.lookalikes import SEARCHED
from skysieve.ensembles.models import Embeddings, Ensemble, Score
from skysieve.items.damage import IS_WHOLE
from skysieve.items.models import Entry, Item
from skysieve.jobs.models import ACTIVE, Job
from skysieve.labels.models import Label
from skysieve.projects.models import Project
from skysieve.training.models import SnapshotItem
from skysieve_ml.contract import Progress

# A lead may still be comparing a version this young with the others.
VERSIONS_KEPT_FOR = timedelta(days=7)
JOBS_KEPT_FOR = timedelta(days=90)
_LOOKED_AT_ONCE = 20 * CHUNK
_EMBEDDINGS_AT_ONCE = 50


def prune_scores(home: Home, project: Project, progress: Progress) -> int:
    """Delete the scores of superseded versions that nothing shows or rests on, and return how many."""
    with home.db.read() as session:
        superseded = _superseded(session, project)
    pruned = 0
    for number, ensemble_id in enumerate(superseded):
        its, after = Score.ensemble_id == ensemble_id, 0
        while True:
            progress(number / len(superseded), "Pruning old scores")
            with home.db.read() as session:
                coming = sa.select(Score.item_id).where(its, Score.item_id > after).order_by(Score.item_id)
                last = session.scalar(sa.select(sa.func.max(coming.limit(_LOOKED_AT_ONCE).subquery().c[0])))
                if last is None:
                    break
                ids = session.scalars(coming.where(Score.item_id <= last, _is_spare(ensemble_id))).all()
            for chunk in chunked(ids):
                with home.db.write() as session:  # asked again, since it may have become current meanwhile
                    spare = sa.delete(Score).where(its, Score.item_id.in_(chunk), _is_spare(ensemble_id))
                    pruned += session.connection().execute(spare).rowcount
            after = last
    return pruned


def prune_embeddings(home: Home, project: Project) -> None:
    """Keep those that the search for look-alikes reads. Any other is made again when it is wanted."""
    rows = sa.select(Embeddings.id, Embeddings.ensemble_id, sa.func.length(Embeddings.item_ids) // 8)
    rows = rows.join(Ensemble).where(Ensemble.project_id == project.id).order_by(Embeddings.id.desc())
    spare = []
    with home.db.read() as session:
        newer = dict.fromkeys(_superseded(session, project), SEARCHED)
        for row_id, ensemble_id, count in session.execute(rows):
            if newer.setdefault(ensemble_id, 0) >= SEARCHED:
                spare.append(row_id)
            newer[ensemble_id] += count
    for chunk in chunked(spare, _EMBEDDINGS_AT_ONCE):
        with home.db.write() as session:
            session.execute(sa.delete(Embeddings).where(Embeddings.id.in_(chunk)))


def prune_jobs(home: Home, project: Project) -> int:
    """Delete jobs that ended long ago, except those that made a version, and return how many."""
    old = sa.select(Job.id).where(
        Job.project_id == project.id,
        Job.state.not_in(ACTIVE),
        Job.updated_at < now() - JOBS_KEPT_FOR,
        ~sa.exists().where(Ensemble.job_id == Job.id),
    )
    pruned = 0
    while True:
        with home.db.write() as session:
            if not (ids := session.scalars(old.limit(CHUNK)).all()):
                return pruned
            session.connection().execute(sa.delete(Job).where(Job.id.in_(ids)))
        pruned += len(ids)


def _superseded(session: Session, project: Project) -> list[int]:
    """Not the current version, nor the one that it replaced, nor one that cannot score again."""
    current = session.get(Ensemble, session.get_one(Project, project.id).ensemble_id or 0)
    if not current:
        return []
    old = sa.select(Ensemble).where(
        Ensemble.project_id == project.id, Ensemble.created_at < now() - VERSIONS_KEPT_FOR
    )
    kept = current.id, current.parent_id
    return [each.id for each in session.scalars(old) if not each.holds_only_scores and each.id not in kept]


def _is_spare(ensemble_id: int) -> sa.ColumnElement[bool]:
    drawn = sa.select(Draw.item_id).join(Campaign).where(Campaign.ensemble_id == ensemble_id)
    # "+ 0" keeps SQLite to the index on the item.
    shown = sa.exists().where(Entry.item_id == Score.item_id, Entry.ensemble_id + 0 == ensemble_id)
    return sa.and_(
        ~shown,
        sa.select(Item.id).where(Item.id == Score.item_id, IS_WHOLE).exists(),
        ~drawn.where(Draw.item_id == Score.item_id).exists(),
        *(~sa.exists().where(table.item_id == Score.item_id) for table in (Label, SnapshotItem)),
        ~sa.exists().where(Project.ensemble_id == ensemble_id),
    )
