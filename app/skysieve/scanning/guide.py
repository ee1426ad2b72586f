"""Pictures of each class: simulated ones, and the team's own."""

from functools import lru_cache

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.accounts.models import User
from skysieve.campaigns.handout import awaits_answer
from skysieve.errors import NotFound
from skysieve.labels.exposures import in_bad_exposure
from skysieve.labels.models import Consensus
from skysieve.labels.services import is_listed
from skysieve.labels.taxonomy import Choice
from skysieve.projects.models import Project

EXAMPLES = 4


@lru_cache(maxsize=64)
def simulated_example(kind: str, number: int) -> bytes:
    """A JPEG of one of the simulator's kinds of cutout."""
    # The simulator brings in SciPy, which a web process needs for nothing else.
    from skysieve_ml.streaks import simulate

    if kind not in simulate.KINDS or number >= EXAMPLES:
        raise NotFound("The guide has no such example.")
    return simulate.example(kind, number).jpeg


def own_examples(session: Session, project: Project, reader: User, choice: Choice) -> list[int]:
    """The latest items agreed to be of this class, except any that the reader must judge."""
    query = sa.select(Consensus.item_id).where(
        Consensus.project_id == project.id,
        *(Consensus.says(word) for word in choice.words),
        ~Consensus.contested,
        is_listed(Consensus.item_id),
        ~in_bad_exposure(Consensus.item_id),
        ~awaits_answer(reader, Consensus.item_id),
    )
    return list(session.scalars(query.order_by(Consensus.item_id.desc()).limit(EXAMPLES)))
