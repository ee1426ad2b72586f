from collections.abc import Collection

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.ensembles.models import Ensemble, Score
from skysieve.items.contents import contents_replaced
from skysieve.projects.models import Project


@contents_replaced.listen
def void_scores(session: Session, project: Project, item_ids: Collection[int]) -> None:
    ensembles = sa.select(Ensemble.id).where(Ensemble.project_id == project.id)
    stale = sa.delete(Score).where(Score.ensemble_id.in_(ensembles), Score.item_id.in_(item_ids))
    session.connection().execute(stale)
