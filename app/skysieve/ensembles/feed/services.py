import time
from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.core.database import insert_rows
from skysieve.ensembles.feed.models import Find
from skysieve.ensembles.models import Ensemble
from skysieve.items.models import Entry, Item
from skysieve.kinds.registry import kind_of
from skysieve.projects.models import Project


def announce(session: Session, project: Project, ensemble: Ensemble, plausible: Mapping[int, float]) -> None:
    """Add the items that have not been plausible before, given with their verdicts."""
    news = sa.select(Item.id).where(
        Item.id.in_(plausible),
        ~sa.exists().where(Find.item_id == Item.id),
    )
    if synthetic := kind_of(project).synthetic_key:
        news = news.where(Item.meta[synthetic].as_string().is_(None))
    source = {"project_id": ensemble.project_id, "ensemble_id": ensemble.id}
    # Ids keep up with the clock, so that a cursor from before a restore does not skip the finds after it.
    first = max((session.scalar(sa.select(sa.func.max(Find.id))) or 0) + 1, time.time_ns() // 1000)
    found = enumerate(session.scalars(news.order_by(Item.id)), first)
    insert_rows(
        session, Find, [{"id": n, "item_id": id_, "verdict": plausible[id_], **source} for n, id_ in found]
    )


def finds_after(session: Session, project: Project, cursor: int, count: int) -> Sequence[Mapping[Any, Any]]:
    name = sa.select(Entry.name).where(Entry.item_id == Find.item_id).order_by(Entry.id).limit(1)
    columns = Find.id, Find.item_id, Find.verdict, Find.found_at, Ensemble.version, Item.meta
    query = (
        sa.select(*columns, name.scalar_subquery().label("name"))
        .join_from(Find, Item)
        .join(Ensemble, Ensemble.id == Find.ensemble_id)
    )
    query = query.where(Find.project_id == project.id, Find.id > cursor).order_by(Find.id).limit(count)
    return session.execute(query).mappings().all()
